"""Mehrotra's interior-point method for the hinge loss.

Each iteration costs a Gram matrix of the columns, but their number depends neither on the columns'
units nor on ``C``, which are what slow coordinate ascent down.
"""

import numpy as np
from scipy.linalg import cho_solve

from briskit._engines.linear.cholesky import damped_factor
from briskit._engines.linear.design import Design
from briskit._engines.linear.gram import column_products
from briskit._engines.linear.objective import Stopping
from briskit._runtime.arrays import Array
from briskit._runtime.threads import check_cancelled

_MOST_ITERATIONS = 200
_SHARE_OF_THE_WAY = 0.995


def minimise_hinge(
    design: Design, signs: Array, bounds: Array, stopping: Stopping
) -> tuple[Array, int, bool]:
    """Return the minimum, the number of iterations, and whether the duality gap closed.

    The objective is ``|theta|**2 / 2 + sum(bounds * hinge)``, and ``bounds`` are positive.
    """
    theta, ones = np.zeros(design.n_columns + 1), np.ones(len(signs))
    # Each row's surplus of margin and its hinge, and the multipliers that keep those positive.
    primal, dual = np.array([ones, 2 * ones]), np.array([bounds, bounds]) / 2
    most, share = min(stopping.max_iter, _MOST_ITERATIONS), max(stopping.tol**2, 1e-14)
    for n_iter in range(most):
        check_cancelled()
        system, products = _System(design, signs, theta, primal, dual), primal * dual
        gap = products.sum()
        if gap + system.infeasibility <= share * (theta @ theta / 2 + bounds @ primal[1]):
            return theta, n_iter, True
        _, slacks, prices, reach = system.step(-products)
        left = np.vdot(primal + reach * slacks, dual + reach * prices) / gap
        aim = left**3 * gap / products.size
        change, slacks, prices, reach = system.step(aim - products - slacks * prices)
        reach *= _SHARE_OF_THE_WAY
        theta, primal, dual = theta + reach * change, primal + reach * slacks, dual + reach * prices
        stopping.advance(1)
    return theta, most, False


class _System:
    """Newton's equations at one point, reduced to the columns."""

    def __init__(
        self, design: Design, signs: Array, theta: Array, primal: Array, dual: Array
    ) -> None:
        self._design, self._signs, self._primal, self._dual = design, signs, primal, dual
        self._stiffness = 1 / (primal / dual).sum(axis=0)
        gram = column_products(design, self._stiffness)
        self._factor = damped_factor(gram, np.ones(len(theta))), True
        self._excess = theta - self._combine(dual[0])
        self.infeasibility = self._excess @ cho_solve(self._factor, self._excess, False, False)

    def _combine(self, factors: Array) -> Array:
        return self._design.combine((self._signs * factors)[None])[0]

    def step(self, wanted: Array) -> tuple[Array, Array, Array, float]:
        """Return the changes that move the products by ``wanted``, and how far they can go."""
        primal, dual = self._primal, self._dual
        pull = wanted[0] / dual[0] - wanted[1] / dual[1]
        right = self._combine(self._stiffness * pull) - self._excess
        change = cho_solve(self._factor, right, False, False)
        margins = self._signs * self._design.multiply(change[None])[:, 0]
        prices = self._stiffness * (pull - margins) * [[1], [-1]]
        slacks = (wanted - primal * prices) / dual
        return change, slacks, prices, -1 / min(-1, (slacks / primal).min(), (prices / dual).min())
