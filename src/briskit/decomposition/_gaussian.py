"""The Gaussian that probabilistic PCA and factor analysis define."""

import math
from typing import Any, NamedTuple

import numpy as np

from briskit._contract.inputs import Accept, check_features
from briskit._engines.svd.matrix import about
from briskit._runtime.arrays import Array
from briskit._runtime.blas import serial_blas
from briskit._runtime.memory import require_memory
from briskit._runtime.threads import blocks, run_tasks
from briskit.decomposition._linear_map import _LinearMap

_BLOCK_VALUES = 1 << 16


class Ellipsoid(NamedTuple):
    """A covariance, in columns divided by ``units``: some orthonormal axes, and a round rest."""

    units: Array
    axes: Array
    variances: Array
    rest: float

    def power(self, exponent: int) -> Array:
        """Return the covariance for 1, and its inverse for -1."""
        size = len(self.units)
        require_memory(16 * size**2, f"A covariance of {size:,} columns", "Use score_samples.")
        rest = self.rest**exponent if len(self.axes) < size else 0.0
        matrix = self.axes.T * (self.variances**exponent - rest) @ self.axes
        matrix.flat[:: size + 1] += rest
        matrix *= self.units**exponent
        matrix *= self.units[:, None] ** exponent
        return matrix

    def log_density(self, X: Any, mean: Array) -> Array:
        """Return the logarithm of the density at each row, without forming the covariance."""
        n_rest = X.shape[1] - len(self.axes)
        log_determinant = np.log(self.variances).sum() + 2 * np.log(self.units).sum()
        log_determinant += n_rest * math.log(self.rest) if n_rest else 0.0
        with serial_blas:
            if isinstance(X, np.ndarray):
                cuts = blocks(len(X), max(64, _BLOCK_VALUES // X.shape[1]))
                seconds = 1e-9 * X.size * (2 + len(self.axes) / 25)
                parts = run_tasks(lambda cut: self._distances(X[cut], mean), cuts, seconds=seconds)
                distances = np.concatenate(parts)
            else:
                distances = self._sparse_distances(X, mean)
        distances[np.isnan(distances)] = np.inf  # the rows are finite, so a step overflowed
        return -0.5 * (distances + log_determinant + X.shape[1] * math.log(math.tau))

    @np.errstate(over="ignore", invalid="ignore")
    def _distances(self, X: Array, mean: Array) -> Array:
        """Return the squared Mahalanobis distances."""
        rows = X - mean
        rows /= self.units
        scores = rows @ self.axes.T
        distances = np.square(scores) @ (1 / self.variances)
        if len(self.axes) < len(mean):  # a difference of squared lengths would cancel
            rows -= scores @ self.axes
            distances += np.einsum("ij,ij->i", rows, rows) / self.rest
        return distances

    @np.errstate(over="ignore", invalid="ignore")
    def _sparse_distances(self, X: Any, mean: Array) -> Array:
        matrix = about(X, mean)
        squares = np.square(matrix.times((self.axes / self.units).T))
        distances = squares @ (1 / self.variances)
        if len(self.axes) < len(mean):
            weights, drift = self.units**-2.0, 0 * mean if matrix.drift is None else matrix.drift
            lengths = matrix.X.astype(np.float64).power(2) @ weights + drift**2 @ weights
            lengths -= 2 * (matrix.X @ (drift * weights))
            distances += np.maximum(lengths - squares.sum(axis=1), 0) / self.rest
        return distances


class _GaussianMap(_LinearMap):
    """A linear map that is also a model of the rows' distribution."""

    mean_: Array

    def get_covariance(self) -> Array:
        """Return the model's covariance of the columns."""
        self._check_fitted()
        return self._ellipsoid().power(1).astype(self.components_.dtype, copy=False)

    def get_precision(self) -> Array:
        """Return the inverse of the model's covariance."""
        self._check_fitted()
        return self._ellipsoid().power(-1).astype(self.components_.dtype, copy=False)

    def score_samples(self, X: Any) -> Array:
        """Return the log-likelihood of each row of X under the model."""
        self._check_fitted()
        rows = check_features(self, X, Accept(self._accept.sparse), reset=False)
        densities = self._ellipsoid().log_density(rows, self.mean_)
        with np.errstate(over="ignore"):
            return densities.astype(np.result_type(rows.dtype, self.components_.dtype), copy=False)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean log-likelihood of the rows of X; y is ignored."""
        return float(self.score_samples(X).mean(dtype=np.float64))

    def _ellipsoid(self) -> Ellipsoid:
        raise NotImplementedError
