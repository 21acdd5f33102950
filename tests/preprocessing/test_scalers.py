import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.preprocessing
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from briskit.preprocessing import MinMaxScaler, StandardScaler

TEXTBOOK = [[4, 1, 2, 2], [1, 3, 9, 3], [5, 7, 5, 1]]
SCALERS = [
    StandardScaler(),
    StandardScaler(with_mean=False),
    StandardScaler(with_std=False),
    StandardScaler(with_mean=False, with_std=False),
    MinMaxScaler(),
    MinMaxScaler((-3, 2.5), clip=True),
]
each_class = pytest.mark.parametrize("scaler_class", [StandardScaler, MinMaxScaler])


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def pair(scaler):
    options = scaler.get_params()
    return type(scaler)(**options), getattr(sklearn.preprocessing, type(scaler).__name__)(**options)


def assert_same_attributes(got, want, tolerance=1e-12):
    for name, value in vars(want).items():
        if name.endswith("_") and value is None:
            assert getattr(got, name) is None
        elif name.endswith("_"):
            assert_allclose(getattr(got, name), value, tolerance, tolerance, strict=True)


def test_textbook_min_max():
    want = [[0.75, 0, 0, 0.5], [0, 1 / 3, 1, 1], [1, 1, 3 / 7, 0]]
    assert_array_equal(MinMaxScaler().fit_transform(TEXTBOOK), want)


def test_textbook_standard():
    scaler = StandardScaler().fit(TEXTBOOK)
    assert_allclose(scaler.mean_, [10 / 3, 11 / 3, 16 / 3, 2], rtol=1e-15)
    assert_allclose(scaler.scale_, [1.69967317, 2.49443826, 2.86744176, 0.81649658], rtol=1e-8)


@pytest.mark.parametrize(("scaler_class", "low"), [(StandardScaler, -1), (MinMaxScaler, 0)])
def test_constant_column_beside_a_tiny_one(scaler_class, low):
    X = np.c_[np.full(700, 0.37), 1e-18 * np.tile([1.0, 3.0], 350)]
    want = np.c_[np.zeros(700), np.tile([low, 1], 350)]
    assert_allclose(scaler_class().fit_transform(X), want, rtol=1e-14)


@each_class
def test_rounding_is_not_blown_up(scaler_class):
    assert_allclose(scaler_class().fit_transform([[0.1 + 0.2], [0.3], [0.3]]), 0, atol=1e-16)


@pytest.mark.parametrize("scaler", SCALERS, ids=repr)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_matches_scikit_learn(scaler, dtype):
    X, new = (3 * noise(2, 90, 5) + 2).astype(dtype)
    X[::9, 1] = new[4, 2] = np.nan
    ours, theirs = (each.fit(X) for each in pair(scaler))
    tolerance = 100 * np.finfo(dtype).eps
    if ours.scale_ is not None or ours.mean_ is not None:
        assert_same_attributes(ours, theirs, tolerance)
    assert_array_equal(ours.n_samples_seen_, theirs.n_samples_seen_)
    for method in ("transform", "inverse_transform"):
        got, want = getattr(ours, method)(new), getattr(theirs, method)(new)
        assert_allclose(got, want, tolerance, tolerance, strict=True)


@each_class
@pytest.mark.parametrize(
    ("unit", "offset", "dtype"),
    [
        (1e-300, 0, np.float64),
        (1e-9, 0, np.float64),
        (1e300, 0, np.float64),
        (1e-4, 1.7e9, np.float64),
        (1e-3, 48.1, np.float32),
        (1e-30, 0, np.float32),
        (1e37, 0, np.float32),
    ],
)
def test_units_and_offsets_do_not_matter(scaler_class, unit, offset, dtype):
    X = (offset + unit * noise(500, 3)).astype(dtype)
    plain = (X.astype(np.float64) - offset) / unit
    scaler, tolerance = scaler_class(), 16 * np.finfo(dtype).eps
    scaled = scaler.fit_transform(X)
    assert_allclose(scaled, pair(scaler)[1].fit_transform(plain), tolerance, 5 * tolerance)
    assert_allclose(scaler.inverse_transform(scaled), X, tolerance, tolerance * unit)


@each_class
def test_range_wider_than_the_largest_float(scaler_class):
    plain, scaler = np.array([[-1.5], [1.5], [1.5], [1.25]]), scaler_class()
    scaled = scaler.fit_transform(plain * 1e308)
    assert_allclose(scaled, scaler_class().fit_transform(plain), rtol=1e-14)
    assert_allclose(scaler.inverse_transform(scaled), plain * 1e308, rtol=1e-14)


def test_training_rows_span_the_range_exactly():
    scaled = MinMaxScaler((-1, 1)).fit_transform(noise(20, 500))
    assert set(scaled.min(axis=0)) == {-1}
    assert set(scaled.max(axis=0)) == {1}


