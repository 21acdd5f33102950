"""Shared work is done once, and never changes a score."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, TargetEncoder

from briskit.model_selection import GridSearchCV, cross_val_score, cross_validate
from tests.model_selection.helpers import (
    CV,
    Power,
    SharedPower,
    SharedShrunk,
    Shrunk,
    plain_loop,
    regression_data,
    split_scores,
)

X, y = regression_data()
ALPHAS = [0.1, 1, 10, 100]


def search(estimator, grid, fit_params=None, X=X, **options):
    options = {"cv": CV, "refit": False, "error_score": "raise", **options}
    return GridSearchCV(estimator, grid, **options).fit(X, y, **fit_params or {})


def assert_plain(found, X=X, **fit_params):
    expected = plain_loop(found.estimator, found.param_grid, X, y, **fit_params)
    assert_array_equal(split_scores(found), expected)
    if found.return_train_score:
        expected = plain_loop(found.estimator, found.param_grid, X, y, on_train=True, **fit_params)
        assert_array_equal(split_scores(found, "train_score"), expected)


def chain(**steps):
    return Pipeline(list(steps.items()))


def test_a_fold_is_handed_over_at_once(calls):
    found = search(SharedShrunk(), {"alpha": ALPHAS})
    assert (calls["shared fit"], calls["fit"]) == (3, 0)
    assert_plain(found)


def test_a_subclass_with_its_own_fit_is_fitted_alone(calls):
    class Doubling(SharedShrunk):
        def fit(self, X, y):
            return super().fit(X, 2 * y)

    assert_plain(search(Doubling(), {"alpha": ALPHAS}))
    assert calls["shared fit"] == 0


def test_a_failing_candidate_leaves_the_others_their_scores():
    with pytest.warns(FitFailedWarning, match="3 fits failed out of 9"):
        found = search(SharedShrunk(), {"alpha": [1, -1, 10]}, error_score=-7)
    expected = plain_loop(Shrunk(), {"alpha": [1, 10]}, X, y)
    assert_array_equal(split_scores(found), np.insert(expected, 1, -7, axis=0))


def test_a_failing_candidate_does_not_end_the_sharing(calls):
    grid = {"model__alpha": [*range(31), -1]}  # the last is the first that this class fits
    with pytest.warns(FitFailedWarning, match="3 fits failed out of 96"):
        search(chain(a=Power(), model=SharedShrunk()), grid, error_score=0)
    assert calls["fit"] <= 3 * 3
    assert calls["shared fit"] <= 3 * 9


def test_each_prefix_is_fitted_and_applied_once(calls):
    grid = {"a__power": [1, 2], "b__power": [1, 2, 3], "model__alpha": ALPHAS}
    found = search(chain(a=Power(), b=Power(), model=Shrunk()), grid)
    assert calls["fit Power"] == 3 * (2 + 2 * 3)
    assert calls["transform Power"] == 2 * calls["fit Power"]
    assert_plain(found)


def test_nested_replaced_and_skipped_steps_share(calls):
    pipeline = chain(prepare=chain(a=Power(), b=Power()), rest=chain(c=None, model=Shrunk()))
    grid = [
        {"prepare__b": ["passthrough", Power(2)], "rest__model__alpha": ALPHAS},
        {"prepare__b": [Power(2)], "rest__model": [SharedShrunk()], "rest__model__alpha": ALPHAS},
    ]
    found = search(pipeline, grid)
    assert (calls["fit Power"], calls["shared fit"], calls["fit"]) == (3 * 2, 3, 3 * 8)
    assert_plain(found)


def test_a_transformer_with_the_protocol_serves_all_its_settings(calls):
    grid = {"a__power": [1, 2, 3], "model__alpha": ALPHAS}
    found = search(chain(a=SharedPower(copy=False), model=SharedShrunk()), grid)
    assert (calls["shared fit SharedPower"], calls["fit SharedPower"]) == (3, 0)
    assert calls["shared fit"] == 3 * 3
    assert_plain(found)


@pytest.mark.parametrize(
    "values",
    [[1, 1.0, True, np.int64(1), "1"], [0.0, -0.0], [(1,), (1.0,), [1]], [np.ones(2), {"a": 1}]],
    ids=repr,
)
def test_equal_or_unhashable_values_are_kept_apart(values):
    seen = []

    def scorer(pipeline, X, y):
        seen.append(repr(pipeline["a"].note))
        return 0

    grid = {"a__note": values, "model__alpha": [1, 2]}
    search(chain(a=Power(), model=Shrunk()), grid, scoring=scorer)
    assert sorted(seen) == sorted([repr(value) for value in values] * 6)


class Vandal(Shrunk):
    def fit(self, X, y, sample_weight):
        super().fit(X, y, sample_weight)
        X[:], y[:], sample_weight[:] = 1, 2, 3
        return self

    def predict(self, X):
        predictions = super().predict(X)
        X[:] = 0
        return predictions


def test_steps_that_overwrite_their_input_harm_nobody():
    pipeline = chain(a=Power(copy=False), b=Power(copy=False), model=Vandal())
    grid = {"a__power": [1, 2], "b__power": [1, 3], "model__alpha": [1, 10]}
    params = {"model__sample_weight": np.linspace(1, 2, len(y))}
    assert_plain(search(pipeline, grid, params, return_train_score=True), **params)
    assert_array_equal(X, regression_data()[0])


def test_training_scores_use_transform_not_fit_transform():
    codes = np.round(X[:, [0, 3]])
    pipeline = chain(encode=TargetEncoder(cv=KFold(3)), model=Shrunk())
    found = search(pipeline, {"model__alpha": ALPHAS}, X=codes, return_train_score=True)
    assert_plain(found, X=codes)


def test_fit_parameters_reach_their_steps(calls):
    rng = np.random.default_rng(1)
    params = {f"{path}__sample_weight": rng.random(len(y)) for path in ("p__a", "model")}
    pipeline = chain(p=chain(a=Power(2), b=Power()), model=SharedShrunk())
    found = search(pipeline, {"model__alpha": ALPHAS}, params)
    assert (calls["fit Power"], calls["shared fit"]) == (6, 3)
    assert_plain(found, **params)


def test_routed_metadata_reaches_the_steps_that_request_it(calls):
    first, second = np.random.default_rng(1).random((2, len(y)))
    with config_context(enable_metadata_routing=True):
        a = Power(2).set_fit_request(sample_weight="first")
        models = [SharedShrunk().set_fit_request(sample_weight=key) for key in ("first", "second")]
        pipeline = chain(
            p=chain(a=a), b=Power().set_fit_request(sample_weight="second"), m=models[0]
        )
        grid, params = {"m": models, "m__alpha": ALPHAS}, {"first": first, "second": second}
        found = search(pipeline, grid, params, scoring="r2")
        assert (calls["fit Power"], calls["shared fit"]) == (6, 6)
        expected = plain_loop(pipeline, grid, X, y, scoring=found.scorer_, **params)
    assert_array_equal(split_scores(found), expected)


def test_a_fit_parameter_for_no_step_is_an_error():
    with pytest.raises(ValueError, match="sample_weight"):
        search(chain(a=Power(), model=Shrunk()), {}, {"sample_weight": np.ones(len(y))})


def test_a_scorer_of_the_users_sees_the_whole_pipeline_and_raw_rows(calls):
    def scorer(pipeline, rows, targets):
        assert [name for name, _ in pipeline.steps] == ["p", "skipped", "model"]
        assert pipeline["skipped"] == "passthrough"
        assert np.isin(rows, X).all()
        return pipeline.score(rows, targets) + pipeline["p"]["a"].mean_[0]

    pipeline = chain(p=chain(a=Power()), skipped="passthrough", model=SharedShrunk())
    grid = {"model__alpha": ALPHAS}
    found = search(pipeline, grid, scoring=scorer)
    assert calls["fit Power"] == 3
    assert_array_equal(split_scores(found), plain_loop(pipeline, grid, X, y, scoring=scorer))


def test_no_test_row_reaches_a_fit():
    class Witness(Power):
        def fit(self, X, y=None):
            self.seen_ = set(X[:, 0])
            return super().fit(X)

    def overlap(pipeline, X, y):
        return len(pipeline["a"].seen_ & set(X[:, 0]))

    grid = {"a__power": [1, 2], "model__alpha": ALPHAS}
    found = search(
        chain(a=Witness(), model=Shrunk()), grid, scoring=overlap, return_train_score=True
    )
    assert (split_scores(found) == 0).all()
    assert (split_scores(found, "train_score") == 40).all()


def test_a_pipeline_subclass_runs_its_own_fit():
    class Resampling(Pipeline):
        def fit(self, X, y):
            return super().fit(X[::2], y[::2])

    inner = Resampling([("a", Power()), ("model", Shrunk())])
    assert_plain(search(inner, {"model__alpha": ALPHAS}))
    assert_plain(search(chain(b=Power(2), inner=inner), {"inner__model__alpha": ALPHAS}))


def test_transform_input_is_honoured():
    class Watcher(Shrunk):
        def fit(self, X, y, X_val=None):
            self.extra_ = X_val
            return super().fit(X, y)

    with config_context(enable_metadata_routing=True):
        steps = [("a", Power()), ("model", Watcher().set_fit_request(X_val=True))]
        pipeline = Pipeline(steps, transform_input=["X_val"])
        results = cross_validate(pipeline, X, y, params={"X_val": X[:5]}, return_estimator=True)
    for fitted in results["estimator"]:
        assert_array_equal(fitted["model"].extra_, X[:5] - fitted["a"].mean_)


def test_pipeline_memory_is_honoured(tmp_path):
    pipeline = make_pipeline(Power(), Shrunk(), memory=str(tmp_path))
    found = search(pipeline, {"shrunk__alpha": ALPHAS})
    assert list(tmp_path.rglob("output.pkl"))
    assert_plain(found)


def test_outputs_that_cannot_be_copied_are_made_again():
    class Lazy(BaseEstimator):
        def fit(self, X, y):
            return self

        def transform(self, X):
            return (row for row in X)

    gather = FunctionTransformer(lambda rows: np.array(list(rows)))
    assert_plain(search(chain(a=Lazy(), b=gather, model=Shrunk()), {"b__validate": [False] * 2}))


def test_a_step_that_rejects_test_rows_is_a_scoring_failure():
    codes = np.arange(len(y))[:, None] % 2
    codes[0] = 9
    pipeline = chain(encode=OneHotEncoder(sparse_output=False), model=Shrunk())
    with pytest.warns(UserWarning, match="(?s)Scoring failed 1 times.*unknown categories"):
        scores = cross_val_score(pipeline, codes, y, cv=3)
    assert_array_equal(np.isnan(scores), [True, False, False])


@pytest.mark.parametrize("model", [Shrunk(), SharedShrunk()], ids=repr)
def test_one_fitted_candidate_is_alive_at_a_time(calls, model):
    search(model, {"alpha": ALPHAS})
    search(chain(a=Power(), model=model), {"a__power": [1, 2], "model__alpha": ALPHAS})
    assert calls["most alive"] == 1


@pytest.mark.parametrize("step", [Power(), SharedPower()], ids=repr)
def test_memory_does_not_grow_with_the_number_of_prefixes(step):
    X, y = regression_data(20_000)

    def peak(n_prefixes):
        grid = {"a__note": range(n_prefixes), "model__alpha": [1, 2]}
        tracemalloc.start()
        GridSearchCV(chain(a=step, model=Shrunk()), grid, cv=2, refit=False).fit(X, y)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(2)
    assert peak(20) < peak(2) + X.nbytes


def test_several_scorers_predict_once(calls):
    scoring = ["r2", "neg_mean_absolute_error", "explained_variance", "neg_median_absolute_error"]
    search(chain(a=Power(), model=Shrunk()), {"model__alpha": ALPHAS}, scoring=scoring)
    assert (calls["predict"], calls["transform Power"]) == (3 * 4, 3 * 2)


TRANSFORMERS = st.sampled_from(
    [
        "passthrough",
        Power(),
        Power(2, copy=False),
        SharedPower(),
        SharedPower(2, copy=False),
        FunctionTransformer(),
        chain(u=Power(copy=False), v="passthrough"),
    ]
)
MODELS = st.sampled_from([Shrunk(), SharedShrunk(), SharedShrunk(9), chain(w=Power(), m=Shrunk())])
GRIDS = st.fixed_dictionaries(
    {
        name: st.lists(choices, min_size=1, max_size=2)
        for name, choices in {"a": TRANSFORMERS, "b": TRANSFORMERS, "model": MODELS}.items()
    }
)


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(st.lists(GRIDS, min_size=1, max_size=2))
def test_any_mix_of_steps_equals_the_plain_loop(grid):
    pipeline = chain(a=Power(), b=Power(), model=Shrunk())
    assert_plain(search(pipeline, grid, return_train_score=True))
