"""Newton's method for the squared hinge on short dense data, through the products of the rows.

The model is a mix of the rows, and a step solves for those inside the margin. The number of steps
does not grow when the columns are correlated, as that of coordinate ascent does.
"""

import numpy as np

from briskit._engines.linear.cholesky import ScaledCholesky
from briskit._engines.linear.dual import DualRows
from briskit._engines.linear.finite_newton import negligible_share, search_hinges
from briskit._engines.linear.objective import Stopping
from briskit._runtime.arrays import Array
from briskit._runtime.threads import check_cancelled

_WORST_CONDITION = 1e10


class RowNewton:
    """Solves one problem for a series of ``C``, each time from the last solution."""

    def __init__(self, rows: DualRows, products: Array, signs: Array, weights: Array) -> None:
        self._rows, self._products, self._signs = rows, products, signs
        self._weights, self._mix = np.array(weights), np.zeros(len(signs))

    @property
    def theta(self) -> Array:
        """The coefficients and then the constant's, as a matrix of one row."""
        mix = self._mix
        return np.append(mix @ self._rows.dense, self._rows.constant * mix.sum())[None]

    def solve(self, C: float, stopping: Stopping) -> tuple[int, bool]:
        """Return the number of steps, and whether they reached the optimum."""
        signs, weights, mix, ridge = self._signs, self._weights, self._mix, 0.5 / C
        for n_steps in range(1, stopping.max_iter + 1):
            check_cancelled()
            stopping.advance(1)
            scores = self._scores(mix)
            shortfalls = 1 - signs * scores
            if (target := self._minimum(shortfalls, ridge)) is None:
                return n_steps, False
            change = self._scores(step := target - mix)
            forces, slope = weights * np.maximum(shortfalls, 0), ridge * float(step @ scores)
            value = ridge * (mix @ scores) + forces @ shortfalls
            if forces @ (signs * change) - slope <= negligible_share(stopping) * value:
                return n_steps, True
            curvature = ridge * float(step @ change)
            mix += step * search_hinges(weights, shortfalls, signs * change, slope, curvature)
        return stopping.max_iter, False

    def _scores(self, mix: Array) -> Array:
        return self._products @ mix + self._rows.constant**2 * mix.sum()

    def _minimum(self, shortfalls: Array, ridge: float) -> Array | None:
        """Return the best mix if the same rows stayed inside, or None if rounding hides it."""
        inside = np.flatnonzero((shortfalls > 0) & (self._weights > 0))
        target = np.zeros(len(shortfalls))
        if len(inside):
            block = self._products[inside].take(inside, axis=1)
            block += self._rows.constant**2
            factor = ScaledCholesky(block, ridge / self._weights[inside])
            if not factor.condition < _WORST_CONDITION:
                return None
            target[inside] = factor.solve(self._signs[inside])
        return target
