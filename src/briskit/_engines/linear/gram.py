"""Weighted products of columns, in one threaded pass, and centred moments that merge."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.linear.design import NOTHING, Design, sum_over_rows, typical_row
from briskit._engines.linear.rows import DenseRows, SparseRows, sparse_add
from briskit._primitives.row_tiles import add_gram, padded, scale_row
from briskit._runtime.arrays import Array, aligned_empty, frozen
from briskit._runtime.compiler import as_index, kernel
from briskit._runtime.memory import require_memory

_NO_TARGETS = frozen(np.empty((0, 0)))
_TILE_VALUES, _FEWEST_ROWS = 3072, 96
# An origin this many deviations from the mean costs two digits, and the pass is repeated.
_FARTHEST_ORIGIN = 10.0


class GramMoments(NamedTuple):
    """The total weight, means and centred products of the columns of X, then those of y."""

    weight: float
    origin: Array
    drift: Array
    """The mean less the origin. Their sum may have too few digits for merging."""
    scatter: Array
    """The weighted sum of the products of deviations from the means."""

    @property
    def mean(self) -> Array:
        """The weighted mean of each column."""
        return self.origin + self.drift

    def about_zero(self) -> Array:
        """Return the weighted sum of the products of the values themselves."""
        return self.scatter + self.weight * np.outer(self.mean, self.mean)


def gram_moments(
    X: Any, y: Array | None = None, weights: Array | None = None, picks: Array | None = None
) -> GramMoments:
    """Return the moments of the picked rows, or raise FloatingPointError if they are not finite.

    X is a float array or a canonical sparse matrix. The float64 matrix y and the weights have a
    row for each row that is picked.
    """
    n_columns = X.shape[1]
    origin = typical_row(X, picks)
    if y is not None:
        origin = np.concatenate((origin, y[len(y) // 2]))
    moments, is_far = _moments_about(origin, X, y, weights, picks)
    if is_far:
        origin = moments.mean
        if not isinstance(X, np.ndarray):
            origin[:n_columns] = moments.origin[:n_columns]
        moments, _ = _moments_about(origin, X, y, weights, picks)
    return moments


def merge_grams(parts: Sequence[GramMoments]) -> GramMoments:
    """Return the moments of several sets of rows together. Nothing cancels, since all is added."""
    weights = np.array([part.weight for part in parts])
    origin = parts[int(weights.argmax())].mean
    offsets = np.array([(part.origin - origin) + part.drift for part in parts])
    drift = weights @ offsets / weights.sum()
    spread = (offsets - drift) * np.sqrt(weights)[:, None]
    scatter = spread.T @ spread
    for part in parts:
        scatter += part.scatter
    return GramMoments(float(weights.sum()), origin, drift, scatter)


def gram_seconds(design: Design, n_rows: float) -> float:
    """Return a rough time for one thread to multiply out that many of the design's rows."""
    length = design.row_length
    per_row = length * (0.5 + length * (0.04 if design.is_dense else 0.6))
    return 1e-9 * (n_rows * per_row + 3 * design.width**2)


