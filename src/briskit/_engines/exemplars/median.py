"""The exact median of a large matrix, in one pass and without a copy."""

import math

import numpy as np

from briskit._runtime.arrays import Array
from briskit._runtime.threads import blocks, run_tasks

_BLOCK_VALUES = 1 << 16
_DEVIATIONS = 6


def matrix_median(matrix: Array) -> float:
    """Return the median of a C-ordered array, by selecting among the values near a sample's."""
    values = matrix.reshape(-1)
    if len(values) <= _BLOCK_VALUES // 4:
        return float(np.median(values))
    n_drawn = int(len(values) ** (2 / 3)) // 2
    sample = np.sort(values[np.random.default_rng(0).integers(len(values), size=n_drawn)])
    margin = _DEVIATIONS * math.isqrt(n_drawn) // 2
    low, high = sample[n_drawn // 2 - margin], sample[n_drawn // 2 + margin]

    def sift(block: slice) -> tuple[int, Array]:
        part = values[block]
        is_high_enough = part >= low
        n_below = len(part) - int(np.count_nonzero(is_high_enough))
        return n_below, part[is_high_enough & (part <= high)]

    sifted = run_tasks(sift, blocks(len(values), _BLOCK_VALUES), seconds=len(values) * 1e-9)
    near = np.concatenate([part for _, part in sifted])
    ranks = np.array([len(values) - 1, len(values)]) // 2 - sum(count for count, _ in sifted)
    if ranks[0] < 0 or ranks[1] >= len(near):
        return float(np.median(values))
    near.sort()
    return float(near[ranks].mean())
