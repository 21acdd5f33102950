import numpy as np
import pytest

from briskit._primitives import elementary
from briskit._primitives.vectors import load, store
from briskit._runtime.compiler import kernel


@kernel
def apply_all(x, out):
    for start in range(0, len(x), 8):
        values = load(x, start, 8)
        store(out[0], start, elementary.exp(values))
        store(out[1], start, elementary.exp2(values))
        store(out[2], start, elementary.log(values))
        store(out[3], start, elementary.log2(values))
        store(out[4], start, elementary.log1p(values))


NAMES = ["exp", "exp2", "log", "log2", "log1p"]


def ours(name, x):
    out = np.empty((len(NAMES), len(x)), x.dtype)
    apply_all(x, out)
    return out[NAMES.index(name)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", NAMES)
def test_within_a_few_units_in_the_last_place(name, dtype):
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    wide = rng.uniform(info.minexp + 2, info.maxexp - 2, 4000)
    near = rng.uniform(-1, 1, 4000) * 10 ** rng.uniform(-6, 0, 4000)
    x = {
        "exp": np.r_[wide * np.log(2), near],
        "exp2": np.r_[wide, near],
        "log1p": np.r_[2**wide, near],
    }.get(name, np.r_[2**wide, 1 + near]).astype(dtype)
    true = getattr(np, name)(x.astype(np.longdouble))
    np.testing.assert_allclose(ours(name, x), true, rtol=4 * info.eps)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["exp", "exp2"])
def test_exponentials_at_the_ends(name, dtype):
    x = np.array([0, -np.inf, np.inf, np.nan, -2000, 2000, -1e30, 1e30], dtype)
    np.testing.assert_array_equal(ours(name, x), [1, 0, np.inf, np.nan, 0, np.inf, 0, np.inf])
