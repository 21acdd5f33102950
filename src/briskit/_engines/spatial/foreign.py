"""Distances that have no compiled form: SciPy's other metrics, missing values and callables."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from briskit._runtime.arrays import Array
from briskit._runtime.threads import check_cancelled

ON_BOOLEANS = ("dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
_ON_NUMBERS = ("braycurtis", "canberra", "hamming", "jensenshannon")
FOREIGN = (*ON_BOOLEANS, *_ON_NUMBERS, "nan_euclidean")

Measure = Callable[[Any, Any], Array]
"""From queries and reference rows to the matrix of their distances."""


def foreign_measure(name: str, options: dict[str, Any]) -> tuple[Measure, Callable[[Array], Array]]:
    """Return how to measure by a named metric, and how to prepare dense rows for it."""
    from scipy.spatial.distance import cdist  # a slow import that most programs do not need

    if name == "nan_euclidean":
        return partial(_euclidean_over_present, **options), lambda X: X.astype(np.float64)
    measure = partial(cdist, metric=name, **options)
    if name in ON_BOOLEANS:
        return measure, lambda X: X != 0
    return measure, lambda X: np.ascontiguousarray(X, np.float64)


def callable_measure(function: Callable[..., float], options: dict[str, Any]) -> Measure:
    """Return a measure that calls ``function(query, row, **options)`` for each pair."""

    def measure(queries: Any, rows: Any) -> Array:
        distances, listed = np.empty((queries.shape[0], rows.shape[0])), _each_row(rows)
        for position, query in enumerate(_each_row(queries)):
            check_cancelled()
            distances[position] = np.ravel([function(query, row, **options) for row in listed])
        return distances

    return measure


def _each_row(X: Any) -> list[Any]:
    return [X[[i]] for i in range(X.shape[0])] if sparse.issparse(X) else list(X)


def _euclidean_over_present(
    queries: Array, rows: Array, squared: bool = False, missing_values: float = np.nan
) -> Array:
    """Sum over the columns that both rows have, scaled up to all the columns."""
    totals, counts = np.zeros((2, len(queries), len(rows)))
    for y, x in zip(queries.T, rows.T, strict=True):
        y, x = (np.where(values == missing_values, np.nan, values) for values in (y, x))
        squares = np.square(y[:, None] - x)
        counts += squares >= 0
        totals += np.fmax(squares, 0, out=squares)
    with np.errstate(invalid="ignore"):
        totals *= rows.shape[1]
        totals /= counts
    return totals if squared else np.sqrt(totals)
