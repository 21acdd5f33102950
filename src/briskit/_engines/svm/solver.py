"""The driver of the dual problem: rounds, shrinking, warm starts and the intercept."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from briskit._engines.svm import levels, smo
from briskit._engines.svm.boxes import conclude, enter_box
from briskit._engines.svm.levels import COST, N_CHANGES, N_FRESH, N_STEPS, PAY, RENT, STATUS
from briskit._engines.svm.rounds import RowChanges
from briskit._engines.svm.smo import COEFFICIENT, DIAGONAL, FALL, RESIDUAL, RISE
from briskit._engines.svm.space import Space
from briskit._engines.svm.values import IDENTITY, RUN, SPARSE, KernelForm
from briskit._primitives.relay import new_relay
from briskit._primitives.tiles import TILE_QUERIES
from briskit._runtime.arrays import Array, aligned_empty
from briskit._runtime.threads import check_cancelled, run_tasks, thread_count

PROGRESS_STEPS = 100
MOST_FOR_ONE_SET = 512
_MOST_MEMBERS = 384
_GROUPS = 64
# Costs are in nanoseconds.
_DEAR_VALUE_COST = 2.0  # dearer rows are cached even if they may never be needed again
_GATHER_COST = 1.5
_ROW_COST_PER_THREAD = 1500
_LONGEST_TASK_COST = 5e7
_TASKS_PER_THREAD = 2
_WIDEST_TO_COMBINE = 256
_OVERFLOW = (
    "The kernel's values are too large to be finite. Scale the columns, for example with "
    "StandardScaler, or lower gamma, degree or C."
)


class Settings(NamedTuple):
    """What every problem of one fit has in common."""

    tol: float
    max_steps: int
    """-1 leaves it to the solver to give up."""
    shrinking: bool
    advance: Callable[[int], None] | None = None
    """Moves a progress bar, by ``PROGRESS_STEPS`` in all for each problem."""
    epsilon: float = 0.0


class Solution(NamedTuple):
    """The coefficients of a problem's rows, and how the search for them went."""

    coefficients: Array
    intercept: float
    n_steps: int
    has_converged: bool


class Solver:
    """One set of rows, to be solved for one box of bounds after another.

    Parameters
    ----------
    space, form : Space, KernelForm
        All the rows, and the kernel.
    ids : ndarray
        The rows of this problem.
    memory : ndarray
        Flat room for the cache of kernel rows, which is kept from box to box.
    """

    def __init__(self, space: Space, form: KernelForm, ids: Array, memory: Array) -> None:
        self._level, self._n_rows = _Level(space, form, ids, memory), len(ids)
        self._table = self._level.arrays.table
        self._table[DIAGONAL, : len(ids)] = space.diagonal(form, ids)

    def solve(self, problem: Array, C: float, widening: float, settings: Settings) -> Solution:
        """Solve a problem, which is given as to ``enter_box``."""
        enter_box(self._table, problem, C, widening, settings.epsilon)
        most_steps = settings.max_steps if settings.max_steps >= 0 else patience(self._n_rows)
        meter = _Meter(settings)
        n_steps, has_converged = self._level.run(settings, meter, most_steps)
        meter.show(0.0)
        intercept = conclude(self._table, self._n_rows, settings.epsilon)[1]
        if not math.isfinite(intercept):
            raise ValueError(_OVERFLOW)
        coefficients = self._table[COEFFICIENT, : self._n_rows].copy()
        return Solution(coefficients, intercept, n_steps, has_converged)

    def expect_reuse(self) -> None:
        """Cache every row from now on, since other boxes will follow."""
        self._level.keeps_all = True

    def residuals(self) -> Array:
        """Return each target less the last solution's value, intercept apart."""
        return self._table[RESIDUAL, : self._n_rows]


def patience(n_rows: int) -> int:
    """Return the number of steps after which a problem is taken to be hopelessly scaled."""
    return 20_000_000 + 500 * n_rows


def blank_working_set(
    space: Space, form: KernelForm, size: int, is_all_used: bool
) -> smo.WorkingSet:
    """Return room for a multiple of ``RUN`` members, most of which may be known to move."""
    table, values = aligned_empty((smo.N_LINES, size), float), aligned_empty((size, size), float)
    table[:] = 0
    together = TILE_QUERIES if form.storage == SPARSE or (is_all_used and not space.is_table) else 1
    gathers = space.value_cost(form) > _GATHER_COST
    columns, has_values = space.blank_columns(size), np.zeros(size, bool)
    return smo.WorkingSet(np.arange(size), table, columns, values, has_values, together, gathers)


def row_cache(memory: Array, n_slots: int, length: int) -> smo.RowCache:
    """Return an empty cache of rows of the given length."""
    values = memory[: n_slots * length].reshape(n_slots, length)
    return smo.RowCache(values, np.full(length, -1), np.full(n_slots, -1))


class _Meter:
    """Progress, as the share of the gap's digits that have gone."""

    def __init__(self, settings: Settings) -> None:
        self._advance, self._tol = settings.advance, max(settings.tol, 1e-300)
        self._shown, self._most_digits = 0, 1e-9

    def show(self, gap: float) -> None:
        if self._advance:
            digits = math.log(min(max(gap / self._tol, 1), 1e300))
            self._most_digits = max(self._most_digits, digits)
            position = max(self._shown, int(PROGRESS_STEPS * (1 - digits / self._most_digits)))
            self._advance(position - self._shown)
            self._shown = position


