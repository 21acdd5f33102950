"""Each cluster's sums, which are corrected for the rows that change cluster."""

from typing import Any, NamedTuple

import numpy as np

from briskit._primitives.vectors import load, set_lanes, take_lane
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks

_LANES = 64
_BLOCK_VALUES = 1 << 20
_MOST_PARTS = 16


class Sums(NamedTuple):
    """For each cluster, the weighted sum of a term of its rows, their weight and their number."""

    terms: Array
    weights: Array
    counts: Array

    @classmethod
    def zeros(cls, shape: tuple[int, ...]) -> "Sums":
        """Return the sums of no rows, for centres of this shape."""
        # One padded buffer, since small arrays of two threads could share a cache line.
        (k, n_columns), padding = shape, 16
        buffer = np.zeros(k * (n_columns + 2) + 2 * padding)[padding:-padding]
        return cls(buffer[2 * k :].reshape(shape), buffer[:k], buffer[k : 2 * k].view(np.int64))

    def add(self, other: "Sums") -> None:
        """Add the sums of other rows."""
        for mine, theirs in zip(self, other, strict=True):
            mine += theirs


def sum_moves(
    terms: Any, n_stored: int, labels: Array, wanted: Array, weights: Array, shape: tuple[int, ...]
) -> Sums | None:
    """Change the labels, which are -1 for none, to those wanted. Return any change in the sums.

    ``terms`` is a kernel type whose ``add_term`` adds one row's weighted term to a line.
    """
    wanted, weights, n_rows = frozen(wanted), frozen(weights), len(labels)

    def sum_part(part: slice) -> tuple[Sums, int]:
        sums = Sums.zeros(shape)
        return sums, _sum_moves(terms, part.start, part.stop, labels, wanted, weights, sums)

    work = n_stored + 8 * n_rows
    n_parts = min(work // max(_BLOCK_VALUES, 24 * shape[0] * shape[1]) + 1, _MOST_PARTS)
    if n_parts == 1:
        sums, n_moved = sum_part(slice(0, n_rows))
        return sums if n_moved else None
    n_parts = 1 << (n_parts.bit_length() - 1)
    parts = run_tasks(sum_part, blocks(n_rows, -(-n_rows // n_parts)), seconds=work * 1e-10)
    changes = [sums for sums, n_moved in parts if n_moved]
    for sums in changes[1:]:
        changes[0].add(sums)
    return changes[0] if changes else None


@kernel
def _sum_moves(
    terms: Any, start: int, stop: int, labels: Array, wanted: Array, weights: Array, sums: Sums
) -> int:
    n_moved = 0
    for first in range(start, stop, _LANES):
        if first + _LANES <= stop:
            lanes = ~set_lanes(load(labels, first, _LANES) == load(wanted, first, _LANES))
        else:
            lanes = np.uint64((1 << (stop - first)) - 1)
        while lanes:
            lane, lanes = take_lane(lanes)
            row = np.uint64(first + lane)
            if labels[row] != wanted[row]:
                if labels[row] >= 0:
                    _add_row(terms, row, np.uint32(labels[row]), -1, weights, sums)
                _add_row(terms, row, np.uint32(wanted[row]), 1, weights, sums)
                labels[row], n_moved = wanted[row], n_moved + 1
    return n_moved


@kernel(inline=True)
def _add_row(terms: Any, row: Any, cluster: Any, sign: int, weights: Array, sums: Sums) -> None:
    terms.add_term(row, cluster, sign * weights[row], sums.terms[cluster])
    sums.weights[cluster] += sign * weights[row]
    sums.counts[cluster] += sign
