from collections import Counter

import numpy as np
from scipy.stats import chisquare

from briskit._primitives.random import child_seed, random_below, shuffle
from briskit._runtime.compiler import kernel


@kernel
def draw(seed, children, below_seven):
    for position in range(len(children)):
        children[position] = child_seed(seed, position)
        below_seven[position] = random_below(seed, position, 7)


def stream(seed, length):
    children, below_seven = np.empty((2, length), np.int64)
    draw(seed, children, below_seven)
    return children.view(np.uint64), below_seven


def test_stream_is_splitmix64():
    assert stream(0, 2)[0].tolist() == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]


def test_neighbouring_seeds_give_uniform_independent_integers():
    pairs = stream(1, 50_000)[1] * 7 + stream(2, 50_000)[1]
    assert chisquare(np.bincount(pairs, minlength=49)).pvalue > 0.001
    assert pairs.max() == 48


def test_every_order_is_equally_likely():
    orders = Counter()
    for seed in range(6000):
        values = np.arange(4)
        shuffle(values, seed)
        orders[tuple(values)] += 1
    assert len(orders) == 24
    assert chisquare(list(orders.values())).pvalue > 0.001