def column_products(design: Design, weights: Array | None, y: Array | None = None) -> Array:
    """Return the weighted products of the design's columns, the constant one, and those of y."""
    size = design.n_columns + 1 + (0 if y is None else y.shape[1])
    width, rows = padded(size), design.rows
    require_memory(24 * width**2, f"A Gram matrix of {size:,} columns", "Use fewer columns.")
    weights = NOTHING if weights is None else frozen(weights)
    targets = _NO_TARGETS if y is None else frozen(y)
    if design.is_dense and width > design.width:
        rows = rows._replace(origin=np.concatenate((rows.origin, np.zeros(width - design.width))))
    height = padded(min(max(_TILE_VALUES // width, _FEWEST_ROWS), design.n_rows))

    def add_up(cut: slice) -> Array:
        sums = np.zeros((width, width))
        if design.is_dense:
            tile, starts = aligned_empty((height, width), np.float64), np.empty(height, np.int64)
            _add_dense(rows, cut.start, cut.stop, weights, targets, tile, starts, sums)
        else:
            _add_sparse(rows, cut.start, cut.stop, weights, targets, np.empty(size), sums)
        return sums

    sums = sum_over_rows(add_up, design.n_rows, gram_seconds(design, design.n_rows), width**2)
    products = np.empty((size, size))
    mirror(sums, products)
    return products


def _moments_about(
    origin: Array, X: Any, y: Array | None, weights: Array | None, picks: Array | None
) -> tuple[GramMoments, bool]:
    n_columns = X.shape[1]
    design = Design(X, picks, origin[:n_columns])
    products = column_products(design, weights, None if y is None else y - origin[n_columns:])
    drift, scatter = np.empty(len(origin)), np.empty((len(origin), len(origin)))
    remoteness = _centre(products, n_columns, drift, scatter)
    if math.isnan(remoteness):
        raise FloatingPointError("The products of the columns are not finite.")
    weight = float(products[n_columns, n_columns])
    return GramMoments(weight, origin, drift, scatter), remoteness > _FARTHEST_ORIGIN


@kernel
def _add_dense(
    rows: DenseRows,
    start: int,
    stop: int,
    weights: Array,
    targets: Array,
    tile: Array,
    starts: Array,
    sums: Array,
) -> None:
    for first in range(start, stop, len(starts)):
        count = min(len(starts), stop - first)
        rows.stage_block((first, count), tile, starts)
        for k in range(targets.shape[1]):
            for i in range(count):
                tile[i, rows.n_columns + 1 + k] = targets[first + i, k]
        for i in range(count if len(weights) else 0):
            scale_row(tile, i, math.sqrt(weights[first + i]))
        add_gram(tile, count, rows.n_columns + 1 + targets.shape[1], sums)


@kernel
def _add_sparse(
    rows: SparseRows,
    start: int,
    stop: int,
    weights: Array,
    targets: Array,
    tail: Array,
    sums: Array,
) -> None:
    last, n_tail = rows.n_columns, 1 + targets.shape[1]
    tail[0] = rows.constant
    for i in range(start, stop):
        columns, values = rows.row_entries(i)
        weight = weights[i] if len(weights) else 1.0
        for k in range(1, n_tail):
            tail[k] = targets[i, k - 1]
        for at in range(len(values)):
            line = sums[as_index(columns[at])]
            sparse_add(columns[: at + 1], values[: at + 1], weight * values[at], False, line)
        for j in range(n_tail):
            sparse_add(columns, values, weight * tail[j], False, sums[last + j])
            for k in range(j + 1):
                sums[last + j, last + k] += weight * tail[j] * tail[k]


@kernel
def mirror(lower: Array, out: Array) -> None:
    """Fill a symmetric matrix from a lower triangle, which may be its own."""
    for corner in range(0, len(out), 16):  # in strips, which keep both sides in cache
        for j in range(corner, len(out)):
            for i in range(corner, min(corner + 16, j + 1)):
                out[i, j] = out[j, i] = lower[j, i]


@kernel
def _centre(products: Array, constant: int, drift: Array, scatter: Array) -> float:
    """Take the constant column out, and return the largest drift in deviations, or NaN."""
    weight, remoteness = products[constant, constant], 0.0
    for j in range(len(drift)):
        drift[j] = products[constant, j + (j >= constant)] / weight
    for i in range(len(drift)):
        line = products[i + (i >= constant)]
        for j in range(len(drift)):
            scatter[i, j] = line[j + (j >= constant)] - drift[i] * drift[j] * weight
        if not math.isfinite(scatter[i, i]):
            return math.nan
        scatter[i, i] = max(scatter[i, i], 0.0)
        if drift[i] != 0:
            remoteness = max(remoteness, abs(drift[i]) / math.sqrt(scatter[i, i] / weight))
    return remoteness
