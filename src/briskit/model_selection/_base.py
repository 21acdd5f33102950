"""What every search does once it has its candidates: rank, refit, and stand in for the winner."""

from collections.abc import Callable, Collection, Iterable, Mapping
from copy import copy, deepcopy
from numbers import Integral
from time import perf_counter
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if

from briskit._contract.estimator import Estimator
from briskit._contract.params import BOOLEAN, CALLABLE, Rule, instance_of
from briskit._runtime.threads import limit_threads
from briskit.model_selection._engine import RULES, Evaluation, Problem, Settings, evaluate
from briskit.model_selection._fitting import fit_estimator
from briskit.model_selection._folds import Metadata, choose_splitter
from briskit.model_selection._metadata import (
    is_routing_enabled,
    make_router,
    route_by_request,
    route_search_arguments,
)
from briskit.model_selection._recipes import Params, configure
from briskit.model_selection._results import tabulate, warn_of_missing_scores
from briskit.model_selection._scoring import SOLE, Scoring


class NoScoreError(ValueError, TypeError):
    """No candidate got a score. It stands in for the error of either kind that bad data caused."""


def _winner_has(name: str) -> Callable[["_Search"], bool]:
    def check(search: "_Search") -> bool:
        search._require_refit(name)
        getattr(vars(search).get("best_estimator_", search.estimator), name)
        return True

    return check


