"""Frey and Dueck's damped messages, stored only for the pairs that can matter.

Row i *tracks* the columns k whose similarity is above its floor, and keeps that floor below its
second-best offer ``a + s``. Availabilities are never positive, so an untracked column makes neither
of the two best offers, and its responsibility has never been positive. Its messages then have
closed forms: the availability is one that the whole column shares, and the responsibility is a
multiple of the similarity less the row's damped best offer. When a floor has to fall, the new
pairs start from these, so every iterate is that of the dense method, to rounding.
"""

from typing import Any, NamedTuple

import numpy as np

from briskit._primitives.vectors import count_lanes, load, set_lanes, take_lane
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel
from briskit._runtime.memory import require_memory
from briskit._runtime.threads import blocks, run_tasks

_PAIR_BYTES = 28
_LANES = 32
_BLOCK_PAIRS = 1 << 20
_MOST_BLOCKS = 32
_MARGIN = 0.2
"""A floor falls further than it must, by this share of its depth, so that it seldom falls."""


class _TrackedPairs(NamedTuple):
    """The tracked pairs of a block of rows. The diagonal is never among them."""

    starts: Array
    columns: Array
    similarities: Array
    availabilities: Array
    responsibilities: Array


class _Ledger(NamedTuple):
    """What is known of each point, as a row and as a column."""

    preferences: Array
    own_availabilities: Array
    own_responsibilities: Array
    shared_availabilities: Array
    supports: Array
    """A column's own responsibility, plus the positive ones of the other rows."""
    best: Array
    second: Array
    damped_best: Array
    peaks: Array
    """The best offer that a row has ever had, from which its floor's depth is measured."""
    floors: Array
    new_floors: Array


