"""Random numbers for kernels, by the SplitMix64 method.

A number depends only on its seed and its position in the stream, so there is no state to share
and the order in which threads ask does not matter. Seeds are int64.
"""

from typing import Any

import numpy as np

from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel

_GOLDEN_STEP = np.uint64(0x9E3779B97F4A7C15)


@kernel(inline=True)
def _random_bits(seed: int, position: int) -> Any:
    bits = np.uint64(seed) + np.uint64(position + 1) * _GOLDEN_STEP
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel(inline=True)
def child_seed(seed: int, position: int) -> int:
    """Return the seed of another stream, such as that of one tree, node or epoch."""
    return int(np.int64(_random_bits(seed, position)))


@kernel(inline=True)
def random_fraction(seed: int, position: int) -> float:
    """Return a uniform number in [0, 1)."""
    return np.int64(_random_bits(seed, position) >> np.uint64(11)) * 2.0**-53


@kernel(inline=True)
def random_below(seed: int, position: int, limit: int) -> int:
    """Return a uniform integer in [0, limit)."""
    return int(random_fraction(seed, position) * limit)


@kernel
def shuffle(values: Array, seed: int) -> None:
    """Put the values in a uniformly random order."""
    for last in range(len(values) - 1, 0, -1):
        other = np.uint64(random_below(seed, last, last + 1))
        values[last], values[other] = values[other], values[last]
