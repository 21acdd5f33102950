"""Gradients by central differences."""

from collections.abc import Callable
from typing import Any

import numpy as np

from briskit._contract.params import CALLABLE, NONE, check_parameters, real
from briskit._runtime.arrays import Array

Function = Callable[[Any], Any]

_RULES = {"function": CALLABLE, "epsilon": NONE | real(0, ends="()")}
_EPSILON = float(np.finfo(np.float64).eps)
_RELATIVE_STEP = _EPSILON ** (1 / 3)
_NARROWING, _AGREEMENT = 10, 1e-7


def numerical_gradient(function: Function, x: Any, *, epsilon: float | None = None) -> Any:
    """Return ``(function(x + h) - function(x - h)) / (2 * h)`` along each coordinate.

    Parameters
    ----------
    function : callable
        Takes a float, or an array in the shape of x, and returns a number.
    x : float or array-like
        The point.
    epsilon : float, default=None
        The step h. None means 6e-6 times the size of each coordinate, so that its units do not
        matter. A step too small to move the function is widened, and one too coarse for it is
        narrowed, so that an offset in x or in the function's value does not matter either.

    Returns
    -------
    float or ndarray
        The gradient, in the shape of x.

    Examples
    --------
    >>> from briskit.optimize import numerical_gradient
    >>> numerical_gradient(lambda x: x[0] ** 2 + 5 * x[1], [3, 0]).round(6)
    array([6., 5.])
    """
    check_parameters("numerical_gradient", _RULES, {"function": function, "epsilon": epsilon})
    point = as_point(x, "x")
    gradient, middle = np.empty(point.shape), value_at(function, point)
    widest = _RELATIVE_STEP * float(np.cbrt(max(abs(middle), 1.0)))
    for index in np.ndindex(point.shape):
        step = epsilon or max(_RELATIVE_STEP * (abs(point[index]) or 1.0), 1e-300)
        gradient[index], high, low = _difference(function, point, index, step)
        if not epsilon and step > _NARROWING * _RELATIVE_STEP:
            gradient[index] = _narrow(function, point, index, step, float(gradient[index]))
        while not epsilon and step < widest and _is_rounding(high, middle, low):
            step = min(100 * step, widest)
            slope, high, low = _difference(function, point, index, step)
            gradient[index] = slope if np.isfinite(slope) else gradient[index]
    return for_caller(gradient)


def check_gradient(
    function: Function, gradient: Function, x: Any, *, epsilon: float | None = None
) -> float:
    """Return how far a gradient is from central differences: about 1e-8 if right, 1 if wrong.

    Parameters
    ----------
    function : callable
        Takes a float, or an array in the shape of x, and returns a number.
    gradient : callable
        Takes the same, and returns the gradient to check.
    x : float or array-like
        A point away from kinks and from where the gradient vanishes.
    epsilon : float, default=None
        As for :func:`numerical_gradient`.

    Returns
    -------
    float
        The length of the two gradients' difference, over the greater of their lengths.

    Examples
    --------
    >>> from briskit.optimize import check_gradient
    >>> check_gradient(lambda x: x**3, lambda x: 3 * x**2, 2.0) < 1e-8
    True
    >>> round(check_gradient(lambda x: x**3, lambda x: x**2, 2.0), 3)
    0.667
    """
    check_parameters("check_gradient", {"gradient": CALLABLE}, {"gradient": gradient})
    numerical = np.ravel(numerical_gradient(function, x, epsilon=epsilon))
    claimed = gradient_at(gradient, as_point(x, "x")).ravel()
    length = max(np.hypot.reduce(np.abs(numerical)), np.hypot.reduce(np.abs(claimed)))
    return float(np.hypot.reduce(np.abs(claimed - numerical)) / (length or 1.0))


def as_point(x: Any, name: str) -> Array:
    """Return a float64 copy, or raise if it is empty or not finite."""
    point = np.array(x, np.float64)
    if not (point.size and np.isfinite(point).all()):
        raise ValueError(f"{name} must hold at least one number, and all must be finite.")
    return point


def for_caller(point: Array) -> Any:
    """Return a float, or a copy that the caller may write on."""
    return point.copy() if point.ndim else float(point)


def value_at(function: Function, point: Array) -> float:
    """Return the function's one number."""
    value = np.asarray(function(for_caller(point)), np.float64)
    if value.size != 1:
        raise ValueError(f"function must return one number, but it returned shape {value.shape}.")
    return value.item()


def gradient_at(gradient: Function, point: Array) -> Array:
    """Return the gradient, after checking its shape."""
    slopes = np.asarray(gradient(for_caller(point)), np.float64)
    if slopes.shape != point.shape and not slopes.size == point.size == 1:
        raise ValueError(f"gradient must return shape {point.shape}; it returned {slopes.shape}.")
    return slopes.reshape(point.shape)


def _narrow(
    function: Function, point: Array, index: tuple[int, ...], step: float, slope: float
) -> float:
    """Return the slope at the step, from this one down, that agrees best with the next."""
    finest = max(_RELATIVE_STEP, 16 * _EPSILON * abs(point[index]))
    best, least = slope, np.inf
    while (step := step / _NARROWING) >= finest and least > _AGREEMENT:
        finer = _difference(function, point, index, step)[0]
        if finer and (disagreement := abs(slope / finer - 1)) < least:
            best, least = slope, disagreement
        slope = finer
    return float(best)


def _is_rounding(high: float, middle: float, low: float) -> bool:
    """Return whether the values agree in all but seven digits."""
    return abs(high - middle) + abs(low - middle) <= 1e7 * _EPSILON * abs(middle)


def _difference(
    function: Function, point: Array, index: tuple[int, ...], step: float
) -> tuple[float, float, float]:
    """Return the difference quotient, and the values above and below."""
    above, below = point.copy(), point.copy()
    above[index] += step
    below[index] -= step
    if above[index] == below[index]:
        raise ValueError(f"epsilon={step!r} is too small to change {point[index]}. Raise it.")
    high, low = value_at(function, above), value_at(function, below)
    return (high - low) / float(above[index] - below[index]), high, low
