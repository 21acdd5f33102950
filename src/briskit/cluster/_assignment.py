"""Labelling rows by centres that may number from a few to as many as the rows."""

from typing import Any

import numpy as np
from scipy import sparse

from briskit._engines.kmeans.points import nearest_centres
from briskit._engines.spatial.index import NeighborIndex
from briskit._runtime.arrays import Array, frozen

_FEWEST_INDEXED = 512


def checked_centres(centres: Any, X: Any) -> Any:
    """Return centres that suit the checked rows, in float64 if dense. Scripts assign their own."""
    shape = np.shape(centres)
    if shape[1:] != X.shape[1:] or not shape[0]:
        raise ValueError(f"The centres have shape {shape}, and X has {X.shape[1]} columns.")
    return centres.tocsr() if sparse.issparse(centres) else frozen(centres, np.float64)


def label_rows(X: Any, centres: Any) -> Array:
    """Return the number of each checked row's nearest centre. Ties go to the lowest."""
    centres = checked_centres(centres, X)
    if sparse.issparse(centres) or (isinstance(X, np.ndarray) and _are_many(X, centres)):
        return NeighborIndex(centres, "euclidean", {}, "auto").nearest(X, 1).indices[:, 0]
    return nearest_centres(X, centres).astype(np.int64)


def _are_many(X: Array, centres: Array) -> bool:
    return min(len(X), len(centres)) >= _FEWEST_INDEXED
