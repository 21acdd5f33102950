"""L-BFGS: the memory of steps, and a minimiser for any smooth function."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel

_SUFFICIENT_SHARE, _FLAT_SHARE = 1e-3, 0.9  # of the first slope: Wolfe's two conditions
_MOST_TRIALS = 20
_LEAST_GAIN = 2.2e-9


class History:
    """The latest steps, and the changes of the gradient along them."""

    def __init__(self, size: int, memory: int) -> None:
        self._steps, self._changes = np.empty((2, memory, size))
        self._products, self._shares = np.empty((2, memory))
        self.count = 0

    def add(self, step: Array, change: Array) -> None:
        """Remember a step, unless the function curved downwards along it."""
        product, slot = np.vdot(step, change), self.count % len(self._steps)
        if product > 0:
            self._steps[slot], self._changes[slot] = step.ravel(), change.ravel()
            self._products[slot] = product
            self.count += 1

    def add_curvature(self, diagonal: Array) -> None:
        """Make the memory that of a function whose Hessian has gained this diagonal."""
        steps, changes = self._steps[: self.count], self._changes[: self.count]
        changes += steps * diagonal
        products = self._products[: self.count] = np.vecdot(steps, changes)
        self.count *= bool((products > 0).all())

    def direction(
        self, gradient: Array, inverse: Callable[[Array], Array], *, rescale: bool
    ) -> Array:
        """Return the step, by the two-loop recursion about a guess at the Hessian's inverse."""
        if self.count == 0:
            return -inverse(gradient)
        rest, latest = -gradient, (self.count - 1) % len(self._steps)
        memory = self._steps, self._changes, self._products, self.count, self._shares
        _unwind(*memory, rest.ravel())
        step = np.ascontiguousarray(inverse(rest))
        if rescale:
            change = self._changes[latest].reshape(gradient.shape)
            step *= self._products[latest] / np.vdot(change, inverse(change))
        _rewind(*memory, step.ravel())
        return step


class Minimum(NamedTuple):
    """How a run of L-BFGS ended."""

    point: Array
    value: float
    n_iterations: int
    failure: str | None


class _Trial(NamedTuple):
    length: float
    value: float
    slope: float


def minimise(
    evaluate: Callable[[Array], tuple[float, Array]],
    point: Array,
    tol: float,
    limits: tuple[int, int],
    advance: Callable[[int], None],
) -> Minimum:
    """Descend until no slope exceeds ``tol``, or a step gains next to nothing.

    ``limits`` are on the numbers of iterations and of evaluations.
    """
    history, (value, gradient), n_evaluations = History(len(point), 10), evaluate(point), 1
    n_iterations, is_stalled = 0, False
    while n_iterations < limits[0] and n_evaluations <= limits[1]:
        if is_stalled or np.abs(gradient).max() <= tol:
            return Minimum(point, value, n_iterations, None)
        direction = history.direction(gradient, lambda vector: vector, rescale=True)
        length = 1.0 if n_iterations else 1 / np.linalg.norm(direction)
        start = _Trial(0.0, value, gradient.dot(direction))
        n_trials, end = _search_line(evaluate, point, direction, start, length)
        n_evaluations += n_trials
        if end is None:
            if not history.count:
                return Minimum(point, value, n_iterations, "no step lowers the loss")
            history.count = 0
            continue
        history.add(end[0] - point, end[2] - gradient)
        is_stalled = value - end[1] <= _LEAST_GAIN * max(abs(value), 1)
        point, value, gradient = end
        n_iterations += 1
        advance(1)
    return Minimum(point, value, n_iterations, "it reached a limit")


def _search_line(
    evaluate: Callable[[Array], tuple[float, Array]],
    point: Array,
    direction: Array,
    start: _Trial,
    length: float,
) -> tuple[int, tuple[Array, float, Array] | None]:
    """Return the number of trials, and a point that meets Wolfe's strong conditions, if any does.

    The lengths are those of Moré and Thuente. Where no trial is flat enough, as on the kinks of
    rectifiers, the lowest serves.
    """
    best, bound, lowest = start, None, None
    for n_trials in range(1, _MOST_TRIALS + 1):
        end = point + length * direction
        value, gradient = evaluate(end)
        trial = _Trial(length, value, gradient.dot(direction))
        is_low = value <= start.value + _SUFFICIENT_SHARE * length * start.slope
        if is_low and abs(trial.slope) <= -_FLAT_SHARE * start.slope:
            return n_trials, (end, value, gradient)
        if not (is_low and value < best.value):
            bound, length = trial, _retreat(best, trial)
        else:
            if trial.slope * best.slope < 0:
                secant = length + (best.length - length) * trial.slope / (trial.slope - best.slope)
                guesses = _cubic_minimum(best, trial), secant
                bound, length = best, max(guesses, key=lambda at: abs(at - trial.length))
            elif bound is None:
                length += 4 * (length - best.length)
            else:
                length = (length + bound.length) / 2
            best, lowest = trial, (end, value, gradient)
        if bound is not None and not (length - best.length) * (bound.length - length) > 0:
            length = best.length + 0.1 * (bound.length - best.length)
    return _MOST_TRIALS, lowest


def _retreat(best: _Trial, far: _Trial) -> float:
    """Return a length short of one that went too far, from a cubic and a parabola."""
    span, cubic = far.length - best.length, _cubic_minimum(best, far)
    parabola = best.length + span / 2 * best.slope / ((best.value - far.value) / span + best.slope)
    is_nearer = abs(cubic - best.length) < abs(parabola - best.length)
    return cubic if is_nearer else (cubic + parabola) / 2


def _cubic_minimum(a: _Trial, b: _Trial) -> float:
    span = b.length - a.length
    bend = a.slope + b.slope - 3 * (b.value - a.value) / span
    root = np.sign(span) * np.sqrt(bend * bend - a.slope * b.slope)
    return b.length - span * (b.slope + root - bend) / (b.slope - a.slope + 2 * root)


@kernel(reorder=True)
def _unwind(
    steps: Array, changes: Array, products: Array, count: int, shares: Array, vector: Array
) -> None:
    for age in range(min(count, len(steps))):
        slot, product = (count - 1 - age) % len(steps), 0.0
        for j in range(len(vector)):
            product += steps[slot, j] * vector[j]
        share = shares[slot] = product / products[slot]
        for j in range(len(vector)):
            vector[j] -= share * changes[slot, j]


@kernel(reorder=True)
def _rewind(
    steps: Array, changes: Array, products: Array, count: int, shares: Array, vector: Array
) -> None:
    for number in range(max(0, count - len(steps)), count):
        slot, product = number % len(steps), 0.0
        for j in range(len(vector)):
            product += changes[slot, j] * vector[j]
        share = shares[slot] - product / products[slot]
        for j in range(len(vector)):
            vector[j] += share * steps[slot, j]
