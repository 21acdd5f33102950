"""Gradient descent and ascent."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from briskit._contract.notices import warn
from briskit._contract.params import CALLABLE, NONE, check_parameters, integer, one_of, real
from briskit._contract.randomness import RANDOM_STATE, draw_seed
from briskit._contract.steps import STEP, DivergenceError
from briskit._runtime.arrays import Array
from briskit._runtime.memory import require_memory
from briskit.optimize._differences import (
    Function,
    as_point,
    for_caller,
    gradient_at,
    numerical_gradient,
    value_at,
)

_RULES = {
    "function": CALLABLE,
    "gradient": CALLABLE | NONE,
    "step": one_of("auto") | STEP | CALLABLE,
    "tol": real(0, ends="[)"),
    "max_iter": integer(1),
    "restarts": integer(0),
    "spread": real(0, ends="()"),
    "random_state": RANDOM_STATE,
}
_MOST_HALVINGS = 200
_FARTHEST, _DEEPEST = (
    1e150,
    -1e300,
)  # a walk that gets this far is stopped by overflow, not by a minimum


class Result(NamedTuple):
    """The end of the best run."""

    x: Any
    value: float
    n_iter: int
    converged: bool
    path: Array
    """The start and every later point, along the first axis."""
    values: Array
    """The function along the path."""


def gradient_descent(
    function: Function,
    start: Any,
    *,
    gradient: Function | None = None,
    step: Any = "auto",
    tol: float = 1e-8,
    max_iter: int = 10_000,
    restarts: int = 0,
    spread: float = 1.0,
    random_state: Any = None,
) -> Result:
    """Look for a minimum by stepping against the gradient.

    It raises a ValueError if every run diverges, and warns if the best runs out of steps.

    Parameters
    ----------
    function : callable
        Takes a float, or an array in the shape of ``start``, and returns a number.
    start : float or array-like
        The first point.
    gradient : callable, default=None
        Takes the same, and returns the gradient. None means central differences.
    step : "auto", float, (t0, t1) or callable, default="auto"
        The factor on the gradient: a constant, ``t0 / (t + t1)`` at step t from 0, or a function
        of t. "auto" guesses it from the last step's curvature, and halves it until the value falls.
    tol : float, default=1e-8
        Stop when a step changes the value by less than this, and by less than this share of the
        change so far. Under "auto", two steps in a row must.
    max_iter : int, default=10000
        The most steps of a run.
    restarts : int, default=0
        How many more runs to make, from random points. The best run is returned.
    spread : float, default=1.0
        The deviation of those points from ``start``, which is normal in each coordinate.
    random_state : int or RandomState, default=None
        Seeds them.

    Returns
    -------
    Result
        A named tuple of ``x``, ``value``, ``n_iter``, ``converged``, the ``path`` from the start to
        ``x``, and the ``values`` along it.

    Examples
    --------
    >>> from briskit.optimize import gradient_descent
    >>> result = gradient_descent(lambda x: (x - 2.5) ** 2 - 1, 0, step=0.25)
    >>> result.path[:4].round(4), round(result.value, 6)
    (array([0.    , 1.25  , 1.875 , 2.1875]), -1.0)
    """
    return _search("gradient_descent", 1.0, locals())


def gradient_ascent(
    function: Function,
    start: Any,
    *,
    gradient: Function | None = None,
    step: Any = "auto",
    tol: float = 1e-8,
    max_iter: int = 10_000,
    restarts: int = 0,
    spread: float = 1.0,
    random_state: Any = None,
) -> Result:
    """Look for a maximum by stepping along the gradient.

    Parameters
    ----------
    function, start, gradient, step, tol, max_iter, restarts, spread, random_state
        As for :func:`gradient_descent`.

    Returns
    -------
    Result
        As for :func:`gradient_descent`.

    Examples
    --------
    >>> from briskit.optimize import gradient_ascent
    >>> gradient_ascent(lambda x: 4 - (x[0] - 1) ** 2 - 9 * (x[1] - 2) ** 2, [0, 0]).x.round(3)
    array([1., 2.])
    """
    return _search("gradient_ascent", -1.0, locals())


def _search(name: str, sign: float, given: dict[str, Any]) -> Result:
    """Minimise ``sign`` times the function, from each start."""
    check_parameters(name, _RULES, given)
    function, start = given["function"], as_point(given["start"], "start")
    gradient = given["gradient"] or partial(numerical_gradient, function)
    starts = [start]
    if given["restarts"]:
        rng = np.random.default_rng(draw_seed(given["random_state"]))
        shifts = rng.normal(0, given["spread"], (given["restarts"], *start.shape))
        starts += [np.asarray(start + shift) for shift in shifts]
    walker = _Walker(function, gradient, sign, _schedule(given["step"]))
    runs = (walker.walk(point, given["tol"], given["max_iter"]) for point in starts)
    with np.errstate(all="ignore"):
        best = min(filter(None, runs), key=lambda run: sign * run.value, default=None)
    if best is None:
        raise DivergenceError(
            f"{name} diverged, or met a value that is not finite. Lower step={given['step']!r} or "
            "leave it at 'auto', and check that the function is bounded, and defined at the start."
        )
    if not best.converged:
        message = f"{name} did not converge within max_iter={given['max_iter']}. Raise it, or tol."
        warn(message, ConvergenceWarning)
    return best


def _schedule(step: Any) -> Callable[[int], float] | None:
    if isinstance(step, str):
        return None
    if callable(step):
        return step
    return lambda t: step if np.ndim(step) == 0 else step[0] / (t + step[1])


class _Walker(NamedTuple):
    function: Function
    gradient: Function
    sign: float
    schedule: Callable[[int], float] | None

    def walk(self, point: Array, tol: float, max_iter: int) -> Result | None:
        """Return the run from one start, or None if it diverges."""
        path, heights = [point], [self._height(point)]
        slopes, n_calm, converged = None, 0, False
        while math.isfinite(heights[-1]) and len(path) <= max_iter and not converged:
            require_memory(16 * point.size * len(path), "The path", "Lower max_iter.")
            slopes, earlier = self._slopes(point), slopes
            if not np.isfinite(slopes).all():
                return None
            if self.schedule:
                point = np.asarray(point - self.schedule(len(path) - 1) * slopes)
                height = self._height(point)
            else:
                point, height = self._backtrack(
                    point, heights[-1], slopes, _guess(path, slopes, earlier)
                )
            is_calm = abs(height - heights[-1]) <= tol * min(1.0, abs(heights[0] - height))
            # A step across a valley can land at the same height.
            if is_calm and self.schedule and height >= heights[0] and (point != path[-1]).any():
                is_calm = False
            n_calm = n_calm + 1 if is_calm else 0
            converged = n_calm >= (1 if self.schedule else 2)
            path.append(point)
            heights.append(height)
        if not (_DEEPEST < heights[-1] <= heights[0] < math.inf and abs(point).max() < _FARTHEST):
            return None
        values = self.sign * np.array(heights)
        return Result(
            for_caller(point), float(values[-1]), len(path) - 1, converged, np.array(path), values
        )

    def _height(self, point: Array) -> float:
        try:
            return (
                self.sign * value_at(self.function, point) if np.isfinite(point).all() else math.nan
            )
        except OverflowError:  # Python's floats raise where NumPy's give infinity
            return math.nan

    def _slopes(self, point: Array) -> Array:
        try:
            return self.sign * gradient_at(self.gradient, point)
        except OverflowError:
            return np.full(point.shape, math.nan)

    def _backtrack(
        self, point: Array, height: float, slopes: Array, size: float
    ) -> tuple[Array, float]:
        for _ in range(_MOST_HALVINGS):
            trial = np.asarray(point - size * slopes)
            if (trial == point).all():
                break
            try:
                lower = self._height(trial)
            except ValueError:  # math.log and the like, beyond their domain
                lower = math.nan
            if lower <= height - 1e-4 * np.vdot(size * slopes, slopes):
                return trial, lower
            size /= 2
        return point, height


def _guess(path: list[Array], slopes: Array, earlier: Array | None) -> float:
    """Return Barzilai and Borwein's step, or one that grows where nothing curves upwards."""
    steepness = float(np.abs(slopes).max()) or 1.0
    if earlier is None:
        return 0.1 * (float(np.abs(path[0]).max()) or 1.0) / steepness
    move = path[-1] - path[-2]
    bend = float(np.vdot(move, slopes - earlier))
    return (
        float(np.vdot(move, move)) / bend if bend > 0 else 4 * float(np.abs(move).max()) / steepness
    )
