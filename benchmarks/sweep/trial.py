"""One contender's turn at one case."""

import inspect
import time
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.measure import library, timed_with_peak
from benchmarks.sweep.cases import Case
from benchmarks.sweep.options import CHOICES
from benchmarks.workloads import OURS

_ANSWERS = ("predict", "transform", "kneighbors")
_REPEAT_SECONDS = 0.05
_LONG_SECONDS = 0.3


def run_trial(case: Case, contender: str, on_cpu_clock: bool) -> dict[str, Any]:
    """Return the seconds and extra megabytes of each step, and the model's held-out score."""
    warnings.simplefilter("ignore")
    lib = library(contender)
    package, name = case.name.split(".")
    export = getattr(import_module(f"{lib.__name__}.{package}"), name)
    named = inspect.signature(export).parameters
    options = {k: v for k, v in {"n_jobs": -1, "random_state": 0}.items() if k in named}
    options |= case.options
    X, y, queries, truth = case.data()
    clock = time.process_time if on_cpu_clock else time.perf_counter
    measure = partial(_measure, clock=clock, may_compile=contender == OURS)
    if not inspect.isclass(export):
        offered = {"X": X, "y": y, "labels": y, "y_true": y, "y_pred": np.roll(y, 1)}
        inputs = {key: value for key, value in offered.items() if key in named}
        return {"steps": {"call": measure(lambda: export(**inputs, **options))}}
    if package == "semi_supervised":
        y = np.where(np.arange(len(y)) % 5, -1, y)
    model = _behind_interface(lib, export(**options), case)
    steps = {"fit": measure(lambda: model.fit(X, y))}
    if method := next((getattr(model, m) for m in _ANSWERS if hasattr(model, m)), None):
        steps["answer"] = measure(partial(method, queries))
        if case.interface == "alone":
            steps["one row"] = measure(partial(method, queries[:1]))
    can_score = hasattr(model, "score") and not (name == "PCA" and sparse.issparse(X))
    return {"steps": steps, "score": float(model.score(queries, truth)) if can_score else None}


def _behind_interface(lib: ModuleType, estimator: Any, case: Case) -> Any:
    if case.interface == "in a pipeline":
        centres = case.form != "CSR" and not CHOICES[case.name].positive
        scaler = lib.preprocessing.StandardScaler(with_mean=centres, with_std=centres)
        return lib.pipeline.make_pipeline(scaler, estimator)
    if case.interface == "in a search":
        grid = dict(list(CHOICES[case.name].options.items())[:1])
        grid = {key: [estimator.get_params()[key], *values] for key, values in grid.items()}
        return lib.model_selection.GridSearchCV(estimator, grid, cv=3, error_score="raise")
    return estimator


def _measure(
    call: Callable[[], Any], clock: Callable[[], float], may_compile: bool
) -> tuple[float, float | None]:
    times: list[float] = []
    # The first call of ours never counts. A peer's does, if it is long.
    while sum(times[1:]) < _REPEAT_SECONDS and (may_compile or sum(times[:1]) < _LONG_SECONDS):
        start = clock()
        if len(times) < 2:
            _, megabytes, _ = timed_with_peak(call)
        else:
            call()
        times.append(clock() - start)
    return min(filter(None, times)), megabytes  # a processor clock may not have ticked
