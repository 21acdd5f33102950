"""The leading eigenpairs of a correlation matrix whose columns are weighted anew at each call."""

import numpy as np

from briskit._engines.svd.bases import orthonormalise
from briskit._engines.svd.dense_products import Tall
from briskit._engines.svd.direct import leading_eigenpairs, short_gram
from briskit._engines.svd.matrix import Table
from briskit._runtime.arrays import Array

_OVERSAMPLES, _FIRST_STEPS = 10, 3
# Iterating pays once the matrix is this many times the size of the block.
_LEAST_RATIO = 5


class Correlations:
    """The correlations of the columns that vary: a square for a tall table, and else its rows."""

    def __init__(self, table: Table) -> None:
        X = table.X
        self._is_tall = X.shape[0] >= X.shape[1]
        scatter = short_gram(table) if self._is_tall else None
        self.varies = table.variances > 0
        self.deviations = np.sqrt(table.variances[self.varies])
        lengths = self.deviations * np.sqrt(len(X))
        if scatter is not None:
            self._values = scatter[self.varies][:, self.varies] / lengths / lengths[:, None]
        else:
            columns = X.T[self.varies] - table.mean[self.varies, None]
            columns -= table.remainder[self.varies, None]
            self._values = np.divide(columns, lengths[:, None], out=columns)
        self.size: int = min(self._values.shape)

    def times(self, right: Array) -> Array:
        """Return the product of the correlation matrix with vectors."""
        values = Tall(self._values)
        return values.expand(right if self._is_tall else values.contract(right))

    def eigenpairs(self, scales: Array, count: int) -> tuple[Array, Array]:
        """Return exact leading eigenpairs, with both sides multiplied by the scales."""
        if self._is_tall:
            values, vectors = leading_eigenpairs(self._values * scales * scales[:, None], count)
            return values[:count], vectors[:, :count]
        columns = Tall(self._values * scales[:, None])
        values, vectors = leading_eigenpairs(columns.gram(), count)
        # A factor whose eigenvalue is below 1 gets no loadings, so its vector does not matter.
        lengths = np.sqrt(np.maximum(values[:count], 1))
        return values[:count], columns.expand(vectors[:, :count] / lengths)


class Tracker:
    """Follows the leading eigenpairs as the scales change, by power iterations from the last.

    With ``n_steps`` None, or a small matrix, each call is exact instead.
    """

    def __init__(self, matrix: Correlations, count: int, n_steps: int | None, seed: int) -> None:
        self._matrix, self._count, self._n_steps = matrix, count, n_steps or 1
        self._last: Array | None = None
        self._extra_steps = _FIRST_STEPS
        width = count + _OVERSAMPLES
        if n_steps is not None and matrix.size >= _LEAST_RATIO * width:
            self._last = np.random.default_rng(seed).normal(size=(len(matrix.deviations), width))

    def eigenpairs(self, scales: Array) -> tuple[Array, Array]:
        """Return falling Rayleigh quotients and their orthonormal vectors."""
        if self._last is None:
            return self._matrix.eigenpairs(scales, self._count)
        last, scales = self._last, scales[:, None]
        for _ in range(self._n_steps + self._extra_steps):
            basis = orthonormalise(scales * last)[0]
            weighted = scales * basis
            last = self._matrix.times(weighted)
        values, turn = leading_eigenpairs(weighted.T @ last, basis.shape[1])
        self._last, self._extra_steps = last @ turn, 0
        return values[: self._count], basis @ turn[:, : self._count]
