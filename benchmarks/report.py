"""Results as Markdown tables, and as the measured part of docs/performance.md."""

import platform
import re
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import joblib

from benchmarks.results import Row, mean_speed_ups
from benchmarks.workloads import BASELINE, OURS
from tools.marked import replace_marked

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
README = PAGE.parents[1] / "README.md"
SpeedUps = tuple[float | None, float | None]
_LEGEND = (
    "Times are medians. The fastest peer is the fastest of scikit-learn and the others on that "
    'workload. A time marked "worse" came with an answer that failed the check, and unless it is '
    "scikit-learn's it is in no ratio. MB is peak extra memory, ours / scikit-learn's."
)


def table(rows: list[Row]) -> str:
    """Return a family's times and ratios, lined up to be read in a terminal too."""
    contenders = list(dict.fromkeys(name for row in rows for name in row.results))
    header = ["workload", *contenders, f"x {BASELINE}", "x fastest peer", "MB"]
    lines = [
        [
            row.name,
            *(_time(row.results.get(name)) for name in contenders),
            *map(_ratio, (row.over_baseline, row.over_fastest)),
            _memory(row),
        ]
        for row in rows
    ]
    lines.append(
        ["geometric mean", *[""] * len(contenders), *map(_ratio, mean_speed_ups(rows)), ""]
    )
    widths = [max(map(len, column)) for column in zip(header, *lines, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    return "\n".join(
        "| " + " | ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]) + " |"
        for line in (header, rule, *lines)
    )


def hardware(rows: list[Row]) -> str:
    """Return one line on the machine, the BLAS kernels that ran, and the versions."""
    processor = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    blas = {name for row in rows for r in row.results.values() for name in r.get("blas", [])}
    versions = ", ".join(f"{name} {version(name)}" for name in (BASELINE, "numpy", "numba"))
    return (
        f"{processor}, {joblib.cpu_count()} cores, {platform.system()}; BLAS kernels: "
        f"{', '.join(sorted(blas)) or 'unknown'}; Python {platform.python_version()}, {versions}."
    )


def write_page(families: dict[str, list[Row]]) -> None:
    """Write the tables and the chart of the performance page, and the README's summary."""
    # Start-up is a delay of a fixed length, which a ratio would misrepresent.
    write_summary(
        {name: mean_speed_ups(rows) for name, rows in families.items() if name != "startup"}
    )
    parts = [
        hardware([row for rows in families.values() for row in rows]),
        f"![Speed-up of each family]({PAGE.stem}.svg)",
        _LEGEND,
        *(f"### {family}\n\n{table(rows)}" for family, rows in families.items()),
    ]
    replace_marked(PAGE, "benchmarks", "\n\n".join(parts))


def write_summary(speed_ups: dict[str, SpeedUps]) -> None:
    """Draw the chart of the families' ratios, and put it in the README under their means."""
    _draw_chart(speed_ups)
    over_baseline, over_fastest = (
        _ratio(geometric_mean(filter(None, side))) for side in zip(*speed_ups.values(), strict=True)
    )
    means = (
        f"Over all families, briskit is {over_baseline} times as fast as {BASELINE}, and "
        f"{over_fastest} times the fastest peer."
    )
    replace_marked(
        README, "benchmarks", f"{means}\n\n![Speed-up of each family](docs/{PAGE.stem}.svg)"
    )


def _draw_chart(speed_ups: dict[str, SpeedUps]) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    families = sorted(speed_ups, key=lambda name: speed_ups[name][0] or 0, reverse=True)
    names = [name.replace("_", " ") for name in families]
    figure = Figure(figsize=(6.4, 0.4 + 0.17 * len(names)), layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for side, (rival, colour) in enumerate(
        [(BASELINE, "#0072b2"), ("the fastest peer", "#d55e00")]
    ):
        axes, ratios = panels[side], [speed_ups[name][side] for name in families]
        bars = axes.barh(names, [ratio or 0 for ratio in ratios], 0.7, color=colour)
        axes.bar_label(bars, [*map(_ratio, ratios)], padding=3, fontsize=9)
        axes.set_title(f"times {rival}", loc="left", fontsize=10, fontweight="bold")
        axes.tick_params(left=False, bottom=False, labelbottom=False, labelsize=9)
        axes.spines[:].set_visible(False)
        axes.margins(x=0.3, y=0.01)
    panels[0].invert_yaxis()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": OURS}):
        figure.savefig(PAGE.with_suffix(".svg"), metadata={"Date": None})


def _time(result: dict[str, Any] | None) -> str:
    if result is None or "error" in result:
        return ""
    seconds = result["seconds"]
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{'' if result['right'] else 'worse, '}{float(f'{seconds * scale:.3g}'):g} {unit}"


def _ratio(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.{2 if ratio < 2 else 1 if ratio < 100 else 0}f}"


def _memory(row: Row) -> str:
    sizes = [row.results.get(name, {}).get("megabytes") for name in (OURS, BASELINE)]
    return "" if None in sizes or max(sizes) < 1 else "{:.0f} / {:.0f}".format(*sizes)
