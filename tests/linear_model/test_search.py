import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection
from sklearn.exceptions import FitFailedWarning
from sklearn.pipeline import make_pipeline

from briskit._engines.linear import regression as engine
from briskit._engines.linear.minimiser import Minimiser
from briskit.linear_model import ElasticNet, Lasso, LogisticRegression, Ridge
from briskit.model_selection import GridSearchCV, cross_val_score
from briskit.preprocessing import StandardScaler
from tests.linear_model.reference import classification, regression, row_weights

pytestmark = pytest.mark.filterwarnings("error")

ALPHAS = [0.1, 100, 0.003, 1, 0.01, 10, 0.03, 3, 0.3]
GRIDS = [
    (Ridge(tol=1e-10), {"alpha": ALPHAS, "fit_intercept": [True, False]}),
    (Lasso(tol=1e-10, max_iter=10**4), {"alpha": ALPHAS, "positive": [False, True]}),
    (ElasticNet(tol=1e-10, max_iter=10**4), {"alpha": ALPHAS[:4], "l1_ratio": [1, 0.3]}),
]


def assert_scores_of_the_plain_loop(estimator, grid, X, y, *, weights=None, **options):
    params = {} if weights is None else {"sample_weight": weights}
    ours = GridSearchCV(estimator, grid, **options).fit(X, y, **params)
    plain = model_selection.GridSearchCV(estimator, grid, **options).fit(X, y, **params)
    for name in ("mean_test_score", "split0_test_score"):
        np.testing.assert_allclose(ours.cv_results_[name], plain.cv_results_[name], 1e-5, 1e-6)
    assert ours.best_params_ == plain.best_params_


@pytest.mark.parametrize(("estimator", "grid"), GRIDS, ids=["Ridge", "Lasso", "ElasticNet"])
@pytest.mark.parametrize("shape", [(200, 10, None), (45, 600, None), (300, 700, 0.02)], ids=str)
def test_regression_grids(estimator, grid, shape):
    X, y = regression(*shape[:2], density=shape[2])
    assert_scores_of_the_plain_loop(estimator, grid, X, y, weights=row_weights(len(y)), cv=3)


@pytest.mark.parametrize(
    "cv",
    [
        model_selection.ShuffleSplit(3, random_state=0),
        model_selection.KFold(35),
        [(np.r_[0:50, 0:10], np.arange(50, 70)), (np.arange(-40, 0), np.arange(30))],
    ],
    ids=["overlapping", "many", "repeated and negative"],
)
def test_other_splits_of_a_frame(cv):
    X, y = regression(140, 3)
    frame = pd.DataFrame(X, columns=list("abc"))
    assert_scores_of_the_plain_loop(Ridge(), {"alpha": ALPHAS[:3]}, frame, pd.Series(y), cv=cv)


def test_pipeline_shares_too():
    pipeline = make_pipeline(StandardScaler(), Lasso(tol=1e-10))
    assert_scores_of_the_plain_loop(pipeline, {"lasso__alpha": ALPHAS}, *regression(90, 6))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("shape", [(300, 6, None), (300, 500, 0.03)], ids=str)
def test_logistic_grids(n_classes, shape):
    X, y = classification(*shape[:2], n_classes, density=shape[2])
    grid = {"C": [1, 0.05, 5], "l1_ratio": [0, 1], "class_weight": [None, {0: 2}]}
    model = LogisticRegression(tol=1e-9)
    assert_scores_of_the_plain_loop(model, grid, X, y, scoring="neg_log_loss", cv=2)


@pytest.mark.parametrize("estimator", [Ridge(), Lasso()], ids=repr)
def test_all_folds_and_penalties_read_each_row_once(estimator, monkeypatch):
    counts, read = [], engine.gram_moments
    monkeypatch.setattr(
        engine, "gram_moments", lambda X, y, *rest: counts.append(len(y)) or read(X, y, *rest)
    )
    GridSearchCV(estimator, {"alpha": ALPHAS}, refit=False).fit(*regression(500, 5))
    assert sum(counts) == 500
    cross_val_score(estimator, *regression(500, 5))
    assert sum(counts) == 1000


def test_logistic_path_is_set_up_once_for_each_fold(monkeypatch):
    problems, start = [], Minimiser.__init__
    monkeypatch.setattr(Minimiser, "__init__", lambda *given: problems.append(1) or start(*given))
    GridSearchCV(LogisticRegression(), {"C": ALPHAS}, refit=False).fit(*classification(200, 4))
    assert len(problems) == 5


def test_bad_candidate_fails_alone():
    with pytest.warns(UserWarning, match="NaN|non-finite|no score"), pytest.warns(FitFailedWarning):
        search = GridSearchCV(Ridge(), {"alpha": [1, -1, 2]}).fit(*regression(50, 3))
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [False, True, False]
