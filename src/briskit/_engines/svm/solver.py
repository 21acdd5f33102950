"""The driver of the dual problem: rounds, shrinking, warm starts and the intercept."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from briskit._engines.svm import rounds, smo
from briskit._engines.svm.rounds import RowChanges
from briskit._engines.svm.smo import COEFFICIENT, DIAGONAL, FALL, HIGH, LOW, RESIDUAL, RISE
from briskit._engines.svm.space import Space
from briskit._engines.svm.update import CACHED_VALUE_COST, Updater
from briskit._engines.svm.values import IDENTITY, RUN, TABLE, KernelForm
from briskit._runtime.arrays import Array, aligned_empty
from briskit._runtime.threads import check_cancelled

PROGRESS_STEPS = 100
_MOST_MEMBERS = 384
_MOST_FOR_ONE_SET = 512
_GROUPS = 64
_GAP_SHARE = 0.1  # a round ends when its members' gap has fallen to this share
_TAG_BLUR = smo.MOST_MEMBERS * 2.0**-51  # the digits that the inner level's comparisons lack
_STEPS_PER_MEMBER = 4
_STEP_COST = 0.6  # nanoseconds for each member
_SHRINKING_COST = 1e5
_SHRUNK_GAP_SHARE = 0.0
_DEAR_VALUE_COST = 6.0  # dearer rows are cached even if they may never be needed again
_WIDEST_TO_COMBINE = 256
_NO_SLOTS = np.empty((0, 0))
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
    """One set of rows and targets, to be solved for one box of bounds after another.

    Parameters
    ----------
    space, form : Space, KernelForm
        All the rows, and the kernel.
    ids, targets : ndarray
        The rows of this problem, and their targets.
    memory : ndarray
        Flat room for the cache of kernel rows, which is kept from box to box.
    is_reused : bool
        There will be several boxes.
    """

    def __init__(
        self,
        space: Space,
        form: KernelForm,
        ids: Array,
        targets: Array,
        memory: Array,
        is_reused: bool = False,
    ) -> None:
        self._targets = targets
        self._level = _Level(space, form, ids, memory, is_reused)
        self._table = self._level.table[:, : len(ids)]
        self._table[RESIDUAL], self._table[DIAGONAL] = targets, space.diagonal(form, ids)

    def solve(self, low: Array, high: Array, settings: Settings, growth: float = 0.0) -> Solution:
        """Solve within the given bounds, starting from the last solution times ``growth``."""
        table, level = self._table, self._level
        table[LOW], table[HIGH] = low, high
        if level.has_run:
            table[COEFFICIENT] = np.clip(_snap(table[COEFFICIENT] * growth, low, high), low, high)
            table[RESIDUAL] = self._targets - growth * (self._targets - table[RESIDUAL])
        rounds.reset_offsets(level.table, settings.epsilon)
        most_steps = settings.max_steps if settings.max_steps >= 0 else patience(len(low))
        meter = _Meter(settings)
        n_steps, has_converged = level.run(settings, meter, most_steps)
        meter.show(0.0)
        coefficients, intercept = table[COEFFICIENT].copy(), level.intercept()
        if not math.isfinite(intercept + table[RESIDUAL].sum()):
            raise ValueError(_OVERFLOW)
        return Solution(coefficients, intercept, n_steps, has_converged)

    def expect_reuse(self) -> None:
        """Cache every row from now on, since other boxes will follow."""
        self._level.keeps_all = True

    def outputs(self) -> Array:
        """Return the last solution's value on each row, less the intercept."""
        return self._targets - self._table[RESIDUAL]

    def best_growth(self, most: float, epsilon: float) -> float:
        """Return how to scale the last solution, when the box grows by a factor of ``most``."""
        coefficients = self._table[COEFFICIENT]
        gain = (coefficients * self._targets).sum() - epsilon * np.abs(coefficients).sum()
        curvature = (coefficients * self.outputs()).sum()
        if not (curvature > 0 and math.isfinite(most)):
            return 1.0
        return most if gain / curvature > (1 + most) / 2 else 1.0


