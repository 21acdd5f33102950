"""A comparison as lines of text."""

from briskit.cli._compare import N_FOLDS, Comparison
from briskit.cli._table import CATEGORY, CLASSIFICATION, IGNORED, NUMBER, Table, listing


def summarise(comparison: Comparison) -> list[str]:
    """Return how the table was read, the leaderboard, and the winner's test score."""
    table, n_test = comparison.table, len(comparison.test_rows)
    metric = "accuracy" if table.task == CLASSIFICATION else "R2"
    rows = [("model", f"CV {metric}", "time", "best settings")] + [
        (
            entry.model,
            f"{entry.cv_score:.4f} +/- {entry.cv_spread:.4f}",
            f"{entry.seconds:.1f} s",
            ", ".join(f"{name}={value}" for name, value in entry.params.items()),
        )
        for entry in comparison.leaderboard
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        *_reading(table),
        "",
        f"{N_FOLDS}-fold cross-validation on {len(table.target) - n_test:,} rows:",
        *("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows),
        "",
        f"Winner: {comparison.leaderboard[0].model}. "
        f"Test {metric} on {n_test:,} held-out rows: {comparison.test_score:.4f}",
    ]


def _reading(table: Table) -> list[str]:
    classes = f", {table.target.nunique():,} classes" if table.task == CLASSIFICATION else ""
    lines = [
        f"Predicting {table.target.name!r} ({table.task}{classes}) in {len(table.target):,} rows."
    ]
    for kind, title in ((NUMBER, "Numbers"), (CATEGORY, "Categories")):
        if names := table.names_of(kind):
            lines.append(f"  {title}: {listing([repr(name) for name in names], 5)}")
    if names := table.names_of(IGNORED):
        reasons = [f"{name!r} ({table.columns[name].reason})" for name in names]
        lines.append(f"  Ignored: {listing(reasons)}")
    return [*lines, *(f"  {note}" for note in table.notes)]
