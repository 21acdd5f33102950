import numpy as np
import pytest

from briskit._primitives.integer_dot import add_byte_dot, add_pair_dot
from briskit._primitives.tiles import PANEL_BYTES
from briskit._primitives.vectors import (
    largest_lane,
    load,
    prefetch,
    smallest_lane,
    store,
    sum_lanes,
)
from briskit._runtime.compiler import kernel

WORDS = PANEL_BYTES // 4


@kernel
def reduce_negated(values):
    prefetch(values, 1 << 40)
    vector = -load(values, 0, 16)
    return sum_lanes(vector), smallest_lane(vector), largest_lane(vector)


@kernel
def dot_both_ways(totals, a, b, out):
    total, x, y = load(totals, 0, WORDS), load(a, 0, WORDS), load(b, 0, WORDS)
    store(out[0], 0, add_pair_dot(total, x, y))
    store(out[1], 0, add_byte_dot(total, x, y))


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_reductions(dtype):
    values = np.random.default_rng(0).integers(-99, 99, 16).astype(dtype)
    assert reduce_negated(values) == (-values.sum(), -values.max(), -values.min())


def test_integer_dots():
    totals, a, b = np.random.default_rng(0).integers(-(2**30), 2**30, (3, WORDS), np.int32)
    out = np.empty((2, WORDS), np.int32)
    dot_both_ways(totals, a, b, out)
    for got, (left, right) in zip(out, [("i2", "i2"), ("u1", "i1")], strict=True):
        products = a.view(left).astype(np.int32) * b.view(right)
        np.testing.assert_array_equal(got, totals + products.reshape(WORDS, -1).sum(1, np.int32))
