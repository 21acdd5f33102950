"""A dense or sparse matrix, perhaps less its column means, that is known by its products."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from briskit._engines.finite import all_finite
from briskit._engines.linear.design import Design, typical_row
from briskit._engines.linear.gram import column_products
from briskit._engines.moments import column_moments
from briskit._engines.svd.dense_products import Tall
from briskit._engines.svd.sparse_products import SparseProducts
from briskit._runtime.arrays import Array
from briskit._runtime.blas import serial_blas
from briskit._runtime.memory import require_memory

_TINY_PRODUCT, _FEW_ROWS = 1 << 17, 4
# A mean within this many deviations of 0 can be taken off after a product, at the cost of a digit.
_NEAR = 8.0
_SINGLE_RANGE = 1e-20, 1e20


class Matrix:
    """``X - origin - drift``, where the origin is subtracted before a product and the drift after.

    Parameters
    ----------
    X : ndarray or canonical sparse matrix
        It is neither changed nor made dense.
    origin : ndarray, optional
        For sparse X, 0 in columns that are not full.
    drift : ndarray, optional
        For :meth:`normal` and :meth:`gram`, it must be the mean of ``X - origin``.
    dtype : dtype
        That of dense products.
    """

    def __init__(
        self,
        X: Any,
        origin: Array | None = None,
        drift: Array | None = None,
        dtype: Any = np.float64,
    ) -> None:
        self.X, self.origin, self.drift = X, origin, drift
        self.n_rows: int = X.shape[0]
        self.n_columns: int = X.shape[1]
        self.is_tall = self.n_rows >= self.n_columns
        self.short, self.long = sorted((self.n_rows, self.n_columns))
        self.is_dense = isinstance(X, np.ndarray)
        if self.is_dense:
            row = None if origin is None else origin.astype(dtype)[None]
            turned = X.T, None if row is None else row.T
            self._tall = Tall(*((X, row) if self.is_tall else turned), dtype)
        else:
            if origin is not None:
                self.X = X.tocsr().astype(np.float64)
                self.X.data -= origin[self.X.indices]
            self._sparse = SparseProducts(self.X)

    def times(self, right: Array) -> Array:
        """Return ``self @ right``."""
        shift = None if self.drift is None else self.drift.astype(right.dtype) @ right
        if self.is_dense and self.is_tall:
            return self._tall.expand(right, shift)
        out = self._tall.contract(right) if self.is_dense else self._sparse.times(right)
        if shift is not None:
            out -= shift
        return out

    def transposed_times(self, right: Array) -> Array:
        """Return ``self.T @ right``, if the drift is a mean."""
        if self.drift is not None:
            right = right - right.mean(axis=0)
        if not self.is_dense:
            return self._sparse.transposed_times(right)
        return self._tall.contract(right) if self.is_tall else self._tall.expand(right)

    def expand(self, right: Array) -> Array:
        """Multiply vectors of the short side, giving vectors of the long side."""
        return self.times(right) if self.is_tall else self.transposed_times(right)

    def normal(self, right: Array) -> Array:
        """Return ``self.gram() @ right``."""
        if self.drift is not None and not self.is_tall:
            right = right - right.mean(axis=0)
        if self.is_dense:
            out = self._tall.there_and_back(right)
        else:
            out = self._sparse.there_and_back(right, transposed_first=not self.is_tall)
        if self.drift is not None:
            tall = self.is_tall
            out -= np.outer(self.drift, self.n_rows * self.drift @ right) if tall else out.mean(0)
        return out

    def gram(self) -> Array:
        """Return the products of the columns if the matrix is tall, and else those of the rows."""
        what = f"A Gram matrix of side {self.short:,}"
        require_memory(32 * self.short**2, what, "Ask for fewer components.")
        if self.is_dense:
            gram = self._tall.gram()
        else:
            gram = column_products(Design(self.X if self.is_tall else self.X.T), None)[:-1, :-1]
        if self.drift is not None and self.is_tall:
            gram -= np.outer(self.drift, self.n_rows * self.drift)
        elif self.drift is not None:
            gram -= gram.mean(axis=0)
            gram -= gram.mean(axis=1, keepdims=True)
        return gram

    def in_float32(self) -> "Matrix":
        """Return a dense matrix as one float32 array, which has no origin left to subtract."""
        values = self.X
        if self.origin is not None or values.dtype != np.float32:
            values = self._tall.written_out(np.float32).values
            values = values if self.is_tall else values.T
        return Matrix(values, None, self.drift, np.float32)


class Table:
    """The input of a decomposition, with what one pass tells of its columns.

    Raises FloatingPointError, when first used, if X or its squares are not finite.
    """

    def __init__(self, X: Any, *, centre: bool) -> None:
        self.X, self.centre = X, centre

    def tell(self, mean: Array, remainder: Array, variances: Array) -> None:
        """Supply the moments, which a pass with another purpose has found."""
        self._moments = mean, remainder, variances

    @cached_property
    def _moments(self) -> tuple[Array, Array, Array]:
        moments = column_moments(self.X)
        with np.errstate(over="ignore", invalid="ignore"):
            variances = moments.deviation**2
            squares = variances.sum() + (0 if self.centre else moments.mean @ moments.mean)
        if moments.weight.min() < self.X.shape[0] or not math.isfinite(squares * self.X.shape[0]):
            raise FloatingPointError("The squares of the values are not finite.")
        return moments.mean, moments.mean_remainder, variances

    @property
    def mean(self) -> Array:
        """The mean of each column."""
        return self._moments[0]

    @property
    def remainder(self) -> Array:
        """What rounding took from each mean."""
        return self._moments[1]

    @property
    def variances(self) -> Array:
        """The population variance of each column."""
        return self._moments[2]

    @property
    def suits_float32(self) -> bool:
        """Whether X is dense, and its squares are well within the range of float32."""
        squares = self.variances.sum() + (0 if self.centre else self.mean @ self.mean)
        return isinstance(self.X, np.ndarray) and _SINGLE_RANGE[0] < squares < _SINGLE_RANGE[1]

    @cached_property
    def is_near(self) -> bool:
        """Whether the means are so small that they can be taken off after a product."""
        return not self._is_beyond(_NEAR)

    def _is_beyond(self, deviations: float) -> bool:
        return bool((np.abs(self.mean) > deviations * np.sqrt(self.variances)).any())

    def matrix(self, dtype: Any = np.float64, near: float = _NEAR) -> Matrix:
        """Return the matrix to decompose. Means within ``near`` deviations of 0 are the drift."""
        mean, remainder, _ = self._moments
        if not self.centre:
            return Matrix(self.X, dtype=dtype)
        origin = _origin(self.X, mean, dtype) if self._is_beyond(near) else None
        drift = mean if origin is None else (mean - origin) + remainder
        return Matrix(self.X, origin, drift, dtype)


def _origin(X: Any, mean: Array, dtype: Any) -> Array | None:
    """Return as much of the mean as can be subtracted from the stored values."""
    if isinstance(X, np.ndarray):
        return mean.astype(dtype).astype(np.float64)
    is_full = typical_row(X, None) != 0
    return np.where(is_full, mean, 0.0) if is_full.any() else None


def about(X: Any, mean: Array, dtype: Any = np.float64) -> Matrix:
    """Return X less any point, for :meth:`Matrix.times`."""
    origin = _origin(X, mean, dtype)
    drift = mean if origin is None else mean - origin
    return Matrix(X, origin, drift if drift.any() else None, dtype)


def project(X: Any, mean: Array | None, axes: Array, *, is_near: bool = False) -> Array:
    """Return ``(X - mean) @ axes.T``, or raise FloatingPointError if that is not finite.

    The product has the precision of X and the axes. With ``is_near``, the mean is so small beside
    the rows' spread that it can be taken off afterwards.
    """
    dtype, is_dense = np.result_type(X.dtype, axes.dtype), isinstance(X, np.ndarray)
    axes = axes.astype(dtype, copy=False)
    if is_dense and (X.size * max(8, len(axes)) <= _TINY_PRODUCT or len(X) <= _FEW_ROWS):
        if not all_finite(X):
            raise FloatingPointError("The rows are not finite.")
        return (X if mean is None else (X - mean).astype(dtype, copy=False)).dot(axes.T)
    matrix = Matrix(X, None, mean, dtype) if mean is None or is_near else about(X, mean, dtype)
    with serial_blas, np.errstate(all="ignore"):
        out = matrix.times(axes.T).astype(dtype, order="C", copy=False)
    if not all_finite(out if len(axes) > 1 else X if is_dense else X.data):
        raise FloatingPointError("The projection is not finite.")
    return out


def combine(scores: Array, axes: Array, mean: Array | None) -> Array:
    """Return ``scores @ axes + mean``, in the precision of the scores and the axes."""
    dtype = np.result_type(scores.dtype, axes.dtype)
    if len(scores) * axes.size <= _TINY_PRODUCT or len(scores) <= _FEW_ROWS:
        out = scores.dot(axes)
        return out if mean is None else np.add(out, mean, out=out)
    with serial_blas:
        return Tall(scores, None, dtype).expand(axes, None if mean is None else -mean)
