"""Least squares with more columns than rows, through the products of the rows with each other."""

import numpy as np

from briskit._engines.linear.design import Design, sum_over_rows
from briskit._engines.linear.gram import column_products, mirror
from briskit._engines.linear.lazy import lazy
from briskit._engines.linear.regression import Regression
from briskit._primitives.gemm import AS_IS, TURNED, gemm
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel
from briskit._runtime.memory import require_memory
from briskit._runtime.threads import blocks, check_cancelled

_COLUMNS_PER_PRODUCT = 248  # not a power of two, so that rows do not compete for cache sets
_BAND = 32


class RowProducts:
    """The products of the centred rows, each multiplied by the root of its weight."""

    def __init__(self, regression: Regression) -> None:
        self._regression, size = regression, regression.n_rows
        require_memory(32 * size**2, f"The products of {size:,} rows", "Use fewer rows.")
        self.roots = np.ones(size) if regression.weights is None else np.sqrt(regression.weights)
        self.targets = regression.centred_y * self.roots[:, None]
        with np.errstate(over="ignore", invalid="ignore"):
            if regression.is_dense:
                products = dense_row_products(
                    regression.X, regression.picks, regression.design.origin
                )
            else:
                products = _sparse_products(regression)
        if not np.isfinite(products.diagonal()).all():
            raise FloatingPointError("The products of the rows are not finite.")
        if regression.fit_intercept:
            means = regression.average(products)
            means -= 0.5 * regression.average(means[:, None])
            products -= means
            products -= means[:, None]
        if regression.weights is not None:
            products *= np.outer(self.roots, self.roots)
        self.matrix = products

    def with_constant(self, size: float | None = None) -> Array:
        """Return a copy in which the direction that centring emptied has this, or a mean, value."""
        size = self.matrix.diagonal().mean() if size is None else size
        share = self._regression.fit_intercept * size / self._regression.total_weight
        matrix = np.outer(share * self.roots, self.roots)
        matrix += self.matrix
        return matrix

    @lazy
    def eigenvectors(self) -> tuple[Array, Array]:
        """Return rising eigenvalues and their vectors, less the one that centring emptied."""
        largest = np.abs(self.matrix).sum(axis=1).max() or 1.0
        values, vectors = np.linalg.eigh(self.with_constant(-largest))
        first = int(self._regression.fit_intercept)
        return np.maximum(values[first:], 0), vectors[:, first:]

    def to_coef(self, duals: Array) -> Array:
        """Return the sum of the weighted, centred rows under each column of ``duals``."""
        return self._regression.pull(self._regression.centre(duals / self.roots[:, None]))


def dense_row_products(X: Array, picks: Array | None, origin: Array) -> Array:
    """Return the products of the picked rows, less an origin, with each other."""
    rows, size = (slice(None), len(X)) if picks is None else (picks, len(picks))

    def add_up(cut: slice) -> Array:
        lower = np.zeros((size, size))
        for piece in blocks(cut.stop - cut.start, _COLUMNS_PER_PRODUCT):
            check_cancelled()
            with np.errstate(over="ignore", invalid="ignore"):
                block = np.subtract(X[:, cut][rows, piece], origin[cut][piece], order="C")
            _add_lower(block, lower.reshape(-1))
        return lower

    seconds = 1e-9 * X.shape[1] * size * (1 + size / 100)
    products = sum_over_rows(add_up, X.shape[1], seconds, 2 * size**2)
    mirror(products, products)
    return products


@kernel
def _add_lower(block: Array, lower: Array) -> None:
    size, depth = block.shape
    for first in range(0, size, _BAND):
        shape, rows = (size - first, min(_BAND, size - first), depth), block[first:]
        gemm(
            shape,
            (rows, depth, AS_IS),
            (rows, depth, TURNED),
            (lower[first * (size + 1) :], size, 1),
        )


def _sparse_products(regression: Regression) -> Array:
    design = regression.design
    X = design.X if design.picks is None else design.X[design.picks]
    if design.origin.any():
        X = X.astype(np.float64)
        X.data -= design.origin[X.indices]
    return np.ascontiguousarray(column_products(Design(X.T), None)[:-1, :-1])
