"""Labelling rows by centres that may number from a few to as many as the rows."""

from typing import Any

import numpy as np

from briskit._engines.kmeans.points import nearest_centres
from briskit._engines.spatial.index import NeighborIndex
from briskit._runtime.arrays import Array, frozen

_FEWEST_INDEXED = 512


def label_rows(X: Any, centres: Any) -> Array:
    """Return the number of each checked row's nearest centre. Ties go to the lowest."""
    # Scripts do assign their own centres.
    if np.shape(centres)[1:] != X.shape[1:] or not np.shape(centres)[0]:
        raise ValueError(
            f"The centres have shape {np.shape(centres)}, and X has {X.shape[1]} columns."
        )
    if hasattr(centres, "nnz") or min(X.shape[0], len(centres)) >= _FEWEST_INDEXED:
        rows = centres if hasattr(centres, "nnz") else frozen(centres, np.float64)
        return NeighborIndex(rows, "euclidean", {}, "auto").nearest(X, 1).indices[:, 0]
    return nearest_centres(X, frozen(centres, np.float64)).astype(np.int64)
