"""Answers to the batches of rows that a search asks about again and again."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np

from briskit._runtime.arrays import Array

Answer = TypeVar("Answer")

_REMEMBERED = 2  # a search scores the validation rows, and perhaps the training rows


class RecentAnswers(Generic[Answer]):
    """Tells batches apart by content, since a pipeline may hand over a new array each time."""

    def __init__(self) -> None:
        self._answers: list[tuple[list[Array], Answer]] = []

    def get(self, X: Any, compute: Callable[[Any], Answer]) -> Answer:
        """Return the answer for an array or a CSR matrix, computed unless it is remembered."""
        parts = [X] if isinstance(X, np.ndarray) else [X.indptr, X.indices, X.data]
        for known, answer in self._answers:
            if len(known) == len(parts) and all(map(np.array_equal, known, parts)):
                return answer
        answer, copies = compute(X), [part.copy(order="K") for part in parts]
        self._answers = [(copies, answer), *self._answers][:_REMEMBERED]
        return answer
