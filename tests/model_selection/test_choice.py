"""Ranks, ties, failures and bad arguments."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.stats import rankdata
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import KFold, LeaveOneOut
from sklearn.pipeline import make_pipeline

from briskit.metrics import r2_score
from briskit.model_selection import (
    GridSearchCV,
    RandomizedSearchCV,
    cross_val_score,
    cross_validate,
    validation_curve,
)
from tests.model_selection.helpers import Given, Power, Shrunk, quietly, regression_data

X, y = regression_data()
NAN, INF = np.nan, np.inf


def search_scores(*rows):
    """Search candidates that get the given scores on their splits."""
    search = GridSearchCV(Given(), {"scores": rows}, cv=LeaveOneOut())
    return quietly(search.fit, np.arange(len(rows[0]))[:, None])


def ranks(*rows):
    return search_scores(*rows).cv_results_["rank_test_score"].tolist()


def broken(estimator, X, y):
    raise KeyError("no such metric")


@pytest.mark.parametrize("scale", [1e-18, 1, -1, 1e18])
def test_the_first_of_equal_candidates_wins_whatever_the_order_of_summation(scale):
    scores = scale * np.array([0.1, 0.2, 0.3])
    for rows in ([scores, scores[::-1]], [scores[::-1], scores]):
        found = search_scores(scores - abs(scale), *rows)
        assert found.cv_results_["rank_test_score"].tolist() == [3, 1, 1]
        assert found.best_index_ == 1


def test_scores_that_cancel_tie():
    assert ranks([0.3, -0.1, -0.2], [0.1, 0.2, -0.3]) == [1, 1]


def test_small_real_differences_count():
    assert ranks([1e-18, 1e-18], [3e-18, 3e-18], [2e-18, 2e-18], [0, 0]) == [3, 1, 2, 4]
    assert ranks([1, 1], [1, 1 + 1e-12]) == [2, 1]
    assert ranks([-1e30, -1e30], [-2e-18, -2e-18], [-1e-18, -1e-18]) == [3, 2, 1]


def test_ties_do_not_chain():
    found = search_scores(*([1 + step * 1e-14] * 2 for step in range(100)))
    assert found.best_index_ >= 98


def test_nan_ranks_last():
    rows = [NAN, 1], [-INF, 0], [-1e300, 0], [INF, 0], [INF, 1], [INF, -INF]
    assert ranks(*rows) == [5, 4, 3, 1, 1, 5]


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.tuples(*[st.integers(-4, 4)] * 3), min_size=1, max_size=12),
    st.sampled_from([1e-20, 0.1, 1 / 3, 7e15]),
)
def test_ranks_are_those_of_exact_arithmetic(counts, unit):
    exact = rankdata([-sum(row) for row in counts], method="min")
    assert ranks(*(unit * np.array(counts))) == exact.tolist()


def test_a_failed_fit_warns_and_ranks_last():
    search = GridSearchCV(Shrunk(), {"alpha": [-1, 1e9]}, cv=2, return_train_score=True)
    with (
        pytest.warns(FitFailedWarning, match="(?s)2 fits failed out of 4.*alpha is negative"),
        pytest.warns(UserWarning, match="non-finite for 1 of 2") as caught,
    ):
        search.fit(X, y)
    assert {warning.filename for warning in caught} == {__file__}
    assert search.cv_results_["rank_test_score"].tolist() == [2, 1]
    assert np.isnan(search.cv_results_["split1_train_score"][0])


@pytest.mark.parametrize("estimator", [Shrunk(-1), make_pipeline(Power(), Shrunk(-1))], ids=repr)
def test_when_every_fit_fails(estimator):
    with pytest.raises(ValueError, match=r"(?s)All the 5 fits failed.*alpha is negative"):
        GridSearchCV(estimator, {}, error_score=0).fit(X, y)
    with pytest.raises(ValueError, match="alpha is negative"):
        cross_val_score(estimator, X, y)
    with pytest.raises(ArithmeticError, match="alpha is negative"):
        cross_val_score(estimator, X, y, error_score="raise")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"scoring": broken}, "no such metric"),
        ({"scoring": broken, "error_score": 0}, "no such metric"),
        ({"scoring": {"a": "r2", "b": broken}, "refit": "b"}, "no such metric"),
        ({"scoring": lambda *_: NAN, "refit": False}, "returned NaN"),
        ({"scoring": "r2", "cv": LeaveOneOut()}, "enough rows"),
    ],
)
def test_a_search_with_no_score_raises_and_stays_unfitted(options, cause):
    search = GridSearchCV(Shrunk(), {"alpha": [1, 2]}, **options)
    with pytest.raises(ValueError, match=f"(?s)No candidate got a score.*{cause}"):
        quietly(search.fit, X, y)
    assert not hasattr(search, "cv_results_")


def test_a_failing_scorer_spoils_only_its_own_scores():
    with pytest.warns(UserWarning, match="(?s)Scoring failed 5 times.*no such metric"):
        results = cross_validate(Shrunk(), X, y, scoring={"a": broken, "b": None}, error_score=-1)
    assert_array_equal(results["test_a"], -1)
    assert_array_equal(results["test_b"], cross_val_score(Shrunk(), X, y))
    with pytest.raises(KeyError, match="no such metric"):
        cross_val_score(Shrunk(), X, y, scoring=broken, error_score="raise")


def test_a_failed_fit_gets_every_score_that_a_function_returns():
    options = {"scoring": lambda *_: {"a": 1, "b": 2}, "refit": "b", "error_score": -1}
    search = quietly(GridSearchCV(Shrunk(), {"alpha": [-1, 1]}, **options).fit, X, y)
    assert search.cv_results_["mean_test_b"].tolist() == [-1, 2]


class Miscounting(KFold):
    def get_n_splits(self, *data, **params):
        return 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"estimator": "knn"}, "estimator='knn'"),
        ({"param_grid": {"alfa": [1]}}, "alfa"),
        ({"estimator": make_pipeline(Shrunk()), "param_grid": {"shrunk__alfa": [1]}}, "alfa"),
        ({"estimator": make_pipeline(Shrunk()), "param_grid": {"shrink__alpha": [1]}}, "shrink"),
        ({"param_grid": "alpha"}, "param_grid="),
        ({"param_grid": []}, "nothing to fit"),
        ({"cv": []}, "nothing to fit"),
        ({"cv": 1}, "cv=1"),
        ({"cv": "five"}, "cv="),
        ({"cv": Miscounting()}, "inconsistent"),
        ({"n_jobs": 0}, "n_jobs=0"),
        ({"error_score": "ignore"}, "error_score="),
        ({"scoring": "r3"}, "get_scorer_names"),
        ({"scoring": r2_score}, "make_scorer"),
        ({"scoring": 3}, "not a scorer"),
        ({"scoring": []}, "non-empty"),
        ({"scoring": ["r2", "r2"]}, "distinct"),
        ({"scoring": ["r2", "neg_max_error"]}, "refit=True"),
        ({"scoring": lambda *_: {"a": 1}, "refit": "b"}, "refit='b'"),
        ({"scoring": lambda *_: "good"}, "must return a number"),
    ],
)
def test_bad_arguments_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        GridSearchCV(**{"estimator": Shrunk(), "param_grid": {}, **options}).fit(X, y)


def test_other_mistakes():
    with pytest.raises(IndexError, match="out of range"):
        GridSearchCV(Shrunk(), {}, refit=lambda results: -1).fit(X, y)
    with pytest.raises(TypeError, match="position"):
        GridSearchCV(Shrunk(), {}, refit=lambda results: None).fit(X, y)
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        GridSearchCV(Shrunk(), {}).fit(X, y).score(X, y, sample_weight=y)
    with pytest.raises(ValueError, match="n_iter=0"):
        RandomizedSearchCV(Shrunk(), {}, n_iter=0).fit(X, y)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        cross_val_score(Shrunk(), X, y[1:])
    with pytest.raises(ValueError, match="cross_validate"):
        cross_val_score(Shrunk(), X, y, scoring=lambda *_: {"a": 1})
    with pytest.raises(ValueError, match="scoring="):
        validation_curve(Shrunk(), X, y, param_name="alpha", param_range=[1], scoring=["r2"])
