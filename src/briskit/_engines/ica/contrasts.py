"""The expectations that one step needs, for compiled contrast functions and for the user's.

A compiled step takes a tile of rows through both products and the nonlinearity while it is in
cache, so it makes no array the size of the data.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from briskit._engines.linear.design import sum_over_rows
from briskit._engines.svd.matrix import project
from briskit._primitives.elementary import exp
from briskit._primitives.gemm import AS_IS, TURNED, gemm
from briskit._primitives.host import REGISTER_BYTES
from briskit._primitives.vectors import load, multiply_add, repeat, store, sum_lanes
from briskit._runtime.arrays import Array, aligned_empty, frozen
from briskit._runtime.compiler import as_index, kernel
from briskit._runtime.threads import blocks, run_tasks

CONTRASTS = ("logcosh", "exp", "cube")
_LOGCOSH, _EXP = 0, 1
_TILE_ROWS, _LANES, _SPAN = 256, 16, REGISTER_BYTES
_CACHED_BYTES = 48 << 10
"""While the sources of a tile fit the first cache, plain loops beat BLAS, which repacks them."""
_BLOCK_VALUES = 1 << 17

Expectations = Callable[[Array], tuple[Array, Array]]
"""For each row w of a matrix, the means over the whitened rows z of g(w.z) z and of g'(w.z)."""


def compiled_contrast(
    X: Array, mean: Array | None, whitening: Array | None, name: str, alpha: float
) -> Expectations:
    """Return the expectations under one of ``CONTRASTS``, in the precision of X."""
    tiles, kind = _whitened_tiles(X, mean, whitening), CONTRASTS.index(name)
    n_tiles, size, _ = tiles.shape
    # Rows of zeros fill the last tile, and each adds the slope at 0.
    padding = (n_tiles * _TILE_ROWS - len(X)) * (alpha, 1.0, 0.0)[kind]

    def expectations(unmixing: Array) -> tuple[Array, Array]:
        count, weights = len(unmixing), frozen(unmixing, X.dtype)

        def add_up(cut: slice) -> Array:
            scratch = aligned_empty((count * (_TILE_ROWS + size) + 64,), X.dtype)
            sums = np.zeros((count + 8, size + 1))[:count]  # with room, to share no cache line
            _add_tiles(tiles[cut], weights, kind, float(alpha), scratch, sums)
            return sums

        seconds = 1e-9 * len(X) * X.itemsize / 8 * (count * (1 + size / 25) + 0.3 * size)
        sums = sum_over_rows(add_up, n_tiles, seconds, count * size)
        return sums[:, :-1] / len(X), (sums[:, -1] - padding) / len(X)

    return expectations


def custom_contrast(
    X: Array,
    mean: Array | None,
    whitening: Array | None,
    function: Callable[[Array], Any],
    *,
    is_flat: bool,
) -> Expectations:
    """Return the expectations under a function of all the projections, or with ``is_flat``, one."""
    white = X if whitening is None else project(X, mean, whitening)

    def expectations(unmixing: Array) -> tuple[Array, Array]:
        projections = unmixing.astype(X.dtype) @ white.T
        given = projections[0] if is_flat else projections
        values, slopes = map(np.asarray, function(given))
        if values.shape != given.shape or slopes.shape not in (given.shape, given.shape[:-1]):
            raise ValueError(
                f"fun must return its values, of shape {given.shape}, and the mean of its "
                f"derivative over the last axis; it returned {values.shape} and {slopes.shape}."
            )
        sums = values.reshape(projections.shape) @ white
        return sums / len(X), slopes.reshape(len(unmixing), -1).mean(axis=1)

    return expectations


def _whitened_tiles(X: Array, mean: Array | None, whitening: Array | None) -> Array:
    """Return the whitened rows as (tiles, columns, rows of a tile)."""
    size = X.shape[1] if whitening is None else len(whitening)
    tiles = aligned_empty((-(-len(X) // _TILE_ROWS), size, _TILE_ROWS), X.dtype)
    tiles[-1] = 0

    def fill(cut: slice) -> None:
        rows = X[cut.start * _TILE_ROWS : cut.stop * _TILE_ROWS]
        white = rows if whitening is None else project(rows, mean, whitening)
        n_whole, n_left = divmod(len(white), _TILE_ROWS)
        whole = white[: len(white) - n_left].reshape(n_whole, _TILE_ROWS, size)
        tiles[cut][:n_whole] = whole.transpose(0, 2, 1)
        if n_left:
            tiles[-1, :, :n_left] = white[-n_left:].T

    cuts = blocks(len(tiles), _BLOCK_VALUES // (_TILE_ROWS * X.shape[1]))
    run_tasks(fill, cuts, seconds=1e-9 * X.size * (2 + size / 50))
    return frozen(tiles)


@kernel(inline=True)
def _apply(scratch: Array, start: int, kind: int, alpha: float) -> float:
    """Replace one row of projections by g of them, and return the sum of g's derivative."""
    slopes = load(scratch, start, _LANES) * 0
    for at in range(start, start + _TILE_ROWS, _LANES):
        x = load(scratch, at, _LANES)
        if kind == _LOGCOSH:
            value = 1 - 2 / (exp(min(80, max(-80, x * (2 * alpha)))) + 1)
            slopes = multiply_add(1 - value * value, alpha, slopes)
        elif kind == _EXP:
            bell = exp(max(-60, x * x * -0.5))  # short of subnormal products, which are slow
            value = x * bell
            slopes = slopes + (bell - x * value)
        else:
            value = x * x * x
            slopes = multiply_add(x * x, 3, slopes)
        store(scratch, at, value)
    return sum_lanes(slopes)


@kernel(inline=True)
def _add_source(
    tile: Array, weights: Array, kind: int, alpha: float, scratch: Array, sums: Array
) -> None:
    zero = repeat(scratch.dtype.type(0), _SPAN)
    for at in range(0, _TILE_ROWS, _SPAN):
        total = zero
        for j in range(len(tile)):
            total = multiply_add(load(tile, j * _TILE_ROWS + at, _SPAN), weights[j], total)
        store(scratch, at, total)
    sums[len(tile)] += _apply(scratch, as_index(0), kind, alpha)
    for j in range(len(tile)):
        total = zero
        for at in range(0, _TILE_ROWS, _SPAN):
            values = load(tile, j * _TILE_ROWS + at, _SPAN)
            total = multiply_add(values, load(scratch, at, _SPAN), total)
        sums[j] += sum_lanes(total)


@kernel
def _add_tiles(
    tiles: Array, unmixing: Array, kind: int, alpha: float, scratch: Array, sums: Array
) -> None:
    (count, size), rows = unmixing.shape, as_index(_TILE_ROWS)
    products = scratch[count * rows :]
    for number in range(len(tiles)):
        tile = tiles[number]
        if count * rows * scratch.itemsize < _CACHED_BYTES:
            for i in range(count):
                _add_source(tile, unmixing[i], kind, alpha, scratch, sums[i])
            continue
        gemm((count, rows, size), (unmixing, size, AS_IS), (tile, rows, AS_IS), (scratch, rows, 0))
        for i in range(count):
            sums[i, size] += _apply(scratch, i * rows, kind, alpha)
        gemm((count, size, rows), (scratch, rows, AS_IS), (tile, rows, TURNED), (products, size, 0))
        for i in range(count):
            for j in range(size):
                sums[i, j] += products[i * size + j]
