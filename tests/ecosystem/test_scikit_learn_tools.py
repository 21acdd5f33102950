"""scikit-learn's own tools give the same results around our estimators as around its own."""

import matplotlib.figure
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.calibration import CalibratedClassifierCV, CalibrationDisplay
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.datasets import load_diabetes, load_wine
from sklearn.ensemble import StackingClassifier, StackingRegressor, VotingClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.inspection import (
    DecisionBoundaryDisplay,
    PartialDependenceDisplay,
    permutation_importance,
)
from sklearn.model_selection import GridSearchCV, GroupKFold, HalvingGridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import estimator_html_repr

import briskit

WINE, CULTIVAR = load_wine(return_X_y=True, as_frame=True)
SCALED, IS_SECOND = (WINE - WINE.mean()) / WINE.std(), CULTIVAR == 1
PATIENTS, PROGRESS = load_diabetes(return_X_y=True, as_frame=True)
FRAMES = {"pandas": pd.DataFrame, "polars": pl.DataFrame}


def assert_alike(study, tolerance=1e-5):
    np.testing.assert_allclose(
        study(briskit), study(sklearn), tolerance, tolerance, equal_nan=False
    )


def logistic(lib):
    return lib.linear_model.LogisticRegression(tol=1e-10, max_iter=1000)


def voters(lib):
    near, bayes = lib.neighbors.KNeighborsClassifier(), lib.naive_bayes.GaussianNB()
    return [("near", near), ("bayes", bayes), ("logistic", logistic(lib))]


def axes():
    return matplotlib.figure.Figure().subplots()


@pytest.mark.parametrize("given", FRAMES)
@pytest.mark.parametrize("wanted", FRAMES)
def test_mixed_table_goes_through_a_pipeline_as_frames(given, wanted):
    columns = {name: WINE[name].to_numpy() for name in ("alcohol", "ash", "hue", "proline")}
    table = FRAMES[given]({**columns, "cellar": ["old", "new"] * 89})

    def study(lib):
        steps = lib.preprocessing
        curved = make_pipeline(steps.MinMaxScaler(), steps.PolynomialFeatures())
        reduced = make_pipeline(steps.StandardScaler(), lib.decomposition.PCA(2))
        prepare = ColumnTransformer(
            [
                ("curved", curved, ["alcohol", "ash"]),
                ("reduced", reduced, ["ash", "hue", "proline"]),
                ("words", OneHotEncoder(sparse_output=False), ["cellar"]),
            ]
        )
        model = make_pipeline(prepare, logistic(lib)).set_output(transform=wanted)
        return model.fit(table, CULTIVAR.to_numpy())

    ours, theirs = study(briskit), study(sklearn)
    features = ours[0].transform(table)
    assert isinstance(features, FRAMES[wanted])
    assert list(features.columns) == list(theirs[0].transform(table).columns)
    assert list(ours[-1].feature_names_in_) == list(features.columns)
    np.testing.assert_allclose(ours.predict_proba(table), theirs.predict_proba(table), atol=1e-5)
    assert "PolynomialFeatures" in estimator_html_repr(ours)


def test_global_output_setting_keeps_the_index():
    shuffled = WINE.sample(frac=1, random_state=0)
    steps = briskit.preprocessing.StandardScaler(), briskit.cluster.KMeans(2, random_state=0)
    with sklearn.config_context(transform_output="pandas"):
        distances = make_pipeline(*steps).fit_transform(shuffled)
    assert distances.index.equals(shuffled.index)
    assert distances.columns.tolist() == ["kmeans0", "kmeans1"]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda lib: StackingClassifier(voters(lib), logistic(lib)),
        lambda lib: VotingClassifier(voters(lib), voting="soft"),
        lambda lib: OneVsRestClassifier(logistic(lib)),
        lambda lib: CalibratedClassifierCV(lib.svm.SVC(tol=1e-9)),
        lambda lib: RFE(logistic(lib), n_features_to_select=4),
        lambda lib: make_pipeline(SelectFromModel(lib.linear_model.Lasso(0.05)), logistic(lib)),
    ],
    ids=["stacking", "voting", "one against the rest", "calibration", "RFE", "selection"],
)
def test_classifiers_inside_meta_estimators(wrap):
    assert_alike(lambda lib: wrap(lib).fit(SCALED, CULTIVAR).predict_proba(SCALED), 1e-4)


