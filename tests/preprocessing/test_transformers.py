"""What holds for every transformer, on each route that an input's size and layout can take."""

import numpy as np
import pandas as pd
import pytest
import sklearn.preprocessing
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone
from sklearn.utils import estimator_checks

from briskit.preprocessing import MinMaxScaler, Normalizer, PolynomialFeatures, StandardScaler

SAME_WIDTH = [StandardScaler(), MinMaxScaler(), *map(Normalizer, ["l1", "l2", "max"])]
ALL = [*SAME_WIDTH, StandardScaler(with_mean=False), PolynomialFeatures()]
LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "strided C": lambda X: X.repeat(2, axis=1)[:, ::2],
    "reversed F": lambda X: np.asfortranarray(X[::-1])[::-1],
    "integers": lambda X: X.astype(np.int16),
    "frame": pd.DataFrame,
}


def whole_numbers(*shape):
    return np.random.default_rng(0).integers(-99, 99, shape).astype(float)


@pytest.mark.parametrize("transformer", SAME_WIDTH, ids=repr)
@pytest.mark.parametrize("shape", [(1, 1), (33, 5), (700, 13), (270_001, 2), (530, 601)])
def test_any_layout_matches_scikit_learn(transformer, shape):
    X, name = whole_numbers(*shape), type(transformer).__name__
    want = getattr(sklearn.preprocessing, name)(**transformer.get_params()).fit_transform(X)
    for label, layout in LAYOUTS.items():
        for copy in (True, False):
            got = clone(transformer).set_params(copy=copy).fit_transform(layout(X.copy()))
            assert np.abs(got - want).max() < 1e-12, label


@pytest.mark.parametrize("transformer", [StandardScaler(with_mean=False), Normalizer()], ids=repr)
def test_large_sparse_input_equals_dense(transformer):
    X = np.maximum(whole_numbers(20_000, 40), 0)
    got = clone(transformer).fit_transform(sparse.csr_array(X))
    assert_allclose(got.toarray(), clone(transformer).fit_transform(X), rtol=1e-12)


@pytest.mark.parametrize(
    ("transformer", "container"),
    [(each, layout) for each in SAME_WIDTH for layout in (np.array, np.asfortranarray)]
    + [(each, sparse.csr_array) for each in (Normalizer(), StandardScaler(with_mean=False))],
)
def test_only_copy_false_overwrites(transformer, container):
    def stored(matrix):
        return matrix.data if sparse.issparse(matrix) else matrix

    X, original = (container(whole_numbers(40, 3)) for _ in range(2))
    want = clone(transformer).fit_transform(X)
    in_place = clone(transformer).set_params(copy=False).fit(X)
    assert_array_equal(stored(X), stored(original))

    stored(original).setflags(write=False)
    assert_array_equal(stored(in_place.transform(original)), stored(want))
    assert np.shares_memory(stored(in_place.transform(X)), stored(X))
    assert_array_equal(stored(X), stored(want))


@pytest.mark.parametrize("transformer", SAME_WIDTH, ids=repr)
def test_refused_input_is_not_overwritten(transformer):
    fitted, X = clone(transformer).set_params(copy=False).fit(np.eye(2)), [[3, 4], [np.inf, 1]]
    values = np.array(X)
    with pytest.raises(ValueError, match="infinity"):
        fitted.transform(values)
    assert_array_equal(values, X)


@pytest.mark.parametrize("transformer", ALL, ids=repr)
@pytest.mark.parametrize("n_rows", [2, 70_000])
@pytest.mark.parametrize("container", [np.array, np.asfortranarray, sparse.csr_array])
def test_non_finite_values_are_named(transformer, n_rows, container):
    tags = transformer.__sklearn_tags__().input_tags
    if container is sparse.csr_array and not tags.sparse:
        container = pd.DataFrame
    X = whole_numbers(n_rows, 4)
    fitted = clone(transformer).fit(X)
    for value, word in [(-np.inf, "infinity"), (np.nan, "NaN")][: 1 if tags.allow_nan else 2]:
        X[-1, 2] = value
        for method in (fitted.fit, fitted.transform, fitted.fit_transform):
            with pytest.raises(ValueError, match=f"{word} in column 2"):
                method(container(X))


@pytest.mark.parametrize("transformer", ALL, ids=repr)
def test_fit_transform_uses_a_subclass_transform(transformer):
    class Listing(type(transformer)):
        def transform(self, X):
            return super().transform(X).tolist()

    X = whole_numbers(5, 2)
    got = Listing(**transformer.get_params()).fit_transform(X)
    assert isinstance(got, list)
    assert_array_equal(got, clone(transformer).fit_transform(X))


@pytest.mark.parametrize("transformer", ALL, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ],
)
@pytest.mark.filterwarnings("ignore:X .* feature names")
def test_frames_out(transformer, check):
    check(type(transformer).__name__, transformer)


@pytest.mark.parametrize("transformer", SAME_WIDTH, ids=repr)
def test_half_precision_is_computed_in_full_and_rounded_once(transformer):
    X = whole_numbers(50, 3) * 256
    result = clone(transformer).fit_transform(X.astype(np.float16))
    expected = clone(transformer).fit_transform(X).astype(np.float16)
    assert_array_equal(result, expected, strict=True)


@pytest.mark.parametrize("transformer", [Normalizer(), StandardScaler(with_mean=False)], ids=repr)
def test_sparse_rows_that_are_overwritten_are_the_result(transformer):
    X = sparse.csr_array(whole_numbers(5, 3))
    expected = clone(transformer).fit_transform(X.toarray())
    assert clone(transformer).set_params(copy=False).fit_transform(X) is X
    assert_allclose(X.toarray(), expected)


@pytest.mark.parametrize("transformer", [Normalizer(), StandardScaler(with_mean=False)], ids=repr)
@pytest.mark.parametrize(
    "indices", [[2, 0, 1, 1, 0], [2, 0, 2, 1, 0]], ids=["distinct", "repeated"]
)
@pytest.mark.parametrize("dtype", [float, int])
def test_sparse_indices_may_be_out_of_order(transformer, indices, dtype):
    X = sparse.csr_array((np.array([1, 2, 3, 4, 5], dtype), indices, [0, 3, 5]))
    dense, result = X.toarray(), clone(transformer).fit_transform(X)
    result.sort_indices()
    assert_allclose(result.toarray(), clone(transformer).fit_transform(dense))
    assert (X.indices.tolist(), X.data.tolist()) == (indices, [1, 2, 3, 4, 5])
