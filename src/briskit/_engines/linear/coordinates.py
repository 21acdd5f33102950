"""Coordinate descent on a quadratic with an elastic-net penalty, with Anderson acceleration.

The quadratic is known by its downhill gradient at the start, and by a Gram matrix or the columns
behind one. A ``state``, 0 at the start, tracks what the moves since then have changed.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from briskit._engines.linear.cholesky import damped_factor
from briskit._engines.linear.rows import sparse_add, sparse_dot
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel, kernel_type
from briskit._runtime.threads import check_cancelled

_CYCLE = 5
"""The epochs between extrapolations."""
# The rows of the table that holds a number of each kind for every coordinate.
_COEF, _DOWNHILL, _DIAGONAL, _L1, _L2, _NOISE, _START, _PULL, _TRIAL, _HISTORY = range(10)
_VALUES_PER_CALL = 2e8
_EPOCHS_PER_LEAP, _MOST_LEAPS, _LARGEST_LEAP = 50, 10, 3000
_LEAP_LENGTHS = (0, 1 / 64, 1 / 16, 1 / 4, 1 / 2, 1)


@kernel(inner=True, reorder=True)
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@kernel(inner=True, reorder=True)
def subtract_multiple(line: Array, factor: float, state: Array) -> None:
    """Take a multiple of a line from the start of the state."""
    for i in range(len(line)):
        state[i] -= factor * line[i]


@kernel_type
class DenseQuadratic(NamedTuple):
    """A Gram matrix, or else the centred, weighted columns behind one, each as a row."""

    lines: Array
    is_gram: bool

    def pull_on(self, j: int, state: Array) -> float:
        """Return the change in one coordinate's downhill gradient."""
        return state[j] if self.is_gram else _dot(self.lines[j], state)

    def move_along(self, j: int, step: float, state: Array) -> None:
        """Record a move of one coordinate."""
        subtract_multiple(self.lines[j], step, state)


@kernel_type
class SparseQuadratic(NamedTuple):
    """Weighted CSC columns, centred implicitly. The state ends with the shift of the mean."""

    starts: Array
    positions: Array
    values: Array
    means: Array
    total_weight: float

    def pull_on(self, j: int, state: Array) -> float:
        """Return the change in one coordinate's downhill gradient."""
        start, stop = self.starts[j], self.starts[j + 1]
        product = sparse_dot(self.positions[start:stop], self.values[start:stop], state)
        return product + state[-1] * self.means[j] * self.total_weight

    def move_along(self, j: int, step: float, state: Array) -> None:
        """Record a move of one coordinate."""
        start, stop = self.starts[j], self.starts[j + 1]
        sparse_add(self.positions[start:stop], self.values[start:stop], -step, False, state)
        state[-1] += step * self.means[j]


class Quadratic(NamedTuple):
    """A quadratic form, with what the driver needs to know of it."""

    form: Any
    diagonal: Array
    state_length: int
    n_values: int


def gram_quadratic(gram: Array) -> Quadratic:
    """Return the quadratic of a symmetric matrix."""
    gram = np.require(gram, np.float64, ["C", "W"])
    return Quadratic(DenseQuadratic(gram, True), gram.diagonal(), len(gram), gram.size)


class Goal(NamedTuple):
    """Descent ends when any of these is reached."""

    max_epochs: int
    gap: float = 0.0
    """The duality gap of a least-squares problem."""
    share: float = 0.0
    """An epoch gains no more than this share of all that has been gained."""


