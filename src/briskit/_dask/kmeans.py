"""K-means, in which each pass labels the rows and returns the clusters' sums.

Seeding would take a pass for each centre, so it works on a weighted sample. A first sample gives
rough centres. The second favours the rows far from them, and those whose centre has few, so that no
small cluster is missed.
"""

from functools import partial
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from briskit._contract.inputs import check_features
from briskit._contract.randomness import draw_seed
from briskit._dask.blocks import Block, Blocks
from briskit._dask.rows import (
    FINITE,
    TRUSTED,
    counted_rows,
    draw_rows,
    join_draws,
    join_moments,
    weights_of,
)
from briskit._engines.kmeans.dense import DensePoints
from briskit._engines.kmeans.lloyd import Means, iterate, rows_for_empty_clusters
from briskit._engines.kmeans.points import make_points, nearest_centres, plain_points
from briskit._engines.kmeans.seeding import draw_centres
from briskit._engines.kmeans.sums import Sums
from briskit._engines.moments import ColumnMoments, column_moments
from briskit._runtime.arrays import Array, frozen
from briskit.cluster import KMeans
from briskit.cluster._centres import mean_variance

_FEWEST_SAMPLED, _SAMPLED_PER_CLUSTER = 4096, 64


class _Survey(NamedTuple):
    moments: ColumnMoments
    n_rows: int
    n_counted: int
    heaviest: float
    sample: Block


class _Tally(NamedTuple):
    sums: Sums
    digest: bytes
    """Of the labels, which tells whether any has changed though none is kept."""
    inertia: float


class _FarRows(NamedTuple):
    distances: Array
    labels: Array
    weights: Array
    values: Array


def fit(model: KMeans, blocks: Blocks) -> None:
    """Run Lloyd's iteration from each start. The caller sets ``labels_``."""
    dtype = check_features(model, blocks.example(), FINITE, reset=True).dtype
    k, seed = int(model.n_clusters), draw_seed(model.random_state)
    is_seeded = isinstance(model.init, str) or callable(model.init)
    size = max(_FEWEST_SAMPLED, _SAMPLED_PER_CLUSTER * k) if is_seeded else 0
    survey = blocks.merge(partial(_survey, max(1, size / len(blocks)), seed), _join_surveys)
    model._check_enough_rows(survey.n_rows)
    deviations, sample = survey.moments.deviation, survey.sample
    least_shift = model.tol * mean_variance(model, np.array([deviations, -deviations]))
    if is_seeded and sample.X.shape[0] < survey.n_counted:
        points = make_points(sample.X, k)
        rough = points.take(draw_centres(points, _shares_of(sample), k, seed))
        quotas = size / len(blocks), size / survey.n_counted
        sample = blocks.merge(partial(_draw_far_rows, rough, quotas, seed + 1), join_draws)
    shares, n_starts = _shares_of(sample), model._count_starts()
    starts = model._starts(sample.X, make_points(sample.X, k), shares, n_starts)
    runs = (
        iterate(_BlockMeans(blocks, survey.heaviest, centres), model.max_iter, least_shift, dtype)
        for centres in starts
    )
    best = model._best_of(runs, n_starts)
    model.cluster_centers_, model.n_iter_ = best.centres, best.n_iterations
    model.inertia_ = best.inertia * survey.heaviest


def score(model: KMeans, blocks: Blocks) -> float:
    """Return minus the inertia."""
    KMeans.score(model, blocks.example())
    return blocks.merge(partial(_score, model), sum)


class _BlockMeans(Means):
    """Centres, with sums that are taken afresh in each pass."""

    def __init__(self, blocks: Blocks, heaviest: float, centres: Array) -> None:
        super().__init__(centres)
        self._blocks, self._heaviest, self._digest = blocks, heaviest, b""

    def relabel(self) -> bool:
        before = self._digest
        self.sums, self._digest, _ = self._tally(self.centres, with_inertia=False)
        if self._digest == before:
            return False
        if not self.sums.counts.all():
            far, empty = self._far_rows(self.centres)
            if len(empty):
                moves = far.labels.copy(), empty.astype(np.int32), far.weights, self.centres
                change = DensePoints(far.values).sum_moves(*moves)
                assert change is not None
                self.sums.add(change)
                self._digest = b""
        return True

    def exact_centres(self) -> Array:
        self.move_centres()
        return self.centres

    def measure(self, centres: Array) -> tuple[Any, float]:
        self.sums, _, inertia = self._tally(centres, with_inertia=True)
        return None, inertia

    def spare_rows(self, centres: Array) -> tuple[Array, Array]:
        far, empty = self._far_rows(centres)
        return far.values, empty

    def _tally(self, centres: Array, *, with_inertia: bool) -> _Tally:
        step = partial(_tally, centres, self._heaviest, with_inertia)
        tally = self._blocks.merge(step, _join_tallies)
        return tally._replace(sums=_added([tally.sums]))  # what arrives may be read-only

    def _far_rows(self, centres: Array) -> tuple[_FarRows, Array]:
        step = partial(_find_far_rows, centres, self._heaviest)
        far = self._blocks.merge(step, partial(_join_far_rows, len(centres)))
        rows, empty = rows_for_empty_clusters(far.distances, far.labels, self.sums.counts)
        return _FarRows(*(column[rows] for column in far)), empty


