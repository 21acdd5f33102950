"""The absolute error, whose best constant is the weighted median.

The node's rows are linked in the order of their targets. Unlinking them one by one, in the order
of a column, moves the median only a step or so each time, and so gives the loss of every split.

In rows of ``stride + 2``, ``links`` holds the previous rank, the next rank, and then for
each output each row's rank. ``median_table`` holds each split's loss, left median and right median,
and then for each output the weights and the targets by rank. Ranks start at 1.
"""

from typing import Any

import numpy as np

from briskit._engines.trees.sorting import POSITION, sort_words
from briskit._runtime.compiler import kernel

_HALVES_TIE = 2.0**-44


@kernel(inner=True)
def summarise_medians(work: Any, output: int) -> tuple[float, float]:
    """Rank the node's targets in one output, and return their loss and their median."""
    node, targets, rows, words = work.node, work.targets, work.rows, work.words
    table, length, first = work.median_table, node.stride + 2, output * work.columns.n_rows
    at_weights, at_targets = (3 + 2 * output) * length, (4 + 2 * output) * length
    for i in range(node.size):
        words[i] = np.int64(targets.codes[first + rows[i]]) << 32 | i
    at = sort_words(work, node.size, len(targets.codes))
    low = high = np.nan
    total, half, tie = 0.0, node.weight / 2, node.weight * _HALVES_TIE
    for rank in range(1, node.size + 1):
        i = words[at + rank - 1] & POSITION
        work.links[(2 + output) * length + i] = rank
        table[at_weights + rank] = work.weights[i]
        table[at_targets + rank] = target = targets.numbers[first + rows[i]]
        total += work.weights[i]
        low = target if np.isnan(low) and total >= half - tie else low
        high = target if np.isnan(high) and total > half + tie else high
    median, loss = low / 2 + high / 2, 0.0
    for rank in range(1, node.size + 1):
        table[at_targets + rank] -= median
        loss += table[at_weights + rank] * abs(table[at_targets + rank])
    node.offset = median
    return loss, median


@kernel(inner=True)
def rate_median_splits(work: Any, at: int) -> None:
    """Tabulate every split of all the node's rows, whose sorted words start at ``at``."""
    for n_left in range(work.node.size + 1):
        work.median_table[n_left] = 0
    for side in range(2 * work.targets.n_outputs):
        _unlink_rows(work, at, side >> 1, side & 1)


@kernel(inline=True)
def _unlink_rows(work: Any, at: int, output: int, is_right: int) -> None:
    """Add one side's loss to that of each split, as that side shrinks from the whole node."""
    size, length, links, table = work.node.size, work.node.stride + 2, work.links, work.median_table
    at_weights, at_targets = (3 + 2 * output) * length, (4 + 2 * output) * length
    weight = total = weight_below = total_below = 0.0
    for rank in range(1, size + 1):
        links[rank], links[length + rank] = rank - 1, rank + 1
        weight += table[at_weights + rank]
        total += table[at_weights + rank] * table[at_targets + rank]
    links[size + 1] = size
    middle, tie = 1, weight * _HALVES_TIE
    for step in range(1, size):
        position = work.words[at + (step - 1 if is_right else size - step)] & POSITION
        rank = links[(2 + output) * length + position]
        before, after, lost = links[rank], links[length + rank], table[at_weights + rank]
        links[length + before], links[after] = after, before
        weight, total = weight - lost, total - lost * table[at_targets + rank]
        lost *= rank < middle
        weight_below -= lost
        total_below -= lost * table[at_targets + rank]
        middle = after if rank == middle else middle
        while links[middle] and (middle > size or weight_below >= weight / 2 - tie):
            middle = links[middle]
            weight_below -= table[at_weights + middle]
            total_below -= table[at_weights + middle] * table[at_targets + middle]
        while (
            weight_below + table[at_weights + middle] < weight / 2 - tie
            and links[length + middle] <= size
        ):
            weight_below += table[at_weights + middle]
            total_below += table[at_weights + middle] * table[at_targets + middle]
            middle = links[length + middle]
        median, n_left = table[at_targets + middle], step if is_right else size - step
        table[n_left] += total - 2 * total_below + median * (2 * weight_below - weight)
        if weight_below + table[at_weights + middle] <= weight / 2 + tie:
            median = median / 2 + table[at_targets + min(links[length + middle], size)] / 2
        table[(1 + is_right) * length + n_left] = median
