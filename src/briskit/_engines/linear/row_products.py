"""Least squares with more columns than rows, through the products of the rows with each other."""

import numpy as np

from briskit._engines.linear.design import Design, sum_over_rows
from briskit._engines.linear.gram import column_products
from briskit._engines.linear.lazy import lazy
from briskit._engines.linear.regression import Regression
from briskit._runtime.arrays import Array
from briskit._runtime.memory import require_memory
from briskit._runtime.threads import blocks

_COLUMNS_PER_PRODUCT = 512


class RowProducts:
    """The products of the centred rows, each multiplied by the root of its weight."""

    def __init__(self, regression: Regression) -> None:
        self._regression, size = regression, regression.n_rows
        require_memory(32 * size**2, f"The products of {size:,} rows", "Use fewer rows.")
        self.roots = np.ones(size) if regression.weights is None else np.sqrt(regression.weights)
        self.targets = regression.centred_y * self.roots[:, None]
        with np.errstate(over="ignore", invalid="ignore"):
            products = (_dense_products if regression.is_dense else _sparse_products)(regression)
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
        return self.matrix + np.outer(share * self.roots, self.roots)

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


def _dense_products(regression: Regression) -> Array:
    X, size, origin = regression.X, regression.n_rows, regression.design.origin
    rows = slice(None) if regression.picks is None else regression.picks

    def add_up(cut: slice) -> Array:
        total = None
        for piece in blocks(cut.stop - cut.start, _COLUMNS_PER_PRODUCT):
            with np.errstate(over="ignore", invalid="ignore"):
                block = X[:, cut][rows, piece] - origin[cut][piece]
                products = block @ block.T
                total = products if total is None else np.add(total, products, out=total)
        assert total is not None
        return total

    return sum_over_rows(
        add_up, X.shape[1], 1e-9 * X.shape[1] * size * (1 + size / 60), 2 * size**2
    )


def _sparse_products(regression: Regression) -> Array:
    design = regression.design
    X = design.X if design.picks is None else design.X[design.picks]
    if design.origin.any():
        X = X.astype(np.float64)
        X.data -= design.origin[X.indices]
    return np.ascontiguousarray(column_products(Design(X.T), None)[:-1, :-1])
