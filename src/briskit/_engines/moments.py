"""Weighted means and deviations of columns, which merge across blocks of rows.

One pass sums each column about one of its own values, so an offset costs no digits. The rare
column for which that is not enough (the value was an outlier, or squares leave the range of
float64) is summed again on its own, rescaled and about its mean.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.column_sums import DRIFT, HIGH, LOW, SPREAD, WEIGHT, column_sums
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel

# Values that lie this far apart have squared offsets that neither underflow nor overflow.
_SAFE_LOW, _SAFE_HIGH = 1e-100, 1e100
_LARGEST = float(np.finfo(np.float64).max)
_MOST_RETRIES = 3


class ColumnMoments(NamedTuple):
    """For each column, float64 statistics of the values that are not NaN.

    A column without values has weight 0 and NaN for the rest. One with an infinity has an
    infinite deviation.
    """

    weight: Array
    mean: Array
    mean_remainder: Array
    """What rounding took from the mean, which matters when it is huge beside the deviation."""
    deviation: Array
    """The root of the population variance, which itself may overflow; 0 if all values are equal."""


def column_moments(X: Any, weights: Array | None = None) -> ColumnMoments:
    """Return the moments of an array, or of a canonical CSR or CSC matrix.

    ``weights`` are finite and non-negative, and not all zero.
    """
    heaviest, weight_exponent = 0, 0
    if weights is not None:
        heaviest = int(weights.argmax())
        weight_exponent = math.frexp(weights[heaviest])[1]
        weights = np.ldexp(weights, -weight_exponent)
    if isinstance(X, np.ndarray):
        origin = np.where(np.isfinite(X[heaviest]), X[heaviest], 0).astype(np.float64)
    else:
        origin = np.zeros(X.shape[1])
    table, sums, unsettled = _estimate(X, origin, weights)
    if len(unsettled):
        reach = np.maximum(-sums[LOW, unsettled], sums[HIGH, unsettled])
        table[:, unsettled] = _retry(X[:, unsettled], table[1, unsettled], reach, weights)
    if weight_exponent:
        np.ldexp(table[0], weight_exponent, out=table[0])
    return ColumnMoments(*table)


def merge_moments(first: ColumnMoments, second: ColumnMoments) -> ColumnMoments:
    """Return the moments of two sets of rows together."""
    table, other = np.array(first, np.float64), frozen(np.array(second, np.float64))
    if table.shape != other.shape:
        raise ValueError(f"Moments of shapes {table.shape} and {other.shape} cannot merge.")
    _merge(table, other)
    return ColumnMoments(*table)


def _estimate(X: Any, origin: Array, weights: Array | None) -> tuple[Array, Array, Array]:
    """Return the moments as a table, the sums behind them, and the columns that are in doubt."""
    sums = column_sums(X, origin, weights)
    table, in_doubt = np.empty((4, len(origin))), np.empty(len(origin), bool)
    _conclude(sums, origin, table, in_doubt)
    return table, sums, in_doubt.nonzero()[0]


def _retry(X: Any, rough_mean: Array, reach: Array, weights: Array | None) -> Array:
    """Return the table for a private copy of some columns, whose values are within ``reach``."""
    exponents = np.frexp(reach)[1]
    with np.errstate(over="ignore"):  # only in rows of weight 0
        if isinstance(X, np.ndarray):
            X = np.ldexp(X, -exponents, dtype=np.float64)
        else:
            X = X.tocsr().astype(np.float64)
            X.data = np.ldexp(X.data, -exponents[X.indices])
    origin = np.clip(np.nan_to_num(np.ldexp(rough_mean, -exponents)), -1, 1)
    for _ in range(_MOST_RETRIES):
        table, _, unsettled = _estimate(X, origin, weights)
        if not len(unsettled):
            break
        origin = table[1]
    table[1:] = np.ldexp(table[1:], exponents)
    return table


@kernel
def _conclude(sums: Array, origin: Array, table: Array, in_doubt: Array) -> None:
    for column in range(len(origin)):
        low, high, weight = sums[LOW, column], sums[HIGH, column], sums[WEIGHT, column]
        in_doubt[column] = False
        if low > high:
            mean = remainder = deviation = math.nan
        elif math.isinf(low) or math.isinf(high):
            mean, remainder, deviation = math.nan, math.nan, math.inf
        elif low == high:
            mean, remainder, deviation = low, 0.0, 0.0
        else:
            shift, square = sums[DRIFT, column] / weight, sums[SPREAD, column] / weight
            mean, remainder = _exact_sum(origin[column], shift)
            deviation = min(math.sqrt(max(square - shift * shift, 0.0)), (high - low) / 2)
            keeps_digits = shift * shift <= 0.99 * square
            in_doubt[column] = not (keeps_digits and _SAFE_LOW < high - low < _SAFE_HIGH)
        table[0, column], table[1, column] = weight, mean
        table[2, column], table[3, column] = remainder, deviation


@kernel
def _merge(table: Array, other: Array) -> None:
    for j in range(table.shape[1]):
        heavy = table[0, j], table[1, j], table[2, j], table[3, j]
        light = other[0, j], other[1, j], other[2, j], other[3, j]
        if heavy[0] < light[0]:
            heavy, light = light, heavy
        weight, mean, remainder, deviation = heavy
        if light[0] > 0:
            weight += light[0]
            share = light[0] / weight
            half_gap = (light[1] / 2 - mean / 2) + (light[2] - remainder) / 2  # cannot overflow
            mean, remainder = _exact_sum(mean, remainder + 2 * share * half_gap)
            within = math.hypot(math.sqrt(1 - share) * deviation, math.sqrt(share) * light[3])
            between = 2 * math.sqrt(share * (1 - share)) * half_gap
            deviation = min(math.hypot(within, between), _LARGEST)
        table[0, j], table[1, j], table[2, j], table[3, j] = weight, mean, remainder, deviation


@kernel(inline=True)
def _exact_sum(a: float, b: float) -> tuple[float, float]:
    """Return the rounded sum, and what rounding took from it (Knuth's two-sum)."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)
