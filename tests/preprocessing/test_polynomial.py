import pickle
from itertools import combinations, combinations_with_replacement

import numpy as np
import pytest
import sklearn.preprocessing
from numpy.testing import assert_array_equal
from scipy import sparse

from briskit.preprocessing import PolynomialFeatures


def small_integers(*shape):
    """Their products are exact, in whatever order they are formed."""
    return np.random.default_rng(0).choice([0.0, 0, -2, 1, 3, 5], shape)


def naive(X, degree, interaction_only=False, include_bias=True):
    lowest, highest = (1, degree) if isinstance(degree, int) else degree
    choose = combinations if interaction_only else combinations_with_replacement
    degrees = [0] * include_bias + list(range(max(lowest, 1), highest + 1))
    products = [X[:, list(c)].prod(axis=1) for d in degrees for c in choose(range(X.shape[1]), d)]
    return np.array(products, X.dtype).reshape(-1, len(X)).T


def assert_every_route(X, **options):
    want = naive(X, **options)
    for order in "CF":
        got = PolynomialFeatures(order=order, **options).fit_transform(X)
        assert got.flags[order]
        assert_array_equal(got, want, strict=True)
    for container in (sparse.csr_array, sparse.csc_matrix):
        got = PolynomialFeatures(**options).fit_transform(container(X))
        assert got.format == container(X).format
        assert got.has_canonical_format
        assert_array_equal(got.toarray(), want, strict=True)


@pytest.mark.parametrize("degree", [1, 2, 3, 5, (0, 2), (2, 2), (2, 4), (4, 5)])
@pytest.mark.parametrize("interaction_only", [False, True])
@pytest.mark.parametrize("include_bias", [False, True])
@pytest.mark.parametrize("n_columns", [1, 3, 6])
def test_matches_naive_products(degree, interaction_only, include_bias, n_columns):
    options = {"interaction_only": interaction_only, "include_bias": include_bias}
    assert_every_route(small_integers(37, n_columns), degree=degree, **options)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("shape", "degree"), [((2_500, 30), 2), ((900, 14), (2, 3)), ((3, 400), 2), ((5, 3), 0)]
)
def test_large_and_small_outputs(shape, degree, dtype):
    assert_every_route(small_integers(*shape).astype(dtype), degree=degree)


@pytest.mark.parametrize("options", [{"degree": 3}, {"degree": (2, 3), "interaction_only": True}])
def test_attributes_match_scikit_learn(options):
    X, names = small_integers(4, 3), ["a", "b", "c d"]
    ours = pickle.loads(pickle.dumps(PolynomialFeatures(**options).fit(X)))
    theirs = sklearn.preprocessing.PolynomialFeatures(**options).fit(X)
    assert ours.n_output_features_ == theirs.n_output_features_
    assert_array_equal(ours.powers_, theirs.powers_, strict=True)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out(), strict=True)
    assert_array_equal(ours.get_feature_names_out(names), theirs.get_feature_names_out(names))


def test_sparse_columns_beyond_32_bits():
    p = 100_000
    X = sparse.csr_array(([2.0, 3.0], [0, p - 1], [0, 2]), shape=(1, p))
    got = PolynomialFeatures().fit_transform(X)
    assert got.shape == (1, (p + 1) * (p + 2) // 2)
    assert_array_equal(got.indices, [0, 1, p, p + 1, 2 * p, got.shape[1] - 1])
    assert_array_equal(got.data, [1, 2, 3, 4, 6, 9])


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_outputs_that_cannot_fit_are_refused(container):
    X = container(np.ones((2, 1000)))
    with pytest.raises(MemoryError, match=r"GB.*Lower the degree"):
        PolynomialFeatures(6).fit_transform(X)
    with pytest.raises(ValueError, match="too many columns"):
        PolynomialFeatures(9).fit(X)


@pytest.mark.parametrize("degree", [-1, 1.5, (3, 2), (1, 2, 3), (-1, 2), "2", 0, (0, 0)])
def test_bad_degree(degree):
    with pytest.raises(ValueError, match="degree"):
        PolynomialFeatures(degree, include_bias=False).fit([[1]])


@pytest.mark.parametrize("damage", [{"n_features_in_": 2}, {"_form": [0, 2]}, {"_form": None}])
def test_damaged_state_is_refused(damage):
    state = PolynomialFeatures().fit(np.eye(3)).__getstate__()
    with pytest.raises(ValueError, match="damaged"):
        PolynomialFeatures().__setstate__(state | damage)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("n_rows", [1, 20_000])
@pytest.mark.parametrize(("dtype", "large"), [(np.float32, 1e19), (np.float64, 1e154)])
def test_products_that_overflow_are_refused(form, n_rows, dtype, large):
    X = np.tile(np.array([-large, 2], dtype), (n_rows, 1))
    assert PolynomialFeatures().fit_transform(form(X)).max() == X[0, 0] * X[0, 0]
    with pytest.raises(ValueError, match=f"too large for {np.dtype(dtype)}"):
        PolynomialFeatures().fit_transform(form(2 * X))
