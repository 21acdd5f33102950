"""The compiled distances.

A distance is a *total*, folded over the columns in order, and then finished. Every search route
uses these same formulas in float64, which is why they all agree to the last bit.

The quick formula gives NaN where it would lose digits, and the caller then asks ``careful``.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from briskit._primitives.elementary import power
from briskit._primitives.vectors import (
    Vector,
    convert,
    count_ones,
    first_lane,
    load,
    multiply_add,
    reinterpret,
    repeat,
    where,
)
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel, kernel_type

EPSILON = 2.0**-52
# Outside this range a total may have lost terms to underflow, or overflowed.
_LEAST_TOTAL, _GREATEST_TOTAL = 2.0**-900, 2.0**1000
# A difference this much smaller than its operands has lost too many digits.
_SPARSE_CANCELLATION = 2.0**-10
_COSINE_CANCELLATION = 2.0**-20


class Formula(NamedTuple):
    """The settings of a distance.

    Each kind also has a ``cost``: its time per column, relative to the Euclidean distance.
    """

    p: float = 1.0
    noise: float = 0.0
    """A bound on the absolute rounding error, for distances that have one."""

    def measure(self, x: Array, y: Array, x_size: float, y_size: float) -> float:
        """Return the distance between a row and a float64 query, however awkward they are."""
        return _measure_pair(self, x, y, x_size, y_size)


@kernel_type
class Minkowski(Formula):
    """The p-th root of the sum of p-th powers of differences, for any p > 0.

    Subclasses are quicker ways to the same value, or simple functions of it.
    """

    cost = 10.0

    def fold(self, total: Vector, x: Vector, y: Vector) -> Vector:
        """Add one column to the total."""
        return total + power(abs(x - y), self.p)

    def root(self, total: Vector) -> Vector:
        """Turn a total into a distance, which is exact where it is a round number."""
        guess = power(total, 1 / self.p)
        rounded = reinterpret((reinterpret(guess) + (1 << 15)) & -(1 << 16))
        return where(power(rounded, self.p) == total, rounded, guess)

    def reach(self, distance: float) -> float:
        """Return a total that no pair within ``distance`` exceeds in the embedding."""
        total = distance**self.p * (1 + (self.p + 1) * 2.0**-40)
        return max(total, 2 * _LEAST_TOTAL) if total < _GREATEST_TOTAL else np.inf

    def total_at(self, distance: float) -> float:
        """Return the total of a pair that is this far apart, to rounding. For Python only."""
        with np.errstate(over="ignore"):
            return float(np.power(distance, self.p))

    def from_embedding(self, total: Vector) -> Vector:
        """Return the distance of a pair from its total in the embedding, or NaN if unknown."""
        return where((total >= _LEAST_TOTAL) & (total < _GREATEST_TOTAL), self.root(total), np.nan)

    def finish(self, total: Vector, x_size: Vector, y_size: float) -> Vector:
        """Return the distance from the total and the sizes of both rows, or NaN if in doubt."""
        return self.from_embedding(total)

    def careful(self, x: Array, y: Array, x_size: float, y_size: float) -> float:
        """Return the distance of a pair that ``finish`` doubts."""
        return _norm_without_overflow(x, y, self.p)

    def overlap(self, total: Vector, x: Vector, y: Vector) -> Vector:
        """Add a column that both sparse rows store."""
        zero = repeat(0.0, x)
        return total + (self.fold(zero, x, y) - self.fold(zero, x, zero) - self.fold(zero, y, zero))

    def from_overlap(self, overlap: Vector, x_size: Vector, y_size: float) -> Vector:
        """Return the distance of sparse rows, or NaN if in doubt."""
        sizes = x_size + y_size
        total = sizes + overlap
        return where(total >= sizes * _SPARSE_CANCELLATION, self.from_embedding(total), np.nan)

    def embedding(self) -> Any:
        """Return the norm that trees and screens measure in."""
        return self


@kernel_type
class WholeMinkowski(Minkowski):
    """Minkowski for a small whole p, by multiplication: exact on small integers."""

    cost = 2.0

    def fold(self, total: Vector, x: Vector, y: Vector) -> Vector:
        """Add one column to the total."""
        return total + _whole_power(abs(x - y), int(self.p))

    def root(self, total: Vector) -> Vector:
        """Turn a total into a distance. A step of Newton's method makes whole roots exact."""
        guess = power(total, 1 / self.p)
        reached = _whole_power(guess, int(self.p))
        return guess + guess * ((total - reached) / total / self.p)


@kernel_type
class Manhattan(Minkowski):
    """The sum of absolute differences."""

    cost = 1.0

    def fold(self, total: Vector, x: Vector, y: Vector) -> Vector:
        """Add one column to the total."""
        return total + abs(x - y)

    def reach(self, distance: float) -> float:
        """Return the distance, which is its own total."""
        return distance

    def from_embedding(self, total: Vector) -> Vector:
        """Return the total, which is its own distance."""
        return total


@kernel_type
class Chebyshev(Manhattan):
    """The largest absolute difference. Its ``p`` is 1, since it takes no powers."""

    def fold(self, total: Vector, x: Vector, y: Vector) -> Vector:
        """Add one column to the total."""
        return max(total, abs(x - y))

    def from_overlap(self, overlap: Vector, x_size: Vector, y_size: float) -> Vector:
        """Return NaN: a maximum cannot be corrected for the shared columns."""
        return repeat(np.nan, overlap)


