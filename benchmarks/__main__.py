"""Time briskit beside its peers.

The tables show each contender's latest stored result, so that one contender can be run again alone.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

from threadpoolctl import threadpool_info

from benchmarks import report
from benchmarks.results import FOLDER, Row, load_rows, results_file
from benchmarks.workloads import OURS, Skip, family_names, select


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("family", nargs="*", help=f"any of {', '.join(family_names())} (default: $FAMILY, or all)")
    add("-k", "--match", default="", help="only workloads whose name matches this expression")
    add("-c", "--contenders", help="only these, with commas between; 'none' just prints")
    add("--budget", default=0.5, type=float, help="seconds of repeats (default: %(default)s)")
    add("--docs", action="store_true", help="write all stored results into the README and docs")
    options = parser.parse_args()
    options.family = options.family or os.environ.get("FAMILY", "").split() or family_names()
    if unknown := set(options.family) - set(family_names()):
        parser.error(f"there is no family {min(unknown)!r}; choose from {family_names()}")
    return options


def _share_blas_kernels() -> None:
    """Name NumPy's choice to peers whose older OpenBLAS would take a new processor for an old."""
    for library in threadpool_info():
        if library["internal_api"] == "openblas":
            os.environ.setdefault("OPENBLAS_CORETYPE", library["architecture"])


def _run_family(family: str, options: argparse.Namespace) -> bool:
    """Give each contender a process in turn. Return whether ours ran to the end."""
    entered = dict.fromkeys(name for w in select(family, options.match) for name in w.contenders)
    finished = True
    for contender in entered:
        if options.contenders and contender not in options.contenders.split(","):
            continue
        print(f"{family}: {contender}", file=sys.stderr)
        arguments = [family, contender, options.match, options.budget, results_file(family)]
        process = subprocess.run(
            [sys.executable, "-m", "benchmarks.measure", *map(str, arguments)],
            cwd=Path(__file__).parents[1],
            stderr=None if contender == OURS else subprocess.PIPE,
            text=True,
        )
        if process.returncode and contender == OURS:
            finished = False
        elif process.returncode:
            reason = process.stderr.strip().rpartition("\n")[2] or f"status {process.returncode}"
            print(f"{family}: {contender} is skipped ({reason})", file=sys.stderr)
    return finished


def _print_notes(rows: list[Row], started: float) -> None:
    results = [result for row in rows for result in row.results.values()]
    for result in results:
        if "error" in result:
            print(f"{result['contender']} did not run {result['workload']!r}: {result['error']}")
    if stored := sorted({result["contender"] for result in results if result["time"] < started}):
        print(f"From an earlier run: {', '.join(stored)}.")


def _we_failed(row: Row) -> bool:
    ours = row.results.get(OURS)
    return bool(ours and not ours.get("right", ours.get("error", "").startswith(Skip.__name__)))


def main() -> int:
    """Run, print and store the benchmarks. Fail if briskit raised or gave a wrong answer."""
    options, started = _parse_arguments(), time.time()
    FOLDER.mkdir(exist_ok=True)
    _share_blas_kernels()
    finished, shown = True, []
    for family in options.family:
        finished &= _run_family(family, options)
        if rows := load_rows(family, options.match):
            print(f"\n### {family}\n\n{report.table(rows)}\n")
            _print_notes(rows, started)
            shown += rows
    print(report.hardware(shown))
    if options.docs:
        report.write_page({name: rows for name in family_names() if (rows := load_rows(name))})
    return int(not finished or any(map(_we_failed, shown)))


if __name__ == "__main__":
    sys.exit(main())
