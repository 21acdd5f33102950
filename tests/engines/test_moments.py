import math
from fractions import Fraction
from functools import reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from briskit._engines.moments import column_moments, merge_moments
from briskit._runtime.threads import limit_threads

LAYOUTS = [np.ascontiguousarray, np.asfortranarray, sparse.csr_array, sparse.csc_array]
LARGEST = np.finfo(float).max


def awkward_columns(n_rows=300):
    noise = np.random.default_rng(0).normal(size=n_rows)
    return np.column_stack(
        [
            noise,
            np.full(n_rows, 0.37),
            np.zeros(n_rows),
            *(unit * noise for unit in (1e-18, 1e-170, 1e-300, 1e170, 1e300)),
            LARGEST * np.sign(noise),
            1.7e9 + 1e-3 * noise,
            np.where(np.arange(n_rows) % 7, 1.7e9 + noise, np.nan),
            np.r_[1e9, noise[1:]],
            np.where(noise > 1, noise, 0),
        ]
    )


def assert_exact(moments, X, weights):
    for column, (weight, mean, remainder, deviation) in zip(
        X.T, np.transpose(moments), strict=True
    ):
        counted = ~np.isnan(column)
        values, counts = ([*map(Fraction, a[counted].tolist())] for a in (column, weights))
        true_mean = np.dot(values, counts) / sum(counts)
        variance = np.dot([(value - true_mean) ** 2 for value in values], counts) / sum(counts)
        assert math.isclose(weight, sum(counts), rel_tol=1e-14)
        assert abs(Fraction(deviation) ** 2 - variance) <= variance / 10**12
        assert (Fraction(mean) + Fraction(remainder) - true_mean) ** 2 <= variance / 10**26


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("weight_unit", [None, 1, 1e-300, 1e300])
def test_matches_exact_arithmetic(layout, weight_unit):
    X = awkward_columns()
    weights = weight_unit and weight_unit * np.random.default_rng(1).random(len(X))
    moments = column_moments(layout(X), weights)
    assert_exact(moments, X, np.ones(len(X)) if weights is None else weights)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_zero_weight_deletes_the_row(layout):
    X = awkward_columns()
    padded = np.vstack([np.full(X.shape[1], -LARGEST), X, np.zeros(X.shape[1])])
    moments = column_moments(layout(padded), np.r_[0, np.full(len(X), 0.1), 0])
    assert_exact(moments, X, np.full(len(X), 0.1))


@pytest.mark.parametrize("cuts", [[1], [299], [7, 8, 150], range(1, 300)])
def test_merged_blocks_match_exact_arithmetic(cuts):
    X = awkward_columns()
    assert_exact(reduce(merge_moments, map(column_moments, np.split(X, cuts))), X, np.ones(len(X)))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_empty_and_infinite_columns(layout):
    moments = column_moments(layout(np.array([[np.nan, np.inf, 1], [np.nan, np.inf, -np.inf]])))
    assert_array_equal(moments.weight, [0, 2, 2])
    assert_array_equal(moments.deviation, [np.nan, np.inf, np.inf])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(1, 1), (17, 3), (300_001, 2), (9_001, 67), (530, 1_100)])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_any_shape_gives_the_same_bits_on_any_threads(layout, shape, is_weighted):
    rng = np.random.default_rng(2)
    X = rng.normal(size=shape) + np.arange(shape[1])
    weights = rng.random(len(X)) if is_weighted else None
    moments = column_moments(layout(X), weights)
    mean = np.average(X, axis=0, weights=weights)
    variance = np.average((X - mean) ** 2, axis=0, weights=weights)
    assert_allclose([moments.mean, moments.deviation**2], [mean, variance], atol=1e-12, rtol=1e-12)
    with limit_threads(1):
        assert_array_equal(column_moments(layout(X), weights), moments)


def test_moments_of_other_widths_do_not_merge():
    with pytest.raises(ValueError, match="cannot merge"):
        merge_moments(column_moments(np.eye(2)), column_moments(np.eye(3)))
