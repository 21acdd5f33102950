"""The compiled loop of rounds. One thread runs SMO, and then all update the residuals."""

from typing import NamedTuple

from briskit._engines.svm import rounds
from briskit._engines.svm.rounds import RowChanges
from briskit._engines.svm.smo import MOST_MEMBERS, RESIDUAL, RowCache, WorkingSet, descend
from briskit._engines.svm.values import RUN, KernelColumns, KernelForm, KernelRows, whole_runs
from briskit._primitives.relay import finish_task, take_ticket, wait_for
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel

STATUS, N_STEPS, N_MEMBERS, N_CHANGES, N_FRESH, RENT, PAY, COST = range(8)
"""The entries of a level's state. RENT is the time that has gone on rows seen before."""
RUNNING, CATCHING_UP, CONVERGED, STUCK, OUTGROWN = range(5)
"""CATCHING_UP applies changes that the driver has set, and OUTGROWN asks it to shrink."""

_GAP_SHARE = 0.1  # a round ends when its members' gap has fallen to this share
_STEPS_PER_MEMBER = 4
# Costs are in nanoseconds.
_CACHED_VALUE_COST = 0.25
_STEP_COST = 0.4  # for each member
_SHRINKING_COST = 1e5
_CALL_COST = 5e7
_TAG_BLUR = MOST_MEMBERS * 2.0**-51  # the digits that the inner level's comparisons lack


class LevelArrays(NamedTuple):
    """Rows under optimisation, and the room that their rounds need."""

    ids: Array
    table: Array
    columns: KernelColumns
    combined: Array
    """Under a linear kernel, the sum of the changes' rows. Empty if kernel rows are used."""
    work: WorkingSet
    cache: RowCache
    changes: RowChanges
    leaders: Array
    is_member: Array
    state: Array


class Course(NamedTuple):
    """How a level is to be run."""

    epsilon: float
    tol: float
    most_steps: int
    shrinking: bool
    is_one_set: bool
    keeps_all: bool
    value_cost: float
    span: int
    """The rows of one task of an update."""


@kernel
def run_rounds(
    form: KernelForm,
    rows: KernelRows,
    level: LevelArrays,
    course: Course,
    relay: Array,
    scratch: tuple[Array, Array],
) -> bool:
    """Work for a moment, and return whether the level has stopped."""
    state, length, spent = level.state, level.table.shape[1], 0.0
    n_tasks = 1 + (0 if course.is_one_set else -(-length // course.span))
    while spent < _CALL_COST:
        ticket = take_ticket(relay)
        task = ticket % n_tasks
        wait_for(relay, ticket - task + (task > 0))
        if state[STATUS] > CATCHING_UP:
            finish_task(relay)
            return True
        if task == 0:
            spent += _plan_round(form, rows, level, course, scratch[0])
        else:
            span = (task - 1) * course.span, min(task * course.span, length)
            spent += _update(form, rows, level, span, scratch) * course.value_cost
        finish_task(relay)
    return False


@kernel(inline=True)
def _update(
    form: KernelForm,
    rows: KernelRows,
    level: LevelArrays,
    span: tuple[int, int],
    scratch: tuple[Array, Array],
) -> int:
    """Return roughly the number of kernel values that the work was worth."""
    residuals, (start, stop) = level.table[RESIDUAL], span
    if len(level.combined):
        rounds.subtract_products(rows, level.ids[start:stop], level.combined, residuals[start:])
        return 4 * (stop - start)
    counts, cached = (int(level.state[N_CHANGES]), int(level.state[N_FRESH])), level.cache.values
    rounds.update_residuals(
        form, rows, level.columns, level.changes, counts, span, cached, scratch, residuals
    )
    return counts[0] * (stop - start)


@kernel(inline=True)
def _plan_round(
    form: KernelForm, rows: KernelRows, level: LevelArrays, course: Course, tile: Array
) -> float:
    """Stop the level, or leave the changes of one more round to be applied; return the time."""
    state, spent = level.state, 1e4
    if state[STATUS] == CATCHING_UP:
        state[STATUS] = RUNNING
    else:
        small_gap = _review(level, course)
        if state[STATUS] != RUNNING:
            return spent
        spent += _step(form, rows, level, course, tile, small_gap)
    if len(level.combined):
        ids = level.changes.ids[: int(state[N_CHANGES])]
        rounds.combine_rows(rows, ids, level.changes.amounts, level.combined)
    return spent


@kernel(inline=True)
def _review(level: LevelArrays, course: Course) -> float:
    """Set the status, and return the gap at which the next round ends."""
    state, length, n_rows = level.state, level.table.shape[1], len(level.ids)
    pay, cost, n_free, n_idle = rounds.survey(level.table, level.leaders)
    state[PAY], state[COST] = pay, cost
    blur = _TAG_BLUR * max(abs(pay), abs(cost))
    # Shrinking once idle rows have cost as much as it does is at worst twice the best plan.
    repeats = 4 if len(level.combined) else n_free
    price = _SHRINKING_COST + length * (10 + (repeats + 8) * course.value_cost)
    has_many_idle = n_idle - (length - n_rows) > 0.3 * n_rows > RUN
    if state[N_STEPS] >= course.most_steps or not pay - cost > max(course.tol, 2 * blur):
        state[STATUS] = STUCK if pay - cost > max(course.tol, 2 * blur) else CONVERGED
    elif course.shrinking and has_many_idle and state[RENT] * n_idle / length > price:
        state[STATUS] = OUTGROWN
    small_gap = max(course.tol - blur, blur)
    return small_gap if course.is_one_set else max(_GAP_SHARE * (pay - cost), small_gap / 2)


@kernel(inline=True)
def _step(
    form: KernelForm,
    rows: KernelRows,
    level: LevelArrays,
    course: Course,
    tile: Array,
    small_gap: float,
) -> float:
    # A loop here would have all that this calls optimised once more, for a second of compiling.
    state, table, work, cache = level.state, level.table, level.work, level.cache
    count = length = table.shape[1]
    allowance = int(2 * _SHRINKING_COST / _STEP_COST / length)
    if not course.is_one_set:
        limits, n_earlier = (state[PAY], state[COST]), int(state[N_MEMBERS])
        earlier = level.changes.slots[:n_earlier]  # free until the changes are collected
        count = rounds.enlist(table, level.leaders, limits, earlier, level.is_member, work.members)
        rounds.load_members(rows, level.ids, table, count, work)
        state[N_MEMBERS], length, allowance = (
            count,
            whole_runs(count),
            _STEPS_PER_MEMBER * count,
        )
    goal = course.epsilon, small_gap, min(allowance, course.most_steps - int(state[N_STEPS]))
    n_steps = descend(form, rows, work, cache, tile, length, goal)
    spent = waste = n_steps * length * _STEP_COST
    if not course.is_one_set:
        counts = rounds.collect_changes(work, count, table, cache, course.keeps_all, level.changes)
        state[N_CHANGES], state[N_FRESH], n_steps = counts[0], counts[1], n_steps * (counts[0] > 0)
        waste = counts[2] * course.value_cost + counts[3] * _CACHED_VALUE_COST
        waste = (1 + (4 + 4 * course.value_cost if len(level.combined) else waste)) * table.shape[1]
    state[N_STEPS] += n_steps
    state[RENT] += waste
    if not n_steps:  # the coefficients have no digits left to take a step
        state[STATUS] = STUCK
    return spent + length * length * course.value_cost * (not course.is_one_set)