class _Level:
    """Rows under optimisation. Shrinking hands those that still matter to a smaller level.

    A level that is given ``changes`` serves only to apply them to its residuals.
    """

    def __init__(
        self,
        space: Space,
        form: KernelForm,
        ids: Array,
        memory: Array,
        changes: RowChanges | None = None,
    ) -> None:
        self._space, self._form, self._memory = space, form, memory
        self._value_cost = space.value_cost(form)
        self.keeps_all = self._value_cost > _DEAR_VALUE_COST
        length = -(-len(ids) // RUN) * RUN
        self._is_one_set = length <= MOST_FOR_ONE_SET and changes is None
        is_linear = form.link == IDENTITY and not (space.is_table or self._is_one_set)
        combines = is_linear and (space.width <= _WIDEST_TO_COMBINE or length**2 > 4 * len(memory))
        size = length if self._is_one_set else _MOST_MEMBERS
        work = blank_working_set(space, form, size, not self._is_one_set)
        columns, table = space.columns(ids[:0] if combines else ids), work.table
        if self._is_one_set:
            work = work._replace(columns=columns)
        else:
            table = aligned_empty((smo.N_LINES, length), float)
            table[:] = 0
        n_slots = 0 if combines or self._is_one_set else min(length, len(memory) // length)
        state = np.zeros(8)
        if changes is None:
            changes = RowChanges(np.empty(size, np.int64), np.empty(size), np.empty(size, np.int64))
        else:
            state[STATUS], state[[N_CHANGES, N_FRESH]] = levels.CATCHING_UP, len(changes.ids)
        self.arrays = levels.LevelArrays(
            ids,
            table,
            columns,
            np.empty(space.n_features if combines else 0),
            work,
            row_cache(memory, n_slots, length),
            changes,
            np.empty((2, _GROUPS), np.int64),
            np.zeros(length, bool),
            state,
        )

    def run(self, settings: Settings, meter: _Meter, most_steps: int) -> tuple[int, bool]:
        """Work until the gap is within ``tol``; return the number of steps, and whether it is."""
        state = self.arrays.state
        state[N_STEPS] = 0
        while True:
            state[STATUS], state[RENT] = levels.RUNNING, 0
            self._run_rounds(settings, meter, most_steps)
            if state[STATUS] != levels.OUTGROWN:
                return int(state[N_STEPS]), bool(state[STATUS] == levels.CONVERGED)
            if not (n_steps := self._shrink(settings, meter, most_steps - int(state[N_STEPS]))):
                return int(state[N_STEPS]), False
            state[N_STEPS] += n_steps

    def _run_rounds(self, settings: Settings, meter: _Meter | None, most_steps: int) -> None:
        space, arrays, relay = self._space, self.arrays, new_relay()
        length = arrays.table.shape[1]
        row_cost = length * self._value_cost * (0.05 if len(arrays.combined) else 1)
        useful = 1 if self._is_one_set else int(row_cost / _ROW_COST_PER_THREAD)
        n_threads = min(useful, thread_count()) if useful > 1 else 1
        n_tasks = int(row_cost * len(arrays.changes.ids) / _LONGEST_TASK_COST) + 1
        n_tasks = max(n_tasks, _TASKS_PER_THREAD * n_threads * (n_threads > 1))
        goal = settings.epsilon, settings.tol, most_steps, bool(settings.shrinking)
        span = -(-length // (n_tasks * RUN)) * RUN
        course = levels.Course(*goal, self._is_one_set, self.keeps_all, self._value_cost, span)

        def work(thread: int) -> None:
            scratch = space.borrow_scratch()
            while not levels.run_rounds(self._form, space.rows, arrays, course, relay, scratch):
                check_cancelled()
                if meter and not thread:
                    meter.show(arrays.state[PAY] - arrays.state[COST])
            space.return_scratch(scratch)

        run_tasks(work, range(n_threads), seconds=math.inf)

    def _shrink(self, settings: Settings, meter: _Meter, most_steps: int) -> int:
        """Solve without the idle variables, then bring their residuals up to date."""
        ids, (pay, cost) = self.arrays.ids, self.arrays.state[[PAY, COST]]
        table = self.arrays.table[:, : len(ids)]
        is_idle = (table[RESIDUAL] + table[RISE] < cost) & (table[RESIDUAL] + table[FALL] > pay)
        kept, idle = np.flatnonzero(~is_idle), np.flatnonzero(is_idle)
        inner = _Level(self._space, self._form, ids[kept], self._spare_memory(len(kept)))
        solved, padding = np.split(inner.arrays.table, [len(kept)], axis=1)
        solved[:], padding[RISE], padding[FALL] = table[:, kept], -smo.BLOCKED, smo.BLOCKED
        n_steps, _ = inner.run(settings, meter, most_steps)
        del inner
        amounts = solved[COEFFICIENT] - table[COEFFICIENT, kept]
        table[:, kept] = solved
        moved = np.flatnonzero(amounts)
        changes = RowChanges(ids[kept[moved]], amounts[moved], np.full(len(moved), -1))
        rest = _Level(self._space, self._form, ids[idle], self._memory[:0], changes)
        rest._run_rounds(settings, None, 0)
        table[RESIDUAL, idle] += rest.arrays.table[RESIDUAL, : len(idle)]
        return n_steps if len(moved) else 0

    def _spare_memory(self, n_rows: int) -> Array:
        """Return room for the cache of a smaller level, giving up this one's if need be."""
        cache = self.arrays.cache
        used = np.count_nonzero(cache.owners >= 0) * len(cache.slots)
        if len(self._memory) - used >= min((n_rows + RUN) ** 2, len(self._memory) * 3 // 4):
            return self._memory[used:]
        cache.slots[:], cache.owners[:] = -1, -1
        return self._memory
