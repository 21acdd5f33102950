"""The growth of a multiway tree, a level at a time."""

from typing import NamedTuple

import numpy as np

from briskit._engines.multiway.rating import (
    GAIN,
    SPLIT_INFORMATION,
    THRESHOLD,
    TIE,
    Demands,
    Level,
    rate_columns,
)
from briskit._engines.multiway.structure import Multiway
from briskit._engines.trees.ranking import RankedColumns, rank_dense
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.memory import require_memory

_BYTES_PER_ENTRY = 128


class Settings(NamedTuple):
    """How tests are chosen, and when to stop."""

    by_ratio: bool
    """C4.5's choice: the best gain ratio among the tests whose gain is at least the mean."""
    max_depth: int
    least_weight: float
    least_gain: float


class _Tests(NamedTuple):
    """The test of each node of a level."""

    is_made: Array
    columns: Array
    thresholds: Array
    gains: Array
    gain_ratios: Array


def grow_multiway(
    X: Array,
    n_categories: Array,
    labels: Array,
    n_classes: int,
    weights: Array,
    settings: Settings,
) -> Multiway:
    """Grow a tree. In X, categories are positions and NaN is missing."""
    ranked = rank_dense(X, n_categories)
    rows = np.flatnonzero(weights)
    owners, weights = np.zeros(len(rows), np.int64), weights[rows]
    counts, outcomes = np.bincount(labels[rows], weights, n_classes)[None], np.zeros(1, np.int64)
    may_vary = np.ones((X.shape[1], 1), bool)
    levels: list[Multiway] = []
    while len(counts):
        sizes = np.bincount(owners, minlength=len(counts))
        entries = map(frozen, (rows, weights, labels[rows], owners, np.r_[0, sizes.cumsum()]))
        level = Level._make([*entries, may_vary])
        tests = _choose_tests(level, ranked, n_classes, settings)
        tests.is_made[~_may_split(counts, len(levels), settings)] = False
        branches = _Branches(level, X, tests, n_classes)
        levels.append(
            Multiway(
                branches.n_children,
                tests.columns * tests.is_made,
                np.where(tests.is_made, tests.thresholds, np.nan),
                outcomes,
                counts,
                np.where(tests.is_made, tests.gains, 0),
                np.where(tests.is_made, tests.gain_ratios, 0),
            )
        )
        counts, outcomes = branches.counts, branches.outcomes
        may_vary = may_vary.repeat(branches.n_children, axis=1)
        rows, weights, owners = branches.entries(_may_split(counts, len(levels), settings))
    return Multiway._make(map(np.concatenate, zip(*levels, strict=True)))


def _may_split(counts: Array, depth: int, settings: Settings) -> Array:
    is_heavy = counts.sum(axis=1) >= 2 * settings.least_weight * (1 - TIE)
    return is_heavy & (np.count_nonzero(counts, axis=1) > 1) & (depth < settings.max_depth)


def _choose_tests(
    level: Level, ranked: RankedColumns, n_classes: int, settings: Settings
) -> _Tests:
    """Return the best test of each node. Of equals, that on the first column wins."""
    demands = Demands(settings.least_weight, settings.by_ratio)
    ratings = rate_columns(level, ranked, n_classes, demands)
    gains = ratings[..., GAIN]
    ratios = np.maximum(gains, 0) / np.maximum(ratings[..., SPLIT_INFORMATION], TIE)
    is_allowed = gains >= max(settings.least_gain - TIE, 0)
    if settings.by_ratio:
        is_test = gains >= 0
        mean = gains.sum(axis=0, where=is_test) / np.maximum(is_test.sum(axis=0), 1)
        is_allowed &= gains >= np.maximum(mean - TIE, TIE)
    merits = np.where(is_allowed, ratios if settings.by_ratio else gains, -1)
    columns = (merits >= merits.max(axis=0) - TIE).argmax(axis=0)
    chosen = columns, np.arange(len(columns))
    thresholds = ratings[..., THRESHOLD][chosen]
    return _Tests(is_allowed[chosen], columns, thresholds, gains[chosen], ratios[chosen])


class _Branches:
    """The children of a level: one for each outcome that some entry of a tested node has."""

    def __init__(self, level: Level, X: Array, tests: _Tests, n_classes: int) -> None:
        self._level, n_nodes = level, len(tests.columns)
        values = X[level.rows, tests.columns[level.owners]]
        is_tested, is_missing = tests.is_made[level.owners], np.isnan(values)
        self._known = known = np.flatnonzero(is_tested & ~is_missing)
        self._missing = np.flatnonzero(is_tested & is_missing)
        values, thresholds = values[known], tests.thresholds[level.owners[known]]
        outcomes = np.where(np.isnan(thresholds), values, values > thresholds).astype(np.int64)
        words, self._children = np.unique(level.owners[known] << 32 | outcomes, return_inverse=True)
        self._parents, self.outcomes = words >> 32, words & 0xFFFFFFFF
        self.n_children = np.bincount(self._parents, minlength=n_nodes)

        def count(entries: Array, nodes: Array, n_nodes: int) -> Array:
            cells = nodes * n_classes + level.labels[entries]
            sums = np.bincount(cells, level.weights[entries], n_nodes * n_classes)
            return sums.reshape(n_nodes, n_classes)

        counts = count(known, self._children, len(words))
        weights = counts.sum(axis=1)
        self._shares = weights / np.bincount(self._parents, weights, n_nodes)[self._parents]
        unknown = count(self._missing, level.owners[self._missing], n_nodes)
        self.counts = counts + self._shares[:, None] * unknown[self._parents]

    def entries(self, is_open: Array) -> tuple[Array, Array, Array]:
        """Return the rows, weights and owners of the entries of the open children."""
        level, stays, opened = self._level, is_open[self._children], np.flatnonzero(is_open)
        n_open = np.bincount(self._parents[opened], minlength=len(self.n_children))
        parents = level.owners[self._missing]
        copies = n_open[parents]
        require_memory(
            int(copies.sum()) * _BYTES_PER_ENTRY,
            "Sharing rows with missing values among all branches",
            "Fill in those values, or drop the columns that have the most categories.",
        )
        shifts = (n_open.cumsum()[parents] - copies.cumsum()).repeat(copies)
        takers = opened[shifts + np.arange(len(shifts))]
        entries = np.concatenate([self._known[stays], self._missing.repeat(copies)])
        weights = level.weights[entries]
        weights[len(weights) - len(takers) :] *= self._shares[takers]
        owners = np.concatenate([self._children[stays], takers])
        words = np.sort(owners << 32 | np.arange(len(owners)))  # quicker than a stable argsort
        order = words & 0xFFFFFFFF
        return level.rows[entries[order]], weights[order], words >> 32
