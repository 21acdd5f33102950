"""The training sets of a cross-validation, whose Gram matrices come from one pass over the rows."""

import threading
from collections.abc import Sequence
from functools import partial

import numpy as np

from briskit._engines.linear.columns import take_columns
from briskit._engines.linear.design import Design
from briskit._engines.linear.gram import GramMoments, merge_grams
from briskit._engines.linear.regression import Regression
from briskit._runtime.arrays import Array

_MOST_FOLDS = 32
_MOST_BYTES = 1e9
_LEAST_UNEXPLAINED = 1e-8


class Folds:
    """A regression, split several ways.

    If no row is left out twice, as with k-fold splits, a training set's moments are merged from
    those of the other folds. Taking a fold from the whole instead could cancel every digit.
    """

    def __init__(self, whole: Regression, trains: Sequence[Array]) -> None:
        self._whole, self._trains = whole, trains
        is_affordable = len(trains) <= min(_MOST_FOLDS, _MOST_BYTES / (8 * whole.n_columns**2))
        self._cells = _partition(whole.X.shape[0], trains) if is_affordable else []
        self._moments: dict[int, GramMoments] = {}
        self._lock = threading.Lock()

    def training(self, number: int) -> Regression:
        """Return the problem on one training set."""
        merge = partial(self._merge, number) if self._cells else None
        return self._whole.take(self._trains[number], merge)

    def share_with_whole(self) -> None:
        """Give the problem on all the rows its moments from the same pass."""
        if self._cells:
            self._whole.moments = self._merge(None)

    def squared_errors(self, number: int, test: Array, coef: Array, intercepts: Array) -> Array:
        """Return the weighted mean squared error of each row of ``coef`` on a fold's test rows."""
        if number in self._moments and np.array_equal(test, self._cells[number]):
            moments, factors = self._moments[number], np.column_stack((coef, -np.ones(len(coef))))
            spread = np.vecdot(factors @ moments.scatter, factors)
            if (spread > _LEAST_UNEXPLAINED * (factors**2 @ moments.scatter.diagonal())).all():
                return spread / moments.weight + (factors @ moments.mean + intercepts) ** 2
        held_out, used = self._whole.take(test), np.flatnonzero(coef.any(axis=0))
        residuals = intercepts - held_out.y
        if len(used):
            part = Design(take_columns(held_out.X, held_out.picks, used))
            residuals += part.multiply(np.column_stack((coef[:, used], np.zeros(len(coef)))))
        return held_out.average(np.square(residuals, out=residuals))

    def _merge(self, left_out: int | None) -> GramMoments:
        parts, weights = [], self._whole.every_weight
        for number, cell in enumerate(self._cells):
            if number != left_out and len(cell) and (weights is None or weights[cell].any()):
                with self._lock:
                    if number not in self._moments:
                        self._moments[number] = self._whole.take(cell).moments
                parts.append(self._moments[number])
        return merge_grams(parts)


def _partition(n_rows: int, trains: Sequence[Array]) -> list[Array]:
    """Return the rows that each set lacks, then those that all have; nothing if they overlap."""
    cells, is_in_all = [], np.ones(n_rows, bool)
    for train in trains:
        is_absent = np.ones(n_rows, bool)
        is_absent[train] = False
        absent = np.flatnonzero(is_absent)
        if len(absent) + len(train) != n_rows or not is_in_all[absent].all():
            return []
        is_in_all[absent] = False
        cells.append(absent)
    return [*cells, np.flatnonzero(is_in_all)]