@kernel_type
class Euclidean(Minkowski):
    """The straight-line distance, rounded as the textbook formula is."""

    cost = 1.0

    def fold(self, total: Vector, x: Vector, y: Vector) -> Vector:
        """Add one column to the total."""
        difference = x - y
        return total + difference * difference

    def root(self, total: Vector) -> Vector:
        """Turn a total into a distance."""
        return math.sqrt(total)

    def reach(self, distance: float) -> float:
        """Return a total that no pair within ``distance`` exceeds."""
        return max(distance * distance * (1 + 2.0**-40), 2 * _LEAST_TOTAL)

    def overlap(self, total: Vector, x: Vector, y: Vector) -> Vector:
        """Add a column that both sparse rows store."""
        return multiply_add(x, y * -2, total)


@kernel_type
class FusedEuclidean(Euclidean):
    """Euclidean with a third fewer instructions, for wide rows."""

    def fold(self, total: Vector, x: Vector, y: Vector) -> Vector:
        """Add one column to the total."""
        difference = x - y
        return multiply_add(difference, difference, total)


@kernel_type
class SquaredEuclidean(Euclidean):
    """The sum of squared differences."""

    reach = total_at = Manhattan.reach
    from_embedding = Manhattan.from_embedding

    def embedding(self) -> Any:
        """Return the norm that trees and screens measure in."""
        return Euclidean(2.0)


@kernel_type
class GreatCircle(Euclidean):
    """The angle between two points of the unit sphere, from the chord that joins them."""

    embedding = SquaredEuclidean.embedding

    def root(self, total: Vector) -> Vector:
        """Turn a total into a distance."""
        return math.asin(min(math.sqrt(total) * 0.5, 1)) * 2

    def reach(self, distance: float) -> float:
        """Return a total that no pair within ``distance`` exceeds."""
        chord = 2 * math.sin(min(distance, math.pi) / 2)
        return max(chord * chord * (1 + 2.0**-40), 2 * _LEAST_TOTAL)

    total_at = reach


@kernel_type
class Cosine(Formula):
    """One less the cosine of the angle; a row of zeros is at distance 1 from every row.

    A row's size is its squared length. The embedding scales rows to length 1, where the squared
    Euclidean distance is twice this one.
    """

    cost = 1.0

    def fold(self, total: Vector, x: Vector, y: Vector) -> Vector:
        """Add one column to the dot product."""
        return multiply_add(x, y, total)

    def reach(self, distance: float) -> float:
        """Return a total that no pair within ``distance`` exceeds in the embedding."""
        error = self.noise if 2 * distance > _COSINE_CANCELLATION else self.noise * self.noise
        return 2 * (distance * (1 + self.noise) + 2 * error)

    def from_embedding(self, total: Vector) -> Vector:
        """Return NaN: scaled rows would break the exact ties of counts."""
        return repeat(np.nan, total)

    def finish(self, total: Vector, x_size: Vector, y_size: float) -> Vector:
        """Return the distance from the dot product, or NaN if the rows are nearly parallel."""
        sizes = x_size * y_size
        distance = min(1 - total / math.sqrt(sizes), 2)
        return where(sizes > 0, where(distance < _COSINE_CANCELLATION, np.nan, distance), 1)

    def careful(self, x: Array, y: Array, x_size: float, y_size: float) -> float:
        """Return the distance of nearly parallel rows, from the difference of their directions."""
        x_scale, y_scale = 1 / math.sqrt(x_size), 1 / math.sqrt(y_size)
        total = 0.0
        for column in range(len(x)):
            total += (x[column] * x_scale - y[column] * y_scale) ** 2
        return total / 2 if total > self.noise * self.noise else 0.0

    overlap = fold
    from_overlap = finish

    def embedding(self) -> Any:
        """Return the norm that trees and screens measure in."""
        return Euclidean(2.0)


@kernel_type
class Jaccard(Formula):
    """The share of the columns set in either row that are not set in both.

    Dense rows are bits packed into int32, and a row's size is the number of its bits.
    """

    cost = 1.0

    def fold(self, total: Vector, x: Vector, y: Vector) -> Vector:
        """Add the bits that both rows have in one word."""
        return total + count_ones(x & y)

    def finish(self, total: Vector, x_size: Vector, y_size: float) -> Vector:
        """Return the distance from the number of shared bits. Two empty rows are equal."""
        shared = convert(total, np.float64)
        either = x_size + y_size - shared
        return (either - shared) / max(either, 1)

    def overlap(self, total: Vector, x: Vector, y: Vector) -> Vector:
        """Add a column that both sparse rows store."""
        return total + 1

    def careful(self, x: Array, y: Array, x_size: float, y_size: float) -> float:
        """Return NaN. Counts are exact, so no pair is ever in doubt."""
        return np.nan

    from_overlap = finish
    measure = careful

    def embedding(self) -> Any:
        """Return None: no norm bounds this distance usefully."""
        return None


@kernel(inline=True)
def _whole_power(x: Vector, exponent: int) -> Vector:
    square = x * x
    result = square * x if exponent & 1 else square * square
    for _ in range((exponent - 3) >> 1):
        result = result * square
    return result


@kernel(inner=True)
def _norm_without_overflow(x: Array, y: Array, p: float) -> float:
    largest = 0.0
    for column in range(len(x)):
        largest = max(largest, abs(x[column] - y[column]))
    if largest == 0 or largest == np.inf:
        return largest
    total = 0.0
    for column in range(len(x)):
        total += (abs(x[column] - y[column]) / largest) ** p
    return largest * total ** (1 / p)


@kernel(inner=True)
def _measure_pair(metric: Any, x: Array, y: Array, x_size: float, y_size: float) -> float:
    total = repeat(0.0, 1)
    for column in range(len(x)):
        total = metric.fold(total, convert(load(x, column, 1), np.float64), load(y, column, 1))
    distance = first_lane(metric.finish(total, repeat(x_size, 1), y_size))
    return metric.careful(x, y, x_size, y_size) if np.isnan(distance) else distance
