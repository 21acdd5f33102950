import numpy as np
import pytest

from briskit._primitives.gemm import gemm
from briskit._runtime.compiler import kernel


@kernel
def multiply(shape, left, right, out):
    gemm(shape, left, right, out)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_product_is_exact_and_writes_nothing_else(dtype):
    rng = np.random.default_rng(0)
    for _ in range(80):
        m, n, k = (int(np.exp(rng.uniform(0, 6.2))) for _ in range(3))
        turns_left, turns_right, adds = rng.integers(2, size=3).tolist()
        A, B, out = (
            rng.integers(-9, 9, shape).astype(dtype) for shape in [(m, k), (k, n), (m, n + 3)]
        )
        wanted = out.copy()
        wanted[:, :n] = A @ B + adds * out[:, :n]
        left, right = (A.T if turns_left else A).copy(), (B.T if turns_right else B).copy()
        operands = (left, left.shape[1], turns_left), (right, right.shape[1], turns_right)
        multiply((m, n, k), *operands, (out, n + 3, adds))
        np.testing.assert_array_equal(out, wanted)
