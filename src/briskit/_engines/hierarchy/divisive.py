"""Splitting each cluster around its two farthest members, down to single rows.

Of equally far pairs the first is taken, and a row that is equally near to both goes with the first.
"""

from collections.abc import Callable

import numpy as np

from briskit._engines.hierarchy.dendrogram import Merges
from briskit._engines.hierarchy.pairs import Pairs
from briskit._primitives.distances import Minkowski, SquaredEuclidean
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, check_cancelled, run_tasks

_TILE_ROWS = 384
_ROUNDING = 1 + 2.0**-40


def split_all(pairs: Pairs) -> Merges:
    """Return the splits, as merges whose heights are diameters."""
    splits, small, large = [], [], [(np.arange(pairs.n_rows), np.inf)]
    while large:
        check_cancelled()
        members, outer_diameter = large.pop()
        if len(members) <= _TILE_ROWS:
            small.append(members)
            continue
        to_members = pairs.to(members)
        diameter, first, second = _farthest_pair(pairs, members, to_members, outer_diameter)
        to_first, to_second = to_members(np.array([first, second]))
        goes_second = ((to_second < to_first) | (members == second)) & (members != first)
        if diameter == 0:  # copies are halved, or they would peel off one by one
            goes_second = np.arange(len(members)) >= len(members) // 2
        sides = members[~goes_second], members[goes_second]
        splits.append(Merges(np.array([[sides[0][0], sides[1][0]]]), np.array([diameter])))
        large += [(side, diameter) for side in sides]
    seconds = pairs.space.seconds_per_query * _TILE_ROWS
    splits += run_tasks(lambda members: _split_small(pairs, members), small, seconds=seconds)
    return Merges(*(np.concatenate(parts)[::-1] for parts in zip(*splits, strict=True))).by_height()


def _farthest_pair(
    pairs: Pairs, members: Array, to_members: Callable[[Array], Array], at_most: float
) -> tuple[float, int, int]:
    """Return the diameter, and the first pair that is so far apart."""
    from_first = to_members(members[:1])[0, 1:]
    far = members[1 + from_first.argmax()]
    if from_first.max() in (at_most, 0):
        return from_first.max(), members[0], far
    radii, known = np.full(len(members), np.inf), 0.0
    if isinstance(pairs.formula, Minkowski) and not isinstance(pairs.formula, SquaredEuclidean):
        # No pair is farther apart than the sum of its distances from a central member.
        from_far = to_members(np.array([far]))[0]
        from_opposite = to_members(members[from_far.argmax(), None])[0]
        middle = members[np.maximum(from_far, from_opposite).argmin(), None]
        radii, known = to_members(middle)[0] * _ROUNDING, from_opposite.max()
    outer = np.flatnonzero(radii + radii.max() >= known)
    outer = outer[np.argsort(-radii[outer], kind="stable")]
    parts = [
        (np.sort(members[outer[b]]), radii[outer[b.start]]) for b in blocks(len(outer), _TILE_ROWS)
    ]
    tiles = [
        (rows, columns)
        for place, (rows, row_radius) in enumerate(parts)
        for columns, column_radius in parts[place:]
        if row_radius + column_radius >= known
    ]

    def farthest(tile: tuple[Array, Array]) -> tuple[float, int, int]:
        distances = pairs.between(*tile)
        if tile[0] is tile[1]:
            np.fill_diagonal(distances, -1)
        rows, columns = np.divmod(np.flatnonzero(distances == distances.max()), len(tile[1]))
        ends = np.sort([tile[0][rows], tile[1][columns]], axis=0)
        return -distances.max(), *ends[:, np.lexsort(ends[::-1])[0]]

    seconds = len(tiles) * _TILE_ROWS**2 * pairs.space.seconds_per_query / pairs.n_rows
    negated, first, second = min(run_tasks(farthest, tiles, seconds=seconds))
    return -negated, first, second


def _split_small(pairs: Pairs, members: Array) -> Merges:
    splits, distances = Merges.empty(len(members) - 1), frozen(pairs.between(members, members))
    spans = np.empty((2 * len(members), 2), np.int64)
    _split_matrix(distances, np.arange(len(members)), np.empty_like(members), spans, splits)
    return splits._replace(pairs=members[splits.pairs])


@kernel
def _split_matrix(
    distances: Array, order: Array, spare: Array, spans: Array, splits: Merges
) -> None:
    spans[0, 0], spans[0, 1], n_spans = 0, len(order), 1
    for split in range(len(order) - 1):
        start, members = spans[split, 0], order[spans[split, 0] : spans[split, 1]]
        diameter, first, second = -1.0, members[0], members[1]
        for place in range(len(members)):
            row = distances[members[place]]
            for other in members[place + 1 :]:
                if row[np.uint64(other)] > diameter:
                    diameter, first, second = row[other], members[place], other
        splits.pairs[split, 0], splits.pairs[split, 1] = first, second
        splits.heights[split], n_first, n_second = diameter, 0, 0
        for row_number in members:
            is_nearer = distances[second, row_number] < distances[first, row_number]
            if row_number == second or (is_nearer and row_number != first):
                spare[n_second], n_second = row_number, n_second + 1
            else:
                members[n_first], n_first = row_number, n_first + 1
        for place in range(n_second):
            members[n_first + place] = spare[place]
        for begin, size in (start, n_first), (start + n_first, n_second):
            if size > 1:
                spans[n_spans, 0], spans[n_spans, 1], n_spans = begin, begin + size, n_spans + 1
