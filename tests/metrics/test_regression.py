import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics
from numpy.testing import assert_allclose
from sklearn.exceptions import UndefinedMetricWarning

from briskit.metrics import (
    mean_absolute_error,
    mean_squared_error,
    r2_score,
    root_mean_squared_error,
)

METRICS = [mean_absolute_error, mean_squared_error, root_mean_squared_error, r2_score]
each_metric = pytest.mark.parametrize("metric", METRICS)


def exact_scores(truth, predicted):
    truth, predicted = ([Fraction(v) for v in y.tolist()] for y in (truth, predicted))
    errors = [t - p for t, p in zip(truth, predicted, strict=True)]
    n, mean = len(truth), sum(truth) / len(truth)
    square = sum(e * e for e in errors) / n
    variance = sum((t - mean) ** 2 for t in truth) / n
    scores = sum(map(abs, errors)) / n, square, math.sqrt(square), 1 - square / variance
    return list(map(float, scores))


def noisy_pair(shape):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=shape)
    return truth, truth + 0.3 * rng.normal(size=shape)


@each_metric
@pytest.mark.parametrize("weights", [None, np.arange(77) % 4])
@pytest.mark.parametrize("multioutput", ["uniform_average", "raw_values", [1, 0, 2.5]])
def test_matches_scikit_learn(metric, weights, multioutput):
    pair = noisy_pair((77, 3))
    options = {"sample_weight": weights, "multioutput": multioutput}
    got, want = (
        metric(*pair, **options),
        getattr(sklearn.metrics, metric.__name__)(*pair, **options),
    )
    assert type(got) is type(want)
    assert_allclose(got, want, rtol=1e-13)


@pytest.mark.parametrize("multioutput", ["variance_weighted", None])
@pytest.mark.parametrize("units", [[1, 10, 0], [0, 0, 0], [2]])
def test_r2_averages(multioutput, units):
    pair = [y * units for y in noisy_pair((30, len(units)))]
    want = sklearn.metrics.r2_score(*pair, multioutput=multioutput)
    assert r2_score(*pair, multioutput=multioutput) == pytest.approx(want, rel=1e-13)


@each_metric
@pytest.mark.parametrize(
    "convert",
    [
        list,
        pd.Series,
        pd.DataFrame,
        lambda y: pd.Series(y, dtype="Float64"),
        lambda y: y.astype("O"),
    ],
)
def test_containers(metric, convert):
    truth, predicted = noisy_pair(20)
    assert metric(convert(truth), predicted) == metric(truth, convert(predicted))
    assert metric(convert(truth), predicted) == metric(truth, predicted)


@pytest.mark.parametrize(
    ("truth", "predicted"),
    [
        (np.uint8([0, 255, 7]), np.uint8([255, 0, 9])),
        (np.int32([2**31 - 1, -(2**31), 0]), np.int32([-(2**31), 2**31 - 1, 5])),
        (np.int64([2**63 - 1, -(2**63), 0]), np.int64([-(2**63), 2**63 - 1, 5])),
        (np.int64([2**63 - 1, -(2**63), 0]), np.int64([2**63 - 2, 3 - 2**63, 5])),
        (2**62 + np.int64([1, 5, 2, 9]), 2**62 + np.int64([2, 5, 0, 8])),
        (2**62 + np.int64([1, 5, -2, 9]), np.full(4, 2.0**62)),
        (2**63 + np.uint64([1, 5, 2]), np.full(3, 2**63 - 1)),
        (np.array([True, False, True]), np.array([True, True, False])),
        [(1e4 + y).astype(np.float32) for y in noisy_pair(999)],
        [1.7e9 + 1e-3 * y for y in noisy_pair(999)],
        [np.r_[1e6, y] for y in noisy_pair(999)],
    ],
)
def test_matches_exact_arithmetic(truth, predicted):
    got = [metric(truth, predicted) for metric in METRICS]
    assert_allclose(got, exact_scores(truth, predicted), rtol=1e-13)


@pytest.mark.parametrize("unit", [1e-300, 1e-160, 1e-18, 1e160, 1e300])
def test_units_do_not_matter(unit):
    truth, predicted = noisy_pair(200)
    for metric, factor in (
        (r2_score, 1),
        (root_mean_squared_error, unit),
        (mean_absolute_error, unit),
    ):
        want = metric(truth, predicted)
        assert_allclose(metric(truth * unit, predicted * unit), want * factor, rtol=1e-13)
        assert_allclose(metric(truth, predicted, sample_weight=np.full(200, unit)), want)


@each_metric
def test_zero_weight_deletes_the_row(metric):
    truth, predicted = noisy_pair(20)
    got = metric(np.r_[1e300, truth], np.r_[0, predicted], sample_weight=[0] + 20 * [1])
    assert got == pytest.approx(metric(truth, predicted), rel=1e-14)


def test_r2_of_a_constant_target():
    truth = np.full(700, 0.37)
    assert r2_score(truth, truth) == 1
    assert r2_score(truth, truth + 1e-9) == 0
    assert np.isnan(r2_score(truth, truth, force_finite=False))
    assert r2_score(truth, truth + 1, force_finite=False) == -np.inf


def test_r2_of_one_row():
    with pytest.warns(UndefinedMetricWarning):
        assert np.isnan(r2_score([1.0], [2.0]))


@each_metric
@pytest.mark.parametrize(
    ("truth", "predicted", "options", "message"),
    [
        ([1, np.nan], [1, 2], {}, "y_true contains NaN"),
        ([1, 2], [1, np.inf], {}, "y_pred contains infinity"),
        ([1, 2, 3], [1, 2, np.nan], {"sample_weight": [1, 1, 0]}, "y_pred contains NaN"),
        ([1, 2], [1, 2, 3], {}, "inconsistent"),
        ([[1, 2], [3, 4]], [1, 2], {}, "inconsistent"),
        ([], [], {}, "non-empty"),
        (["a", "b"], [1, 2], {}, "string"),
        ([1, 2], [1, 2], {"sample_weight": [1]}, "sample_weight"),
        ([1, 2], [1, 2], {"multioutput": "sum"}, "multioutput"),
        ([1, 2], [1, 2], {"multioutput": [1]}, "multioutput"),
        ([[1, 2], [3, 4]], [[1, 2], [3, 4]], {"multioutput": [1, 2, 3]}, "multioutput"),
    ],
)
def test_bad_input(metric, truth, predicted, options, message):
    with pytest.raises(ValueError, match=message):
        metric(truth, predicted, **options)
