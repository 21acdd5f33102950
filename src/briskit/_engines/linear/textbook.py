"""Plain gradient descent on the mean squared error, in batches of any size.

Full batches step on the Gram matrix where that is smaller than X: the same steps, without the rows.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from briskit._engines.linear.design import NOTHING, Design
from briskit._engines.linear.regression import Regression
from briskit._engines.linear.rows import DenseRows
from briskit._primitives.random import shuffle
from briskit._primitives.row_tiles import WIDE
from briskit._primitives.vectors import load, repeat, store
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, check_cancelled

_VALUES_PER_CALL = 1 << 24
_POWER_STEPS = 30


class Schedule(NamedTuple):
    """Step t, counted from 0, has the size ``rate / (1 + t * decay)``."""

    rate: float
    decay: float


class Descended(NamedTuple):
    """Where descent ended."""

    coef: Array
    intercept: float
    losses: Array
    """At the start, and after each epoch."""
    converged: bool
    diverged: bool


class TextbookDescent:
    """Descent for one target on dense rows, as they are or as if they were standardised."""

    def __init__(self, regression: Regression, *, standardise: bool) -> None:
        self._regression, size = regression, regression.n_columns
        self._weights = regression.weigh(np.ones((regression.n_rows, 1)))[:, 0]
        self._has_gram = size <= regression.n_rows
        if self._has_gram:
            _ = regression.moments  # the means then cost no pass
        means = regression.means if standardise else np.zeros(size + 1)
        self._origin, self._level = means[:size], float(means[size])
        constant = float(regression.fit_intercept)
        self._design = Design(regression.X, regression.picks, self._origin, constant)
        self._y = regression.y[:, 0] - self._level
        self._reach, self._largest_unit = np.ones(size + 1), math.inf if standardise else 1.0
        if standardise:
            squares = self._design.combine(self._weights[None], squares=True)[0]
            if not np.isfinite(squares).all():
                raise FloatingPointError("The squares of the columns are not finite.")
            self._reach = regression.total_weight / np.where(squares > 0, squares, np.inf)

    def safe_schedule(self, batch_size: int) -> Schedule:
        """Return steps that converge on standardised columns: constant for full batches."""
        n_rows, roots = self._regression.n_rows, np.sqrt(self._reach)
        vector = np.random.default_rng(0).normal(size=len(roots))
        multiply, steepest = self._hessian_product(), 1.0
        for _ in range(_POWER_STEPS):
            vector = roots * multiply(roots * vector / (np.linalg.norm(vector) or 1.0))
            steepest = max(float(np.linalg.norm(vector)), 1.0)
        if batch_size >= n_rows:
            return Schedule(0.5 / steepest, 0.0)
        # No batch is curved more than its longest row, nor likely to hold more than one such.
        longest = max(self._longest_row(cut) for cut in blocks(n_rows, 1 + (1 << 16) // len(roots)))
        rate = 0.5 / (steepest + longest / batch_size)
        return Schedule(rate, min(0.1 * rate, 0.5 * batch_size / n_rows))

    def run(
        self,
        start: tuple[Array, float],
        schedule: Schedule,
        batches: tuple[int, int | None],
        stopping: tuple[float, int],
        advance: Callable[[int], None],
    ) -> Descended:
        """Descend in batches of (size, seed of their order), until (tol, max_iter).

        Descent ends when an epoch changes the loss by at most ``tol`` times the variance of y.
        Without standardising, the change must also be at most ``tol`` itself.
        """
        regression, (tol, max_iter) = self._regression, stopping
        intercept = start[1] + self._origin @ start[0] - self._level
        theta = np.append(start[0], intercept if regression.fit_intercept else 0.0)
        first, flat = self._loss(theta), self._flat_loss()
        if not math.isfinite(first):
            raise FloatingPointError("The loss is not finite.")
        tol *= min(self._largest_unit, flat or first or 1.0)
        losses, converged = [first], False
        if batches[0] >= regression.n_rows and self._has_gram:
            epochs = self._gram_epochs(theta, first, schedule, tol, max_iter)
        else:
            epochs = self._row_epochs(theta, first, schedule, batches, tol)
        for latest, converged in epochs:
            losses += latest
            advance(len(latest))
            if converged or len(losses) > max_iter or not losses[-1] < 1e100 * max(first, flat):
                break
        is_lost = not losses[-1] <= flat + 1e-12 * first
        diverged = is_lost and not np.max(losses) <= 1.5 * first + 1e-12 * flat
        intercept = theta[-1] + self._level - self._origin @ theta[:-1] if not diverged else 0.0
        return Descended(theta[:-1], float(intercept), np.array(losses), converged, diverged)

    def _flat_loss(self) -> float:
        y = self._regression.centred_y
        return float(self._regression.average(y * y)[0])

    def _loss(self, theta: Array) -> float:
        residuals = self._design.multiply(theta[None])[:, 0] - self._y
        return float(residuals @ (residuals * self._weights)) / self._regression.total_weight

    def _longest_row(self, cut: slice) -> float:
        regression = self._regression
        block = regression.dense_block(cut) + (regression.design.origin - self._origin)
        lengths = (block**2 @ self._reach[:-1] + 1) * self._weights[cut]
        return float(lengths.max()) * regression.n_rows / regression.total_weight

    def _mean_products(self) -> Array:
        """Return those of the columns of X, the constant one and y."""
        moments, size = self._regression.moments, self._regression.n_columns
        means = (moments.origin - np.append(self._origin, self._level)) + moments.drift
        means = np.insert(means, size, self._design.constant)
        covariance = np.insert(np.insert(moments.scatter / moments.weight, size, 0, 0), size, 0, 1)
        return covariance + np.outer(means, means)

    def _hessian_product(self) -> Callable[[Array], Array]:
        if self._has_gram:
            return self._mean_products()[:-1, :-1].dot
        design, shares = self._design, self._weights / self._regression.total_weight
        return lambda vector: design.combine(design.multiply(vector[None]).T * shares)[0]

    def _gram_epochs(
        self, theta: Array, loss: float, schedule: Schedule, tol: float, max_iter: int
    ) -> Iterator[tuple[list[float], bool]]:
        products = self._mean_products()
        problem = frozen(products[:-1]), frozen(self._reach), np.empty(len(theta))
        for cut in blocks(max_iter, max(1, _VALUES_PER_CALL // (products.size + 1000))):
            check_cancelled()
            losses = np.empty(cut.stop - cut.start)
            count, converged = _step_on_gram(
                *problem, schedule, cut.start, loss, tol, theta, losses
            )
            loss = float(losses[count - 1])
            yield losses[:count].tolist(), converged

    def _row_epochs(
        self,
        theta: Array,
        loss: float,
        schedule: Schedule,
        batches: tuple[int, int | None],
        tol: float,
    ) -> Iterator[tuple[list[float], bool]]:
        regression, design, (size, seed) = self._regression, self._design, batches
        n_rows, size = regression.n_rows, min(size, regression.n_rows)
        reach = frozen(design.lay_out(self._reach[None])[0])
        padded, sums = design.lay_out(theta[None])[0], np.zeros(design.width)
        weights = NOTHING
        if regression.weights is not None:
            weights = frozen(regression.weights * (n_rows / regression.total_weight))
        order, scratch, y = np.arange(n_rows), design.scratch(1)[:2], frozen(self._y)
        for epoch in itertools.count():
            if seed is not None:
                shuffle(order, (seed << 30) + epoch)
            data = design.take(order).rows, frozen(order), y, weights, reach
            for cut in blocks(n_rows, max(1, _VALUES_PER_CALL // design.width)):
                check_cancelled()
                where = cut.start, cut.stop, size, epoch * -(-n_rows // size)
                _step_on_rows(*data, schedule, where, *scratch, sums, padded)
            theta[:] = padded[: len(theta)]
            loss, earlier = self._loss(theta), loss
            yield [loss], abs(loss - earlier) <= tol


@kernel(reorder=True)
def _step_on_gram(
    products: Array,
    reach: Array,
    downhill: Array,
    schedule: Schedule,
    first: int,
    loss: float,
    tol: float,
    theta: Array,
    losses: Array,
) -> tuple[int, bool]:
    """Fill ``losses`` or converge. On a quadratic, the slopes at both ends give a step's change."""
    size = 0.0
    for step in range(len(losses) + 1):
        change = 0.0
        for j in range(len(theta)):
            pull = products[j, -1]
            for k in range(len(theta)):
                pull -= products[j, k] * theta[k]
            change -= size * reach[j] * downhill[j] * (downhill[j] + pull) if step else 0.0
            downhill[j] = pull
        if step:
            loss = losses[step - 1] = 0.0 if loss + change < 0 else loss + change
            if abs(change) <= tol or step == len(losses) or not math.isfinite(loss):
                return step, abs(change) <= tol
        size = 2 * schedule.rate / (1 + (first + step) * schedule.decay)
        for j in range(len(theta)):
            theta[j] += size * reach[j] * downhill[j]
    return 0, False


