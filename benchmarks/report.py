"""Results as Markdown tables, and as the measured part of docs/performance.md."""

import platform
import re
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib

from benchmarks.results import Row, mean_speed_ups
from benchmarks.workloads import BASELINE, OURS

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
README = PAGE.parents[1] / "README.md"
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
    compared = {name: rows for name, rows in families.items() if name != "startup"}
    _draw_chart(compared)
    summary = [
        f"| family | times {BASELINE} | times the fastest peer |",
        "| --- | ---: | ---: |",
        *(
            "| {} | {} | {} |".format(name.replace("_", " "), *map(_ratio, mean_speed_ups(rows)))
            for name, rows in compared.items()
        ),
    ]
    _replace_marked(README, "\n".join(summary))
    parts = [
        hardware([row for rows in families.values() for row in rows]),
        f"![Speed-up of each family]({PAGE.stem}.svg)",
        _LEGEND,
        *(f"### {family}\n\n{table(rows)}" for family, rows in families.items()),
    ]
    _replace_marked(PAGE, "\n\n".join(parts))


def _replace_marked(path: Path, text: str) -> None:
    start, end = "<!-- benchmarks: start -->", "<!-- benchmarks: end -->"
    before, _, rest = path.read_text(encoding="utf-8").partition(start)
    path.write_text(f"{before}{start}\n\n{text}\n\n{end}{rest.partition(end)[2]}", encoding="utf-8")


def _draw_chart(families: dict[str, list[Row]]) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 1.3 + 0.6 * len(families)), layout="constrained")
    axes = figure.subplots()
    means = [mean_speed_ups(rows) for rows in families.values()]
    for side, rival in enumerate((BASELINE, "the fastest peer")):
        ratios = [pair[side] or 1.0 for pair in means]
        places = [place + 0.4 * side - 0.2 for place in range(len(means))]
        bars = axes.barh(places, [r - 1 for r in ratios], 0.38, left=1, label=f"against {rival}")
        axes.bar_label(bars, [_ratio(pair[side]) for pair in means], padding=3)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.set_xlabel("times faster (geometric mean over the workloads)")
    axes.set_yticks(range(len(families)), list(families))
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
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
