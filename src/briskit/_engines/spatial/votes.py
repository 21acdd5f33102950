"""Predictions from lists of neighbours."""

from typing import NamedTuple

import numpy as np

from briskit._primitives.vectors import first_lane, reinterpret, repeat
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel

_EXPONENT_BITS = 0x7FF << 52


class Ballots(NamedTuple):
    """For each query, its neighbours and what each one's vote is worth."""

    indices: Array
    values: Array
    """The weights, or the distances if they are to be inverted; unused if votes are equal."""
    k: int
    """How many of the leading neighbours vote."""
    are_equal: bool
    are_inverted: bool


@kernel(inline=True)
def _weight(ballots: Ballots, query: int, rank: int) -> float:
    if ballots.are_equal:
        return 1.0
    value = ballots.values[query, rank]
    if not ballots.are_inverted:
        return value
    # Exact matches share the whole vote, and so do neighbours that are all infinitely far.
    nearest = ballots.values[query, 0]
    if nearest == 0 or nearest == np.inf:
        return 1.0 if value == nearest else 0.0
    # A power of two near the least distance keeps the weights in range, and changes no digit.
    unit = first_lane(reinterpret(reinterpret(repeat(nearest, 1)) & _EXPONENT_BITS))
    return (unit if unit else nearest) / value


@kernel
def elect(ballots: Ballots, labels: Array, tally: Array, winners: Array) -> None:
    """Write each query's heaviest label, the lowest on a tie. ``tally`` is zeros, one a label."""
    for query in range(len(winners)):
        voters = ballots.indices[query]
        for rank in range(ballots.k):
            tally[labels[voters[rank]]] += _weight(ballots, query, rank)
        winner, most = labels[voters[0]], -np.inf
        for rank in range(ballots.k):
            label = labels[voters[rank]]
            leads = (tally[label] > most) | ((tally[label] == most) & (label < winner))
            winner, most = (label, tally[label]) if leads else (winner, most)
        for rank in range(ballots.k):
            tally[labels[voters[rank]]] = 0
        winners[query] = winner


@kernel
def share_votes(ballots: Ballots, labels: Array, shares: Array) -> None:
    """Write each label's share of each query's votes into ``shares``, which starts as zeros."""
    for query in range(len(shares)):
        tally, total = shares[query], 0.0
        for rank in range(ballots.k):
            tally[labels[ballots.indices[query, rank]]] += _weight(ballots, query, rank)
        for label in range(len(tally)):
            total += tally[label]
        for label in range(len(tally)):
            tally[label] /= total


@kernel
def average_targets(ballots: Ballots, targets: Array, means: Array) -> None:
    """Write the weighted mean of the neighbours' targets into ``means``, which starts as zeros."""
    for query in range(len(means)):
        mean, total = means[query], 0.0
        for rank in range(ballots.k):
            weight, target = _weight(ballots, query, rank), targets[ballots.indices[query, rank]]
            total += weight
            for output in range(len(mean)):
                mean[output] += weight * target[output]
        for output in range(len(mean)):
            mean[output] /= total