@kernel
def _step_on_rows(
    rows: DenseRows,
    order: Array,
    y: Array,
    weights: Array,
    reach: Array,
    schedule: Schedule,
    where: tuple[int, int, int, int],
    tile: Array,
    starts: Array,
    sums: Array,
    theta: Array,
) -> None:
    start, stop, batch_size, n_earlier = where
    number, filled = divmod(start, batch_size)
    for first in range(start, stop, len(starts)):
        count = min(len(starts), stop - first)
        rows.stage_block((first, count), tile, starts)
        for i in range(count):
            row, place = order[first + i], (first + i, i)
            rows.fetch_ahead(first + i, len(starts))
            residual = y[row] - rows.dot_row(place, tile, theta)
            rows.add_row(place, tile, residual * weights[row] if len(weights) else residual, sums)
            filled += 1
            if filled == batch_size or first + i + 1 == len(order):
                # A short last batch takes a short step, so that every row counts alike.
                size = (
                    2 * schedule.rate / (batch_size * (1 + (n_earlier + number) * schedule.decay))
                )
                for j in range(0, len(theta), WIDE):
                    step = load(sums, j, WIDE) * (size * load(reach, j, WIDE))
                    store(theta, j, load(theta, j, WIDE) + step)
                    store(sums, j, repeat(0.0, WIDE))
                number, filled = number + 1, 0
