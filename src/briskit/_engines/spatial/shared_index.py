"""An index for many models that put the same queries with different k."""

from typing import Any

from briskit._engines.recent import RecentAnswers
from briskit._engines.spatial.index import NeighborIndex
from briskit._engines.spatial.reducers import Nearest
from briskit._runtime.arrays import frozen


class SharedIndex:
    """Answers each batch of queries once, for the largest k.

    Ties go to the lowest index, so the first k of a longer list are exactly the k nearest.
    """

    def __init__(self, index: NeighborIndex, largest_k: int) -> None:
        self._index, self._largest_k = index, largest_k
        self._recent = RecentAnswers[Nearest]()
        self.nearest_others = index.nearest_others

    def nearest(self, X: Any, k: int) -> Nearest:
        """Return at least the k nearest rows of each query, read-only if there may be more."""
        if k > self._largest_k:
            return self._index.nearest(X, k)
        return self._recent.get(X, self._find_largest)

    def _find_largest(self, X: Any) -> Nearest:
        return Nearest(*map(frozen, self._index.nearest(X, self._largest_k)))
