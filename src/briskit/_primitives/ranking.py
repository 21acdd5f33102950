"""The least of many. Pairs are ordered by value and then by index, so ties go to the lowest.

Nothing here branches on a comparison that it can avoid, since those cannot be predicted.
"""

from typing import NamedTuple

import numpy as np

from briskit._primitives.host import REGISTER_BYTES
from briskit._primitives.random import random_below
from briskit._primitives.vectors import (
    first_lane,
    load,
    reinterpret,
    repeat,
    shift_in,
    store,
    where,
)
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import as_index, kernel

PAIR_LANES = REGISTER_BYTES // 8
VALUE_LANES = REGISTER_BYTES // 4
_RANKED_LANES, _SLOTS = 2 * VALUE_LANES, 256
_SHORT_RUN = 6 * _RANKED_LANES


class SortRoom(NamedTuple):
    """Scratch space for one thread's sorts."""

    stack: Array
    keys: Array
    ranks: Array
    values: Array
    indices: Array

    @classmethod
    def empty(cls) -> "SortRoom":
        """Return new scratch space."""
        words = np.empty((4, _SHORT_RUN + 128), np.int64)
        keys, ranks = words[1].view(np.int32).reshape(2, -1)
        return cls(words[0], keys, ranks, words[2].view(np.float64), words[3])


@kernel(inline=True)
def insert_pair(values: Array, indices: Array, row: int, value: float, index: int) -> None:
    """Put a pair in one sorted row, a multiple of ``PAIR_LANES`` long, dropping the greatest."""
    length = values.shape[1]
    carried_values, carried_indices = repeat(-np.inf, PAIR_LANES), repeat(index, PAIR_LANES)
    for start in range(row * length, (row + 1) * length, PAIR_LANES):
        old_values, old_indices = load(values, start, PAIR_LANES), load(indices, start, PAIR_LANES)
        is_later = (old_values > value) | ((old_values == value) & (old_indices > index))
        moving_indices = where(is_later, old_indices, index)
        shifted_indices = shift_in(carried_indices, moving_indices)
        store(values, start, max(shift_in(carried_values, old_values), min(value, old_values)))
        store(indices, start, where(is_later, shifted_indices, old_indices))
        carried_values, carried_indices = old_values, moving_indices


@kernel(inline=True)
def insert_value(lists: Array, row: int, value: float) -> None:
    """Put a value in a sorted float32 row, a multiple of ``VALUE_LANES`` long, unless it is NaN."""
    length = lists.shape[1]
    carried = repeat(np.float32(-np.inf), VALUE_LANES)
    for start in range(row * length, (row + 1) * length, VALUE_LANES):
        old = load(lists, start, VALUE_LANES)
        store(lists, start, max(shift_in(carried, old), min(value, old)))
        carried = old


@kernel(inline=True)
def precedes(value: float, index: int, other_value: float, other_index: int) -> bool:
    """Return whether one pair comes before another."""
    return (value < other_value) | ((value == other_value) & (index < other_index))


@kernel(inner=True)
def _partition(values: Array, indices: Array, start: int, stop: int) -> int:
    """Move a pair of the range to its sorted place, the lesser before it, and return the place."""
    pick, last = start + random_below(start, stop, stop - start), stop - 1
    pivot_value, pivot_index = values[pick], indices[pick]
    values[pick], indices[pick] = values[last], indices[last]
    place = np.uint64(start)  # unsigned, which spares the test for a negative index
    for position in range(np.uint64(start), np.uint64(last)):
        value, index = values[position], indices[position]
        values[position], indices[position] = values[place], indices[place]
        values[place], indices[place] = value, index
        place += np.uint64(precedes(value, index, pivot_value, pivot_index))
    values[last], indices[last] = values[place], indices[place]
    values[place], indices[place] = pivot_value, pivot_index
    return as_index(place)


@kernel(inner=True)
def _sort_short(values: Array, indices: Array, room: SortRoom) -> None:
    """Place each pair by counting the lesser rough keys, and mend what those leave out of order."""
    count = len(values)
    for slot in range(count):
        bits = first_lane(reinterpret(repeat(np.float32(values[slot]), 1)))
        room.keys[slot] = bits & -_SLOTS | slot
        room.values[slot], room.indices[slot] = values[slot], indices[slot]
    for first in range(0, count, _RANKED_LANES):
        keys, ranks = load(room.keys, first, _RANKED_LANES), repeat(np.int32(0), _RANKED_LANES)
        for slot in range(count):
            ranks = where(keys > room.keys[slot], ranks + 1, ranks)
        store(room.ranks, first, ranks)
    for slot in range(count):
        rank = np.uint32(room.ranks[slot])
        values[rank], indices[rank] = room.values[slot], room.indices[slot]
    for position in range(1, count):
        value, index, hole = values[position], indices[position], position
        while hole > 0 and precedes(value, index, values[hole - 1], indices[hole - 1]):
            values[hole], indices[hole] = values[hole - 1], indices[hole - 1]
            values[hole - 1], indices[hole - 1] = value, index
            hole -= 1


@kernel(inner=True)
def select_pair(values: Array, indices: Array, count: int, rank: int, room: SortRoom) -> None:
    """Among the first ``count`` pairs, all distinct, bring the least to the front.

    The pair of the given rank ends in its sorted place.
    """
    start, stop = as_index(0), count
    while stop - start > _SHORT_RUN:
        place = _partition(values, indices, start, stop)
        start, stop = (place + 1 if place <= rank else start), (place if place >= rank else stop)
    _sort_short(values[start:stop], indices[start:stop], room)


@kernel(inner=True)
def sort_pairs(values: Array, indices: Array, start: int, stop: int, room: SortRoom) -> None:
    """Sort a range of distinct pairs."""
    stack, height = room.stack, 2
    stack[0], stack[1] = start, stop
    while height:
        height -= 2
        low, high = stack[height], stack[height + 1]
        while high - low > _SHORT_RUN:
            place = _partition(values, indices, low, high)
            # Putting off the longer side bounds the stack.
            if place - low > high - place:
                stack[height], stack[height + 1], low = low, place, place + 1
            else:
                stack[height], stack[height + 1], high = place + 1, high, place
            height += 2
        _sort_short(values[low:high], indices[low:high], room)
