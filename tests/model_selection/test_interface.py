"""Every option gives what scikit-learn's namesake gives."""

import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import config_context
from sklearn import model_selection as theirs
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError, UnsetMetadataPassedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.metrics import average_precision_score, make_scorer, mean_absolute_error
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KernelCenterer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.utils import get_tags

from briskit import model_selection as ours
from tests.model_selection.helpers import Shrunk, assert_same_results, regression_data

X, y = regression_data()
FEATURES, LABELS = make_classification(64, 5, flip_y=0.2, random_state=0)
WEIGHTS = np.random.default_rng(0).random(len(y))
GROUPS = np.arange(len(y)) % 7
ALPHAS = {"alpha": [0.1, 10, 1000]}
NAMES = [
    "GridSearchCV",
    "RandomizedSearchCV",
    "cross_val_score",
    "cross_validate",
    "validation_curve",
]


def compare_searches(estimator, space, *data, name="GridSearchCV", params=None, **options):
    options = {"cv": 3, "error_score": "raise", **options}
    found, expected = (
        getattr(library, name)(estimator, space, **options).fit(*data, **params or {})
        for library in (ours, theirs)
    )
    assert_same_results(found.cv_results_, expected.cv_results_)
    assert fitted_names(found) == fitted_names(expected)
    for attribute in ("best_index_", "best_params_", "multimetric_", "n_splits_"):
        assert getattr(found, attribute, None) == getattr(expected, attribute, None)
    if hasattr(expected, "best_score_"):
        assert found.best_score_ == pytest.approx(expected.best_score_, rel=1e-11)
        if found.refit:
            assert found.score(*data) == pytest.approx(expected.score(*data), rel=1e-11)
    return found


def fitted_names(search):
    return {name for name in dir(search) if name.endswith("_") and not name.startswith("_")}


def two_scores(estimator, X, y):
    errors = estimator.predict(X) - y
    return {"worst": -np.abs(errors).max(), "above": (errors > 0).sum()}


@pytest.mark.parametrize("name", NAMES)
def test_signature(name):
    def describe(library):
        parameters = inspect.signature(getattr(library, name)).parameters.values()
        return [(p.name, p.kind, repr(p.default)) for p in parameters]

    assert getattr(ours, name).__module__.startswith("briskit.")
    assert describe(ours) == describe(theirs)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"refit": False},
        {"refit": lambda results: 2},
        {"return_train_score": True},
        {"scoring": "neg_mean_squared_error"},
        {"scoring": "neg_root_mean_squared_error"},
        {"scoring": "neg_max_error"},
        {"scoring": make_scorer(mean_absolute_error)},
        {"scoring": ["r2", "neg_mean_absolute_error"], "refit": "r2", "return_train_score": True},
        {"scoring": ("r2",), "refit": False},
        {"scoring": {"a": "r2", "b": lambda e, X, y: e.coef_[0], "c": None}, "refit": "b"},
        {"scoring": ["r2", "explained_variance"], "refit": lambda results: 1},
        {"scoring": two_scores, "refit": "worst", "return_train_score": True},
        {"cv": theirs.ShuffleSplit(1, random_state=0)},
        {"cv": [(list(range(40)), range(40, 60)), (GROUPS > 1, GROUPS <= 1)]},
    ],
    ids=lambda options: ",".join(options),
)
def test_search_options(options):
    compare_searches(Shrunk(), ALPHAS, X, y, **options)


def test_randomized_search_draws_the_same_candidates():
    space = [{"alpha": stats.loguniform(0.1, 100)}, {"alpha": [1, 2], "fit_intercept": [False]}]
    compare_searches(Ridge(), space, X, y, name="RandomizedSearchCV", n_iter=4, random_state=0)


def test_parameter_columns_are_typed_and_masked():
    grid = [
        {"priors": [(0.5, 0.5), (0.1, 0.9)], "solver": ["svd"]},
        {"solver": ["lsqr"], "shrinkage": [None, 0.9], "store_covariance": [True], "tol": [1]},
    ]
    found = compare_searches(LinearDiscriminantAnalysis(), grid, FEATURES, LABELS)
    assert len(pd.DataFrame(found.cv_results_)) == 4


@pytest.mark.parametrize(
    ("to_X", "to_y"),
    [
        (np.ndarray.tolist, np.ndarray.tolist),
        (np.asfortranarray, lambda y: np.c_[y, -y]),
        (sparse.coo_array, np.asarray),
        (sparse.csc_matrix, np.asarray),
        (lambda X: pd.DataFrame(X, range(99, 39, -1), list("abcd")), pd.Series),
        (lambda X: pl.DataFrame(X, list("abcd")), pl.Series),
    ],
    ids=["lists", "outputs", "coo", "csc", "pandas", "polars"],
)
def test_containers(to_X, to_y):
    pipeline = make_pipeline(StandardScaler(with_mean=False), Ridge())
    compare_searches(pipeline, {"ridge__alpha": [1, 50]}, to_X(X), to_y(y))


