"""The choice of method for merging without constraints."""

from briskit._engines.hierarchy.dendrogram import SINGLE, WARD, Merges
from briskit._engines.hierarchy.matrix import merge_by_matrix
from briskit._engines.hierarchy.pairs import Pairs
from briskit._engines.hierarchy.spanning import merge_spanning
from briskit._engines.hierarchy.ward import merge_centroids
from briskit._runtime.memory import require_memory

_MOST_MATRIX_ROWS = 1024


def merge_all(pairs: Pairs, linkage: int) -> Merges:
    """Return the merges, from the lowest up."""
    if pairs.n_rows > _MOST_MATRIX_ROWS and linkage == WARD:
        return merge_centroids(pairs.X)
    if pairs.n_rows > _MOST_MATRIX_ROWS and linkage == SINGLE:
        return merge_spanning(pairs)
    require_memory(
        8 * pairs.n_rows**2,
        f"Complete or average linkage of {pairs.n_rows:,} rows keeps every distance, and",
        "Use linkage='ward' or 'single', or give a connectivity: their memory is linear.",
    )
    return merge_by_matrix(pairs.matrix(), linkage)