def _survey(quota: float, seed: int, block: Block) -> _Survey | None:
    if (rows := counted_rows(block, FINITE)) is None:
        return None
    weights = weights_of(rows)
    sample = draw_rows(rows, np.full(len(weights), quota / len(weights)), seed)
    moments = column_moments(rows.X, rows.weights)
    return _Survey(moments, block.X.shape[0], len(weights), float(weights.max()), sample)


def _join_surveys(parts: list[_Survey]) -> _Survey:
    moments, n_rows, n_counted, heaviest, samples = zip(*parts, strict=True)
    counts = sum(n_rows), sum(n_counted)
    return _Survey(join_moments(moments), *counts, max(heaviest), join_draws(samples))


def _draw_far_rows(
    centres: Array, quotas: tuple[float, float], seed: int, block: Block
) -> Block | None:
    if (rows := counted_rows(block, TRUSTED)) is None:
        return None
    weights = weights_of(rows) / weights_of(rows).max()
    labels = nearest_centres(rows.X, frozen(centres))
    potentials = weights * plain_points(rows.X).squared_distances(frozen(centres), labels)
    by_cluster = weights / np.bincount(labels, weights)[labels] / len(centres)
    by_weight, by_potential = weights / weights.sum(), potentials / (potentials.sum() or 1.0)
    shares = np.max([by_weight, by_potential, by_cluster], axis=0).clip(1 / len(weights))
    return draw_rows(rows, shares * max(1, quotas[0], quotas[1] * len(weights)), seed)


def _tally(centres: Array, heaviest: float, with_inertia: bool, block: Block) -> _Tally | None:
    if (rows := counted_rows(block, TRUSTED)) is None:
        return None
    centres, points, shares = frozen(centres), plain_points(rows.X), weights_of(rows) / heaviest
    labels = nearest_centres(rows.X, centres)
    sums = points.sum_moves(np.full_like(labels, -1), labels, shares, centres)
    assert sums is not None
    inertia = float(points.squared_distances(centres, labels) @ shares) if with_inertia else 0.0
    return _Tally(sums, blake2b(labels.data).digest(), inertia)


def _join_tallies(parts: list[_Tally]) -> _Tally:
    sums, digests, inertias = zip(*parts, strict=True)
    return _Tally(_added(sums), blake2b(b"".join(digests)).digest(), sum(inertias))


def _added(parts: Any) -> Sums:
    total = Sums.zeros(parts[0].terms.shape)
    for part in parts:
        total.add(part)
    return total


def _find_far_rows(centres: Array, heaviest: float, block: Block) -> _FarRows | None:
    if (rows := counted_rows(block, TRUSTED)) is None:
        return None
    points, labels = plain_points(rows.X), nearest_centres(rows.X, frozen(centres))
    distances = points.squared_distances(frozen(centres), labels)
    far = _farthest(distances, len(centres))
    return _FarRows(distances[far], labels[far], weights_of(rows)[far] / heaviest, points.take(far))


def _join_far_rows(count: int, parts: list[_FarRows]) -> _FarRows:
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    far = _farthest(columns[0], count)
    return _FarRows(*(column[far] for column in columns))


def _farthest(distances: Array, count: int) -> Array:
    return np.argsort(-distances, kind="stable")[:count]


def _score(model: KMeans, block: Block) -> float | None:
    return KMeans.score(model, block.X, None, block.weights) if weights_of(block).any() else None


def _shares_of(sample: Block) -> Array:
    weights = weights_of(sample)
    return weights / weights.max()