class _Search(MetaEstimatorMixin, Estimator):
    """A search over the candidates that a subclass lists."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        **RULES,
        "refit": BOOLEAN | instance_of(str, "the name of a score") | CALLABLE,
        "return_train_score": BOOLEAN,
    }

    def __init__(
        self,
        estimator: Any,
        *,
        scoring: Any,
        n_jobs: int | None,
        refit: Any,
        cv: Any,
        verbose: int,
        pre_dispatch: int | str,
        error_score: Any,
        return_train_score: bool,
    ) -> None:
        self.estimator = estimator
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.refit = refit
        self.cv = cv
        self.verbose = verbose
        self.pre_dispatch = pre_dispatch
        self.error_score = error_score
        self.return_train_score = return_train_score

    def _candidates(self) -> Iterable[Params]:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Score every candidate on every split, and refit the best on all the rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features) or (n_samples, n_samples)
            Whatever the estimator takes. It is square for precomputed distances or kernels.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            The targets, if there are any.
        **params
            ``groups`` goes to the splitter, and all else to the estimator's ``fit``, cut to each
            fold's rows if it has an entry for every row. ``sample_weight`` goes to the scorers too.
            With metadata routing enabled, each goes to those that have requested it.

        Returns
        -------
        self
        """
        self._check_parameters()
        problem = self._pose(X, y, params)
        candidates = list(self._candidates())
        splits = self._split(problem)
        settings = Settings(
            self.n_jobs, self.pre_dispatch, self.verbose, self.error_score, self.return_train_score
        )
        evaluation = evaluate(problem, candidates, splits, len(splits), settings)
        results = tabulate(evaluation, candidates)
        criterion = self._criterion(evaluation.test) if evaluation.has_named_scores else SOLE
        _require_a_score(evaluation, results, [criterion] if criterion else evaluation.test)
        warn_of_missing_scores(results)
        learned = self._choose(results, criterion)
        if self.refit:
            learned |= self._refit(problem, learned["best_params_"])
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self.__dict__.update(learned)
        self.cv_results_ = results
        self.multimetric_ = evaluation.has_named_scores
        self.n_splits_ = len(splits)
        self.scorer_ = problem.scoring.public
        return self

    def _pose(self, X: Any, y: Any, params: dict[str, Any]) -> Problem:
        scoring = Scoring(self.estimator, self.scoring)
        if scoring.is_multiple:
            self._criterion(scoring.scorers)
        X, y = indexable(X, y)
        params = Metadata(params, X).values
        if is_routing_enabled():
            routes = route_by_request(self, scoring, "fit", params)
        else:
            routes = route_search_arguments(scoring, params)
        return Problem(self.estimator, X, y, routes, scoring)

    def _split(self, problem: Problem) -> list[tuple[Any, Any]]:
        cv = choose_splitter(self.cv, self.estimator, problem.y)
        n_splits = cv.get_n_splits(problem.X, problem.y, **problem.routes.split)
        splits = list(cv.split(problem.X, problem.y, **problem.routes.split))
        if len(splits) != n_splits:
            raise ValueError(
                f"cv={cv!r} is inconsistent: get_n_splits says {n_splits}, "
                f"and split gives {len(splits)}."
            )
        return splits

    def _criterion(self, names: Collection[str]) -> str | None:
        """Return which of several scores picks the winner, if one does."""
        if isinstance(self.refit, str) and self.refit in names:
            return self.refit
        if callable(self.refit) or not (self.refit or isinstance(self.refit, str)):
            return None
        raise ValueError(
            f"With several scores, refit={self.refit!r} does not say which picks the winner. Set "
            f"refit to one of {list(names)}, to a function of cv_results_, or to False."
        )

    def _choose(self, results: dict[str, Any], criterion: str | None) -> dict[str, Any]:
        if callable(self.refit):
            best = self.refit(results)
            if not isinstance(best, Integral):
                raise TypeError(f"refit returned {best!r}; it must return a candidate's position.")
            if not 0 <= int(best) < len(results["params"]):
                raise IndexError(
                    f"refit returned {best}, out of range for {len(results['params'])} candidates."
                )
            return {"best_index_": best, "best_params_": results["params"][best]}
        if criterion is None:
            return {}
        best = results[f"rank_test_{criterion}"].argmin()
        return {
            "best_index_": best,
            "best_params_": results["params"][best],
            "best_score_": results[f"mean_test_{criterion}"][best],
        }

    def _refit(self, problem: Problem, params: Params) -> dict[str, Any]:
        winner = configure(self.estimator, params)
        start = perf_counter()
        with limit_threads(self.n_jobs):
            fit_estimator(winner, problem.X, problem.y, dict(problem.routes.fit))
        learned = {"best_estimator_": winner, "refit_time_": perf_counter() - start}
        if hasattr(winner, "feature_names_in_"):
            learned["feature_names_in_"] = winner.feature_names_in_
        return learned

    def _require_refit(self, name: str) -> None:
        if not self.refit:
            raise AttributeError(
                f"This {type(self).__name__} has refit=False, so it keeps no fitted estimator and "
                f"has no {name}. Set refit, or fit an estimator with best_params_ yourself."
            )

    def _winner(self, name: str) -> Any:
        self._require_refit(name)
        self._check_fitted()
        return self.best_estimator_

    def _ask_winner(self, method: str, X: Any) -> Any:
        winner = self._winner(method)
        with limit_threads(self.n_jobs):
            return getattr(winner, method)(X)

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """Return the best estimator's score, by the scorer that chose it.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to score on.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            Their targets, if there are any.
        **params
            For the scorer. They need metadata routing to be enabled.

        Returns
        -------
        float
            Higher is better.
        """
        winner = self._winner("score")
        if self.multimetric_ and not isinstance(self.refit, str):
            raise ValueError(
                "This search has several scores, and refit names none of them. Score "
                "best_estimator_ with the one that you want."
            )
        name = self.refit if isinstance(self.scorer_, dict) else SOLE
        if params:
            if not is_routing_enabled():
                raise ValueError(
                    f"score takes {sorted(params)} only after "
                    "set_config(enable_metadata_routing=True)."
                )
            scoring = Scoring(self.estimator, self.scoring)
            params = dict(route_by_request(self, scoring, "score", params).score[name])
        scorer = self.scorer_[name] if isinstance(self.scorer_, dict) else self.scorer_
        with limit_threads(self.n_jobs):
            score = scorer(winner, X, y, **params)
        return score[self.refit] if isinstance(score, dict) else score

    @available_if(_winner_has("predict"))
    def predict(self, X: Any) -> Any:
        """Return the best estimator's predictions for the rows of X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_columns)
            Whatever that estimator's method takes.
        """
        return self._ask_winner("predict", X)

    @available_if(_winner_has("predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        """Return the best estimator's class probabilities for the rows of X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_columns)
            Whatever that estimator's method takes.
        """
        return self._ask_winner("predict_proba", X)

    @available_if(_winner_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> Any:
        """Return the best estimator's log probabilities for the rows of X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_columns)
            Whatever that estimator's method takes.
        """
        return self._ask_winner("predict_log_proba", X)

    @available_if(_winner_has("decision_function"))
    def decision_function(self, X: Any) -> Any:
        """Return the best estimator's decision values for the rows of X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_columns)
            Whatever that estimator's method takes.
        """
        return self._ask_winner("decision_function", X)

    @available_if(_winner_has("score_samples"))
    def score_samples(self, X: Any) -> Any:
        """Return the best estimator's score for each row of X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_columns)
            Whatever that estimator's method takes.
        """
        return self._ask_winner("score_samples", X)

    @available_if(_winner_has("transform"))
    def transform(self, X: Any) -> Any:
        """Return X as the best estimator transforms it.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_columns)
            Whatever that estimator's method takes.
        """
        return self._ask_winner("transform", X)

    @available_if(_winner_has("inverse_transform"))
    def inverse_transform(self, X: Any) -> Any:
        """Return X with the best estimator's transformation undone.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_columns)
            Whatever that estimator's method takes.
        """
        return self._ask_winner("inverse_transform", X)

    @property
    def classes_(self) -> Any:
        """The best estimator's class labels."""
        return self._winner("classes_").classes_

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the best estimator was fitted on."""
        return self._winner("n_features_in_").n_features_in_

    def get_metadata_routing(self) -> MetadataRouter:
        """Return how metadata reaches the estimator, the scorers and the splitter."""
        return make_router(self, self.estimator, self.cv, Scoring(self.estimator, self.scoring))

    @property
    def _repr_html_(self) -> Any:
        return super(_Search, self._as_drawn())._repr_html_

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return super(_Search, self._as_drawn())._repr_mimebundle_(**options) | {
            "text/plain": repr(self)
        }

    def _as_drawn(self) -> Self:
        """Return a copy whose diagram in a notebook shows the winner, once there is one."""
        drawn = copy(self)
        drawn.estimator = vars(self).get("best_estimator_", self.estimator)
        return drawn

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        for name in ("estimator_type", "classifier_tags", "regressor_tags"):
            setattr(tags, name, deepcopy(getattr(inner, name)))
        for name in ("pairwise", "sparse", "allow_nan"):
            setattr(tags.input_tags, name, getattr(inner.input_tags, name))
        return tags


def _require_a_score(evaluation: Evaluation, results: dict[str, Any], names: Iterable[str]) -> None:
    for name in names:
        has_mean = ~np.isnan(results[f"mean_test_{name}"])
        if any(
            name in trial.test.values and has_mean[trial.position] for trial in evaluation.trials
        ):
            return
    causes = evaluation.causes() or (
        "The scorer returned NaN on some split for each of them. Does every test set have enough "
        "rows, and every class that the metric needs?"
    )
    raise NoScoreError(f"No candidate got a score, so there is no best one.\n{causes}")
