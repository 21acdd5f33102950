"""Iterative refinement of a least-squares solution, with residuals in double-double arithmetic."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from briskit._engines.linear.design import NOTHING, cut_rows
from briskit._engines.linear.regression import Regression
from briskit._engines.linear.rows import DenseRows, SparseRows
from briskit._primitives.double_double import Pair, add_product, sum_pair_lanes
from briskit._primitives.row_tiles import WIDE
from briskit._primitives.vectors import Vector, first_lane, load, repeat, store
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import as_index, kernel
from briskit._runtime.threads import run_tasks

_MOST_ROUNDS = 10


def refine(
    regression: Regression,
    target: int,
    alpha: float,
    start: tuple[Array, float],
    inverse: Callable[[Array], Array],
    contraction: float,
) -> tuple[Array, float]:
    """Return better coefficients and intercept for one target.

    ``inverse`` solves the penalised normal equations, with a relative error below ``contraction``.
    """
    means = regression.means[: regression.n_columns]
    scales = np.sqrt(regression.normal.gram.diagonal())
    (coef, intercept), best, best_size = start, start, np.inf
    for _ in range(_MOST_ROUNDS):
        theta = np.append(coef, intercept)
        pull = _exact_sums(regression.merge_blocks(partial(_pull_terms, target, theta), _condense))
        step = inverse(pull[:-1] - means * pull[-1] - alpha * coef)
        size = np.abs(step * scales).max()
        if not size < best_size:
            return best
        best, best_size = (coef, intercept), size
        coef, intercept = (
            coef + step,
            intercept + (pull[-1] / regression.total_weight - means @ step),
        )
        if size * min(contraction, 1) <= 1e-15 * np.abs(coef * scales).max():
            break
    return coef, intercept


def _pull_terms(target: int, theta: Array, regression: Regression) -> Array:
    """Return rows whose exact sum is the weighted product of each column with the residuals."""
    design, y = regression.plain_design, frozen(regression.y[:, target])
    minus_theta = design.lay_out(-theta[None])
    weights = frozen(NOTHING if regression.weights is None else regression.weights)

    def add_up(cut: slice) -> Array:
        sums, span = np.zeros((2, design.width)), (cut.start, cut.stop)
        if design.is_dense:
            _pull_dense(design.rows, span, minus_theta, y, weights, *design.scratch(1)[:2], sums)
        else:
            _pull_sparse(design.rows, span, minus_theta, y, weights, sums)
        return sums

    seconds = 3 * design.seconds()
    parts = run_tasks(add_up, cut_rows(design.n_rows, seconds, design.width), seconds=seconds)
    return np.concatenate(parts)[:, : len(theta)]


def _exact_sums(terms: Array) -> Array:
    return np.array(list(map(math.fsum, terms.T.tolist())))


def _condense(parts: list[Array]) -> Array:
    """Return two rows that have the sum of all these, to twice the digits of float64."""
    high = _exact_sums(np.concatenate(parts))
    return np.array([high, _exact_sums(np.vstack((*parts, -high)))])


@kernel(inline=True)
def _weighted_residual(minus_fit: Pair, y: Array, weights: Array, row: int) -> tuple[float, float]:
    one, zero = repeat(1.0, 1), repeat(0.0, 1)
    high, low = add_product(minus_fit, load(y, row, 1), one)
    weight = load(weights, row, 1) if len(weights) else one
    high, low = add_product(add_product((zero, zero), high, weight), low, weight)
    return first_lane(high), first_lane(low)


@kernel(inline=True)
def _add_to_sums(sums: Array, j: int, x: Vector, residual: tuple[float, float]) -> None:
    below = sums.shape[1] + j
    high, low = add_product((load(sums, j, x), load(sums, below, x)), x, repeat(residual[0], x))
    store(sums, j, high)
    store(sums, below, low + x * residual[1])


@kernel
def _pull_dense(
    rows: DenseRows,
    span: tuple[int, int],
    minus_theta: Array,
    y: Array,
    weights: Array,
    tile: Array,
    starts: Array,
    sums: Array,
) -> None:
    width, (start, stop) = tile.shape[1], span
    for first in range(start, stop, len(starts)):
        count = min(len(starts), stop - first)
        rows.stage_block((first, count), tile, starts)
        for i in range(count):
            total = repeat(0.0, WIDE), repeat(0.0, WIDE)
            for j in range(0, width, WIDE):
                x = load(tile, i * width + j, WIDE)
                total = add_product(total, x, load(minus_theta, j, WIDE))
            residual = _weighted_residual(sum_pair_lanes(total), y, weights, first + i)
            for j in range(0, width, WIDE):
                _add_to_sums(sums, j, load(tile, i * width + j, WIDE), residual)


@kernel
def _pull_sparse(
    rows: SparseRows,
    span: tuple[int, int],
    minus_theta: Array,
    y: Array,
    weights: Array,
    sums: Array,
) -> None:
    constant, last = repeat(rows.constant, 1), rows.n_columns
    for i in range(span[0], span[1]):
        columns, values = rows.row_entries(i)
        total = constant * load(minus_theta, last, 1), repeat(0.0, 1)
        for at in range(len(values)):
            weight = load(minus_theta, as_index(columns[at]), 1)
            total = add_product(total, load(values, at, 1), weight)
        residual = _weighted_residual(total, y, weights, i)
        _add_to_sums(sums, last, constant, residual)
        for at in range(len(values)):
            _add_to_sums(sums, as_index(columns[at]), load(values, at, 1), residual)
