"""Optuna, SHAP and LightGBM beside our estimators."""

import lightgbm
import numpy as np
import optuna
import pytest
import shap
import sklearn
from sklearn.datasets import load_diabetes, load_wine
from sklearn.pipeline import make_pipeline

import briskit

PATIENTS, PROGRESS = load_diabetes(return_X_y=True, as_frame=True)
WINE, CULTIVAR = load_wine(return_X_y=True, as_frame=True)


def test_optuna_on_two_threads_scores_each_trial_as_scikit_learn_does():
    def score(lib, trial):
        near = lib.neighbors.KNeighborsRegressor(
            trial.suggest_int("k", 1, 40),
            weights=trial.suggest_categorical("w", [None, "distance"]),
        )
        model = make_pipeline(lib.preprocessing.StandardScaler(), near)
        return lib.model_selection.cross_val_score(model, PATIENTS, PROGRESS, cv=3).mean()

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(lambda trial: score(briskit, trial), n_trials=8, n_jobs=2)
    wanted = [score(sklearn, trial) for trial in study.trials]
    assert [trial.value for trial in study.trials] == pytest.approx(wanted)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_shap_values_of_a_linear_model_are_its_centred_terms():
    X = PATIENTS.iloc[:40, :5]
    model = briskit.linear_model.Ridge(0.1).fit(X, PROGRESS[:40])
    values = shap.KernelExplainer(model.predict, X.to_numpy()).shap_values(X[:3], silent=True)
    np.testing.assert_allclose(values, (X[:3] - X.mean()) * model.coef_, atol=1e-8)


def test_shap_values_of_a_forest_add_up_to_its_probabilities():
    X = WINE.to_numpy()[:, :5]
    forest = briskit.ensemble.RandomForestClassifier(10, random_state=0).fit(X, CULTIVAR)
    explainer = shap.KernelExplainer(forest.predict_proba, X[::10])
    values = explainer.shap_values(X[::60], silent=True)
    np.testing.assert_allclose(
        values.sum(1) + explainer.expected_value, forest.predict_proba(X[::60]), atol=1e-8
    )


@pytest.mark.parametrize("lib", [briskit, sklearn], ids=["ours", "saved by scikit-learn"])
def test_shap_reads_either_librarys_forest_under_the_patch(lib):
    X = np.random.default_rng(0).random((60, 4))
    forest = lib.ensemble.RandomForestRegressor(3, random_state=0).fit(X, PROGRESS[:60])
    briskit.patch()
    try:
        explainer = shap.TreeExplainer(forest)
    finally:
        briskit.unpatch()
    values = explainer.shap_values(X)
    np.testing.assert_allclose(values.sum(1) + explainer.expected_value, forest.predict(X))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_lightgbm_inside_our_search(n_jobs):
    def search(lib, n_jobs):
        booster = lightgbm.LGBMClassifier(n_estimators=8, n_jobs=1, verbose=-1, random_state=0)
        model = make_pipeline(briskit.preprocessing.StandardScaler(), booster)
        grid = {"lgbmclassifier__num_leaves": [2, 8], "lgbmclassifier__reg_lambda": [0, 30]}
        found = lib.model_selection.GridSearchCV(
            model, grid, cv=3, scoring="neg_log_loss", n_jobs=n_jobs
        )
        return found.fit(WINE, CULTIVAR, lgbmclassifier__sample_weight=1 + CULTIVAR)

    ours, theirs = search(briskit, n_jobs), search(sklearn, None)
    np.testing.assert_allclose(*(s.cv_results_["mean_test_score"] for s in (ours, theirs)))
    assert ours.best_params_ == theirs.best_params_
    np.testing.assert_allclose(ours.predict_proba(WINE), theirs.predict_proba(WINE))