def test_regressors_inside_meta_estimators():
    def study(lib):
        members = [
            ("near", lib.neighbors.KNeighborsRegressor()),
            ("ridge", lib.linear_model.Ridge()),
        ]
        stack = StackingRegressor(members, lib.linear_model.LinearRegression())
        model = TransformedTargetRegressor(stack, transformer=lib.preprocessing.StandardScaler())
        return model.fit(PATIENTS, PROGRESS).predict(PATIENTS)

    assert_alike(study)


@pytest.mark.parametrize(
    "search", [GridSearchCV, lambda *given: HalvingGridSearchCV(*given, random_state=0)]
)
def test_inside_scikit_learns_searches(search):
    def study(lib):
        model = make_pipeline(lib.decomposition.PCA(), lib.linear_model.Ridge())
        grid = {"pca__n_components": [2, 6], "ridge__alpha": [0.01, 1]}
        return search(model, grid).fit(PATIENTS, PROGRESS).cv_results_["mean_test_score"]

    assert_alike(study)


@pytest.mark.parametrize("searcher", [sklearn, briskit], ids=["their search", "our search"])
def test_metadata_is_routed_to_each_step_the_scorer_and_the_splitter(searcher):
    rng = np.random.default_rng(0)
    metadata = {name: rng.random(len(PROGRESS)) for name in ("sample_weight", "trust")}

    def study(lib):
        scaler = lib.preprocessing.StandardScaler().set_fit_request(sample_weight="trust")
        ridge = lib.linear_model.Ridge().set_fit_request(sample_weight=True)
        model = make_pipeline(scaler, ridge.set_score_request(sample_weight=True))
        search = (searcher if lib is briskit else lib).model_selection.GridSearchCV(
            model, {"ridge__alpha": [1, 100]}, cv=GroupKFold(3)
        )
        search.fit(PATIENTS, PROGRESS, groups=np.arange(len(PROGRESS)) % 7, **metadata)
        return [*search.cv_results_["mean_test_score"], *search.predict(PATIENTS)]

    with sklearn.config_context(enable_metadata_routing=True):
        assert_alike(study)


def test_permutation_importance():
    def study(lib):
        model = lib.svm.SVR(C=100, tol=1e-9).fit(PATIENTS, PROGRESS)
        return permutation_importance(model, PATIENTS, PROGRESS, random_state=0).importances

    assert_alike(study, 1e-4)


@pytest.mark.parametrize(
    "drawn",
    [
        lambda *given: sklearn.metrics.RocCurveDisplay.from_estimator(*given, ax=axes()).roc_auc,
        lambda *given: (
            sklearn.metrics.ConfusionMatrixDisplay.from_estimator(
                *given, ax=axes()
            ).confusion_matrix
        ),
        lambda *given: CalibrationDisplay.from_estimator(*given, ax=axes()).prob_pred,
        lambda *given: (
            sklearn.model_selection.LearningCurveDisplay.from_estimator(
                *given, train_sizes=[0.8, 1], ax=axes()
            ).test_scores
        ),
        lambda model, X, y: DecisionBoundaryDisplay.from_estimator(model, X, ax=axes()).response,
        lambda model, X, y: (
            PartialDependenceDisplay.from_estimator(model, X, ["ash"], ax=axes())
            .pd_results[0]
            .average
        ),
    ],
    ids=["ROC", "confusion", "calibration", "learning", "boundary", "partial dependence"],
)
def test_displays(drawn):
    X = SCALED[["alcohol", "ash"]]
    assert_alike(lambda lib: drawn(logistic(lib).fit(X, IS_SECOND), X, IS_SECOND))
