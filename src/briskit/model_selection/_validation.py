"""Cross-validation of one estimator, or of one parameter's values."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.utils import indexable

from briskit._contract.lazy_inputs import refuse_lazy
from briskit._contract.params import (
    BOOLEAN,
    CALLABLE,
    NONE,
    Rule,
    check_parameters,
    instance_of,
)
from briskit._runtime.arrays import Array
from briskit.model_selection._engine import RULES, Evaluation, Problem, Settings, evaluate
from briskit.model_selection._folds import choose_splitter
from briskit.model_selection._metadata import (
    Routes,
    is_routing_enabled,
    make_router,
    route_by_request,
)
from briskit.model_selection._recipes import Params
from briskit.model_selection._scoring import SOLE, Scoring

_ROWS = Rule(
    "an array-like",
    lambda value: (
        not isinstance(value, str)
        and any(hasattr(value, name) for name in ("__len__", "shape", "__array__"))
    ),
)
_RULES = {
    **RULES,
    "X": _ROWS,
    "y": NONE | _ROWS,
    "groups": NONE | _ROWS,
    "params": NONE | instance_of(dict, "a dict"),
}
_SEVERAL_SCORES = _RULES | dict.fromkeys(
    ["return_train_score", "return_estimator", "return_indices"], BOOLEAN
)
_ONE_SCORE = _RULES | {"scoring": NONE | instance_of(str, "one scoring name") | CALLABLE}
_CURVE = _ONE_SCORE | {"param_name": instance_of(str, "a string"), "param_range": _ROWS}


def cross_validate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: Any = np.nan,
) -> dict[str, Any]:
    """Fit and score an estimator on each split, and return scores and times.

    Parameters
    ----------
    estimator : estimator
        From any library that follows scikit-learn's API. It is copied, never changed.
    X : array-like of shape (n_samples, n_features)
        Whatever the estimator takes.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
        The targets, if there are any.
    groups : array-like of shape (n_samples,), default=None
        For a splitter such as ``GroupKFold``. With metadata routing, put it in ``params``.
    scoring, cv, n_jobs, verbose, pre_dispatch, return_train_score
        As in :class:`GridSearchCV`.
    params : dict, default=None
        For the estimator's ``fit``, cut to each fold's rows if they have an entry for every row.
        With metadata routing enabled, each goes to those that have requested it.
    return_estimator : bool, default=False
        Return each split's fitted estimator.
    return_indices : bool, default=False
        Return each split's rows.
    error_score : "raise" or float, default=nan
        The score of a fit or scorer that raises. If every fit fails, that is an error.

    Returns
    -------
    dict
        ``fit_time``, ``score_time`` and ``test_score`` (or ``test_<name>`` for each of several
        scores), with an entry for each split. On request also ``train_score``, ``estimator``, and
        ``indices``, which is a dict with the keys "train" and "test".

    Examples
    --------
    >>> from briskit.datasets import load_iris
    >>> from briskit.model_selection import cross_validate
    >>> from briskit.neighbors import KNeighborsClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> list(cross_validate(KNeighborsClassifier(), X, y, scoring=["accuracy", "f1_macro"]))
    ['fit_time', 'score_time', 'test_accuracy', 'test_f1_macro']
    """
    check_parameters("cross_validate", _SEVERAL_SCORES, locals())
    problem, cv = _pose("cross_validate", estimator, X, y, groups, scoring, cv, params)
    settings = Settings(
        n_jobs, pre_dispatch, verbose, error_score, return_train_score, return_estimator
    )
    splits = list(_split(problem, cv)) if return_indices else None
    evaluation = _evaluate(problem, [{}], cv, settings, splits)
    results: dict[str, Any] = {
        "fit_time": evaluation.fit_time[0],
        "score_time": evaluation.score_time[0],
    }
    if return_estimator:
        results["estimator"] = [trial.estimator for trial in evaluation.trials]
    if splits:
        results["indices"] = dict(zip(("train", "test"), zip(*splits, strict=True), strict=True))
    for name, scores in evaluation.test.items():
        results[f"test_{name}"] = scores[0]
        if return_train_score:
            results[f"train_{name}"] = evaluation.train[name][0]
    return results


def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str | None = "2*n_jobs",
    error_score: Any = np.nan,
) -> Array:
    """Return an estimator's test score on each split.

    Parameters
    ----------
    estimator, X, y, groups, cv, n_jobs, verbose, params, pre_dispatch, error_score
        As in :func:`cross_validate`.
    scoring : str or callable, default=None
        A name from ``metrics.get_scorer_names()``, or a function ``scorer(estimator, X, y)``. None
        uses the estimator's ``score``.

    Returns
    -------
    ndarray of shape (n_splits,)
        Higher is better.

    Examples
    --------
    >>> from briskit.datasets import load_iris
    >>> from briskit.model_selection import cross_val_score
    >>> from briskit.neighbors import KNeighborsClassifier
    >>> cross_val_score(KNeighborsClassifier(), *load_iris(return_X_y=True), cv=3)
    array([0.98, 0.98, 0.98])
    """
    check_parameters("cross_val_score", _ONE_SCORE, locals())
    problem, cv = _pose("cross_val_score", estimator, X, y, groups, scoring, cv, params)
    settings = Settings(n_jobs, pre_dispatch, verbose, error_score, return_train_score=False)
    return _sole_score(_evaluate(problem, [{}], cv, settings).test)[0]


def validation_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    param_name: str,
    param_range: Any,
    groups: Any = None,
    cv: Any = None,
    scoring: Any = None,
    n_jobs: int | None = None,
    pre_dispatch: int | str = "all",
    verbose: int = 0,
    error_score: Any = np.nan,
    params: dict[str, Any] | None = None,
) -> tuple[Array, Array]:
    """Return training and test scores for each value of one parameter.

    The values share work as the candidates of a :class:`GridSearchCV` do.

    Parameters
    ----------
    estimator, X, y, groups, cv, scoring, n_jobs, pre_dispatch, verbose, error_score, params
        As in :func:`cross_val_score`.
    param_name : str
        The parameter to vary.
    param_range : array-like of shape (n_values,)
        Its values.

    Returns
    -------
    train_scores, test_scores : ndarray of shape (n_values, n_splits)
        Higher is better.

    Examples
    --------
    >>> from briskit.datasets import load_iris
    >>> from briskit.model_selection import validation_curve
    >>> from briskit.neighbors import KNeighborsClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> train, test = validation_curve(
    ...     KNeighborsClassifier(), X, y, param_name="n_neighbors", param_range=[1, 7]
    ... )
    >>> test.mean(axis=1)
    array([0.96, 0.98])
    """
    check_parameters("validation_curve", _CURVE, locals())
    problem, cv = _pose("validation_curve", estimator, X, y, groups, scoring, cv, params)
    settings = Settings(n_jobs, pre_dispatch, verbose, error_score, return_train_score=True)
    evaluation = _evaluate(problem, [{param_name: value} for value in param_range], cv, settings)
    return _sole_score(evaluation.train), _sole_score(evaluation.test)


def _pose(
    caller: str,
    estimator: Any,
    X: Any,
    y: Any,
    groups: Any,
    scoring: Any,
    cv: Any,
    params: Params | None,
) -> tuple[Problem, Any]:
    """Return the problem that the arguments describe, and its splitter."""
    refuse_lazy(caller, X, y, groups, *(params or {}).values())
    X, y = indexable(X, y)
    cv = choose_splitter(cv, estimator, y)
    scorers = Scoring(estimator, scoring)
    if not is_routing_enabled():
        routes = Routes(params or {}, {"groups": groups}, {})
    elif groups is None:
        router = make_router(caller, estimator, cv, scorers)
        routes = route_by_request(router, scorers, "fit", params or {})
    else:
        raise ValueError(
            f"With metadata routing enabled, {caller} takes groups as params={{'groups': groups}}."
        )
    return Problem(estimator, X, y, routes, scorers), cv


def _split(problem: Problem, cv: Any) -> Iterator[tuple[Any, Any]]:
    return cv.split(problem.X, problem.y, **problem.routes.split)


def _evaluate(
    problem: Problem,
    candidates: Sequence[Params],
    cv: Any,
    settings: Settings,
    splits: list[tuple[Any, Any]] | None = None,
) -> Evaluation:
    n_splits = cv.get_n_splits(problem.X, problem.y, **problem.routes.split)
    return evaluate(problem, candidates, splits or _split(problem, cv), n_splits, settings)


def _sole_score(scores: Mapping[str, Array]) -> Array:
    if list(scores) != [SOLE]:
        raise ValueError(
            f"The scorer must return a number, but returned the scores {list(scores)}. "
            "cross_validate and GridSearchCV take several."
        )
    return scores[SOLE]
