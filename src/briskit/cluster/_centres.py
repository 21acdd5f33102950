"""What the clusterers that have centres share."""

from typing import Any

import numpy as np
from scipy import sparse

from briskit._contract.inputs import Accept
from briskit._engines.moments import column_moments
from briskit._engines.spatial.pairwise import distance_matrix
from briskit._engines.spatial.spaces import is_mostly_zeros, make_space
from briskit._runtime.arrays import Array

CSR = Accept(sparse=("csr",))
_LEAST_SPREAD, _GREATEST_SPREAD = 1e-130, 1e130


def mean_variance(owner: Any, X: Any, weights: Array | None = None) -> float:
    """Return the mean of the columns' variances, and refuse rows whose squares leave float64."""
    deviations = column_moments(X, weights).deviation
    if (spread := deviations.max()) and not _LEAST_SPREAD < spread < _GREATEST_SPREAD:
        raise ValueError(
            f"{type(owner).__name__} squares distances, which float64 cannot do for X, whose "
            f"widest column has a deviation of {spread:.1e}. Rescale X."
        )
    return float(np.square(deviations).mean())


def distances_to(centres: Array, X: Any) -> Array:
    """Return the Euclidean distance from each checked row to each centre, in the rows' type."""
    if is_mostly_zeros(X):
        space = make_space(X, "euclidean", {})
        return distance_matrix(space, sparse.csr_array(centres), X.dtype, is_reference=False).T
    return distance_matrix(make_space(centres, "euclidean", {}), X, X.dtype, is_reference=False)


def check_loaded_centres(model: Any) -> None:
    """Raise ValueError unless a loaded model has a finite centre for each of its labels."""
    centres = np.asarray(model.cluster_centers_)
    highest = np.max(vars(model).get("labels_", 0))  # lazy ones are not saved
    is_whole = centres.shape[1:] == (model.n_features_in_,) and len(centres) > highest
    model._check_loaded(is_whole and np.isfinite(centres).all(), "it lacks some centres")