class Descent:
    """Coefficients under descent, which can go on under one penalty after another.

    Parameters
    ----------
    quadratic : Quadratic
    coef, downhill : ndarray
        The start, and minus the gradient of the quadratic there.
    value : float
        For the duality gap, half the sum of squared residuals at the start.
    positive : bool
        Keep every coefficient at 0 or above. The start must be so.
    """

    def __init__(
        self, quadratic: Quadratic, coef: Array, downhill: Array, value: float, positive: bool
    ) -> None:
        self._quadratic, self._value, self._positive = quadratic, value, bool(positive)
        table = self._table = np.empty((_HISTORY + _CYCLE + 1, len(coef)))
        table[_COEF] = table[_START] = coef
        table[_DOWNHILL], table[_DIAGONAL] = downhill, quadratic.diagonal
        table[_NOISE] = np.sqrt(quadratic.diagonal) * math.sqrt(2e-30 * value)  # of a gradient
        self._state = np.zeros(quadratic.state_length)
        self._system = np.empty((_CYCLE, _CYCLE + 1))
        self.coef = table[_COEF]

    def run(self, l1: Array | float, l2: Array | float, goal: Goal) -> tuple[int, float]:
        """Descend, and return the number of epochs and the duality gap."""
        table, n_epochs, gained = self._table, 0, 0.0
        table[_L1], table[_L2] = l1, l2
        per_call = _CYCLE * math.ceil(_VALUES_PER_CALL / (1 + self._quadratic.n_values))
        may_leap = isinstance(self._quadratic.form, DenseQuadratic)
        per_call = min(per_call, _EPOCHS_PER_LEAP) if may_leap else per_call
        while True:
            limits = min(per_call, goal.max_epochs - n_epochs), float(goal.gap), float(goal.share)
            count, gap, gained, is_done = _descend(
                self._quadratic.form,
                table,
                self._state,
                self._system,
                (float(self._value), gained, self._positive),
                limits,
            )
            n_epochs += count
            if is_done or n_epochs >= goal.max_epochs:
                return n_epochs, gap
            check_cancelled()
            for _ in range(_MOST_LEAPS if may_leap and n_epochs % _EPOCHS_PER_LEAP < count else 0):
                if not self._leap():
                    break

    def finish(self) -> float:
        """Go on from a run to the exact minimum for its signs, and return the duality gap."""
        self._leap()
        return self.run(self._table[_L1], self._table[_L2], Goal(0))[1]

    def _leap(self) -> bool:
        """Take a Newton step on the coefficients that are not 0, where descent is crawling.

        Return whether it was cut short by some of them reaching 0.
        """
        table, (lines, is_gram) = self._table, self._quadratic.form
        support = np.flatnonzero(table[_COEF])
        if not 0 < min(len(support), lines.shape[1]) <= _LARGEST_LEAP:
            return False
        coef, l1, l2, downhill = table[[_COEF, _L1, _L2, _DOWNHILL]][:, support]
        lines = lines[support]
        pull = self._state[support] if is_gram else lines @ self._state
        downhill += pull - l2 * coef - l1 * np.sign(coef)
        step = _newton_step(lines[:, support] if is_gram else lines, is_gram, l2, downhill)
        crosses = (coef * (coef + step) < 0) & ((l1 > 0) | self._positive)
        reach = np.divide(-coef, step, out=np.full(len(coef), np.inf), where=crosses)
        lengths = np.unique(np.maximum(_LEAP_LENGTHS, min(reach.min(), 1.0)))[:, None]
        moves = np.where(reach <= lengths, -coef, lengths * step)
        changes = moves @ lines
        bend = np.vecdot(moves, changes[:, support]) if is_gram else np.vecdot(changes, changes)
        gains = np.vecdot(moves, downhill - 0.5 * l2 * moves) - 0.5 * bend
        best = gains.argmax()
        if not gains[best] > 0:
            return False
        table[_COEF, support] += moves[best]
        self._state -= changes[best]
        return bool(crosses.any())


def _newton_step(lines: Array, is_gram: bool, l2: Array, downhill: Array) -> Array:
    if is_gram or len(lines) <= lines.shape[1]:
        factor = damped_factor(lines if is_gram else lines @ lines.T, l2)
        return lapack.dpotrs(factor, downhill, lower=True)[0]
    # More columns than rows: Woodbury's identity.
    reciprocals = 1 / (l2 + 1e-10 * np.vecdot(lines, lines))
    scaled = lines * np.sqrt(reciprocals)[:, None]
    factor = damped_factor(scaled.T @ scaled, 1.0)
    duals = lapack.dpotrs(factor, (downhill * reciprocals) @ lines, lower=True)[0]
    return (downhill - lines @ duals) * reciprocals


def duality_gap(
    coef: Array, downhill: Array, value: float, penalty: tuple[float, float, bool]
) -> float:
    """Return the gap, given half the sum of squared residuals, and (l1, l2, positive)."""
    table = np.empty((_PULL + 1, len(coef)))
    table[_COEF], table[_PULL], table[_NOISE] = coef, downhill, 0.0
    table[_L1], table[_L2] = penalty[:2]
    return _gap(table, float(value), bool(penalty[2]))


@kernel
def _gap(table: Array, value: float, positive: bool) -> float:
    """Return the lesser gap of two dual points: the residual rescaled, and as it is."""
    scale, size, product, plain = 1.0, 0.0, 0.0, 0.0
    for j in range(table.shape[1]):
        w, pull, l1, l2 = table[_COEF, j], table[_PULL, j], table[_L1, j], table[_L2, j]
        net = pull - l2 * w
        reach = (net if positive else abs(net)) - table[_NOISE, j]
        scale = min(scale, l1 / reach) if reach > l1 else scale
        size, product, value = size + l1 * abs(w), product + net * w, value + 0.5 * l2 * w * w
        excess = (pull if positive else abs(pull)) - l1
        plain += 0.5 * l2 * w * w - pull * w + (0.5 * excess * (excess / l2) if excess > 0 else 0.0)
    return max(size + min((1 - scale) * (1 - scale) * value - scale * product, plain), 0.0)


