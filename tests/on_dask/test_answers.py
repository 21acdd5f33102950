"""Every estimator answers a block at a time, and nothing gathers Dask input."""

import inspect
import pickle
import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier, is_regressor

from briskit import metrics
from briskit._contract.lazy_inputs import FITS
from briskit._dask.calls import _FITS
from briskit.cluster import KMeans
from briskit.ensemble import RandomForestClassifier
from briskit.linear_model import BayesianRidge, Ridge
from briskit.model_selection import GridSearchCV
from briskit.naive_bayes import GaussianNB
from briskit.pipeline import make_pipeline
from briskit.preprocessing import OneHotEncoder, StandardScaler
from tests.contract.subjects import EXPORTS, for_each
from tests.on_dask.tables import cut, cut_sparse, dense, some_weights, table, watched

X, NUMBERS, LABELS = table()
FEW = (25, 0, 1, 34)
ROW_BY_ROW = (
    "predict",
    "predict_proba",
    "predict_log_proba",
    "decision_function",
    "score_samples",
    "transform",
    "apply",
    "kneighbors",
    "kneighbors_graph",
)


@for_each()
def test_answers_are_lazy_and_those_of_memory(subject):
    (rows, y), reads = subject.data(), []
    model = subject.new().fit(rows, y)
    names = [name for name in ROW_BY_ROW if hasattr(model, name)]
    lazy = [getattr(model, name)(watched(rows, reads, FEW)) for name in names]
    assert not reads
    for name, got in zip(names, dask.compute(*lazy), strict=True):
        np.testing.assert_allclose(dense(got), dense(getattr(model, name)(rows)), 1e-3, 1e-3, name)
    if is_classifier(model) or is_regressor(model):
        assert model.score(cut(rows, FEW), cut(y, FEW)) == pytest.approx(model.score(rows, y))


@for_each()
def test_a_fit_goes_out_of_core_or_refuses_unread(subject):
    (rows, y), reads = subject.data(), []
    for name in filter(lambda name: hasattr(subject.new(), name), FITS):
        fit = getattr(subject.new(), name)
        if issubclass(subject.cls, tuple(_FITS)) and name != "partial_fit":
            assert isinstance(fit(cut(rows, FEW), y), subject.cls if name == "fit" else da.Array)
            continue
        with pytest.raises(TypeError, match=rf"{subject}.{name} cannot work out of core"):
            fit(watched(rows, reads, FEW), y)
    with pytest.raises(TypeError, match=r"call \.compute\(\)"):
        subject.new().fit(rows, watched(y, reads, FEW))
    assert not reads


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, value in EXPORTS.items()
        if inspect.isfunction(value) and "X" in inspect.signature(value).parameters
    ],
)
def test_functions_of_a_table_refuse_it_unread(name):
    reads = []
    given = {"X": watched(X, reads), "y": NUMBERS, "labels": LABELS, "estimator": Ridge()}
    given |= {"n_neighbors": 2, "radius": 1.0, "param_name": "alpha", "param_range": [1]}
    parameters = inspect.signature(EXPORTS[name]).parameters
    with pytest.raises(TypeError, match="cannot work out of core"):
        EXPORTS[name](**{key: value for key, value in given.items() if key in parameters})
    assert not reads


def test_a_cluster_answers_with_a_model_from_memory(client):
    model = RandomForestClassifier(5, random_state=0).fit(X, LABELS)
    np.testing.assert_array_equal(model.predict_proba(cut(X)).compute(), model.predict_proba(X))
    (paths, starts), wanted = model.decision_path(cut(X)), model.decision_path(X)
    np.testing.assert_array_equal(dense(paths.compute()), dense(wanted[0]))
    np.testing.assert_array_equal(starts, wanted[1])


def test_an_answer_is_that_of_the_model_when_it_was_asked():
    model = BayesianRidge().fit(X, NUMBERS)
    lazy, wanted = (model.predict(rows, return_std=True) for rows in (cut(X), X))
    model.fit(X, -NUMBERS)
    np.testing.assert_allclose(dask.compute(*lazy), wanted)


