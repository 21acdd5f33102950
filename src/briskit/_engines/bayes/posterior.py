"""From joint log probabilities to winners and probabilities, across rows in vectors."""

from collections.abc import Callable

import numpy as np

from briskit._primitives.elementary import exp, log
from briskit._primitives.vectors import lane_at, load, repeat, set_lanes, store, where
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks

WINNER, JOINT, LOG_PROBABILITY, PROBABILITY = range(4)
LANES = 8
IMPOSSIBLE = -1e280
"""Stands for the logarithm of 0, so that a count of 0 times it is 0."""
_BLOCK_SCORES = 1 << 16
_BLOCK_SECONDS = 5e-4

Scorer = Callable[[int, int, Array], bool]
"""Writes the scores of the rows from a start to a stop; returns False if their values are bad."""


def answer(
    score: Scorer, n_rows: int, row_seconds: float, offsets: Array, kind: int
) -> tuple[Array, bool]:
    """Return the answers for all rows, and whether every value was sound and every score finite.

    ``offsets`` are added to the scores of each class.
    """
    n_classes = len(offsets)
    out = np.empty((0 if kind == WINNER else n_rows, n_classes))
    winners = np.empty(n_rows if kind == WINNER else 0, np.intp)

    def answer_block(start: int, stop: int) -> bool:
        scores = np.empty((n_classes, -(-(stop - start) // (2 * LANES)) * 2 * LANES))
        if not score(start, stop, scores):
            return False
        return _conclude(scores, offsets, kind, start, stop, winners, out)

    row_seconds += n_classes * 3e-9
    height = max(64, int(min(_BLOCK_SCORES / n_classes, _BLOCK_SECONDS / row_seconds)))
    if n_rows <= height:
        is_sound = answer_block(0, n_rows)
    else:
        cuts, seconds = blocks(n_rows, height), n_rows * row_seconds
        is_sound = all(
            run_tasks(lambda cut: answer_block(cut.start, cut.stop), cuts, seconds=seconds)
        )
    return winners if kind == WINNER else out, is_sound


@kernel
def _conclude(
    scores: Array, offsets: Array, kind: int, start: int, stop: int, winners: Array, out: Array
) -> bool:
    n_classes, width = scores.shape
    is_finite = True
    for first in range(0, stop - start, LANES):
        n_lanes = min(LANES, stop - start - first)
        best, winner = repeat(-np.inf, LANES), repeat(0, LANES)
        for label in range(n_classes):
            x = load(scores, label * width + first, LANES)
            is_finite &= (np.int64(set_lanes(~(abs(x) < np.inf))) & ((1 << n_lanes) - 1)) == 0
            x = max(x, 1e10 * IMPOSSIBLE) + offsets[label]
            winner, best = where(x > best, label, winner), max(x, best)
            store(scores, label * width + first, x)
        if kind == WINNER:
            for lane in range(n_lanes):
                winners[start + first + lane] = lane_at(winner, lane)
            continue
        total = repeat(0.0, LANES)
        for label in range(0 if kind == JOINT else n_classes):
            share = exp(load(scores, label * width + first, LANES) - best)
            total = total + share
            if kind == PROBABILITY:
                store(scores, label * width + first, share)
        total = log(total) if kind == LOG_PROBABILITY else total
        for label in range(n_classes):
            x = load(scores, label * width + first, LANES)
            if kind != JOINT:
                x = x / total if kind == PROBABILITY else x - best - total
            store(scores, label * width + first, where(x < IMPOSSIBLE * 1e-20, -np.inf, x))
            for lane in range(n_lanes):
                out[np.uintp(start + first + lane), label] = scores[label, np.uintp(first + lane)]
    return is_finite
