"""The quickest solver for a shape, from counts of arithmetic. Costs are in rough nanoseconds."""

from typing import Any

import numpy as np

# Up to these sizes the default answer is always exact, as scikit-learn's is.
_SMALL_SIDE, _TALL_COLUMNS, _TALL_RATIO = 500, 1000, 10
_LONGEST_SPARSE_GRAM = 8192
_PRICE_OF_EXACTNESS = 1.2


def power_iterations(shape: tuple[int, int], count: int) -> int:
    """Return how many shifted iterations match the 7 or 4 plain ones that are customary."""
    return 6 if count < 0.1 * min(shape) else 4


def choose_solver(X: Any, count: int) -> str:
    """Return "covariance_eigh", "arpack" or "randomized". Only the last is approximate."""
    if not isinstance(X, np.ndarray):
        return "covariance_eigh" if prefers_gram(X, count, None) else "arpack"
    n_rows, n_columns = X.shape
    is_exact = (
        (n_columns <= _TALL_COLUMNS and n_rows >= _TALL_RATIO * n_columns)
        or max(n_rows, n_columns) <= _SMALL_SIDE
        or count >= 0.8 * min(n_rows, n_columns)
        or prefers_gram(X, count, power_iterations(X.shape, count))
    )
    return "covariance_eigh" if is_exact else "randomized"


def prefers_gram(X: Any, count: int, n_iter: int | None) -> bool:
    """Return whether the Gram matrix beats that many power iterations, or for None, Lanczos."""
    short, long = sorted(X.shape)
    if isinstance(X, np.ndarray):
        gram = X.size * (0.3 + 0.006 * short)
        per_pass, per_vector = 0.2 * X.size, 0.015 * X.size
    elif short <= _LONGEST_SPARSE_GRAM:
        gram = X.nnz * (5 + 0.6 * X.nnz / long) + 10 * short**2
        per_pass, per_vector = 0.0, 0.15 * (X.nnz + 4 * long)
    else:
        return False
    gram += short**3 * (0.035 if count <= short // 8 else 0.09)
    if n_iter is None:
        step = per_pass + 8 * per_vector + 2 * short * (count + 50) + 2e5
        return bool(gram < (30 + count) * step)
    width = count + 10
    step = per_pass + width * per_vector + width**2 * (0.05 * short + 100) + 1e5
    return bool(gram < _PRICE_OF_EXACTNESS * (n_iter + 2) * step)
