"""The products and solvers under the decompositions, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from briskit._engines.svd.bases import extend, orthonormalise
from briskit._engines.svd.block_products import multiply
from briskit._engines.svd.matrix import Table
from briskit._engines.svd.randomized import randomized_axes
from briskit._engines.svd.sparse_products import SparseProducts


@pytest.mark.parametrize("width", [0, 1, 3, 8, 9, 16, 37])
@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_sparse_products_are_scipys(width, layout):
    rng = np.random.default_rng(0)
    X = sparse.random_array((30_000, 400), density=0.004, format=layout, rng=rng)
    products, right, left = SparseProducts(X), rng.random((400, width)), rng.random((30_000, width))
    assert_allclose(products.times(right), X @ right)
    assert_allclose(products.transposed_times(left), X.T @ left)
    assert_allclose(products.there_and_back(right, transposed_first=False), X.T @ (X @ right))
    assert_allclose(products.there_and_back(left, transposed_first=True), X @ (X.T @ left))


@pytest.mark.parametrize("shape", [(9000, 7), (700, 90), (90, 700)])
@pytest.mark.parametrize("form", [np.array, np.asfortranarray, sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("offset", [0, 2.0**30])
def test_centred_products_lose_nothing_to_an_offset(shape, form, offset):
    rng = np.random.default_rng(0)
    X = rng.integers(1, 9, shape) * (rng.random(shape) < 0.3) + np.eye(shape[1])[2]
    centred = X - X.mean(axis=0)
    X[:, 2] += offset
    matrix, tall = Table(form(X), centre=True).matrix(), max(centred, centred.T, key=len)
    right, left, short = (rng.random((size, 5)) for size in (*shape[::-1], min(shape)))
    assert_allclose(matrix.times(right), centred @ right, atol=1e-9)
    assert_allclose(matrix.transposed_times(left), centred.T @ left, atol=1e-9)
    assert_allclose(matrix.gram(), tall.T @ tall, atol=1e-8)
    assert_allclose(matrix.normal(short), tall.T @ tall @ short, atol=1e-8)


@pytest.mark.parametrize("smallest", [1, 1e-4, 1e-12, 0])
def test_bases_are_orthonormal_however_dependent_the_vectors(smallest):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(900, 6)) * [1, 1, 1, 1, smallest, smallest] @ rng.normal(size=(6, 6))
    basis, triangle = orthonormalise(vectors)
    assert_allclose(basis @ triangle, vectors, atol=1e-11)
    whole = np.c_[basis, extend(basis, np.c_[vectors, np.zeros(900)])]
    assert_allclose(whole.T @ whole, np.eye(13), atol=1e-12)


def test_a_basis_grows_again_and_again_from_vectors_that_add_nothing():
    basis = np.eye(900, 2)
    for _ in range(8):
        basis = np.c_[basis, extend(basis, np.zeros((900, 2)))]
    assert_allclose(basis.T @ basis, np.eye(18), atol=1e-12)


@pytest.mark.parametrize("shape", [(1000, 300), (300, 1000)])
@pytest.mark.parametrize("decay", [0.7, 0.1])
def test_randomized_axes_find_a_planted_spectrum(shape, decay):
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.normal(size=(size, 60)))[0] for size in shape)
    values = decay ** np.arange(60)
    X = left * values @ right.T
    axes = randomized_axes(Table(X, centre=False), 8, 10, 5, seed=0)
    assert_allclose(axes.values, values[:8], rtol=1e-8)
    assert_allclose(np.abs(axes.vectors @ right[:, :8]), np.eye(8), atol=1e-7)
    assert_allclose(axes.scores, X @ axes.vectors.T, atol=1e-13)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_block_products_of_any_layout(dtype):
    whole = np.random.default_rng(0).integers(-9, 9, (300, 260)).astype(dtype)
    views = [
        whole[:131, :131].copy(),
        whole[5:136, 7:138],
        whole.T[:131, 3:134],
        whole[:262:2, :131],
        whole[131:0:-1, :131],
        whole[:131, 131:0:-1],
        np.broadcast_to(whole[0, :131], (131, 131)),
    ]
    for left in views:
        for right in views:
            np.testing.assert_array_equal(multiply(left, right[:, :77]), left @ right[:, :77])
