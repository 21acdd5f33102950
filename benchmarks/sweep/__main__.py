"""Time random cases beside scikit-learn and intelex, and list the worst ratios first."""

import argparse
import multiprocessing
import os
import re
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from typing import Any, NamedTuple

import psutil

from benchmarks.sweep.cases import Case, draw
from benchmarks.sweep.options import CHOICES
from benchmarks.sweep.trial import run_trial
from benchmarks.workloads import BASELINE, INTELEX, OURS

_PATIENCE_SECONDS = {OURS: 120, BASELINE: 20, INTELEX: 20}
_NOTICEABLE_MEGABYTES = 20


class Ratio(NamedTuple):
    """One step of one case."""

    over_fastest: float
    over_baseline: float
    seconds: float
    step: str
    case: Case


class Contender:
    """A process for one library, replaced after it crashes or takes too long."""

    def __init__(self, name: str, on_cpu_clock: bool) -> None:
        self._name, self._on_cpu_clock = name, on_cpu_clock
        self._start()

    def _start(self) -> None:
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._process = psutil.Process(self._pool.submit(os.getpid).result())

    def run(self, case: Case) -> dict[str, Any]:
        """Return the trial's result, or what went wrong under "error"."""
        started = self._process.cpu_times().user
        trial = self._pool.submit(run_trial, case, self._name, self._on_cpu_clock)
        # Patience is in processor time, so that a busy machine does not use it up.
        while not wait([trial], 1).done:
            if self._process.cpu_times().user - started > _PATIENCE_SECONDS[self._name]:
                self._process.kill()
                break
        if isinstance(trial.exception(), BrokenProcessPool):
            self._start()
            return {"error": "it crashed or took too long"}
        return {"error": repr(trial.exception())} if trial.exception() else trial.result()


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    add = parser.add_argument
    add("-k", "--match", default="", help="only names that match this expression")
    add("--seed", type=int, default=0, help="of the first case; each line shows its own")
    add("--draws", type=int, default=3, help="cases for each name (default: %(default)s)")
    add("--scale", type=float, default=1, help="multiplies the rows")
    add("--worst", type=int, default=30, help="lines to list (default: %(default)s)")
    add("--no-intelex", action="store_true")
    add("--cpu", action="store_true", help="processor time on one thread, for a busy machine")
    return parser.parse_args()


def _findings(ours: dict[str, Any], theirs: dict[str, Any]) -> Iterator[str]:
    """Yield what is wrong other than speed."""
    if "error" in ours:
        yield ours["error"]
        return
    if (score := theirs.get("score")) is not None and not (
        ours["score"] >= score - 0.03 * max(1, abs(score))
    ):
        yield f"scores {ours['score']:.3g} against {score:.3g}"
    for step, (_, megabytes) in theirs["steps"].items():
        if megabytes is not None and ours["steps"][step][1] > megabytes + _NOTICEABLE_MEGABYTES:
            yield f"{step} takes {ours['steps'][step][1]:.0f} MB against {megabytes:.0f}"


def _ratios(case: Case, results: dict[str, dict[str, Any]]) -> Iterator[Ratio]:
    for step, (seconds, _) in results[OURS].get("steps", {}).items():
        rivals = {
            name: result["steps"][step][0]
            for name, result in results.items()
            if name != OURS and step in result.get("steps", {})
        }
        if BASELINE in rivals:
            yield Ratio(
                min(rivals.values()) / seconds, rivals[BASELINE] / seconds, seconds, step, case
            )


def _print_summary(ratios: list[Ratio], n_worst: int) -> None:
    groups = defaultdict(list)
    for ratio in ratios:
        groups[ratio.case.name.partition(".")[0]].append(ratio)
    print("\n| package | steps | times scikit-learn | times the faster of it and intelex |")
    print("| --- | ---: | ---: | ---: |")
    for package, group in [*groups.items(), ("all", ratios)]:
        baseline = statistics.geometric_mean(ratio.over_baseline for ratio in group)
        fastest = statistics.geometric_mean(ratio.over_fastest for ratio in group)
        print(f"| {package} | {len(group)} | {baseline:.1f} | {fastest:.1f} |")
    print("\nThe worst, as times the fastest, times scikit-learn, and our milliseconds:")
    for fastest, baseline, seconds, step, case in sorted(ratios, key=lambda r: r[0])[:n_worst]:
        print(f"{fastest:5.2f} {baseline:6.2f} {seconds * 1000:9.3f}  {step}: {case}")


def main() -> None:
    """Run the sweep."""
    options = _parse_arguments()
    if options.cpu:
        limits = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "LOKY_MAX_CPU_COUNT")
        os.environ.update(dict.fromkeys(limits, "1"))
    # intelex sets its own number of threads.
    peers = [] if options.cpu or options.no_intelex else [INTELEX]
    contenders = {name: Contender(name, options.cpu) for name in (BASELINE, OURS, *peers)}
    ratios: list[Ratio] = []
    for name in filter(re.compile(options.match).search, CHOICES):
        for seed in range(options.seed, options.seed + options.draws):
            case = draw(name, seed, real_sets="BRISKIT_DATA" in os.environ, scale=options.scale)
            results = {BASELINE: contenders[BASELINE].run(case)}
            if "error" in results[BASELINE]:  # options that do not go together, or too slow
                print(f"skipped {case}: {results[BASELINE]['error'][:80]}", file=sys.stderr)
                continue
            results |= {peer: contenders[peer].run(case) for peer in (OURS, *peers)}
            for finding in _findings(results[OURS], results[BASELINE]):
                print(f"{case}: {finding}", flush=True)
            ratios += _ratios(case, results)
    _print_summary(ratios, options.worst)


if __name__ == "__main__":
    main()
