"""Results as lines of text, or as plain values."""

from typing import Any

import numpy as np

from briskit.tables._cells import listing, quoted
from briskit.tables._clusters import Clustering
from briskit.tables._columns import CATEGORY, DATE, IGNORED, NUMBER
from briskit.tables._compare import N_FOLDS, Comparison, Entry
from briskit.tables._table import Table

_TITLES = {NUMBER: "Numbers", CATEGORY: "Categories", DATE: "Dates", IGNORED: "Ignored"}
_MOST_NAMES = 40


def summarise_comparison(comparison: Comparison) -> list[str]:
    """Return how the table was read, the leaderboard, and the winner's test score."""
    table, n_test, metric = comparison.table, len(comparison.test_rows), comparison.metric
    return [
        headline(table),
        *_reading(table),
        "",
        f"{N_FOLDS}-fold cross-validation on {len(table.values) - n_test:,} rows:",
        *_aligned(
            [("model", metric, "time", "best settings"), *map(entry_cells, comparison.leaderboard)]
        ),
        *(f"  Left out {name}: {reason}" for name, reason in comparison.left_out.items()),
        "",
        verdict(comparison),
    ]


def summarise_clustering(clustering: Clustering) -> list[str]:
    """Return how the table was read, the scores of each number of clusters, and the choice."""
    scores = [
        (str(k), f"{inertia:,.1f}", "" if k == 1 else f"{silhouette:.4f}")
        for k, inertia, silhouette in clustering.scores.itertuples()
    ]
    return [
        headline(clustering.table),
        *_reading(clustering.table),
        "",
        *_aligned([("clusters", "inertia", "silhouette"), *scores]),
        "",
        *findings(clustering),
    ]


def comparison_values(comparison: Comparison) -> dict[str, Any]:
    """Return a comparison as values that JSON can hold."""
    table, fields = comparison.table, ("model", "cv_score", "cv_spread", "params", "seconds")
    return {
        "target": comparison.target.name,
        "task": comparison.target.task,
        "metric": comparison.metric,
        "rows": len(table.values),
        "dropped_rows": table.n_dropped,
        "columns": {name: column.kind for name, column in table.columns.items()},
        "reasons": {name: column.reason for name, column in table.columns.items() if column.reason},
        "notes": table.notes,
        "leaderboard": [{f: getattr(entry, f) for f in fields} for entry in comparison.leaderboard],
        "left_out": comparison.left_out,
        "test_score": comparison.test_score if np.isfinite(comparison.test_score) else None,
    }


def headline(table: Table) -> str:
    """Return the job, and the rows kept and dropped."""
    rows, target = f"{len(table.values):,} rows", table.target
    if target is None:
        return f"Clustering {rows}."
    classes = f", {len(target.classes):,} classes" if target.classes else ""
    dropped = f" Rows left out because it is blank: {table.n_dropped:,}." if table.n_dropped else ""
    return f"Predicting {target.name!r} ({target.task}{classes}) in {rows}.{dropped}"


def entry_cells(entry: Entry) -> tuple[str, ...]:
    """Return one row of the leaderboard."""
    return (
        entry.model,
        f"{entry.cv_score:.4f} +/- {entry.cv_spread:.4f}",
        f"{entry.seconds:.1f} s",
        ", ".join(f"{name}={value}" for name, value in entry.params.items()),
    )


def verdict(comparison: Comparison) -> str:
    """Return the winner and its test score."""
    return (
        f"Winner: {comparison.leaderboard[0].model}. Test {comparison.metric} on "
        f"{len(comparison.test_rows):,} held-out rows: {comparison.test_score:.4f}"
    )


def findings(clustering: Clustering) -> list[str]:
    """Return the number of clusters, and what speaks for it."""
    sizes = listing([f"{size:,}" for size in np.bincount(clustering.labels)], 20)
    shares = listing([f"{share:.0%}" for share in clustering.pca.explained_variance_ratio_], 10)
    lines = [
        f"The best silhouette is at {clustering.n_clusters} clusters, whose sizes are {sizes}.",
        f"The elbow of the inertia is at {clustering.elbow}.",
        f"The principal components explain {shares} of the variance.",
    ]
    if len(clustering.points) < len(clustering.labels):
        lines.append(f"Silhouettes are of {len(clustering.points):,} rows, drawn at random.")
    return lines


def _reading(table: Table) -> list[str]:
    lines = []
    for kind, title in _TITLES.items():
        columns = {name: column for name, column in table.columns.items() if column.kind == kind}
        if plain := [name for name, column in columns.items() if not column.reason]:
            lines.append(
                f"  {title}: {quoted(plain, _MOST_NAMES if len(plain) <= _MOST_NAMES else 5)}"
            )
        for reason in dict.fromkeys(column.reason for column in columns.values() if column.reason):
            names = [name for name, column in columns.items() if column.reason == reason]
            lines.append(f"  {title} ({reason}): {quoted(names, _MOST_NAMES)}")
    return [*lines, *(f"  {note}" for note in table.notes)]


def _aligned(rows: list[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