def test_mistakes_show_before_anything_is_computed():
    with pytest.raises(ValueError, match="not fitted"):
        Ridge().predict(cut(X))
    with pytest.raises(ValueError, match="X has 5 features"):
        Ridge().fit(X, NUMBERS).predict(cut(X[:, 1:]))
    with pytest.raises(TypeError, match="takes arrays, data frames and series"):
        Ridge().fit(X, NUMBERS).predict(dask.delayed(X))


def test_set_output_gives_a_lazy_frame_with_the_index():
    frame = pd.DataFrame(X, np.arange(600) * 3, list("abcdef"))
    model = StandardScaler().set_output(transform="pandas")
    got = model.fit_transform(dd.from_pandas(frame, npartitions=3))
    assert isinstance(got, dd.DataFrame)
    assert got.known_divisions
    pd.testing.assert_frame_equal(got.compute(), clone(model).fit_transform(frame))


@pytest.mark.parametrize("make_blocks", [cut, cut_sparse])
def test_blocks_are_never_overwritten(make_blocks):
    blocks = make_blocks(X.copy()).persist()
    model = StandardScaler(with_mean=False, copy=False)
    back = model.inverse_transform(model.fit_transform(blocks))
    np.testing.assert_allclose(dense(back.compute()), X)
    np.testing.assert_array_equal(dense(blocks.compute()), X)


def test_a_subclass_acts_once():
    class Doubled(Ridge):
        def predict(self, X):
            return 2 * super().predict(X)

    got = Doubled().fit(cut(X), NUMBERS).predict(cut(X))
    np.testing.assert_allclose(got.compute(), 2 * Ridge().fit(X, NUMBERS).predict(X))


def test_a_search_answers_for_any_winner_but_scores_only_without_gathering():
    words = pd.DataFrame({"word": np.array(["x", "y", "z"])[LABELS]})
    steps = make_pipeline(OneHotEncoder(sparse_output=False), GaussianNB())
    search = GridSearchCV(steps, {}, cv=2).fit(words, LABELS)
    lazy = dd.from_pandas(words, npartitions=2)
    np.testing.assert_array_equal(search.predict(lazy).compute(), LABELS)
    for scored in search, GridSearchCV(GaussianNB(), {}, scoring="f1_macro").fit(X, LABELS):
        with pytest.raises(TypeError, match="would gather"):
            scored.score(lazy, LABELS)
    search = GridSearchCV(GaussianNB(), {}).fit(X, LABELS)
    assert search.score(cut(X), LABELS) == search.score(X, LABELS)


def test_lazy_labels_are_not_saved():
    model = KMeans(3, random_state=0).fit(cut(X))
    loaded = pickle.loads(pickle.dumps(model))
    assert isinstance(model.labels_, da.Array)
    assert not hasattr(loaded, "labels_")
    np.testing.assert_array_equal(loaded.predict(X), model.labels_.compute())
    weights = some_weights()
    assert model.score(cut(X), None, weights) == pytest.approx(loaded.score(X, None, weights))


@pytest.mark.parametrize("weights", [None, some_weights()])
@pytest.mark.parametrize(
    "name", ["r2_score", "mean_absolute_error", "mean_squared_error", "root_mean_squared_error"]
)
def test_regression_metrics_merge(name, weights):
    truth, predicted = X[:, :2] + 1e9, X[:, :2] + X[:, 2:4] + 1e9
    options = {"sample_weight": weights, "multioutput": "raw_values"}
    got = getattr(metrics, name)(truth, cut(predicted), **options)
    np.testing.assert_allclose(got, getattr(metrics, name)(truth, predicted, **options), 1e-12)


def test_accuracy_merges():
    guesses, options = (X[:, 0] > 0) * 1, {"sample_weight": some_weights(), "normalize": False}
    got = metrics.accuracy_score(cut(LABELS), da.from_array(guesses, 99), **options)
    assert got == (some_weights() * (guesses == LABELS)).sum()


def test_dask_is_not_imported_unless_it_is_used():
    script = (
        "import sys; from briskit import ensemble, linear_model, model_selection;"
        "linear_model.Ridge().fit([[0], [1]], [0, 1]).score([[0], [1]], [0, 1]);"
        "assert not {'dask', 'distributed', 'briskit._dask'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
