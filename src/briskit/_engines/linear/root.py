"""A triangular factor of the centred rows that tells which columns are truly collinear.

Each column is judged against the rounding noise of its own values, so units never decide the rank.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from briskit._engines.linear.regression import Regression
from briskit._runtime.arrays import Array
from briskit._runtime.memory import require_memory
from briskit._runtime.threads import blocks, run_tasks

SMALLEST_PIVOT = 1e-11
"""Of a Gram matrix with a unit diagonal. Below it, too few digits are left to refine from."""
_EPSILON = float(np.finfo(np.float64).eps)
_MOST_NOISE = 1e-4
_BLOCK_VALUES, _BLOCKS_IN_HAND = 1 << 16, 16
_VECTORS_PER_PASS = 16


class Root(NamedTuple):
    """The weighted, centred rows are an orthonormal matrix times ``upper``, up to noise."""

    upper: Array
    """Of shape (rank, n_columns). Its columns are in ``order``, and divided by their ``scales``."""
    order: Array
    scales: Array
    targets: Array
    """The targets in the orthonormal basis."""

    @property
    def rank(self) -> int:
        """The number of independent columns, which come first in ``order``."""
        return len(self.upper)

    def condition(self) -> float:
        """Return the factor by which the independent columns' normal equations magnify rounding."""
        square = self.upper[:, : self.rank]
        return 1 / max(lapack.dpocon(square, 1.0)[0], 1e-300) if self.rank else 1.0

    def unscaled(self) -> Array:
        """Return the factor with its columns in their own order and units."""
        return self.upper[:, self.order.argsort()] * self.scales

    def to_basis(self, pull: Array) -> Array:
        """Return the coordinates of the vectors that have these products with the columns."""
        basic = self.order[: self.rank]
        return _solve_triangle(self.upper, (pull[basic].T / self.scales[basic]).T, "T")

    def to_coef(self, coordinates: Array) -> Array:
        """Return the mixes of the independent columns that have these coordinates."""
        basic, coef = self.order[: self.rank], np.zeros((len(self.order), *coordinates.shape[1:]))
        coef[basic] = (_solve_triangle(self.upper, coordinates, "N").T / self.scales[basic]).T
        return coef

    def null_vectors(self) -> Array:
        """Return, for each dependent column, a mix of it and independent ones that gives 0."""
        dependent = self.order[self.rank :]
        vectors = -self.to_coef(self.upper[:, self.rank :])
        vectors[dependent, np.arange(len(dependent))] = 1 / self.scales[dependent]
        return vectors


def noise_levels(regression: Regression, squares: Array, cutoff: float | None) -> Array:
    """Return the share of each column's spread that rounding may account for, or the cut-off."""
    if cutoff is not None:
        return np.full(len(squares), max(cutoff, _EPSILON))
    offsets = regression.means[: len(squares)] ** 2 * regression.total_weight
    size = np.sqrt(1 + offsets / np.where(squares > 0, squares, np.inf))
    stored = np.minimum(4 * float(np.finfo(regression.X.dtype).eps) * size, _MOST_NOISE)
    return stored + 64 * _EPSILON * len(squares) ** 0.5


def find_root(regression: Regression, cutoff: float | None = None) -> Root:
    """Return the root from the Gram matrix if that is accurate, and else by a QR factorisation."""
    is_tall = regression.n_rows > regression.n_columns
    return (is_tall and _from_gram(regression, cutoff)) or _from_rows(regression, cutoff)


