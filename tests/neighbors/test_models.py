import math

import numpy as np
import pytest
from sklearn import neighbors as reference

from briskit.datasets import load_boston, load_iris
from briskit.neighbors import KNeighborsClassifier, KNeighborsRegressor
from briskit.pipeline import make_pipeline
from briskit.preprocessing import StandardScaler

for_each_weights = pytest.mark.parametrize("weights", ["uniform", "distance", lambda d: np.exp(-d)])


def score_on_split(model, X, y, fraction, seed):
    order = np.random.RandomState(seed).permutation(len(y))
    test, train = np.split(order, [math.ceil(fraction * len(y))])
    return model.fit(X[train], y[train]).score(X[test], y[test])


@pytest.mark.parametrize("steps", [[], [StandardScaler()]])
def test_iris(steps):
    model = make_pipeline(*steps, KNeighborsClassifier(6))
    assert score_on_split(model, *load_iris(return_X_y=True), 0.2, 66) == 28 / 30


def test_boston():
    X, y = load_boston(return_X_y=True)
    score = score_on_split(KNeighborsRegressor(), X[y < 50], y[y < 50], 0.25, 66)
    assert score == pytest.approx(0.441579, abs=5e-7)


def test_column_order_changes_no_prediction():
    rng = np.random.default_rng(0)
    X, Q, y = rng.integers(0, 5, (400, 4)), rng.integers(0, 5, (100, 4)), rng.integers(0, 2, 400)
    np.testing.assert_array_equal(
        KNeighborsClassifier().fit(X, y).predict(Q),
        KNeighborsClassifier().fit(X[:, ::-1], y).predict(Q[:, ::-1]),
    )


@for_each_weights
@pytest.mark.parametrize("shape", [(200,), (200, 3)])
@pytest.mark.parametrize("cls", [KNeighborsClassifier, KNeighborsRegressor])
def test_predictions_match_scikit_learn(cls, shape, weights):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 4)), rng.integers(0, 4, shape) * 10
    ours, theirs = (
        c(4, weights=weights).fit(X, y) for c in (cls, getattr(reference, cls.__name__))
    )
    for Q in rng.normal(size=(50, 4)), X[:9], None:
        np.testing.assert_allclose(ours.predict(Q), theirs.predict(Q))
        if cls is KNeighborsClassifier:
            np.testing.assert_allclose(ours.predict_proba(Q), theirs.predict_proba(Q))


def test_tied_vote_goes_to_the_lowest_class():
    assert KNeighborsClassifier(2).fit([[0], [9]], ["b", "a"]).predict([[0]]) == "a"


@pytest.mark.parametrize("unit", [1e-310, 1e-200, 1, 1e300])
@pytest.mark.parametrize("target_unit", [1e-300, 1, 1e300])
def test_distance_weights_ignore_the_units(unit, target_unit):
    model = KNeighborsRegressor(3, weights="distance")
    model.fit(np.array([[0], [0], [4]]) * unit, np.array([8, 10, 16]) * target_unit)
    got = model.predict(np.array([[0], [1]]) * unit) / target_unit
    np.testing.assert_allclose(got, [9, (18 + 16 / 3) / (2 + 1 / 3)])


@pytest.mark.parametrize(
    ("weights", "wording"),
    [(lambda d: d[:, 0], "shape"), (lambda d: d * np.nan, "NaN"), (lambda d: d * 0, "zero weight")],
)
def test_weights_that_give_no_vote_are_refused(weights, wording):
    with pytest.raises(ValueError, match=wording):
        KNeighborsClassifier(2, weights=weights).fit([[0], [1]], [0, 1]).predict([[3]])
