"""Ridge regression that chooses its own penalty."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from briskit._contract.linear import naming_bad_values
from briskit._contract.params import BOOLEAN, CALLABLE, NONE, Rule, instance_of, one_of
from briskit._engines.linear.least_squares import RidgeSolver
from briskit._engines.linear.leave_one_out import leave_one_out
from briskit._engines.linear.regression import Regression
from briskit._runtime.arrays import Array
from briskit._runtime.blas import serial_blas
from briskit.linear_model._base import Training, _Regressor, as_penalties
from briskit.linear_model._ridge import Ridge
from briskit.linear_model._rules import NUMBERS, POSITIVE
from briskit.linear_model._splits import list_splits, route, splitter_for, splitter_router
from briskit.model_selection import GridSearchCV
from briskit.model_selection._engine import RULES
from briskit.model_selection._folds import Metadata
from briskit.model_selection._metadata import is_routing_enabled
from briskit.model_selection._scoring import Scoring


class RidgeCV(_Regressor):
    """Ridge regression with the ``alpha`` that cross-validation prefers.

    By default each row is left out in turn, which a closed form gives for the price of one fit.

    Parameters
    ----------
    alphas : array-like of shape (n_alphas,), default=(0.1, 1.0, 10.0)
        The penalties to try, above 0 unless ``cv`` is given. Of those that tie, the first wins.
    fit_intercept : bool, default=True
        Whether to add a constant, which is not penalised.
    scoring : str or callable, default=None
        None means the negative mean squared error, or R² if ``cv`` is given and no test set is a
        single row.
    cv : int, splitter or iterable of splits, default=None
        None leaves one row out at a time.
    gcv_mode : {"auto", "svd", "eigen"}, default=None
        Has no effect: these are routes to one answer.
    store_cv_results : bool, default=False
        Keep ``cv_results_``. Needs ``cv=None``.
    alpha_per_target : bool, default=False
        Choose a penalty for each target. Needs ``cv=None``.

    Attributes
    ----------
    alpha_ : float or ndarray of shape (n_targets,)
        The chosen penalty.
    best_score_ : float or ndarray of shape (n_targets,)
        Its score.
    cv_results_ : ndarray of shape (n_samples, n_alphas) or (n_samples, n_targets, n_alphas)
        Each left-out row's weighted squared error or, with ``scoring``, its prediction. A row of
        weight 0 has the error 0 and the prediction NaN.
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The coefficients, in float64.
    intercept_ : float or ndarray of shape (n_targets,)
        The constant.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.datasets import load_diabetes
    >>> from briskit.linear_model import RidgeCV
    >>> RidgeCV(alphas=[0.001, 0.01, 0.1, 1]).fit(*load_diabetes(return_X_y=True)).alpha_
    0.01
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "alphas": NUMBERS | POSITIVE,
        "fit_intercept": BOOLEAN,
        "scoring": NONE | CALLABLE | instance_of(str, "the name of a scorer"),
        "cv": RULES["cv"],
        "gcv_mode": one_of("auto", "svd", "eigen") | NONE,
        "store_cv_results": BOOLEAN,
        "alpha_per_target": BOOLEAN,
    }

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose the penalty, and fit all the rows with it.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.
        **params : dict
            With metadata routing on, what the splitter and the scorer have requested.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        alphas, training = as_penalties(self.alphas, "alphas"), self._read(X, y, sample_weight)
        routed = route(self, sample_weight, params)
        self.__dict__.pop("cv_results_", None)
        with naming_bad_values(X), serial_blas:
            solver = RidgeSolver(training.regression)
            if self.cv is None:
                self._leave_one_out(solver, training, alphas, routed.get("scorer", {}).get("score"))
            else:
                self._search(training, alphas, params, routed)
            ridge = Ridge(self.alpha_, fit_intercept=self.fit_intercept)
            ridge._solve(solver, np.atleast_1d(self.alpha_).tolist(), training)
        self.coef_, self.intercept_ = ridge.coef_, ridge.intercept_
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """Return how metadata reaches the splitter and the scorer."""
        to_scorer = MethodMapping().add(caller="fit", callee="score")
        return splitter_router(self).add(scorer=self._scorer(), method_mapping=to_scorer)

    def _scorer(self) -> Any:
        ridge = Ridge()
        if is_routing_enabled():
            ridge.set_score_request(sample_weight=True)
        return Scoring(ridge, self.scoring).public

    def _search(
        self, training: Training, alphas: Array, params: dict[str, Any], routed: dict[str, Any]
    ) -> None:
        for name in ("store_cv_results", "alpha_per_target"):
            if getattr(self, name):
                raise ValueError(f"cv!=None and {name}=True are incompatible; leave one out.")
        regression, ridge = training.regression, Ridge(fit_intercept=self.fit_intercept)
        if is_routing_enabled():
            ridge.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        cv, scoring = splitter_for(self.cv, regression), self.scoring
        if scoring is None:
            cv, params = list_splits(self.cv, regression, routed), {}
            scoring = _squared_error() if min(len(test) for _, test in cv) == 1 else None
        if regression.every_weight is not None:
            params = {**params, "sample_weight": regression.every_weight}
        regression.pull(regression.centred_y)  # names a NaN, before every fold fails on it
        y = regression.every_y[:, 0] if training.is_vector else regression.every_y
        search = GridSearchCV(
            ridge, {"alpha": alphas.tolist()}, cv=cv, scoring=scoring, refit=False
        )
        search.fit(regression.X, y, **params)
        self.alpha_: Any = search.best_params_["alpha"]
        self.best_score_: Any = search.best_score_

    def _leave_one_out(
        self, solver: RidgeSolver, training: Training, alphas: Array, params: Any
    ) -> None:
        if not alphas.all():
            raise ValueError(f"alphas={self.alphas!r} must be above 0, unless cv is given.")
        regression = training.regression
        keep_errors = self.store_cv_results or self.scoring is not None
        mean_squares, errors = leave_one_out(solver, alphas, keep_errors=keep_errors)
        is_per_target = self.alpha_per_target and regression.y.shape[1] > 1
        if self.scoring is None:
            scores = -mean_squares if is_per_target else -mean_squares.mean(axis=0, keepdims=True)
        else:
            scores = self._score(training, regression.y[:, :, None] - errors, is_per_target, params)
        if np.isnan(scores).all(axis=1).any():
            raise ValueError(f"scoring={self.scoring!r} gave NaN for every alpha.")
        best, self.best_score_ = np.nanargmax(scores, axis=1), np.nanmax(scores, axis=1)
        self.alpha_ = alphas[best] if is_per_target else float(alphas[best[0]])
        self.best_score_ = self.best_score_ if is_per_target else self.best_score_[0]
        if self.store_cv_results:
            results = self._results(regression, errors)
            self.cv_results_ = results[:, 0] if training.is_vector else results

    def _score(
        self, training: Training, predictions: Array, is_per_target: bool, params: Any
    ) -> Array:
        """Return a row of scores for each target, or one for them all."""
        regression, scorer = training.regression, self._scorer()
        if params is None:
            params = (
                {} if regression.weights is None else {"sample_weight": regression.every_weight}
            )
        if regression.picks is not None:
            params = Metadata(params, regression.X).cut(regression.picks)
        parts: Any = (
            range(regression.y.shape[1]) if is_per_target or training.is_vector else [slice(None)]
        )
        return np.array(
            [
                [
                    scorer(_Echo(), each[part].T, regression.y[:, part], **params)
                    for each in predictions.T
                ]
                for part in parts
            ]
        )

    def _results(self, regression: Regression, errors: Any) -> Array:
        rows = slice(None) if regression.picks is None else regression.picks
        results = np.zeros((regression.X.shape[0], *errors.shape[1:]))
        if self.scoring is None:
            results[rows] = regression.weigh(errors.reshape(len(errors), -1) ** 2).reshape(
                errors.shape
            )
        else:
            results[:] = np.nan
            results[rows] = regression.y[:, :, None] - errors
        return results


def _squared_error() -> Any:
    """Return the scorer for test sets that are too small to have an R²."""
    scorer = get_scorer("neg_mean_squared_error")
    return scorer.set_score_request(sample_weight=True) if is_routing_enabled() else scorer


class _Echo(RegressorMixin, BaseEstimator):
    """Hands a scorer the predictions that it is given in place of X."""

    def predict(self, X: Array) -> Array:
        return X
