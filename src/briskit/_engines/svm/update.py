"""The update of residuals after coefficients have moved, spread over threads."""

import numpy as np

from briskit._engines.svm import rounds
from briskit._engines.svm.rounds import RowChanges
from briskit._engines.svm.space import Space
from briskit._engines.svm.values import RUN, KernelColumns, KernelForm
from briskit._runtime.arrays import Array
from briskit._runtime.threads import blocks, run_tasks

CACHED_VALUE_COST = 0.25
_NO_ROWS = np.empty((0, 0))
_TASK_NANOSECONDS, _LONGEST_TASK_NANOSECONDS = 1.5e5, 5e7
_USUAL_TASKS = 8


class Updater:
    """Keeps the residuals of some rows up to date."""

    def __init__(self, space: Space, form: KernelForm, ids: Array, *, combines: bool) -> None:
        self._space, self._form, self._ids = space, form, ids
        self._columns: KernelColumns | None = None if combines else space.columns(ids)
        self._value_cost = space.value_cost(form)

    def apply(
        self,
        changes: RowChanges,
        counts: tuple[int, int],
        residuals: Array,
        cached: Array = _NO_ROWS,
    ) -> None:
        """Apply ``counts[0]`` changes, of which the first ``counts[1]`` have no cached row."""
        space, columns, (n_changes, n_fresh) = self._space, self._columns, counts
        if columns is None:
            weights = np.zeros(space.n_features)
            rounds.combine_rows(space.rows, changes.ids[:n_changes], changes.amounts, weights)

        def update(span: slice) -> None:
            if columns is None:
                rounds.subtract_products(space.rows, self._ids[span], weights, residuals[span])
                return
            scratch = space.borrow_scratch()
            ends = span.start, span.stop
            rounds.update_residuals(
                self._form, space.rows, columns, changes, counts, ends, cached, scratch, residuals
            )
            space.return_scratch(scratch)

        length = -(-len(self._ids) // RUN) * RUN
        cost = n_fresh * self._value_cost + (n_changes - n_fresh) * CACHED_VALUE_COST
        cost = length * (4 + 4 * self._value_cost if columns is None else cost)
        n_tasks = max(min(cost / _TASK_NANOSECONDS, _USUAL_TASKS), cost / _LONGEST_TASK_NANOSECONDS)
        if n_tasks < 2:
            update(slice(0, length))
        else:
            step = -(-length // (int(n_tasks) // 2 * 2 * RUN)) * RUN
            run_tasks(update, blocks(length, step), seconds=cost * 1e-9)