def _from_gram(regression: Regression, cutoff: float | None) -> Root | None:
    gram, cross, _ = regression.normal
    squares = gram.diagonal()
    levels, scales = noise_levels(regression, squares, cutoff), _lengths(squares)
    floor = max(SMALLEST_PIVOT, levels.max() ** 2)
    factor, pivots, rank, _ = lapack.dpstrf(gram / np.outer(scales, scales), tol=floor)
    root = Root(np.triu(factor[:rank]), pivots - 1, scales, cross)
    # The Gram matrix cannot tell collinear from nearly so. The rows can.
    suspects = np.flatnonzero(squares[root.order[rank:]] > 0)
    null_vectors = root.null_vectors()
    for cut in blocks(len(suspects), _VECTORS_PER_PASS):
        vectors = null_vectors[:, suspects[cut]]
        rest = regression.merge_blocks(partial(_squares_along, vectors), sum)
        noise = (levels * scales) ** 2 @ vectors**2
        if (rest > noise).any():  # unless the mixes were inexact
            pull = regression.merge_blocks(partial(_pull_along, vectors), sum)
            explained = root.to_basis(pull)
            if (rest - (explained**2).sum(axis=0) > noise).any():
                return None
            root.upper[:, rank + suspects[cut]] += explained
    return root._replace(targets=root.to_basis(cross))


def _squares_along(vectors: Array, regression: Regression) -> Array:
    leftovers = regression.fitted(vectors)
    return np.einsum("ij,ij->j", regression.weigh(leftovers), leftovers)


def _pull_along(vectors: Array, regression: Regression) -> Array:
    return regression.pull(regression.fitted(vectors))


def _from_rows(regression: Regression, cutoff: float | None) -> Root:
    size, first = regression.n_columns, int(regression.fit_intercept)
    triangle = regression.merge_blocks(_triangle, _join_triangles)[first:, first:]
    if not np.isfinite(triangle).all():
        raise FloatingPointError("The rows are not finite.")
    squares = np.square(triangle[:, :size]).sum(axis=0)
    scales = _lengths(squares)
    if not len(triangle):
        return Root(triangle[:, :size], np.arange(size), scales, triangle[:, size:])
    levels = noise_levels(regression, squares, cutoff)
    # In units of noise, the cleanest columns are taken first, and a pivot below 1 is noise.
    targets, upper, order = linalg.qr_multiply(
        triangle[:, :size] / (scales * levels), triangle[:, size:].T, pivoting=True
    )
    rank = np.count_nonzero(np.abs(upper.diagonal()) > 1)
    return Root(upper[:rank] * levels[order], order, scales, targets.T[:rank])


def _triangle(regression: Regression) -> Array:
    """Return R of the weighted columns: a constant if there is an intercept, X, and then y."""
    y, weights, n_rows = regression.centred_y, regression.weights, regression.n_rows
    width = regression.n_columns + y.shape[1] + 1
    height = min(max(_BLOCK_VALUES // width, 4 * width), n_rows)
    require_memory(40 * height * width, "Factorising ill-conditioned X", "Use fewer columns.")

    def factorise(cut: slice) -> Array:
        constant = np.ones((cut.stop - cut.start, int(regression.fit_intercept)))
        block = np.hstack((constant, regression.dense_block(cut), y[cut]))
        if weights is not None:
            block *= np.sqrt(weights[cut, None])
        return _upper_factor(block)

    cuts = blocks(n_rows, height)
    parts: list[Array] = []
    for wave in blocks(len(cuts), _BLOCKS_IN_HAND):
        parts += run_tasks(factorise, cuts[wave], seconds=1e-10 * height * width**2 * len(cuts))
        if len(parts) > 1:
            parts = [_join_triangles(parts)]
    return parts[0]


def _join_triangles(parts: list[Array]) -> Array:
    return _upper_factor(np.vstack(parts))


def _upper_factor(block: Array) -> Any:
    return np.linalg.qr(block, "r")  # unlike SciPy's, it lets other threads run


def _lengths(squares: Array) -> Array:
    return np.sqrt(np.where(squares > 0, squares, 1.0))


def _solve_triangle(upper: Array, right: Array, transpose: str) -> Array:
    return linalg.solve_triangular(upper[:, : len(upper)], right, transpose, check_finite=False)