def patience(n_rows: int) -> int:
    """Return the number of steps after which a problem is taken to be hopelessly scaled."""
    return 20_000_000 + 500 * n_rows


def _snap(coefficients: Array, low: Array, high: Array) -> Array:
    """Put back on its bound each coefficient that scaling has left a rounding away."""
    bounds = np.where(coefficients > 0, high, low)
    return np.where(np.abs(coefficients) > np.abs(bounds) * (1 - 2.0**-50), bounds, coefficients)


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
    """Rows under optimisation. Shrinking hands those that still matter to a smaller level."""

    def __init__(
        self, space: Space, form: KernelForm, ids: Array, memory: Array, is_reused: bool
    ) -> None:
        self._space, self._form, self._ids, self._memory = space, form, ids, memory
        self._value_cost = space.value_cost(form)
        self.keeps_all = is_reused or self._value_cost > _DEAR_VALUE_COST
        self._length = length = -(-len(ids) // RUN) * RUN
        self._is_one_set = length <= _MOST_FOR_ONE_SET
        is_linear = form.link == IDENTITY and form.storage != TABLE
        self._combines = is_linear and (
            space.width <= _WIDEST_TO_COMBINE or length**2 > 4 * len(memory)
        )
        self.has_run = False
        self.table = np.zeros((smo.N_LINES, length))
        self._leaders = np.empty((2, _GROUPS), np.int64)
        self._limits = 0.0, 0.0
        slots = np.full(length, -1)
        if self._is_one_set:
            self._cache = smo.RowCache(_NO_SLOTS, slots, slots[:0])
            table, columns, size = self.table, space.columns(ids), length
        else:
            n_slots = 0 if self._combines else min(length, len(memory) // length)
            values = memory[: n_slots * length].reshape(n_slots, length)
            self._cache = smo.RowCache(values, slots, np.full(n_slots, -1))
            size = _MOST_MEMBERS
            table, columns = aligned_empty((smo.N_LINES, size), float), space.blank_columns(size)
            self._updater = Updater(space, form, ids, combines=self._combines)
            self._changes = RowChanges(
                np.empty(size, np.int64), np.empty(size), np.empty(size, np.int64)
            )
            self._is_member, self._n_members = np.zeros(length, bool), 0
        values = aligned_empty((size, size), float)
        self._work = smo.WorkingSet(np.arange(size), table, columns, values, np.zeros(size, bool))

    def run(self, settings: Settings, meter: _Meter, most_steps: int) -> tuple[int, bool]:
        """Work until the gap is within ``tol``; return the number of steps, and whether it is."""
        self.has_run, n_steps, rent, tol = True, 0, 0.0, settings.tol
        while True:
            check_cancelled()
            pay, cost, n_free, n_idle = rounds.survey(self.table, self._leaders)
            self._limits, gap = (pay, cost), pay - cost
            blur = _TAG_BLUR * max(abs(pay), abs(cost))
            if not gap > max(tol, 2 * blur):
                return n_steps, True
            meter.show(gap)
            if n_steps >= most_steps:
                return n_steps, False
            if (
                settings.shrinking
                and rent > _SHRINKING_COST
                and self._pays_to_shrink(rent, n_free, n_idle)
            ):
                steps, rent = (
                    self._shrink(
                        settings._replace(tol=max(tol, _SHRUNK_GAP_SHARE * gap)),
                        meter,
                        most_steps - n_steps,
                    ),
                    0.0,
                )
            else:
                small_gap = max(tol - blur, blur)
                if not self._is_one_set:
                    small_gap = max(_GAP_SHARE * gap, small_gap / 2)
                steps, waste = self._round(settings.epsilon, small_gap, most_steps - n_steps)
                rent += waste
            if not steps:  # the coefficients have no digits left to take a step
                return n_steps, False
            n_steps += steps

    def intercept(self) -> float:
        """Return the intercept that suits the free variables, or else the middle of its range."""
        table = self.table
        is_free = table[RISE] == table[FALL]
        if n_free := np.count_nonzero(is_free):
            return float((table[RESIDUAL] + table[RISE])[is_free].sum() / n_free)
        ends = [end for end in self._limits if abs(end) < smo.BLOCKED / 2]
        return sum(ends) / max(1, len(ends))

    def _round(self, epsilon: float, small_gap: float, most_steps: int) -> tuple[int, float]:
        """Return the number of steps taken, and the time that went on rows seen before."""
        space, work, table = self._space, self._work, self.table
        count = length = self._length
        if not self._is_one_set:
            earlier = work.members[: self._n_members].copy()
            count = self._n_members = rounds.enlist(
                table, self._leaders, self._limits, earlier, self._is_member, work.members
            )
            rounds.load_members(space.rows, self._ids, table, count, work)
            length = -(-count // RUN) * RUN
        allowance = _STEPS_PER_MEMBER * count
        if self._is_one_set:
            allowance = max(allowance, int(2 * _SHRINKING_COST / _STEP_COST / length))
        goal = epsilon, small_gap, min(most_steps, allowance)
        scratch = space.borrow_scratch()
        n_steps = smo.descend(self._form, space.rows, work, self._cache, scratch[0], length, goal)
        space.return_scratch(scratch)
        if self._is_one_set:
            return n_steps, n_steps * length * _STEP_COST
        n_changes, n_fresh, fresh_repeats, cached_repeats = rounds.collect_changes(
            work, count, table, self._cache, self.keeps_all, self._changes
        )
        self._updater.apply(
            self._changes, (n_changes, n_fresh), table[RESIDUAL], self._cache.values
        )
        waste = fresh_repeats * self._value_cost + cached_repeats * CACHED_VALUE_COST
        if self._combines:
            waste = 4 + 4 * self._value_cost
        return n_steps if n_changes else 0, (waste + 1) * self._length

    def _pays_to_shrink(self, rent: float, n_free: int, n_idle: int) -> bool:
        """Shrink once idle rows have cost what shrinking does: at worst, twice the best plan."""
        repeats = 4 if self._combines else n_free
        price = _SHRINKING_COST + self._length * (10 + (repeats + 8) * self._value_cost)
        has_many = n_idle - (self._length - len(self._ids)) > 0.3 * len(self._ids) > RUN
        return has_many and rent * n_idle / self._length > price

    def _shrink(self, settings: Settings, meter: _Meter, most_steps: int) -> int:
        """Solve without the idle variables, then bring their residuals up to date."""
        table, (pay, cost) = self.table[:, : len(self._ids)], self._limits
        is_idle = (table[RESIDUAL] + table[RISE] < cost) & (table[RESIDUAL] + table[FALL] > pay)
        kept, idle = np.flatnonzero(~is_idle), np.flatnonzero(is_idle)
        inner = _Level(
            self._space, self._form, self._ids[kept], self._spare_memory(len(kept)), False
        )
        inner.table[:, : len(kept)] = table[:, kept]
        rounds.reset_offsets(inner.table, settings.epsilon)
        n_steps, _ = inner.run(settings, meter, most_steps)
        solved = inner.table[:, : len(kept)]
        del inner
        amounts = solved[COEFFICIENT] - table[COEFFICIENT, kept]
        table[:, kept] = solved
        moved = np.flatnonzero(amounts)
        changes = RowChanges(self._ids[kept[moved]], amounts[moved], np.full(len(moved), -1))
        residuals = np.zeros(len(idle) + RUN)
        updater = Updater(self._space, self._form, self._ids[idle], combines=self._combines)
        updater.apply(changes, (len(moved), len(moved)), residuals)
        table[RESIDUAL, idle] += residuals[: len(idle)]
        return n_steps if len(moved) else 0

    def _spare_memory(self, n_rows: int) -> Array:
        """Return room for the cache of a smaller level, giving up this one's if need be."""
        cache = self._cache
        used = np.count_nonzero(cache.owners >= 0) * self._length
        if len(self._memory) - used >= min((n_rows + RUN) ** 2, len(self._memory) * 3 // 4):
            return self._memory[used:]
        cache.slots[:], cache.owners[:] = -1, -1
        return self._memory
