"""Gradient methods on a Python function, whose calls take most of the time. They have no peer."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from benchmarks.workloads import BASELINE, INTELEX, Workload

_CURVATURES = np.linspace(1, 20, 100)


def _bowl(x: np.ndarray) -> float:
    return float(_CURVATURES @ (x - 1) ** 2)


def _slopes(x: np.ndarray) -> np.ndarray:
    return 2 * _CURVATURES * (x - 1)


def _workload(name: str, run: Callable[[ModuleType, Any], Any], wanted: Any) -> Workload:
    return Workload(
        f"{name}, a bowl in 100 dimensions",
        lambda: np.zeros(100),
        lambda lib, start: run(lib.optimize, start),
        lambda start, got: np.allclose(got, wanted, atol=1e-3),
        without=(BASELINE, INTELEX),
    )


WORKLOADS = [
    _workload(
        "gradient_descent", lambda lib, x: lib.gradient_descent(_bowl, x, gradient=_slopes).x, 1
    ),
    _workload(
        "gradient_ascent by differences",
        lambda lib, x: lib.gradient_ascent(lambda at: -_bowl(at), x).x,
        1,
    ),
    _workload(
        "numerical_gradient", lambda lib, x: lib.numerical_gradient(_bowl, x), -2 * _CURVATURES
    ),
    _workload("check_gradient", lambda lib, x: lib.check_gradient(_bowl, _slopes, x), 0),
]