def test_text_and_mixed_columns():
    words = np.array(["red apple", "green pear", "red pear", "ripe green apple"])
    texts, labels = words[np.arange(64) * 7 % 4].tolist(), np.array(["no", "yes"])[LABELS]
    pipeline = make_pipeline(CountVectorizer(), MultinomialNB())
    grid = {"countvectorizer__ngram_range": [(1, 1), (1, 2)], "multinomialnb__alpha": [0.1, 9]}
    compare_searches(pipeline, grid, texts, labels, scoring="neg_log_loss")

    frame = pd.DataFrame({"word": texts, "size": FEATURES[:, 0]})
    columns = make_column_transformer((OneHotEncoder(), ["word"]), remainder="passthrough")
    grid = {"columntransformer__onehotencoder__drop": [None, "first"], "ridge__alpha": [1, 9]}
    compare_searches(make_pipeline(columns, Ridge()), grid, frame, LABELS)


def test_steps_keep_their_output_format():
    pipeline = make_pipeline(StandardScaler(), Ridge()).set_output(transform="pandas")
    frame = pd.DataFrame(X, columns=list("abcd"))
    results = ours.cross_validate(pipeline, frame, y, cv=2, return_estimator=True)
    assert results["estimator"][0][-1].feature_names_in_.tolist() == list("abcd")


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (KernelDensity(), "bandwidth"),
        (make_pipeline(StandardScaler(), KernelDensity()), "kerneldensity__bandwidth"),
    ],
)
def test_no_targets(estimator, name):
    compare_searches(estimator, {name: [1, 3]}, X)


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (SVC(kernel="precomputed"), "C"),
        (make_pipeline(KernelCenterer(), SVC(kernel="precomputed")), "svc__C"),
    ],
)
def test_precomputed_kernels(estimator, name):
    kernel = FEATURES @ FEATURES.T
    found = compare_searches(estimator, {name: [0.01, 1]}, kernel, LABELS, return_train_score=True)
    assert get_tags(found).input_tags.pairwise
    for bad in (FEATURES, kernel.tolist()):
        with pytest.raises(ValueError, match="must be a square"):
            found.fit(bad, LABELS)


def test_scorers_of_probabilities_through_a_pipeline():
    scoring = ["accuracy", "roc_auc", "neg_log_loss", "f1"]
    pipeline, grid = make_pipeline(PCA(), GaussianNB()), {"pca__n_components": [1, 3]}
    compare_searches(pipeline, grid, FEATURES, LABELS, scoring=scoring, refit="roc_auc")


def test_scorers_with_different_positive_labels_do_not_mix():
    scoring = {
        str(label): make_scorer(
            average_precision_score, response_method="predict_proba", pos_label=label
        )
        for label in (0, 1)
    }
    together = ours.cross_validate(GaussianNB(), FEATURES, LABELS, scoring=scoring)
    for name, scorer in scoring.items():
        alone = theirs.cross_val_score(GaussianNB(), FEATURES, LABELS, scoring=scorer)
        assert_array_equal(together[f"test_{name}"], alone)


@pytest.mark.parametrize("scoring", [None, "r2", "explained_variance"])
@pytest.mark.parametrize("weights", [WEIGHTS, WEIGHTS.tolist()], ids=["array", "list"])
def test_weights_and_groups(scoring, weights):
    params = {"sample_weight": weights, "groups": GROUPS}
    options = {"cv": theirs.GroupKFold(3), "return_train_score": True, "scoring": scoring}
    compare_searches(Ridge(), ALPHAS, X, y, params=params, **options)


def test_a_scorer_without_weights_warns_and_the_others_get_them():
    with pytest.warns(UserWarning, match="sample_weight"):
        compare_searches(
            Shrunk(),
            ALPHAS,
            X,
            y,
            params={"sample_weight": WEIGHTS},
            scoring=["r2", "neg_max_error"],
            refit="r2",
        )


def test_other_fit_parameters_arrive_whole():
    class Keeper(Shrunk):
        def fit(self, X, y, **params):
            self.params_ = params
            return super().fit(X, y)

    params = {"number": np.float64(3), "text": "x" * len(y), "short": [1, 2], "none": None}
    results = ours.cross_validate(Keeper(), X, y, params=params, return_estimator=True)
    assert results["estimator"][0].params_ == params


@pytest.mark.parametrize("several", [False, True])
def test_metadata_routing(several):
    with config_context(enable_metadata_routing=True):
        model = Ridge().set_fit_request(sample_weight="fit").set_score_request(sample_weight=True)
        pipeline = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), model)
        mae = make_scorer(mean_absolute_error).set_score_request(sample_weight="fit")
        options = {"scoring": {"own": None, "mae": mae} if several else None}
        options |= {"cv": theirs.GroupKFold(3), "return_train_score": True}
        params = {"fit": WEIGHTS, "sample_weight": WEIGHTS[::-1], "groups": GROUPS}
        grid = {"ridge__alpha": [1, 50]}
        found = compare_searches(pipeline, grid, X, y, params=params, refit="own", **options)
        weighted = found.best_estimator_.score(X, y, sample_weight=WEIGHTS)
        assert found.score(X, y, sample_weight=WEIGHTS) == weighted
        assert_same_results(
            ours.cross_validate(pipeline, X, y, params=params, **options),
            theirs.cross_validate(pipeline, X, y, params=params, **options),
        )
        with pytest.raises(UnsetMetadataPassedError):
            ours.GridSearchCV(Ridge(), ALPHAS).fit(X, y, sample_weight=WEIGHTS)
        with pytest.raises(ValueError, match="groups"):
            ours.cross_val_score(Ridge(), X, y, groups=GROUPS)


