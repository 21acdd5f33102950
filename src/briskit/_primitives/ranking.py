"""The k least of a stream. Pairs are ordered by value and then by index, so ties go to the lowest.

Short lists stay sorted, with an insertion that has no branch to mispredict. Long ones are heaps.
"""

from briskit._primitives.vectors import lane_numbers, load, repeat, shift_in, store, where
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import as_index, kernel

PAIR_LANES = 8
VALUE_LANES = 16


@kernel(inline=True)
def insert_pair(
    values: Array, indices: Array, start: int, length: int, value: float, index: int
) -> None:
    """Put a pair in its place in a sorted list, dropping the greatest.

    Up to ``PAIR_LANES`` entries after the list are read and written back unchanged.
    """
    carried_values, carried_indices = repeat(value, PAIR_LANES), repeat(index, PAIR_LANES)
    for offset in range(0, length, PAIR_LANES):
        old_values = load(values, start + offset, PAIR_LANES)
        old_indices = load(indices, start + offset, PAIR_LANES)
        is_later = (old_values > value) | ((old_values == value) & (old_indices > index))
        moving_values = where(is_later, old_values, value)
        moving_indices = where(is_later, old_indices, index)
        changes = is_later & (lane_numbers(PAIR_LANES) < length - offset)
        new_values = where(changes, shift_in(carried_values, moving_values), old_values)
        new_indices = where(changes, shift_in(carried_indices, moving_indices), old_indices)
        store(values, start + offset, new_values)
        store(indices, start + offset, new_indices)
        carried_values, carried_indices = moving_values, moving_indices


@kernel(inline=True)
def insert_value(lists: Array, row: int, value: float) -> None:
    """Put a value in one sorted row, a multiple of ``VALUE_LANES`` long. NaN changes nothing."""
    length = lists.shape[1]
    carried = repeat(value, VALUE_LANES)
    for offset in range(0, length, VALUE_LANES):
        old = load(lists, row * length + offset, VALUE_LANES)
        moving = max(old, value)
        store(lists, row * length + offset, min(shift_in(carried, moving), old))
        carried = moving


@kernel(inline=True)
def _precedes(value: float, index: int, other_value: float, other_index: int) -> bool:
    return (value < other_value) | ((value == other_value) & (index < other_index))


@kernel(inner=True)
def _sift_down(values: Array, indices: Array, hole: int, value: float, index: int) -> None:
    last = len(values) - 1
    while 2 * hole < last:
        left = 2 * hole + 1
        right = min(left + 1, last)
        child = left + _precedes(values[left], indices[left], values[right], indices[right])
        if not _precedes(value, index, values[child], indices[child]):
            break
        values[hole], indices[hole] = values[child], indices[child]
        hole = child
    values[hole], indices[hole] = value, index


@kernel(inline=True)
def push_pair(values: Array, indices: Array, value: float, index: int) -> None:
    """Put a pair in a heap whose greatest is first, dropping the greatest."""
    if _precedes(value, index, values[0], indices[0]):
        _sift_down(values, indices, as_index(0), value, index)


@kernel
def sort_pairs(values: Array, indices: Array, starts: Array) -> None:
    """Sort the pairs between each start and the next."""
    for run in range(len(starts) - 1):
        run_values = values[starts[run] : starts[run + 1]]
        run_indices = indices[starts[run] : starts[run + 1]]
        for hole in range(len(run_values) // 2 - 1, -1, -1):
            _sift_down(run_values, run_indices, hole, run_values[hole], run_indices[hole])
        for end in range(len(run_values) - 1, 0, -1):
            value, index = run_values[end], run_indices[end]
            run_values[end], run_indices[end] = run_values[0], run_indices[0]
            _sift_down(run_values[:end], run_indices[:end], as_index(0), value, index)
