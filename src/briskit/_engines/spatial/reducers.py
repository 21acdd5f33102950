"""What a query keeps of the pairs that a route offers it.

A reducer serves one block of queries inside a kernel. Its collector, in Python, makes a reducer
for each block and assembles the answer.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from briskit._primitives.ranking import (
    PAIR_LANES,
    SortRoom,
    insert_pair,
    precedes,
    select_pair,
    sort_pairs,
)
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import as_index, kernel, kernel_type
from briskit._runtime.memory import require_memory
from briskit._runtime.threads import run_tasks

_LONGEST_SORTED_LIST = 8 * PAIR_LANES
_NO_INDEX = np.iinfo(np.int64).max
_UNUSED_ROOM = SortRoom.empty()


class Collector(Protocol):
    """The answer to a batch of queries, as it is gathered."""

    k: int
    """How many neighbours a query keeps, or 0 if only a radius limits them."""
    n_found: int
    """How many pairs are kept."""

    def collect(self, block: slice, visit: Callable[[Any], int]) -> int:
        """Call ``visit`` with a reducer for a block of queries, and return the work it reports.

        A block may be collected again, for further reference rows.
        """
        ...

    def subset(self, queries: slice | Array) -> "Collector":
        """Return an empty collector that asks the same of some of the queries."""
        ...


@kernel_type
class KeepNearest(NamedTuple):
    """A row of pairs for each query, whose k-th is the farthest that can still be wanted.

    A short row is kept sorted. A long one is a pool, which is cut back to k whenever it fills.
    """

    distances: Array
    indices: Array
    counts: Array
    k: int
    room: SortRoom

    def bound(self, query: int) -> float:
        """Return the distance beyond which no pair is wanted."""
        return self.distances[query, self.k - 1]

    def offer(self, query: int, distance: float, index: int) -> None:
        """Keep the pair if it is wanted."""
        if self.k <= _LONGEST_SORTED_LIST:
            insert_pair(self.distances, self.indices, query, distance, index)
            return
        distances, indices, count = self.distances[query], self.indices[query], self.counts[query]
        if precedes(distance, index, distances[self.k - 1], indices[self.k - 1]):
            distances[count], indices[count] = distance, index
            self.counts[query] = count = count + 1
            if count == self.k or count == len(indices):
                select_pair(distances, indices, count, self.k - 1, self.room)
                self.counts[query] = self.k

    def most_wanted(self) -> int:
        """Return how many rows at one distance can be wanted."""
        return self.k

    def wants(self, query: int, index: int) -> bool:
        """Return whether a pair is worth measuring."""
        return True


@kernel_type
class KeepWithin(NamedTuple):
    """Every pair within its query's radius. Pairs past the capacity are only counted."""

    radii: Array
    n_rows: int
    keys: Array
    """For each pair, ``query * n_rows + index``."""
    distances: Array
    found: Array

    def bound(self, query: int) -> float:
        """Return the distance beyond which no pair is wanted."""
        return self.radii[query]

    def offer(self, query: int, distance: float, index: int) -> None:
        """Keep the pair if it is wanted."""
        slot = min(self.found[0], len(self.keys) - 1)
        self.keys[slot] = query * self.n_rows + index
        self.distances[slot] = distance
        self.found[0] += distance <= self.radii[query]

    def most_wanted(self) -> int:
        """Return how many rows at one distance can be wanted."""
        return self.n_rows

    def wants(self, query: int, index: int) -> bool:
        """Return whether a pair is worth measuring."""
        return True


class Nearest(NamedTuple):
    """For each query, a row of neighbours from the nearest on."""

    distances: Array
    indices: Array


class Neighborhoods(NamedTuple):
    """The neighbours of query i lie between ``starts[i]`` and ``starts[i + 1]``, by index."""

    distances: Array
    indices: Array
    starts: Array


class NearestCollector:
    """Gathers the k nearest neighbours."""

    def __init__(self, n_queries: int, k: int) -> None:
        require_memory(
            16 * n_queries * k,
            f"A list of {k:,} neighbours for each of {n_queries:,} rows",
            "Lower n_neighbors, or query fewer rows at a time.",
        )
        self.k, self.n_found = k, n_queries * k
        self._answer = Nearest(np.empty((n_queries, k)), np.empty((n_queries, k), np.int64))
        self._begun: set[int] = set()

    def collect(self, block: slice, visit: Callable[[Any], int]) -> int:
        """Call ``visit`` with a reducer for a block of queries, and return the work it reports."""
        distances, indices = self._answer.distances[block], self._answer.indices[block]
        k, is_pool = self.k, self.k > _LONGEST_SORTED_LIST
        shape = len(indices), k + k // 2 if is_pool else k + -k % PAIR_LANES
        room = SortRoom.empty() if is_pool else _UNUSED_ROOM
        kept = KeepNearest(
            np.empty(shape), np.empty(shape, np.int64), np.zeros(shape[0], int), k, room
        )
        kept.distances.fill(np.inf)
        kept.indices.fill(_NO_INDEX)
        if block.start in self._begun:
            kept.distances[:, :k], kept.indices[:, :k] = distances, indices
            kept.counts[:] = np.count_nonzero(indices != _NO_INDEX, axis=1)
        self._begun.add(block.start)
        work = visit(kept)
        if is_pool:
            _sort_pools(kept)
        distances[:], indices[:] = kept.distances[:, :k], kept.indices[:, :k]
        return work

    def subset(self, queries: slice | Array) -> "NearestCollector":
        """Return an empty collector that asks the same of some of the queries."""
        return NearestCollector(len(self._answer.indices[queries, :0]), self.k)

    def answer(self) -> Nearest:
        """Return the neighbours, once every block is collected."""
        return self._answer