@pytest.mark.parametrize("scoring", [None, ["r2", "neg_max_error"], two_scores])
def test_cross_validate(scoring):
    options = {"groups": GROUPS, "cv": theirs.LeaveOneGroupOut(), "scoring": scoring}
    options |= {"params": {"shrunk__sample_weight": WEIGHTS}, "return_train_score": True}
    options |= {"return_estimator": True, "return_indices": True}
    pipeline = make_pipeline(StandardScaler(), Shrunk())
    found, expected = (lib.cross_validate(pipeline, X, y, **options) for lib in (ours, theirs))
    assert list(found) == list(expected)
    np.testing.assert_equal(found.pop("indices"), expected.pop("indices"))
    for mine, other in zip(found.pop("estimator"), expected.pop("estimator"), strict=True):
        assert_array_equal(mine.predict(X), other.predict(X))
    assert_same_results(found, expected)


def test_cross_val_score_takes_splits_from_a_generator():
    found = ours.cross_val_score(Shrunk(), X, y, cv=theirs.KFold(4).split(X))
    assert_array_equal(found, theirs.cross_val_score(Shrunk(), X, y, cv=4))


def test_validation_curve():
    options = {"param_name": "alpha", "param_range": np.logspace(0, 3, 4), "scoring": "r2", "cv": 3}
    options["params"] = {"sample_weight": WEIGHTS}
    found, expected = (lib.validation_curve(Shrunk(), X, y, **options) for lib in (ours, theirs))
    assert_allclose(found, expected, rtol=1e-11)


def test_nested_search():
    found, expected = (
        lib.cross_val_score(lib.GridSearchCV(SVC(), {"C": [0.1, 9]}, cv=2), FEATURES, LABELS, cv=2)
        for lib in (ours, theirs)
    )
    assert_array_equal(found, expected)


def test_the_search_stands_in_for_its_winner():
    found = ours.GridSearchCV(LinearDiscriminantAnalysis(), {"tol": [1e-4]}, cv=2)
    assert is_classifier(found)
    assert is_regressor(ours.GridSearchCV(Ridge(), {}))
    assert not any(hasattr(found, name) for name in ("classes_", "n_features_in_", "score_samples"))
    with pytest.raises(NotFittedError):
        found.predict(FEATURES)
    loaded = pickle.loads(pickle.dumps(found.set_params(scoring="accuracy").fit(FEATURES, LABELS)))
    winner = found.best_estimator_
    for name in ("predict", "predict_proba", "predict_log_proba", "decision_function", "transform"):
        assert_array_equal(getattr(loaded, name)(FEATURES), getattr(winner, name)(FEATURES))
    assert loaded.score(FEATURES, LABELS) == winner.score(FEATURES, LABELS)
    assert (loaded.classes_.tolist(), loaded.n_features_in_) == ([0, 1], 5)
    assert "LinearDiscriminantAnalysis" in loaded._repr_html_()

    found = ours.GridSearchCV(PCA(), {"n_components": [2]}, cv=2).fit(X)
    assert_array_equal(found.score_samples(X), found.best_estimator_.score_samples(X))
    assert found.inverse_transform(found.transform(X)).shape == X.shape


def test_a_second_fit_forgets_the_first():
    found = ours.GridSearchCV(Shrunk(), ALPHAS).fit(X, y).set_params(refit=False).fit(X, y)
    assert not any(hasattr(found, name) for name in ("best_estimator_", "refit_time_", "predict"))
    with pytest.raises(AttributeError, match="refit=False"):
        found.score(X, y)


def test_the_users_objects_are_left_alone():
    pipeline, other = make_pipeline(StandardScaler(), Ridge()), Ridge(5)
    before = pickle.dumps((pipeline, other))
    found = ours.GridSearchCV(pipeline, {"ridge": [other], "ridge__alpha": [1, 2]}).fit(X, y)
    assert pickle.dumps((pipeline, other)) == before
    assert clone(found).get_params()["estimator__ridge__alpha"] == 1


def test_notebooks_draw_the_winner_once_there_is_one():
    pipeline = make_pipeline(GaussianNB())
    search = ours.GridSearchCV(pipeline, {"gaussiannb": [SVC()]}, cv=2)
    assert "<div>GaussianNB</div>" in search._repr_html_()
    shown = search.fit([[0], [1]] * 2, [0, 1] * 2)._repr_mimebundle_()
    assert "<div>SVC</div>" in shown["text/html"]
    assert (shown["text/plain"], search.estimator) == (repr(search), pipeline)
