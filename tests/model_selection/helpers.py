"""The plain loop that a search must equal, and small estimators that record their calls."""

import warnings
import weakref
from collections import Counter

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin, clone
from sklearn.metrics import check_scoring
from sklearn.model_selection import KFold, ParameterGrid

CALLS = Counter()
ALIVE = weakref.WeakSet()
CV = KFold(3, shuffle=True, random_state=0)


def regression_data(n_rows=60):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 4)) * [1, 10, 0.1, 3] + [0, 5, -2, 1]
    return X, X @ [1, 0.1, 8, 0] + rng.normal(size=n_rows)


def plain_loop(estimator, grid, X, y, *, cv=CV, scoring=None, on_train=False, **fit_params):
    """Return the scores, by candidate and split, of fitting each candidate alone."""
    scorer = check_scoring(estimator, scoring)
    scores = []
    for params in ParameterGrid(grid):
        scores.append([])
        for train, test in cv.split(X, y):
            model = clone(estimator).set_params(**clone(params, safe=False))
            model.fit(X[train], y[train], **{k: v[train] for k, v in fit_params.items()})
            rows = train if on_train else test
            scores[-1].append(scorer(model, X[rows], y[rows]))
    return np.array(scores)


def split_scores(search, key="test_score"):
    return np.column_stack([search.cv_results_[f"split{i}_{key}"] for i in range(search.n_splits_)])


def assert_same_results(ours, theirs):
    """Compare two cv_results_ or cross_validate tables in all but their times."""
    assert list(ours) == list(theirs)
    for key, expected in theirs.items():
        if key == "params":
            assert ours[key] == expected
            continue
        assert (ours[key].dtype, ours[key].shape) == (expected.dtype, expected.shape), key
        if key.startswith("param_"):
            assert ours[key].tolist() == expected.tolist(), key
        elif not key.endswith("_time"):
            np.testing.assert_allclose(ours[key], expected, rtol=1e-11, atol=1e-14, err_msg=key)


def quietly(function, *args, **kwargs):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return function(*args, **kwargs)


class Shrunk(RegressorMixin, BaseEstimator):
    """Ridge regression with no intercept. A negative alpha fails."""

    def __init__(self, alpha=1.0):
        self.alpha = alpha

    def fit(self, X, y, sample_weight=None):
        CALLS["fit"] += 1
        return self._solve(*self._moments(X, y, sample_weight))

    @staticmethod
    def _moments(X, y, sample_weight):
        weighted = X.T if sample_weight is None else X.T * sample_weight
        return weighted @ X, weighted @ y

    def _solve(self, gram, moment):
        if self.alpha < 0:
            raise ArithmeticError("alpha is negative")
        self.coef_ = np.linalg.solve(gram + self.alpha * np.eye(len(gram)), moment)
        ALIVE.add(self)
        CALLS["most alive"] = max(CALLS["most alive"], len(ALIVE))
        return self

    def predict(self, X):
        CALLS["predict"] += 1
        return X @ self.coef_


class SharedShrunk(Shrunk):
    @classmethod
    def __briskit_fit_candidates__(cls, candidates, X, y, sample_weight=None):
        CALLS["shared fit"] += 1
        moments = cls._moments(X, y, sample_weight)
        for position in reversed(range(len(candidates))):
            candidates[position]._solve(*moments)
            yield position


class Power(TransformerMixin, BaseEstimator):
    """Centres the columns and raises them to a power, in place unless ``copy``."""

    def __init__(self, power=1, copy=True, note=None):
        self.power = power
        self.copy = copy
        self.note = note

    def fit(self, X, y=None, sample_weight=None):
        CALLS[f"fit {type(self).__name__}"] += 1
        self.mean_ = np.average(X, axis=0, weights=sample_weight)
        return self

    def transform(self, X):
        CALLS[f"transform {type(self).__name__}"] += 1
        X = X.copy() if self.copy else X
        X -= self.mean_
        X **= self.power
        return X


class SharedPower(Power):
    @classmethod
    def __briskit_fit_candidates__(cls, candidates, X, y):
        CALLS["shared fit SharedPower"] += 1
        mean = np.average(X, axis=0)
        for position in range(len(candidates)):
            candidates[position].mean_ = mean
            yield position


class Given(BaseEstimator):
    """Scores ``scores[i]`` on the split whose test row holds i."""

    def __init__(self, scores=()):
        self.scores = scores

    def fit(self, X, y=None):
        return self

    def score(self, X, y=None):
        return self.scores[int(X[0, 0])]