@each_class
def test_partial_fit_equals_fit(scaler_class):
    X = noise(100, 4) + np.array([0, 1.7e9, 0, 0])
    X[:40, 2] = X[:, 3] = np.nan
    stepwise, whole = scaler_class(), scaler_class().fit(X)
    for block in np.split(X, [1, 30, 31]):
        stepwise = pickle.loads(pickle.dumps(stepwise.partial_fit(block)))
    assert_same_attributes(stepwise, whole)
    assert_allclose(stepwise.transform(X), whole.transform(X), atol=1e-14)
    assert np.isnan(whole.scale_[3])


def test_weights_are_counts():
    X, counts = noise(60, 3), np.arange(60) % 4
    X[0], X[1, 1] = 1e300, np.nan
    repeated, weighted = StandardScaler().fit(X.repeat(counts, axis=0)), StandardScaler()
    scaled = weighted.fit_transform(X, sample_weight=counts)
    assert_same_attributes(weighted, repeated)
    assert_allclose(scaled, repeated.transform(X))


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
def test_sparse_equals_dense(container, dtype):
    X = np.maximum(9 * noise(50, 6), 0).astype(dtype)
    if dtype != np.int64:
        X[3, 1] = np.nan
    weights, dense, scaler = np.arange(50) % 3, *(StandardScaler(with_mean=False) for _ in "ab")
    scaled = scaler.fit_transform(container(X), sample_weight=weights)
    assert_same_attributes(scaler, dense.fit(X, sample_weight=weights))
    assert scaled.format == scaler.transform(container(X)).format == "csr"
    assert_allclose(scaled.toarray(), dense.transform(X), strict=True)
    assert_allclose(scaler.inverse_transform(scaled).toarray(), X, rtol=1e-6)


def test_sparse_input_that_would_become_dense():
    X = sparse.eye_array(3, format="csr")
    with pytest.raises(TypeError, match="MaxAbsScaler"):
        MinMaxScaler().fit(X)
    fitted = StandardScaler().fit(X.toarray())
    for method in (StandardScaler().fit, fitted.transform, fitted.inverse_transform):
        with pytest.raises(ValueError, match="with_mean=False"):
            method(X)


@each_class
def test_assigned_attributes_are_obeyed(scaler_class):
    X = noise(30, 3)
    fitted, last_column = scaler_class().fit(X), scaler_class()
    shift = "mean_" if scaler_class is StandardScaler else "min_"
    last_column.scale_ = fitted.scale_[2]
    setattr(last_column, shift, getattr(fitted, shift)[2])
    assert_allclose(last_column.inverse_transform(fitted.transform(X)[:, 2:]), X[:, 2:])

    theirs = pair(fitted)[1].fit(X)
    for scaler in (fitted, theirs):
        scaler.scale_[1] = 7
    assert_allclose(fitted.transform(X), theirs.transform(X), atol=1e-14)
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).transform(X), fitted.transform(X))


@each_class
@pytest.mark.parametrize("shape", [(5, 3), (900, 7)])
@pytest.mark.parametrize("order", "CF")
def test_one_column_is_undone_across_many(scaler_class, shape, order):
    ours, theirs = (each.fit(noise(9, 1)) for each in pair(scaler_class()))
    scaled = np.asarray(noise(*shape), order=order)
    assert_allclose(ours.inverse_transform(scaled), theirs.inverse_transform(scaled), atol=1e-14)


@each_class
def test_wrong_width_is_refused(scaler_class):
    scaler = scaler_class().fit(noise(9, 3))
    for method in (scaler.transform, scaler.inverse_transform, scaler.partial_fit):
        with pytest.raises(ValueError, match="expecting 3 features"):
            method(noise(9, 4))


def test_infinity_in_a_row_of_weight_zero_is_refused():
    with pytest.raises(ValueError, match="infinity in column 'a'"):
        StandardScaler().fit(pd.DataFrame({"a": [1, np.inf]}), sample_weight=[1, 0])


@pytest.mark.parametrize("feature_range", [(1, 1), (2, 1), (0, np.inf), (0,), "01", (0, np.nan)])
def test_bad_range(feature_range):
    with pytest.raises(ValueError, match="feature_range"):
        MinMaxScaler(feature_range).fit(TEXTBOOK)


@each_class
def test_damaged_state_is_refused(scaler_class):
    state = scaler_class().fit(TEXTBOOK).__getstate__()
    for name, value in state.items():
        if isinstance(value, np.ndarray):
            for damaged in (value[:-1], value.astype(str)):
                with pytest.raises(ValueError, match="damaged"):
                    scaler_class().__setstate__(state | {name: damaged})
