"""The model families that are compared. A new family is one more entry."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from briskit.ensemble import RandomForestClassifier, RandomForestRegressor
from briskit.linear_model import Lasso, LogisticRegression, Ridge
from briskit.naive_bayes import GaussianNB
from briskit.neighbors import KNeighborsClassifier, KNeighborsRegressor
from briskit.neural_network import MLPClassifier, MLPRegressor
from briskit.svm import SVC, SVR, LinearSVC
from briskit.tables._target import ScaledTarget
from briskit.tree import DecisionTreeClassifier, DecisionTreeRegressor

BASELINE = "baseline"
_LARGE_JOB_VALUES = 5_000_000
_NEVER = 2**31 - 1
_STANDARD = ("standard",)


class Job(NamedTuple):
    """The size of one training fold, once it is encoded."""

    n_rows: int
    n_columns: int
    n_classes: int
    """0 for regression."""
    deviation: float
    """That of the target."""


@dataclass(frozen=True)
class Family:
    """A kind of model, and the settings to try.

    Attributes
    ----------
    name : str
        Shown on the leaderboard, and taken by ``--models``.
    classifier, regressor : estimator or None
        For each task that the family can do.
    grid : callable
        From the job to each parameter's values. Of settings that tie, the first wins.
    scalings : tuple
        The scalings of the numbers to try.
    seconds : callable
        From the job to a rough time for the whole search on two cores.
    """

    name: str
    classifier: Any
    regressor: Any
    grid: Callable[[Job], dict[str, list[Any]]] = lambda job: {}
    scalings: tuple[str | None, ...] = (None,)
    seconds: Callable[[Job], float] = lambda job: 0.0


def _linear_seconds(job: Job) -> float:
    return job.n_rows * job.n_columns * max(job.n_classes - 1, 1) * 3e-7


def _svm_grid(job: Job) -> dict[str, list[Any]]:
    widths = [float(f"{factor / job.n_columns:.2g}") for factor in (0.25, 1, 4)]
    prefix = "" if job.n_classes else "regressor__"
    return {f"{prefix}C": [0.3, 3, 30] if job.n_classes else [0.3, 3], f"{prefix}gamma": widths}


def _forest_grid(job: Job) -> dict[str, list[Any]]:
    shares: list[Any] = ["sqrt", 0.3] if job.n_classes else [0.3, 0.7]
    is_large = job.n_rows * job.n_columns > _LARGE_JOB_VALUES
    return {
        "max_depth": [8, 16, None],
        "min_samples_leaf": [4, 1],
        "max_features": shares[:1] if is_large else shares,
    }


# Simplest first, since the earlier of two families that tie wins.
FAMILIES = (
    # A tree that never splits predicts the commonest class, or the mean.
    Family(
        BASELINE,
        DecisionTreeClassifier(min_samples_split=_NEVER),
        DecisionTreeRegressor(min_samples_split=_NEVER),
    ),
    Family("naive-bayes", GaussianNB(), None, lambda job: {"var_smoothing": [1e-9, 1e-3, 0.1, 1]}),
    Family(
        "ridge", None, Ridge(), lambda job: {"alpha": [1000, 100, 10, 1, 0.1, 0.001]}, _STANDARD
    ),
    Family(
        "lasso",
        None,
        Lasso(),
        lambda job: {"alpha": [float(f"{job.deviation * s:.2g}") for s in (0.1, 0.03, 0.01, 1e-3)]},
        _STANDARD,
    ),
    Family(
        "logistic",
        LogisticRegression(),
        None,
        lambda job: {"C": [0.01, 0.1, 1, 10, 100]},
        _STANDARD,
        _linear_seconds,
    ),
    Family(
        "linear-svm",
        LinearSVC(),
        None,
        lambda job: {"C": [0.01, 0.1, 1]},
        _STANDARD,
        _linear_seconds,
    ),
    Family(
        "tree",
        DecisionTreeClassifier(),
        DecisionTreeRegressor(),
        lambda job: {"max_depth": [2, 3, 4, 6, 8, 12, None], "min_samples_leaf": [20, 5, 1]},
        seconds=lambda job: job.n_rows * job.n_columns * 5e-7,
    ),
    Family(
        "knn",
        KNeighborsClassifier(),
        KNeighborsRegressor(),
        lambda job: {
            "n_neighbors": [k for k in (1, 3, 5, 7, 9, 13, 19, 27, 39) if k <= job.n_rows],
            "weights": ["uniform", "distance"],
            "p": [2, 1],
        },
        ("standard", "minmax"),
        lambda job: job.n_rows**2 * (job.n_columns + 10) * 1e-10,
    ),
    Family(
        "svm",
        SVC(),
        ScaledTarget(SVR()),
        _svm_grid,
        _STANDARD,
        lambda job: job.n_rows**2 * (job.n_columns + 100) * 1e-9,
    ),
    Family(
        "forest",
        RandomForestClassifier(),
        RandomForestRegressor(),
        _forest_grid,
        seconds=lambda job: (
            job.n_rows * math.sqrt(job.n_columns) * (2e-5 if job.n_classes else 6e-5)
        ),
    ),
    Family(
        "mlp",
        MLPClassifier(max_iter=100),
        ScaledTarget(MLPRegressor(max_iter=100)),
        lambda job: {"alpha" if job.n_classes else "regressor__alpha": [1, 0.01]},
        _STANDARD,
        lambda job: job.n_rows * (job.n_columns + 30) * 5e-6,
    ),
)
