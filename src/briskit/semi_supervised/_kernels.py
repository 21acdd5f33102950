"""The three kinds of graph that labels spread along, each over fixed training rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from briskit._contract.inputs import Accept, check_matrix
from briskit._engines.graphs.affinities import Affinities
from briskit._engines.graphs.spreading import Product, kernel_product, kernel_sums, matrix_product
from briskit._engines.spatial.pairwise import distance_matrix
from briskit._engines.spatial.spaces import make_space
from briskit._engines.svm.space import Kernel
from briskit._runtime.arrays import Array
from briskit._runtime.threads import blocks, run_tasks
from briskit.neighbors import NearestNeighbors

_LEAST_SUM = 1e-280
"""A smaller sum of kernel values may have lost terms to underflow."""
_BLOCK_VALUES = 1 << 18
_NEGLIGIBLE_EXPONENT = 60


class RadialGraph:
    """Every pair is joined, by a Gaussian of its distance."""

    def __init__(self, X: Any, gamma: float) -> None:
        self._X, self._gamma = X, gamma
        self._affinities = Affinities(X, Kernel("rbf", gamma, 0.0, 1))

    def product(self) -> Product:
        """Return the normalised product among the training rows."""
        return kernel_product(self._affinities)

    def sums(self, X: Any, shares: Array) -> Array:
        """Return the training rows' shares, summed by each query's weights up to a factor."""
        sums = kernel_sums(self._affinities, X, shares)
        if len(far := np.flatnonzero(~(sums.sum(axis=1) >= _LEAST_SUM))):
            sums[far] = self._sums_from_nearest(X[far], shares)
        return sums

    def _sums_from_nearest(self, X: Any, shares: Array) -> Array:
        space = make_space(self._X, "euclidean", {})

        def sum_block(rows: slice) -> Array:
            distances = distance_matrix(space, X[rows], np.float64, is_reference=False)
            least = distances.min(axis=1, keepdims=True)
            with np.errstate(over="ignore"):
                reach = np.hypot(least, np.sqrt(_NEGLIGIBLE_EXPONENT / self._gamma))
                queries, nodes = np.nonzero(distances <= reach)
                near, least = distances[queries, nodes], least[queries, 0]
                weights = np.exp(-self._gamma * (near - least) * (near + least))
            return sparse.csr_array((weights, (queries, nodes)), distances.shape) @ shares

        cuts = blocks(X.shape[0], _BLOCK_VALUES // space.n_rows)
        seconds = X.shape[0] * space.seconds_per_query
        return np.concatenate(run_tasks(sum_block, cuts, seconds=seconds))


class NeighborGraph:
    """Each row is joined to its nearest, of which it is the first."""

    def __init__(self, X: Any, n_neighbors: int) -> None:
        self._X, self.index = X, NearestNeighbors(n_neighbors=n_neighbors).fit(X)

    def product(self) -> Product:
        """Return the normalised product among the training rows."""
        return matrix_product(self.index.kneighbors_graph(self._X))

    def sums(self, X: Any, shares: Array) -> Array:
        """Return the sum of the shares of each query's nearest training rows."""
        return self.index.kneighbors_graph(X) @ shares


class CalledGraph:
    """A user's function gives the weights."""

    def __init__(self, X: Any, function: Callable[[Any, Any], Any]) -> None:
        self._X, self._function = X, function

    def product(self) -> Product:
        """Return the normalised product among the training rows."""
        return matrix_product(self._weights(self._X).astype(np.float64))

    def sums(self, X: Any, shares: Array) -> Array:
        """Return the training rows' shares, summed by each query's weights."""
        return self._weights(X).T @ shares

    def _weights(self, X: Any) -> Any:
        weights = check_matrix(self._function(self._X, X), Accept(sparse=("csr",)), "kernel(X, Y)")
        if weights.shape != (shape := (self._X.shape[0], X.shape[0])):
            raise ValueError(f"kernel(X, Y) has shape {weights.shape}; it must have {shape}.")
        return weights
