"""The choice of method for merging without constraints."""

from briskit._engines.hierarchy.dendrogram import SINGLE, WARD, Merges
from briskit._engines.hierarchy.matrix import merge_by_matrix
from briskit._engines.hierarchy.pairs import Pairs
from briskit._engines.hierarchy.spanning import merge_spanning
from briskit._engines.hierarchy.ward import merge_centroids
from briskit._runtime.memory import require_memory

_MOST_MATRIX_ROWS = 1024
# Boxes prune little among many columns, so the rounds measure each pair several times.
_MOST_WIDE_MATRIX_ROWS, _MATRIX_ROWS_PER_COLUMN = 4096, 60


def merge_all(pairs: Pairs, linkage: int) -> Merges:
    """Return the merges, from the lowest up."""
    n_columns = 0 if pairs.norm is None else pairs.X.shape[1]
    most_if_wide = min(_MATRIX_ROWS_PER_COLUMN * n_columns, _MOST_WIDE_MATRIX_ROWS)
    is_large = pairs.n_rows > max(_MOST_MATRIX_ROWS, most_if_wide)
    if is_large and linkage == WARD:
        return merge_centroids(pairs.X)
    if is_large and linkage == SINGLE:
        return merge_spanning(pairs)
    require_memory(
        8 * pairs.n_rows**2,
        f"Complete or average linkage of {pairs.n_rows:,} rows keeps every distance, and",
        "Use linkage='ward' or 'single', or give a connectivity: their memory is linear.",
    )
    return merge_by_matrix(pairs.matrix(), linkage)
