"""The rows that each tree or estimator of an ensemble is fitted on."""

from typing import NamedTuple

import numpy as np

from briskit._engines.trees.problem import binary_unit
from briskit._engines.trees.workspace import Sample
from briskit._primitives.random import child_seed, random_below, random_fraction
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import as_index, kernel

_ROW_STREAM = as_index(-2)


class Urn(NamedTuple):
    """Rows to draw in proportion to their weights. A row of no weight is not in it."""

    n_rows: int
    rows: Array
    ends: Array
    """The running sum of the weights, scaled to end at the number of rows. Empty if all equal."""
    guides: Array
    """For each whole number, the first row whose end is above it."""

    def draw(self, seed: int, n_draws: int, *, replace: bool = True) -> Array:
        """Return the drawn rows."""
        if replace:
            drawn = np.empty(n_draws, np.uint32)
            _draw_rows(self.rows, self.ends, self.guides, seed, drawn)
            return drawn
        # The soonest of exponential waits are a weighted draw without replacement.
        waits = np.random.default_rng(seed).exponential(size=len(self.rows))
        if len(self.ends):
            with np.errstate(divide="ignore"):
                waits /= np.diff(self.ends, prepend=0)
        return self.rows[np.sort(waits.argpartition(n_draws - 1)[:n_draws])]


def fill_urn(n_rows: int, weights: Array | None) -> Urn:
    """Return the urn of so many rows."""
    rows = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    ends: Array = np.empty(0)
    guides = ends
    if weights is not None and np.ptp(kept := weights[rows]):
        ends = (kept / binary_unit(kept)).cumsum()
        ends *= len(rows) / ends[-1]
        guides = ends.searchsorted(np.arange(len(rows)), "right")
    return Urn(n_rows, frozen(rows, np.uint32), frozen(ends), frozen(guides, np.uint32))


def count_draws(drawn: Array, n_rows: int) -> Array:
    """Return how often each row was drawn, as floats."""
    counts = np.zeros(n_rows)
    _count(frozen(drawn), counts)
    return counts


def weighted_sample(weights: Array, columns: Array, most_rows: int) -> tuple[Sample, int]:
    """Return the sample of the rows with weight, and their number. The weights are overwritten."""
    rows, facts = np.empty(most_rows + 1, np.uint32), np.empty(3)
    size = _list_rows(weights, rows, facts)
    unit, total, least = facts.tolist()
    return Sample(rows, frozen(weights), unit, total, least * size == total, columns, 0), size


@kernel
def _draw_rows(rows: Array, ends: Array, guides: Array, seed: int, drawn: Array) -> None:
    stream, last = child_seed(seed, _ROW_STREAM), len(rows) - 1
    for n in range(len(drawn)):
        position = random_below(stream, n, len(rows))
        if len(ends):
            point, position = random_fraction(stream, n) * len(rows), guides[position]
            while position < last and ends[position] <= point:
                position += 1
        drawn[n] = rows[np.uint64(position)]


@kernel
def _count(drawn: Array, counts: Array) -> None:
    for n in range(len(drawn)):
        counts[drawn[n]] += 1


@kernel
def _list_rows(weights: Array, rows: Array, facts: Array) -> int:
    """Scale the weights by a power of two. The facts are that unit, their sum and their least."""
    most, unit = 0.0, 1.0
    for row in range(len(weights)):
        most = max(most, weights[row])
    while not 2.0**-32 <= most / unit <= 2.0**32 and most:
        unit *= 2.0**16 if most > unit else 2.0**-16
    size, total, least = 0, 0.0, np.inf
    for row in range(len(weights)):
        weight = weights[row] / unit
        weight = weight if weight > 1e-120 else 0.0  # whose products would vanish
        weights[row], rows[np.uint64(size)] = weight, row
        size += weight > 0
        total += weight
        least = min(least, weight if weight else np.inf)
    facts[0], facts[1], facts[2] = unit, total, least
    return size