@kernel
def _descend(
    form: Any,
    table: Array,
    state: Array,
    system: Array,
    start: tuple[float, float, bool],
    limits: tuple[int, float, float],
) -> tuple[int, float, float, bool]:
    (first_value, gained, positive), (max_epochs, goal, share) = start, limits
    n_epochs, gain = 0, np.inf
    while True:
        value = first_value
        for j in range(table.shape[1] if n_epochs or first_value > 0 else 0):
            pull = table[_PULL, j] = table[_DOWNHILL, j] + form.pull_on(j, state)
            value -= 0.5 * (pull + table[_DOWNHILL, j]) * (table[_COEF, j] - table[_START, j])
        gap = _gap(table, max(value, 0.0), positive) if first_value > 0 else np.inf
        is_done = gap <= goal or gain <= 1e-30 * first_value
        if is_done or n_epochs >= max_epochs:
            return n_epochs, gap, gained, is_done
        if n_epochs and _extrapolate(table, system, positive):
            gained += _try_move(form, table, state)
        gain = 0.0
        for j in range(table.shape[1]):
            table[_HISTORY, j] = table[_COEF, j]
        for epoch in range(min(_CYCLE, max_epochs - n_epochs)):
            latest = _run_epoch(form, table, state, positive, table[_HISTORY + 1 + epoch])
            n_epochs, gain, gained = n_epochs + 1, gain + latest, gained + latest
            if latest < share * gained:
                return n_epochs, gap, gained, True


@kernel(inner=True)
def _run_epoch(form: Any, table: Array, state: Array, positive: bool, record: Array) -> float:
    """Minimise along each coordinate in turn, and return a lower bound on the gain."""
    gain = 0.0
    for j in range(table.shape[1]):
        old, curvature = table[_COEF, j], table[_DIAGONAL, j] + table[_L2, j]
        pull = table[_DOWNHILL, j] + form.pull_on(j, state) + table[_DIAGONAL, j] * old
        excess = (pull if positive else abs(pull)) - table[_L1, j]
        new = math.copysign(excess, pull) * (1 / curvature) if excess > 0 and curvature > 0 else 0.0
        if new != old:
            form.move_along(j, new - old, state)
            gain += 0.5 * curvature * (new - old) * (new - old)
        table[_COEF, j] = record[j] = new
    return gain


@kernel(inner=True)
def _extrapolate(table: Array, system: Array, positive: bool) -> bool:
    """Set the trial to the mix of the cycle's iterates whose mixed moves are least."""
    for a in range(_CYCLE):
        for b in range(a + 1):
            total = 0.0
            for j in range(table.shape[1]):
                move = table[_HISTORY + a + 1, j] - table[_HISTORY + a, j]
                other = table[_HISTORY + b + 1, j] - table[_HISTORY + b, j]
                total += table[_DIAGONAL, j] * move * other
            system[a, b] = system[b, a] = total * (1 + 1e-10) if a == b else total
        system[a, _CYCLE] = 1.0
    for a in range(_CYCLE):
        for b in range(_CYCLE):
            if b != a:
                subtract_multiple(system[a], system[b, a] / system[a, a], system[b])
    total = 0.0
    for a in range(_CYCLE):
        system[a, _CYCLE] /= system[a, a]
        total += system[a, _CYCLE]
    for j in range(table.shape[1]):
        last = trial = table[_COEF, j]
        for a in range(_CYCLE):
            trial += system[a, _CYCLE] / total * (table[_HISTORY + a + 1, j] - last)
        has_kink = positive or table[_L1, j] > 0
        table[_TRIAL, j] = 0.0 if has_kink and trial * last <= 0 else trial
    return math.isfinite(total) and total > 0


@kernel(inner=True)
def _try_move(form: Any, table: Array, state: Array) -> float:
    """Move to the trial if that lowers the objective, and return the gain."""
    for j in range(table.shape[1]):
        if table[_TRIAL, j] != table[_COEF, j]:
            form.move_along(j, table[_TRIAL, j] - table[_COEF, j], state)
    gain = 0.0
    for j in range(table.shape[1]):
        old, new = table[_COEF, j], table[_TRIAL, j]
        if new != old:
            pulls = table[_PULL, j] + table[_DOWNHILL, j] + form.pull_on(j, state)
            gain += 0.5 * (new - old) * (pulls - table[_L2, j] * (new + old))
            gain -= table[_L1, j] * (abs(new) - abs(old))
    for j in range(table.shape[1]):
        if gain > 0:
            table[_COEF, j] = table[_TRIAL, j]
        elif table[_TRIAL, j] != table[_COEF, j]:
            form.move_along(j, table[_COEF, j] - table[_TRIAL, j], state)
    return max(gain, 0.0)
