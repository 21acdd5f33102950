"""Searches over a grid of settings, and over settings drawn at random."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import ParameterGrid, ParameterSampler

from briskit._contract.params import NONE, Rule, instance_of, integer
from briskit.model_selection._base import _Search
from briskit.model_selection._recipes import Params

_SPACE = instance_of((dict, list), "a dict or a list of dicts")


class GridSearchCV(_Search):
    """Try every combination of some settings by cross-validation, and keep the best.

    Candidates share work within each fold: a ``Pipeline`` fits each distinct run of leading steps
    once, and briskit's estimators do what their candidates have in common once. Scores are those
    of fitting each candidate alone. Candidates whose scores differ only by rounding tie, and the
    first of them wins.

    Parameters
    ----------
    estimator : estimator
        From any library that follows scikit-learn's API. It is copied, never changed.
    param_grid : dict or list of dicts
        The values to try for each parameter. Each dict of a list is a grid of its own.
    scoring : str, callable, list, tuple or dict, default=None
        A name from ``metrics.get_scorer_names()``, a function ``scorer(estimator, X, y)`` that
        returns a number or a dict of numbers, or several scorers. None uses the estimator's
        ``score``. Higher is better.
    n_jobs : int, default=None
        For briskit's estimators, the most threads to use; None is every core. For any other, the
        number of joblib workers; None is one, unless ``joblib.parallel_config`` says otherwise.
    refit : bool, str or callable, default=True
        Fit the best candidate on all the rows. With several scores, the name of the one that picks
        it. A function is given ``cv_results_`` and returns the winner's position.
    cv : int, splitter or iterable of (train, test) indices, default=None
        None is 5 folds. Folds are stratified for a classifier, and not shuffled.
    verbose : int, default=0
        1 shows a progress bar, and 2 also prints a line for each fit.
    pre_dispatch : int or str, default="2*n_jobs"
        How many tasks joblib queues ahead.
    error_score : "raise" or float, default=nan
        The score of a fit or scorer that raises. If no candidate gets a score, ``fit`` raises.
    return_train_score : bool, default=False
        Score the training rows too.

    Attributes
    ----------
    cv_results_ : dict of arrays
        A row for each candidate, ready for ``pandas.DataFrame``: ``params``, ``param_<name>``,
        ``split<i>_test_score``, ``mean_test_score``, ``std_test_score``, ``rank_test_score`` and
        times in seconds. Several scores have their names in place of ``score``. Shared work counts
        in the time of the first candidate that needs it.
    best_estimator_ : estimator
        The winner, fitted on all the rows. Only with ``refit``.
    best_params_ : dict
        Its settings. With several scores, only with ``refit``.
    best_index_ : int
        Its row in ``cv_results_``.
    best_score_ : float
        Its mean test score, unless ``refit`` is a function.
    scorer_ : callable or dict
        The scorer, or each by name.
    multimetric_ : bool
        Whether there are several scores.
    n_splits_ : int
        The number of splits.
    refit_time_ : float
        The seconds that the refit took.
    classes_, n_features_in_, feature_names_in_
        Those of ``best_estimator_``.

    Examples
    --------
    >>> from briskit.datasets import load_iris
    >>> from briskit.model_selection import GridSearchCV
    >>> from briskit.neighbors import KNeighborsClassifier
    >>> search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 7, 50]})
    >>> search.fit(*load_iris(return_X_y=True)).best_params_
    {'n_neighbors': 7}
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**_Search._rules, "param_grid": _SPACE}

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: Any = np.nan,
        return_train_score: bool = False,
    ) -> None:
        super().__init__(
            estimator,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.param_grid = param_grid

    def _candidates(self) -> Iterable[Params]:
        return ParameterGrid(self.param_grid)


class RandomizedSearchCV(_Search):
    """Try settings drawn at random by cross-validation, and keep the best.

    All but the choice of candidates is as in :class:`GridSearchCV`, which describes the other
    parameters and the fitted attributes.

    Parameters
    ----------
    estimator : estimator
        From any library that follows scikit-learn's API. It is copied, never changed.
    param_distributions : dict or list of dicts
        For each parameter, a list of values or a distribution from ``scipy.stats``. Each candidate
        comes from one dict of a list. If there are only lists, no candidate is drawn twice.
    n_iter : int, default=10
        The number of candidates.
    scoring, n_jobs, refit, cv, verbose, pre_dispatch, error_score, return_train_score
        As in :class:`GridSearchCV`.
    random_state : int, RandomState or None, default=None
        The seed of the draws. One seed gives the same candidates as in scikit-learn.

    Examples
    --------
    >>> from briskit.datasets import load_iris
    >>> from briskit.model_selection import RandomizedSearchCV
    >>> from briskit.neighbors import KNeighborsClassifier
    >>> space = {"n_neighbors": range(1, 30), "p": [1, 2, 3]}
    >>> search = RandomizedSearchCV(KNeighborsClassifier(), space, n_iter=8, random_state=0)
    >>> len(search.fit(*load_iris(return_X_y=True)).cv_results_["params"])
    8
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **_Search._rules,
        "param_distributions": _SPACE,
        "n_iter": integer(1),
        "random_state": NONE | integer(0) | instance_of(np.random.RandomState, "a RandomState"),
    }

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int = 10,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: Any = None,
        error_score: Any = np.nan,
        return_train_score: bool = False,
    ) -> None:
        super().__init__(
            estimator,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.param_distributions = param_distributions
        self.n_iter = n_iter
        self.random_state = random_state

    def _candidates(self) -> Iterable[Params]:
        return ParameterSampler(
            self.param_distributions, self.n_iter, random_state=self.random_state
        )
