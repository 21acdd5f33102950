"""Newton's method for the squared hinge on small dense data, in one compiled call.

The Hessian changes only by the rows that cross the margin, and the line search is exact, so a few
steps reach the optimum. At this size the general solver's time goes to the interpreter.
"""

import math

import numpy as np

from briskit._engines.linear.coordinates import subtract_multiple
from briskit._engines.linear.dual import DualRows, add_dual_row, dual_row_product
from briskit._engines.linear.objective import Stopping
from briskit._primitives.gemm import AS_IS, TURNED, gemm
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel

MOST_VALUES, MOST_COLUMNS = 1_500_000, 256
_MOST_LINE_STEPS = 30
_STAGED_ROWS = 64
_LEAST_PIVOT_SHARE = 1e-11  # of the largest value that a diagonal entry has held


def negligible_share(stopping: Stopping) -> float:
    """Return the share of the objective that a step must promise to gain."""
    return max(0.01 * stopping.tol**2, 1e-24)


class FiniteNewton:
    """Solves one problem for a series of ``C``, each time from the last solution."""

    def __init__(self, rows: DualRows, signs: Array, weights: Array) -> None:
        n_rows, size = len(signs), rows.dense.shape[1] + 1
        self._rows, self._table = rows, np.zeros((5, n_rows))
        self._table[0], self._table[1], self._table[2] = signs, weights, 1.0
        self._squares, self._vectors = np.zeros((2, size, size)), np.zeros((4, size))
        self._tiles = np.empty((2, _STAGED_ROWS, size))
        self.theta = self._vectors[:1]

    def solve(self, C: float, stopping: Stopping) -> tuple[int, bool]:
        """Return the number of steps, and whether they reached the optimum."""
        share, most_steps = negligible_share(stopping), int(stopping.max_iter)
        n_steps = _descend(
            self._rows, self._table, self._squares, self._vectors, self._tiles, C, share, most_steps
        )
        stopping.advance(abs(n_steps))
        return abs(n_steps), n_steps > 0


@kernel(reorder=True)
def _descend(
    rows: DualRows,
    table: Array,
    squares: Array,
    vectors: Array,
    tiles: Array,
    C: float,
    share: float,
    most_steps: int,
) -> int:
    """Return the number of steps, negated unless the optimum is reached."""
    signs, weights, shortfalls, counted, gains = table[0], table[1], table[2], table[3], table[4]
    theta, step, pull, peaks = vectors[0], vectors[1], vectors[2], vectors[3]
    ridge = 0.5 / C  # the objective is divided by 2 C
    for n_steps in range(1, most_steps + 1):
        value = 0.0
        for j in range(len(theta)):
            pull[j] = -ridge * theta[j]
            value += ridge * theta[j] * theta[j]
        _update_hessian(rows, weights, shortfalls, counted, tiles, squares[0])
        for row in range(len(signs)):
            weight = counted[row]
            if weight:
                add_dual_row(rows, row, weight * signs[row] * shortfalls[row], pull)
                value += weight * shortfalls[row] * shortfalls[row]
        decrease = _solve(squares[0], ridge, peaks, squares[1], pull, step)
        if not decrease > share * value:
            return n_steps if decrease >= 0 else -n_steps
        for row in range(len(signs)):
            gains[row] = signs[row] * dual_row_product(rows, row, step)
        slope = curvature = 0.0
        for j in range(len(step)):
            slope, curvature = slope + theta[j] * step[j], curvature + step[j] * step[j]
        length = search_hinges(weights, shortfalls, gains, ridge * slope, ridge * curvature)
        subtract_multiple(gains, length, shortfalls)
        subtract_multiple(step, -length, theta)
    return -most_steps


@kernel(inner=True)
def _update_hessian(
    rows: DualRows, weights: Array, shortfalls: Array, counted: Array, tiles: Array, hessian: Array
) -> None:
    """Add the rows that have entered the margin, and take out those that have left it."""
    size, n_staged = len(hessian), 0
    for row in range(len(weights)):
        weight = weights[row] if shortfalls[row] > 0 else 0.0
        change = weight - counted[row]
        if change != 0:
            x, plain, weighted = rows.dense[row], tiles[0, n_staged], tiles[1, n_staged]
            for j in range(len(x)):
                plain[j], weighted[j] = x[j], change * x[j]
            plain[len(x)], weighted[len(x)] = rows.constant, change * rows.constant
            counted[row], n_staged = weight, n_staged + 1
        if n_staged == _STAGED_ROWS or (n_staged and row == len(weights) - 1):
            left, right = (tiles[0], size, TURNED), (tiles[1], size, AS_IS)
            gemm((size, size, n_staged), left, right, (hessian, size, 1))
            n_staged = 0


@kernel(inline=True, reorder=True)
def _solve(
    lower: Array, ridge: float, peaks: Array, factor: Array, pull: Array, step: Array
) -> float:
    """Solve by Cholesky; return ``pull @ step``, or -1 if rounding has eaten a pivot."""
    decrease = 0.0
    for j in range(len(step)):
        peaks[j], line = max(peaks[j], lower[j, j]), factor[j]
        for k in range(j + 1):
            rest, earlier = lower[j, k] + ridge * (j == k), factor[k]
            for at in range(k):
                rest -= line[at] * earlier[at]
            if j == k and not rest > _LEAST_PIVOT_SHARE * peaks[j]:
                return -1.0
            line[k] = 1 / math.sqrt(rest) if j == k else rest * earlier[k]
        rest = pull[j]
        for at in range(j):
            rest -= line[at] * step[at]
        step[j] = rest * line[j]
        decrease += step[j] * step[j]
    for j in range(len(step) - 1, -1, -1):
        value = step[j] = step[j] * factor[j, j]
        for at in range(j):
            step[at] -= value * factor[j, at]
    return decrease


@kernel(reorder=True)
def search_hinges(
    weights: Array, shortfalls: Array, gains: Array, first_slope: float, least_curvature: float
) -> float:
    """Return the length at which the slope is zero, given the penalty's slope and curvature."""
    length, low, high = 1.0, 0.0, np.inf
    for _ in range(_MOST_LINE_STEPS):
        slope, curvature = first_slope + length * least_curvature, least_curvature
        for row in range(len(gains)):
            left = shortfalls[row] - length * gains[row]
            force = weights[row] * gains[row] * (left > 0)
            slope, curvature = slope - force * left, curvature + force * gains[row]
        if abs(slope) <= 1e-3 * curvature * length:
            return length - slope / curvature
        low, high = (length, high) if slope < 0 else (low, length)
        length -= slope / curvature
        length = length if low < length < high else (low + high) / 2
    return low
