"""Disjoint sets that several threads may join at once.

``parents`` starts as ``arange``. A set's root is always its lowest member, so the outcome does not
depend on the order of the joins.
"""

from typing import Any

import numpy as np
from numba import types

from briskit._primitives.vectors import primitive
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel


@primitive
def replace_if(array: Any, position: Any, expected: Any, value: Any) -> Any:
    """Atomically replace a value if it is as expected, and return whether it was.

    Every thread sees this before anything that follows it.
    """

    def generate(context: Any, builder: Any, values: Any, offset: Any, old: Any, new: Any) -> Any:
        address = builder.gep(context.make_array(array)(context, builder, values).data, [offset])
        old = context.cast(builder, old, expected, array.dtype)
        new = context.cast(builder, new, value, array.dtype)
        return builder.extract_value(builder.cmpxchg(address, old, new, "seq_cst"), 1)

    return types.boolean, generate


@kernel(inline=True)
def find_root(parents: Array, member: int) -> int:
    """Return the root of a member's set."""
    parent = parents[np.uint64(member)]
    above = parents[np.uint64(parent)]
    while above != parent:
        parents[np.uint64(member)] = above  # racing writers all store some ancestor
        member, parent, above = parent, above, parents[np.uint64(above)]
    return parent


@kernel(inline=True)
def join_sets(parents: Array, first: int, second: int) -> int:
    """Join the sets of two members, and return a recent root of the whole."""
    while True:
        first, second = find_root(parents, first), find_root(parents, second)
        low, high = min(first, second), max(first, second)
        if low == high or replace_if(parents, high, high, low):
            return low


@kernel
def flatten_sets(parents: Array) -> None:
    """Make every member's parent its root."""
    for member in range(len(parents)):
        parents[member] = parents[np.uint64(parents[member])]
