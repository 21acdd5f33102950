"""The model families that ``briskit compare`` tunes. A new family is one more entry."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sklearn.dummy import DummyClassifier, DummyRegressor

from briskit.ensemble import RandomForestClassifier, RandomForestRegressor
from briskit.neighbors import KNeighborsClassifier, KNeighborsRegressor
from briskit.tree import DecisionTreeClassifier, DecisionTreeRegressor


@dataclass(frozen=True)
class Family:
    """A kind of model, and the settings to try.

    Attributes
    ----------
    name : str
        Shown on the leaderboard.
    classifier, regressor : callable or None
        Makes the estimator for each task that the family can do.
    grid : callable
        Takes the number of rows in the smallest training fold, and returns each parameter's
        values. Of settings that tie, the first wins.
    needs_scaling : bool
        The columns' units matter to it, so the scaler is tuned too.
    """

    name: str
    classifier: Callable[[], Any] | None
    regressor: Callable[[], Any] | None
    grid: Callable[[int], dict[str, list[Any]]] = lambda n_rows: {}
    needs_scaling: bool = False


# Simplest first, since the earlier of two families that tie wins.
FAMILIES = (
    Family("baseline (commonest class)", DummyClassifier, None),
    Family("baseline (mean)", None, DummyRegressor),
    Family(
        "nearest neighbours",
        KNeighborsClassifier,
        KNeighborsRegressor,
        lambda n_rows: {
            "n_neighbors": [k for k in (1, 3, 5, 7, 9, 13, 19, 27, 39) if k <= n_rows],
            "weights": ["uniform", "distance"],
            "p": [2, 1],
        },
        needs_scaling=True,
    ),
    Family(
        "decision tree",
        DecisionTreeClassifier,
        DecisionTreeRegressor,
        lambda n_rows: {"max_depth": [2, 3, 4, 6, 8, 12, None], "min_samples_leaf": [20, 5, 1]},
    ),
    Family(
        "random forest",
        RandomForestClassifier,
        RandomForestRegressor,
        lambda n_rows: {"max_depth": [6, 12, None], "max_features": ["sqrt", 0.5]},
    ),
)
