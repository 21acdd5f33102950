"""Stochastic gradient descent on any loss, for one output or for each class against the rest.

Coefficients are a vector times a scale, so the L2 penalty costs one product for each step, and
their sum over the steps is likewise kept lazily. A step thus costs only what its row stores. The L1
penalty is Tsuruoka's cumulative one. Outputs step side by side, which hides each one's latency, and
never affect each other, so any number of threads can share them out.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.linear.design import NOTHING, Design
from briskit._engines.linear.losses import Loss, loss_terms
from briskit._engines.linear.objective import Objective
from briskit._primitives.elementary import exp2, log2
from briskit._primitives.random import child_seed, shuffle
from briskit._primitives.row_tiles import WIDE
from briskit._primitives.vectors import (
    Vector,
    first_lane,
    load,
    prefetch,
    repeat,
    store,
    sum_lanes,
    where,
)
from briskit._runtime.arrays import Array, aligned_empty, frozen
from briskit._runtime.compiler import kernel, kernel_type
from briskit._runtime.threads import blocks, check_cancelled, run_tasks, thread_count

GRADIENT, PASSIVE_CLIPPED, PASSIVE_DAMPED = range(3)

# An output's numbers.
_SCALE, _INTERCEPT, _SCALE_SUM, _INTERCEPT_SUM, _L1_OWED, _PACE, _LOSS, _N_CAPPED = range(8)
_BEST, _N_STALLS, _N_EPOCHS, _STATUS, _LABEL, _OWN_WEIGHT, _OTHER_WEIGHT, _N_STEPS = range(8, 16)
_RUNNING, _SETTLED, _OVERFLOWED = range(3)
# An output's vectors.
_COEF, _SUM, _L1_PAID = range(3)
_SMALLEST_SCALE, _SLOWEST_PACE = 1e-6, 1e-4
_SECONDS_PER_CALL = 0.05
_ROWS_AHEAD = 8


class Steps(NamedTuple):
    """How a row changes the model. Step t has the size ``rate * (t + shift) ** -power``."""

    rate: float
    shift: float
    power: float
    l1: float
    l2: float
    intercept_share: float
    """The intercept's step, as a share of the others'."""
    curvature: float
    """If above 0, no step goes past the minimum of a parabola that is curved this much."""
    average_from: float
    """The first step that counts in the average, or infinity."""
    kind: int


class Epochs(NamedTuple):
    """How the rows are visited, and for how long."""

    max_iter: int
    tol: float
    """An epoch stalls unless it gains this much. Minus infinity lets none stall."""
    patience: int
    is_adaptive: bool
    """After that many stalls the steps shrink fivefold, where they would otherwise end."""
    shuffle: bool
    seed: int


class Targets(NamedTuple):
    """What the outputs are to predict. The first two have an entry for each row of X."""

    values: Array
    weights: Array | None
    classes: Array | None = None
    """For each output, its label in ``values``, the weight of such rows and that of the rest."""


class Descended(NamedTuple):
    """Models, each as a row of coefficients followed by the intercept."""

    last: Array
    average: Array
    """The last, if averaging has not begun."""
    n_epochs: int
    converged: bool
    capped_share: float
    """Of the steps in the last epoch, those that ``curvature`` cut short."""


class StochasticDescent:
    """One run over the picked rows, from a last and an average model after ``n_steps`` steps."""

    def __init__(
        self, X: Any, picks: Array, targets: Targets, start: tuple[Array, Array], n_steps: float
    ) -> None:
        self._design, self._n_steps = Design(X, picks, None, 0.0), float(n_steps)
        self._values = frozen(targets.values, np.float64)
        weights = targets.weights
        self._weights = NOTHING if weights is None else frozen(weights)
        self._total = float(len(picks) if weights is None else weights[picks].sum())
        self._start, self._table = start, aligned_empty((len(start[0]), 16), np.float64)
        self._table[:] = 0.0
        self._table[:, _SCALE] = self._table[:, _PACE] = 1.0
        self._table[:, _BEST], self._table[:, _INTERCEPT] = np.inf, start[0][:, -1]
        classes = (np.nan, 1, 1) if targets.classes is None else targets.classes
        self._table[:, _LABEL : _OTHER_WEIGHT + 1] = classes

    def run(
        self,
        loss: Loss,
        steps: Steps,
        epochs: Epochs,
        validate: Callable[[int, Array], float] | None,
        advance: Callable[[int], None],
    ) -> Descended:
        """Descend, or raise FloatingPointError if a model overflows.

        ``validate(output, model)`` gives an error by which to judge epochs, in the loss's place.
        """
        design, table, (last, average) = self._design, self._table, self._start
        n_vectors = 3 if steps.l1 else 2 if steps.average_from < np.inf else 1
        vectors = aligned_empty((len(table), n_vectors, design.width), np.float64)
        vectors[:] = 0.0
        vectors[:, _COEF, : design.n_columns] = last[:, :-1]
        if (n_summed := self._n_steps + 1 - steps.average_from) > 0:
            vectors[:, _SUM, : design.n_columns] = n_summed * average[:, :-1]
            table[:, _INTERCEPT_SUM] = n_summed * average[:, -1]
        table[:, _N_STEPS] = self._n_steps
        rules = Loss(loss.kind, float(loss.threshold)), steps, epochs
        seconds = len(table) * self._row_seconds() * design.n_rows * min(epochs.max_iter, 10)
        n_groups = min(len(table), thread_count()) if seconds > 1e-3 else 1
        run_tasks(
            lambda cut: self._run_group(cut, vectors[cut], rules, validate, advance),
            blocks(len(table), -(-len(table) // n_groups)),
            seconds=seconds,
        )
        if (table[:, _STATUS] == _OVERFLOWED).any():
            raise FloatingPointError("The coefficients overflowed.")
        last = np.column_stack((vectors[:, _COEF, : design.n_columns], table[:, _INTERCEPT]))
        average, counts = last, table[:, _N_STEPS, None] + 1 - steps.average_from
        if counts.max() > 0:
            sums = np.column_stack((vectors[:, _SUM, : design.n_columns], table[:, _INTERCEPT_SUM]))
            average = np.where(counts > 0, sums / np.maximum(counts, 1), last)
        n_epochs, n_capped = int(table[:, _N_EPOCHS].max()), table[:, _N_CAPPED].max()
        converged = bool((table[:, _STATUS] == _SETTLED).all())
        return Descended(last, average, n_epochs, converged, n_capped / design.n_rows)

    def _row_seconds(self) -> float:
        return 1e-9 * (20 + self._design.row_length * (0.4 if self._design.is_dense else 3))

    def _run_group(
        self,
        outputs: slice,
        vectors: Array,
        rules: tuple[Loss, Steps, Epochs],
        validate: Callable[[int, Array], float] | None,
        advance: Callable[[int], None],
    ) -> None:
        design, table, epochs = self._design, self._table[outputs], rules[2]
        order, clock = np.array(design.picks, np.int64), np.zeros(2, np.int64)
        rows, (tile, starts, sizes) = design.rows._replace(picks=frozen(order)), design.scratch(1)
        data = self._values, self._weights, self._total, self._n_steps
        n_rows = math.ceil(_SECONDS_PER_CALL / (len(table) * self._row_seconds()))
        while clock[0] < epochs.max_iter and (table[:, _STATUS] == _RUNNING).any():
            check_cancelled()
            epoch, limits = clock[0], (n_rows, validate is None)
            _descend(rows, data, *rules, limits, order, clock, tile, starts, sizes, table, vectors)
            for k in range(len(table) if validate and clock[0] > epoch else 0):
                if validate and table[k, _STATUS] == _RUNNING:
                    model = np.append(vectors[k, _COEF, : design.n_columns], table[k, _INTERCEPT])
                    _judge(table[k], float(validate(outputs.start + k, model)), epochs)
            advance(int(clock[0] - epoch) if outputs.start == 0 else 0)


def worst_mean_loss(design: Design, loss: Loss, targets: Targets, models: Array) -> float:
    """Return the greatest of the outputs' weighted mean losses on the design's picked rows."""
    values = targets.values[design.picks]
    weights = None if targets.weights is None else targets.weights[design.picks]
    means = []
    for k, model in enumerate(models):
        truth = values if targets.classes is None else 2.0 * (values == targets.classes[k, 0]) - 1
        objective = Objective(design, loss, truth, weights, 1)
        means.append(objective.evaluate(model[None]).loss / objective.total_weight)
    return float(np.max(means))


@kernel(inner=True)
def _fill_step_sizes(rate: float, first: float, power: float, sizes: Array) -> None:
    """Fill whole vectors with ``rate * t ** -power``, for t from ``first`` up."""
    for i in range(sizes.size):
        sizes[0, i] = first + i
    for i in range(0, sizes.size, WIDE):
        store(sizes, i, rate * exp2(-power * log2(load(sizes, i, WIDE))))


@kernel
def _descend(
    rows: Any,
    data: tuple[Array, Array, float, float],
    loss: Loss,
    steps: Steps,
    epochs: Epochs,
    limits: tuple[int, bool],
    order: Array,
    clock: Array,
    tile: Array,
    starts: Array,
    sizes: Array,
    table: Array,
    vectors: Array,
) -> None:
    """Go on for about so many rows, but stop after an epoch that the caller is to judge."""
    (values, weights, total_weight, n_earlier), (budget, judges) = data, limits
    while budget > 0:
        epoch, first = clock[0], clock[1]
        if first == 0:
            _begin_epoch(
                table, order, epochs.shuffle, child_seed(epochs.seed + int(n_earlier), epoch)
            )
        count, t = min(len(starts), len(order) - first), n_earlier + epoch * len(order) + first + 1
        rows.stage_block((first, count), tile, starts)
        _fill_step_sizes(steps.rate, t + steps.shift, steps.power, sizes)
        for i in range(count):
            row, ahead = order[first + i], order[min(first + i + _ROWS_AHEAD, len(order) - 1)]
            prefetch(values, ahead)
            prefetch(weights, ahead)
            rows.fetch_ahead(first + i, len(starts))
            place, weight = (first + i, i), weights[row] if len(weights) else 1.0
            square = rows.row_square(place, tile) if steps.curvature or steps.kind else 0.0
            for k in range(len(table)):
                if table[k, _STATUS] == _RUNNING:
                    sample = values[row], weight, square, sizes[0, i], t + i >= steps.average_from
                    _step(rows, place, tile, loss, steps, sample, table[k], vectors[k])
        budget, clock[1] = budget - count, first + count
        if clock[1] == len(order):
            clock[0], clock[1], is_running = epoch + 1, 0, False
            for k in range(len(table)):
                objective = _end_epoch(table[k], vectors[k], steps, total_weight, len(order))
                if judges:
                    _judge(table[k], objective, epochs)
                is_running |= table[k, _STATUS] == _RUNNING
            if clock[0] == epochs.max_iter or not (judges and is_running):
                return


@kernel(inner=True)
def _begin_epoch(table: Array, order: Array, is_shuffled: bool, seed: int) -> None:
    if is_shuffled:
        shuffle(order, seed)
    for k in range(len(table)):
        if table[k, _STATUS] == _RUNNING:
            table[k, _LOSS] = table[k, _N_CAPPED] = 0.0


@kernel(inline=True)
def _step(
    rows: Any,
    place: tuple[int, int],
    tile: Array,
    loss: Loss,
    steps: Steps,
    sample: tuple[float, float, float, float, bool],
    state: Array,
    vectors: Array,
) -> None:
    target, weight, square, size, is_averaged = sample
    if not math.isnan(state[_LABEL]):
        is_own = target == state[_LABEL]
        target, weight = 2.0 * is_own - 1, weight * state[_OTHER_WEIGHT - is_own]
    prediction = state[_SCALE] * rows.dot_row(place, tile, vectors[_COEF]) + state[_INTERCEPT]
    values, slopes, _ = loss_terms(loss, repeat(prediction, 1), repeat(target, 1))
    value, size = first_lane(values), size * state[_PACE]
    state[_LOSS] += weight * value
    reach, bend = size * weight, steps.curvature * (square + steps.intercept_share)
    if steps.kind == PASSIVE_CLIPPED:
        reach = weight * min(size, value / square) if square else 0.0
    elif steps.kind == PASSIVE_DAMPED:
        reach = weight * value / (square + 0.5 / size)
    elif reach * bend > 1:
        size, reach = size / (reach * bend), 1 / bend
        state[_N_CAPPED] += 1
    state[_SCALE] *= max(0.0, 1 - size * steps.l2)
    if state[_SCALE] < _SMALLEST_SCALE:
        _apply_scale(state, vectors)
    update, reciprocal = -reach * first_lane(slopes), 1 / state[_SCALE]
    if update != 0:
        state[_INTERCEPT] += update * steps.intercept_share
        rows.add_row(place, tile, update * reciprocal, vectors[_COEF])
        if state[_SCALE_SUM]:
            rows.add_row(place, tile, -state[_SCALE_SUM] * update * reciprocal, vectors[_SUM])
    if steps.l1:
        state[_L1_OWED] += size * steps.l1
        debt = state[_L1_OWED], state[_SCALE], reciprocal, state[_SCALE_SUM]
        rows.visit_columns(place, _Shrinkage(vectors, *debt))
    if is_averaged:
        state[_SCALE_SUM] += state[_SCALE]
        state[_INTERCEPT_SUM] += state[_INTERCEPT]


@kernel_type
class _Shrinkage(NamedTuple):
    """Moves coefficients towards 0 by the L1 penalty that they have not yet paid."""

    vectors: Array
    owed: float
    scale: float
    reciprocal: float
    scale_sum: float

    def at_columns(self, j: int, like: Vector) -> None:
        """Shrink as many as ``like`` has lanes, from column j on."""
        vectors, width = self.vectors, self.vectors.shape[1]
        stored, paid = load(vectors, j, like), load(vectors, _L1_PAID * width + j, like)
        old = stored * self.scale
        lowered, raised = max(0.0, old - (self.owed + paid)), min(0.0, old + (self.owed - paid))
        new = where(old > 0, lowered, where(old < 0, raised, old))
        store(vectors, j, new * self.reciprocal)
        store(vectors, _L1_PAID * width + j, paid + (new - old))
        if self.scale_sum:
            change = self.scale_sum * (new * self.reciprocal - stored)
            store(vectors, _SUM * width + j, load(vectors, _SUM * width + j, like) - change)


@kernel(inner=True)
def _apply_scale(state: Array, vectors: Array) -> None:
    width = vectors.shape[1]
    for j in range(0, width, WIDE):
        coef = load(vectors, j, WIDE)
        store(vectors, j, coef * state[_SCALE])
        if state[_SCALE_SUM]:
            total = load(vectors, _SUM * width + j, WIDE)
            store(vectors, _SUM * width + j, total + coef * state[_SCALE_SUM])
    state[_SCALE], state[_SCALE_SUM] = 1.0, 0.0


@kernel(inner=True)
def _end_epoch(
    state: Array, vectors: Array, steps: Steps, total_weight: float, count: int
) -> float:
    """Return the mean loss that the epoch met, plus the penalty."""
    if state[_STATUS] != _RUNNING:
        return np.inf
    _apply_scale(state, vectors)
    penalty = repeat(0.0, WIDE)
    for j in range(0, vectors.shape[1], WIDE):
        size = abs(load(vectors, j, WIDE))
        penalty = penalty + size * (steps.l1 + 0.5 * steps.l2 * size)
    state[_N_EPOCHS] += 1
    state[_N_STEPS] += count
    if not math.isfinite(sum_lanes(penalty) + state[_LOSS] + state[_INTERCEPT]):
        state[_STATUS] = _OVERFLOWED
    return state[_LOSS] / total_weight + (sum_lanes(penalty) if steps.kind == GRADIENT else 0.0)


@kernel
def _judge(state: Array, error: float, epochs: Epochs) -> None:
    state[_N_STALLS] = state[_N_STALLS] + 1 if error > state[_BEST] - epochs.tol else 0
    state[_BEST] = min(state[_BEST], error)
    if state[_N_STALLS] >= epochs.patience and state[_STATUS] == _RUNNING:
        if epochs.is_adaptive and state[_PACE] > _SLOWEST_PACE:
            state[_PACE], state[_N_STALLS] = state[_PACE] / 5, 0
        else:
            state[_STATUS] = _SETTLED