class WithinCollector:
    """Gathers the neighbours within a radius."""

    k = 0

    def __init__(self, radii: Array, n_rows: int) -> None:
        self._radii, self._n_rows = frozen(radii, np.float64), n_rows
        self._parts: dict[int, list[tuple[Array, Array]]] = {}
        self._lengths: dict[int, int] = {}
        self._most_per_query = 256.0
        self.n_found = 0

    def collect(self, block: slice, visit: Callable[[Any], int]) -> int:
        """Call ``visit`` with a reducer for a block of queries, and return the work it reports."""
        radii = self._radii[block]
        found = int(len(radii) * min(2 * self._most_per_query, self._n_rows))
        capacity = 0
        while found >= capacity:
            capacity = found + 1
            keys, distances = np.empty(capacity, np.int64), np.empty(capacity)
            reducer = KeepWithin(radii, self._n_rows, keys, distances, np.zeros(1, np.int64))
            work = visit(reducer)
            found = int(reducer.found[0])
            self._require_room(found, len(radii))
        self.n_found += found
        self._most_per_query = max(self._most_per_query, found / len(radii))
        keys.resize(found, refcheck=False)
        distances.resize(found, refcheck=False)
        self._parts.setdefault(block.start, []).append((keys, distances))
        self._lengths[block.start] = len(radii)
        return work

    def subset(self, queries: slice | Array) -> "WithinCollector":
        """Return an empty collector that asks the same of some of the queries."""
        return WithinCollector(self._radii[queries], self._n_rows)

    def answer(self) -> Neighborhoods:
        """Return the neighbours, once every block is collected."""
        firsts = sorted(self._parts)
        ends = np.cumsum([sum(len(keys) for keys, _ in self._parts[first]) for first in firsts])
        total = int(ends[-1])
        starts = np.zeros(len(self._radii) + 1, np.int64)
        answer = Neighborhoods(np.empty(total), np.empty(total, np.int64), starts)

        def assemble(position: int) -> None:
            first, end = firsts[position], ends[position]
            keys, distances = map(np.concatenate, zip(*self._parts.pop(first), strict=True))
            start, length = end - len(keys), self._lengths[first]
            if (keys[1:] > keys[:-1]).all():  # as the routes that visit every pair leave them
                answer.distances[start:end] = distances
            else:
                order = _sort_keys(keys, length * self._n_rows)
                distances.take(order, out=answer.distances[start:end], mode="clip")
            query_keys = np.arange(length + 1) * self._n_rows
            bounds = keys.searchsorted(query_keys)
            np.subtract(keys, query_keys[:-1].repeat(np.diff(bounds)), answer.indices[start:end])
            starts[first + 1 : first + length + 1] = start + bounds[1:]

        run_tasks(assemble, range(len(firsts)), seconds=total * 1e-8)
        return answer

    def _require_room(self, found: int, n_queries: int) -> None:
        done = sum(self._lengths.values()) + n_queries
        expected = (self.n_found + found) * len(self._radii) / done
        require_memory(
            16 * expected,
            f"A list of some {expected:,.0f} neighbours within the radius",
            "Lower the radius, or query fewer rows at a time.",
        )


def sort_by_distance(neighborhoods: Neighborhoods) -> None:
    """Put each query's neighbours in order, in place, from the nearest on."""
    distances, indices, starts = neighborhoods
    cuts = np.unique(starts.searchsorted(np.arange(0, len(indices), 1 << 15), "right") - 1)
    runs = [frozen(starts[a : b + 1]) for a, b in zip(cuts, [*cuts[1:], len(starts)], strict=False)]
    run_tasks(
        lambda run: _sort_runs(distances, indices, run, SortRoom.empty()),
        runs,
        seconds=len(indices) * 2e-8,
    )


def drop_selves(neighborhoods: Neighborhoods) -> Neighborhoods:
    """Take each query's own index out of its neighbours, in place."""
    distances, indices, starts = neighborhoods
    _drop_selves(distances, indices, starts)
    return Neighborhoods(distances[: starts[-1]], indices[: starts[-1]], starts)


@kernel
def _drop_selves(distances: Array, indices: Array, starts: Array) -> None:
    kept = start = np.uint64(0)
    for query in range(len(starts) - 1):
        stop = np.uint64(starts[query + 1])
        for entry in range(start, stop):
            distances[kept], indices[kept] = distances[entry], indices[entry]
            kept += np.uint64(indices[entry] != query)
        starts[query + 1], start = kept, stop


@kernel
def _sort_runs(distances: Array, indices: Array, starts: Array, room: SortRoom) -> None:
    for run in range(len(starts) - 1):
        sort_pairs(distances, indices, starts[run], starts[run + 1], room)


@kernel
def _sort_pools(kept: KeepNearest) -> None:
    for query in range(len(kept.counts)):
        distances, indices, count = kept.distances[query], kept.indices[query], kept.counts[query]
        sort_pairs(distances, indices, as_index(0), count, kept.room)


def _sort_keys(keys: Array, key_limit: int) -> Array:
    """Sort in place and return the permutation."""
    slot_bits = len(keys).bit_length()
    if key_limit.bit_length() + slot_bits > 63:
        order = keys.argsort()
        keys[:] = keys[order]
        return order
    # Sorting plain integers that carry their own position is several times faster than argsort.
    keys <<= slot_bits
    keys |= np.arange(len(keys))
    keys.sort()
    order = keys & ((1 << slot_bits) - 1)
    keys >>= slot_bits
    return order
