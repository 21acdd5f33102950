"""Sorting of distinct words, each a key above a 32-bit position."""

from typing import Any

import numpy as np

from briskit._engines.trees.workspace import RADIX_BITS, WIDE_LANES
from briskit._primitives.vectors import convert, load, repeat, store, where
from briskit._primitives.words import bit_length
from briskit._runtime.compiler import kernel

POSITION = 0xFFFFFFFF
_FEW_WORDS = 56


@kernel(inner=True)
def sort_words(work: Any, count: int, highest_key: int) -> int:
    """Sort the first words, whose positions ascend, and return where they now start."""
    words, counts = work.words, work.digit_counts
    source, target = 0, len(words) // 2
    if count <= _FEW_WORDS:
        for first in range(0, count, WIDE_LANES):
            mine, n_below = load(words, first, WIDE_LANES), repeat(0, WIDE_LANES)
            for i in range(count):
                n_below = n_below - where(mine > words[i], repeat(-1, mine), 0)
            store(counts, first, convert(n_below, np.int32))
        for i in range(count):
            words[target + counts[i]] = words[i]
        return target
    n_bits, most_bits = bit_length(highest_key), min(RADIX_BITS, bit_length(count))
    n_passes = max(1, (n_bits + most_bits - 1) // most_bits)
    digit_bits = (n_bits + n_passes - 1) // n_passes
    mask = (1 << digit_bits) - 1
    for number in range(n_passes):
        shift = 32 + number * digit_bits
        for digit in range(mask + 1):
            counts[digit] = 0
        for i in range(source, source + count):
            counts[words[i] >> shift & mask] += 1
        total = 0
        for digit in range(mask + 1):
            total, counts[digit] = total + counts[digit], total
        for i in range(source, source + count):
            word = words[i]
            place = counts[word >> shift & mask]
            counts[word >> shift & mask] = place + 1
            words[target + place] = word
        source, target = target, source
    return source
