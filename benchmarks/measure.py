"""The process in which one contender runs one family. It appends its results to a file."""

import json
import re
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from threadpoolctl import threadpool_info

from benchmarks.workloads import BASELINE, INTELEX, OURS, Workload, select

_SLOW_SECONDS = 3.0
_BLAS_SPIN_SECONDS = 0.15


@cache
def library(contender: str) -> ModuleType:
    """Import a contender, for this process to use alone."""
    if contender == INTELEX:
        import_module("sklearnex").patch_sklearn(preview=True, verbose=False)
    return import_module("sklearn" if contender in (BASELINE, INTELEX) else contender)


def _timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    answer = call()
    return time.perf_counter() - start, answer


def _resident_megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) / 1000


def timed_with_peak(call: Callable[[], Any]) -> tuple[float, float | None, Any]:
    """Also return the most extra memory that the call held, where Linux can tell."""
    before = None
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")  # resets this process's high-water mark
        before = _resident_megabytes("VmRSS")
    seconds, answer = _timed(call)
    return seconds, None if before is None else _resident_megabytes("VmHWM") - before, answer


def _measure(workload: Workload, contender: str, lib: ModuleType, budget: float) -> dict[str, Any]:
    code = workload.peers.get(contender, workload)
    data = workload.data()
    state = code.setup(lib, data)

    def call() -> Any:
        return code.run(lib, state)

    time.sleep(_BLAS_SPIN_SECONDS)  # BLAS threads spin on after the set-up or the last check
    seconds, megabytes, answer = timed_with_peak(call)
    # A slow peer's warm-up stands as its time. Ours never does, since it may have compiled.
    if contender == OURS or seconds < _SLOW_SECONDS:
        del answer
        seconds, megabytes, answer = timed_with_peak(call)
    times = [seconds]
    deadline = time.perf_counter() + budget - seconds
    while time.perf_counter() + times[-1] < deadline:
        times.append(_timed(call)[0])
    return {
        "seconds": statistics.median(times),
        "repeats": len(times),
        "megabytes": megabytes,
        "right": bool(workload.check(data, answer)),
        "blas": sorted({pool.get("architecture") or "" for pool in threadpool_info()} - {""}),
    }


def main(family: str, contender: str, pattern: str, budget: str, output: str) -> None:
    """Measure the contender on each matching workload, saving each result as it comes."""
    warnings.simplefilter("ignore")
    # Before the workloads are imported, so that they see the patched scikit-learn.
    lib = library(contender)
    for workload in select(family, pattern):
        if contender not in workload.contenders:
            continue
        try:
            result = _measure(workload, contender, lib, float(budget))
        except Exception as error:
            result = {"error": f"{type(error).__name__}: {error}"}
        result |= {"workload": workload.name, "contender": contender, "time": time.time()}
        with open(output, "a", encoding="utf-8") as file:
            print(json.dumps(result), file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
