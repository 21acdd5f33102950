"""The rows that each tree or estimator of an ensemble is fitted on."""

from typing import NamedTuple

import numpy as np

from briskit._engines.trees.problem import binary_unit
from briskit._engines.trees.workspace import ROOT, Sample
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
            _list_draws(self, seed, drawn)
            return drawn
        # The soonest of exponential waits are a weighted draw without replacement.
        waits = np.random.default_rng(seed).exponential(size=len(self.rows))
        if len(self.ends):
            with np.errstate(divide="ignore"):
                waits /= np.diff(self.ends, prepend=0)
        return self.rows[np.sort(waits.argpartition(n_draws - 1)[:n_draws])]

    def tally(self, seeds: Array, n_draws: int, *, replace: bool = True) -> Array:
        """Return for each seed how often each row is drawn, as floats."""
        counts = np.zeros((len(seeds), self.n_rows))
        if replace:
            _count_draws(self, frozen(seeds), n_draws, counts)
        else:
            for line, seed in zip(counts, seeds.tolist(), strict=True):
                line[self.draw(seed, n_draws, replace=False)] = 1
        return counts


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


def weighted_sample(weights: Array, columns: Array, most_rows: int) -> Sample:
    """Return a sample from each tree's row of weights, which are overwritten, and of columns."""
    roots, rows = np.empty(len(weights), ROOT), np.empty(len(weights) * (most_rows + 1), np.uint32)
    _list_rows(weights, rows, roots)
    return Sample(roots, rows, frozen(weights).reshape(-1), frozen(columns), 0)


@kernel(inline=True)
def _draw_row(urn: Urn, seed: int, number: int) -> int:
    stream, rows, ends = child_seed(seed, _ROW_STREAM), urn.rows, urn.ends
    position = random_below(stream, number, len(rows))
    if len(ends):
        point, position = random_fraction(stream, number) * len(rows), urn.guides[position]
        while position < len(rows) - 1 and ends[position] <= point:
            position += 1
    return rows[np.uint64(position)]


@kernel
def _list_draws(urn: Urn, seed: int, drawn: Array) -> None:
    for n in range(len(drawn)):
        drawn[n] = _draw_row(urn, seed, n)


@kernel
def _count_draws(urn: Urn, seeds: Array, n_draws: int, counts: Array) -> None:
    for tree in range(len(seeds)):
        seed = seeds[tree]
        for n in range(n_draws):
            counts[tree, _draw_row(urn, seed, n)] += 1


@kernel
def _list_rows(weights: Array, rows: Array, roots: Array) -> None:
    """List the rows that have weight, and scale each tree's weights by a power of two."""
    stop = 0
    for tree in range(len(roots)):
        most, unit = 0.0, 1.0
        for row in range(weights.shape[1]):
            most = max(most, weights[tree, row])
        while not 2.0**-32 <= most / unit <= 2.0**32 and most:
            unit *= 2.0**16 if most > unit else 2.0**-16
        start, total = stop, 0.0
        for row in range(weights.shape[1]):
            weight = weights[tree, row] / unit
            has_weight = weight > 1e-120  # or else its products would vanish
            weights[tree, row], rows[np.uint64(stop)] = weight, row
            stop += has_weight
            total += weight
        root = roots[tree]
        root.start, root.stop, root.unit, root.total_weight = start, stop, unit, total
        root.is_unweighted = most / unit * (stop - start) == total
