"""An index for many models that put the same queries with different k."""

from typing import Any

import numpy as np

from briskit._engines.spatial.index import NeighborIndex
from briskit._engines.spatial.reducers import Nearest
from briskit._runtime.arrays import Array, frozen

_REMEMBERED = 2  # a search scores the validation rows, and perhaps the training rows


class SharedIndex:
    """Answers each batch of queries once, for the largest k.

    Ties go to the lowest index, so the first k of a longer list are exactly the k nearest.
    """

    def __init__(self, index: NeighborIndex, largest_k: int) -> None:
        self._index, self._largest_k = index, largest_k
        self._answers: list[tuple[tuple[Any, ...], Nearest]] = []
        self.nearest_others = index.nearest_others

    def nearest(self, X: Any, k: int) -> Nearest:
        """Return at least the k nearest rows of each query, read-only if there may be more."""
        if k > self._largest_k:
            return self._index.nearest(X, k)
        # Batches are told apart by content, since a pipeline may hand over a new array each time.
        parts: tuple[Array, ...] = (
            (X,) if isinstance(X, np.ndarray) else (X.indptr, X.indices, X.data)
        )
        for known, answer in self._answers:
            if len(known) == len(parts) and all(map(np.array_equal, known, parts)):
                return answer
        answer = Nearest(*map(frozen, self._index.nearest(X, self._largest_k)))
        copies = tuple(part.copy(order="K") for part in parts)
        self._answers = [(copies, answer), *self._answers][:_REMEMBERED]
        return answer
