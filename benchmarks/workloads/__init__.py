"""One file for each family, whose ``WORKLOADS`` lists what is timed.

::

    WORKLOADS = [
        Workload(
            "StandardScaler transform, 1000 x 10",
            data=lambda: np.random.default_rng(0).random((1000, 10)),
            setup=lambda lib, X: (lib.preprocessing.StandardScaler().fit(X), X),
            run=lambda lib, fitted: fitted[0].transform(fitted[1]),
            check=lambda X, answer: np.allclose(answer, (X - X.mean(0)) / X.std(0)),
        ),
    ]
"""

import os
import pkgutil
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

OURS, BASELINE, INTELEX = "briskit", "scikit-learn", "intelex"


class Skip(Exception):
    """The machine lacks something that the workload needs."""


def _pass_data(lib: ModuleType, data: Any) -> Any:
    return data


@dataclass(frozen=True)
class Peer:
    """A specialist's own code for a workload. Its ``lib`` is the peer's imported package."""

    run: Callable[[ModuleType, Any], Any]
    setup: Callable[[ModuleType, Any], Any] = _pass_data


@dataclass(frozen=True)
class Workload:
    """One timed call, written once for any library ``lib`` with scikit-learn's layout.

    Attributes
    ----------
    name : str
        Unique in its family.
    data : callable
        ``data()`` makes the seeded input. It is called in each contender's process.
    run : callable
        ``run(lib, state)`` is the timed call, and returns the answer. Pass ``n_jobs=-1`` wherever
        it is taken.
    check : callable
        ``check(data, answer)`` says whether the answer is right. It must not rely on
        scikit-learn's algorithms, which intelex replaces.
    setup : callable
        ``setup(lib, data)`` is not timed, and returns the state. By default that is the data.
    peers : mapping
        More contenders, each under the name by which it is imported.
    without : tuple of str
        Those of the three usual contenders that sit this one out.
    """

    name: str
    data: Callable[[], Any]
    run: Callable[[ModuleType, Any], Any]
    check: Callable[[Any, Any], bool]
    setup: Callable[[ModuleType, Any], Any] = _pass_data
    peers: Mapping[str, Peer] = field(default_factory=dict)
    without: tuple[str, ...] = ()

    @property
    def contenders(self) -> list[str]:
        """The names of all who run this workload."""
        return [name for name in (OURS, BASELINE, INTELEX, *self.peers) if name not in self.without]


def real_data(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return X, as float64, and y of ``$BRISKIT_DATA/sets/<name>.npz``, with rows shuffled."""
    path = Path(os.environ.get("BRISKIT_DATA", ""), "sets", f"{name}.npz")
    if not path.is_file():
        raise Skip(f"needs sets/{name}.npz in the folder that BRISKIT_DATA names")
    with np.load(path) as arrays:
        X, y = arrays["X"], arrays["y"]
    order = np.random.default_rng(0).permutation(len(y))
    return X[order].astype(np.float64), y[order]


def blobs(
    n_rows: int, n_columns: int, n_blobs: int, dtype: Any = np.float64
) -> Callable[[], np.ndarray]:
    """Return a maker of rows that scatter by 1 about some centres between -10 and 10."""

    def make() -> np.ndarray:
        rng = np.random.default_rng(0)
        centres = rng.uniform(-10, 10, (n_blobs, n_columns))
        return rng.normal(centres[rng.integers(n_blobs, size=n_rows)]).astype(dtype)

    return make


def family_names() -> list[str]:
    """Return the name of every file of workloads."""
    return [module.name for module in pkgutil.iter_modules(__path__) if module.name[0] != "_"]


def select(family: str, pattern: str = "") -> list[Workload]:
    """Return a family's workloads whose names match a regular expression."""
    workloads = import_module(f"{__name__}.{family}").WORKLOADS
    return [workload for workload in workloads if re.search(pattern, workload.name)]
