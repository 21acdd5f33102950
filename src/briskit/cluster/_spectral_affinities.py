"""The symmetric matrix of affinities that spectral clustering cuts."""

from typing import Any

import numpy as np
from scipy import sparse

from briskit._contract.inputs import sparse_output
from briskit._contract.notices import warn
from briskit._engines.graphs.affinities import chi_squared_matrix, kernel_matrix
from briskit._engines.spatial.foreign import callable_measure
from briskit._engines.spatial.metrics import as_dense
from briskit._engines.svm.space import Kernel
from briskit._runtime.arrays import Array
from briskit._runtime.memory import require_memory
from briskit._runtime.threads import blocks, run_tasks
from briskit.neighbors import NearestNeighbors
from briskit.preprocessing import Normalizer

KERNELS = (
    *("rbf", "laplacian", "linear", "cosine", "poly", "polynomial", "sigmoid"),
    *("chi2", "additive_chi2"),
)
_PRODUCT = Kernel("poly", 1.0, 0.0, 1)
_TILE = 256
_ASYMMETRY = 1e-10


def neighbor_affinities(X: Any, n_neighbors: int, metric: str) -> Any:
    """Return 1 for rows that are among each other's nearest, and 1/2 if only one is."""
    edges = NearestNeighbors(n_neighbors=n_neighbors, metric=metric).fit(X).kneighbors_graph(X)
    edges.data[:] = 0.5
    backward = edges.T.tocsr()
    return sparse_output(backward + backward.T.tocsr())  # transposing sorts the indices


def require_square_memory(n_rows: int) -> None:
    """Refuse a dense matrix of affinities that cannot fit."""
    require_memory(
        8 * n_rows * n_rows,
        f"The matrix of affinities between {n_rows:,} rows",
        "Use affinity='nearest_neighbors', whose memory is linear.",
    )


def called_affinities(X: Any, function: Any, options: dict[str, Any]) -> Array:
    """Return a function of each pair of rows, calling it once for the pair."""
    measure, matrix = callable_measure(function, options), np.empty((X.shape[0],) * 2)
    for row in range(len(matrix)):
        matrix[row, row:] = matrix[row:, row] = measure(X[row : row + 1], X[row:])[0]
    return matrix


def kernel_affinities(X: Any, name: str, gamma: float, coef0: float, degree: float) -> Array:
    """Return the values of one of ``KERNELS``."""
    if name.endswith("chi2"):
        if X.min() < 0:
            raise ValueError(f"affinity={name!r} takes histograms, and X has negative values.")
        return chi_squared_matrix(
            X, (lambda totals: np.exp(-gamma * totals)) if name == "chi2" else np.negative
        )
    if name == "cosine":
        X = Normalizer().set_output(transform="default").fit_transform(X)
    if name in ("cosine", "linear"):
        return kernel_matrix(X, _PRODUCT)
    if not name.startswith("poly"):
        return kernel_matrix(X, Kernel(name, gamma, coef0, 1))
    if degree == int(degree):
        return kernel_matrix(X, Kernel("poly", gamma, coef0, int(degree)))
    bases = kernel_matrix(X, Kernel("poly", gamma, coef0, 1))
    with np.errstate(invalid="ignore"):  # the graph refuses NaN
        return np.power(bases, degree, out=bases)


def as_weights(matrix: Any) -> Any:
    """Return given affinities as a graph takes them, averaging any asymmetry away."""
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"Precomputed affinities must be square; X has shape {matrix.shape}.")
    matrix = matrix.astype(np.float64, copy=False)
    if sparse.issparse(matrix) and matrix.min() < 0:
        matrix = as_dense(matrix)
    if sparse.issparse(matrix):
        largest, gap = matrix.max(), (matrix - matrix.T).max()
    else:
        cuts = blocks(len(matrix), _TILE)

        def compare(number: int) -> tuple[float, float]:
            rows = cuts[number]
            gaps = [np.abs(matrix[rows, cut] - matrix[cut, rows].T).max() for cut in cuts[number:]]
            return matrix[rows, rows.start :].max(), max(gaps)

        largest, gap = np.max(run_tasks(compare, range(len(cuts)), seconds=matrix.size * 1e-9), 0)
    if gap > _ASYMMETRY * largest:
        warn("The affinities are not symmetric, so they are averaged with their transpose.")
    if gap:
        return (matrix + matrix.T) / 2
    return matrix.T if isinstance(matrix, np.ndarray) and matrix.flags.f_contiguous else matrix
