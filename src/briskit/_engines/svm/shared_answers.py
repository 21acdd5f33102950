"""Decision values for all the machines of a path, from one pass over the kernel values."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from briskit._engines.recent import RecentAnswers
from briskit._engines.svm.expansion import Expansion
from briskit._engines.svm.machines import Machine
from briskit._engines.svm.space import Kernel, Space
from briskit._runtime.arrays import Array

_MOST_VALUES = 1 << 23


class SharedAnswers:
    """Answers each batch of queries once. ``order`` lists the machines' rows, by ``labels``."""

    def __init__(
        self,
        space: Space,
        function: Kernel,
        order: Array,
        labels: Array,
        machines: Sequence[Machine],
    ) -> None:
        self._source, self._labels, self._machines = (space, function, order), labels, machines
        self._recent = RecentAnswers[Array]()

    def decide(self, X: Any, number: int) -> Array | None:
        """Return one machine's values, or None if those of all would take too much room."""
        width = len(self._machines[0].intercepts)
        if X.shape[0] * width * len(self._machines) > _MOST_VALUES:
            return None
        values = self._recent.get(X, self._expansion.decide)
        return values[:, number * width : (number + 1) * width].copy()

    @cached_property
    def _expansion(self) -> Expansion:
        space, function, order = self._source
        weights = np.concatenate([machine.coefficients for machine in self._machines])
        intercepts = np.concatenate([machine.intercepts for machine in self._machines])
        places = np.flatnonzero(weights.any(axis=0))
        counts = np.bincount(self._labels[places], minlength=self._labels[-1] + 1)
        return Expansion(space, function, order[places], counts, weights[:, places], intercepts)