class Messages:
    """The messages over a C-ordered, read-only square of similarities, whose diagonal is unused."""

    def __init__(self, similarities: Array, preferences: Array, damping: float) -> None:
        n = len(similarities)
        self._similarities, self._damping, self._n_steps = similarities, damping, 0
        self._ledger = ledger = _Ledger(*np.zeros((len(_Ledger._fields), n)))
        ledger.preferences[:], ledger.floors[:], ledger.peaks[:] = preferences, np.inf, -np.inf
        n_blocks = min(2 * round(n * n / _BLOCK_PAIRS) or 1, _MOST_BLOCKS)
        self._blocks = blocks(n, -(-n // n_blocks))
        self._pairs = [_room_for(np.zeros(b.stop - b.start + 1, np.int64)) for b in self._blocks]
        self._votes = np.empty((len(self._blocks), n))
        self._is_exemplar = np.zeros(n, bool)

    @property
    def n_tracked(self) -> int:
        """The number of pairs whose messages are stored."""
        return sum(len(pairs.columns) for pairs in self._pairs)

    @property
    def exemplars(self) -> Array:
        """The points that now choose themselves."""
        return np.flatnonzero(self._is_exemplar)

    def step(self) -> bool:
        """Update every message once, and return whether the exemplars changed."""
        work = self.n_tracked if self._n_steps > 8 else self._similarities.size
        run_tasks(self._step_block, range(len(self._blocks)), seconds=work * 2e-9)
        self._n_steps += 1
        return _count_votes(self._votes, self._damping, self._ledger, self._is_exemplar)

    def _step_block(self, number: int) -> None:
        first, ledger, damping = self._blocks[number].start, self._ledger, self._damping
        if _gather_offers(self._pairs[number], first, damping, ledger):
            self._track_more(number)
        _respond(self._pairs[number], first, damping, ledger, self._votes[number])

    def _track_more(self, number: int) -> None:
        block, old = self._blocks[number], self._pairs[number]
        rows, starts = self._similarities[block], np.zeros_like(old.starts)
        _lower_floors(rows, old.starts, block.start, self._ledger, starts)
        require_memory(
            self._similarities.nbytes + _PAIR_BYTES * (self.n_tracked + int(starts[-1])),
            f"Affinity propagation on {len(self._similarities):,} rows at this preference",
            "Raise preference, cluster a sample, or use KMeans or Birch.",
        )
        self._pairs[number] = new = _room_for(starts)
        _fill_pairs(rows, old, block.start, 1 - self._damping**self._n_steps, self._ledger, new)


def _room_for(starts: Array) -> _TrackedPairs:
    length = starts[-1] + 1  # a column is written before it is known to be wanted
    return _TrackedPairs(starts, np.empty(length, np.uint32), *np.empty((3, length)))


@kernel(inline=True)
def _lanes_between(line: Array, start: int, low: float, high: float) -> Any:
    """Return a bit for each of the next values that is above ``low`` and not above ``high``."""
    if start + _LANES <= len(line):
        values = load(line, start, _LANES)
        return set_lanes((values > low) & (values <= high))
    lanes = np.uint64(0)
    for lane in range(len(line) - start):
        lanes |= np.uint64((low < line[start + lane] <= high) << lane)
    return lanes


@kernel
def _gather_offers(pairs: _TrackedPairs, first: int, damping: float, ledger: _Ledger) -> bool:
    """Finish the last step's availabilities, and return whether some floor is now too high."""
    is_too_high = False
    for place in range(len(pairs.starts) - 1):
        row = first + place
        best, second = ledger.own_availabilities[row] + ledger.preferences[row], -np.inf
        for at in range(np.uint64(pairs.starts[place]), np.uint64(pairs.starts[place + 1])):
            others = ledger.supports[pairs.columns[at]] - max(pairs.responsibilities[at], 0.0)
            availability = damping * pairs.availabilities[at] + (1 - damping) * min(others, 0.0)
            pairs.availabilities[at] = availability
            offer = availability + pairs.similarities[at]
            best, second = max(best, offer), max(second, min(best, offer))
        ledger.best[row], ledger.second[row] = best, second
        is_too_high |= second < ledger.floors[row]
    return is_too_high


@kernel
def _lower_floors(
    rows: Array, old_starts: Array, first: int, ledger: _Ledger, starts: Array
) -> None:
    """Let in the untracked offers, and count the pairs above the floors that they call for."""
    for place in range(len(rows)):
        row, line, count = first + place, rows[place], old_starts[place + 1] - old_starts[place]
        best, second, floor = ledger.best[row], ledger.second[row], ledger.floors[row]
        if second < floor:
            for start in range(0, len(line), _LANES):
                lanes = _lanes_between(line, start, second, floor)
                while lanes:
                    lane, lanes = take_lane(lanes)
                    offer = line[start + lane] + ledger.shared_availabilities[start + lane]
                    if start + lane != row:
                        best, second = max(best, offer), max(second, min(best, offer))
            ledger.best[row], ledger.second[row] = best, second
            peak = ledger.peaks[row] = max(ledger.peaks[row], best)
            floor, count = np.nextafter(min(floor, second - _MARGIN * (peak - second)), -np.inf), 0
            for start in range(0, len(line), _LANES):
                count += count_lanes(_lanes_between(line, start, floor, np.inf))
            count -= line[row] > floor
        ledger.new_floors[row], starts[place + 1] = floor, starts[place] + count


@kernel
def _fill_pairs(
    rows: Array, old: _TrackedPairs, first: int, share: float, ledger: _Ledger, new: _TrackedPairs
) -> None:
    for place in range(len(rows)):
        row, line, at = first + place, rows[place], np.uint64(new.starts[place])
        for source in range(np.uint64(old.starts[place]), np.uint64(old.starts[place + 1])):
            new.columns[at], new.similarities[at] = old.columns[source], old.similarities[source]
            new.availabilities[at] = old.availabilities[source]
            new.responsibilities[at] = old.responsibilities[source]
            at += np.uint64(1)
        low, high, stop = ledger.new_floors[row], ledger.floors[row], at
        ledger.floors[row] = low
        for start in range(0, len(line) if low < high else 0, _LANES):
            lanes = _lanes_between(line, start, low, high)
            while lanes:
                lane, lanes = take_lane(lanes)
                new.columns[stop] = start + lane
                stop += np.uint64(start + lane != row)
        for added in range(at, stop):
            new.similarities[added] = similarity = line[new.columns[added]]
            new.availabilities[added] = ledger.shared_availabilities[new.columns[added]]
            new.responsibilities[added] = min(share * similarity - ledger.damped_best[row], 0.0)


@kernel
def _respond(
    pairs: _TrackedPairs, first: int, damping: float, ledger: _Ledger, votes: Array
) -> None:
    """Update the responsibilities, and sum each column's positive ones."""
    for column in range(len(votes)):
        votes[column] = 0
    for place in range(len(pairs.starts) - 1):
        row = first + place
        best, second, preference = ledger.best[row], ledger.second[row], ledger.preferences[row]
        for at in range(np.uint64(pairs.starts[place]), np.uint64(pairs.starts[place + 1])):
            similarity = pairs.similarities[at]
            rival = second if pairs.availabilities[at] + similarity == best else best
            vote = damping * pairs.responsibilities[at] + (1 - damping) * (similarity - rival)
            pairs.responsibilities[at] = vote
            votes[pairs.columns[at]] += max(vote, 0.0)
        rival = second if ledger.own_availabilities[row] + preference == best else best
        own = ledger.own_responsibilities[row]
        ledger.own_responsibilities[row] = damping * own + (1 - damping) * (preference - rival)
        ledger.damped_best[row] = damping * ledger.damped_best[row] + (1 - damping) * best


@kernel
def _count_votes(votes: Array, damping: float, ledger: _Ledger, is_exemplar: Array) -> bool:
    has_changed = False
    for column in range(len(is_exemplar)):
        total, own = 0.0, ledger.own_responsibilities[column]
        for block in range(len(votes)):
            total += votes[block, column]
        ledger.supports[column] = total + own
        shared = damping * ledger.shared_availabilities[column]
        ledger.shared_availabilities[column] = shared + (1 - damping) * min(total + own, 0.0)
        availability = damping * ledger.own_availabilities[column] + (1 - damping) * total
        ledger.own_availabilities[column] = availability
        has_changed |= is_exemplar[column] != (availability + own > 0)
        is_exemplar[column] = availability + own > 0
    return has_changed
