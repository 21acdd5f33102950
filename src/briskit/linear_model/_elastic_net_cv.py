"""The Lasso and the elastic net that choose their own penalties."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.metadata_routing import MetadataRouter

from briskit._contract.linear import naming_bad_values
from briskit._contract.params import BOOLEAN, N_JOBS, VERBOSE, Rule, integer
from briskit._contract.randomness import RANDOM_STATE
from briskit._engines.linear.elastic_net import NetSolver, prefers_gram
from briskit._engines.linear.folds import Folds
from briskit._engines.linear.regression import Regression
from briskit._runtime.arrays import Array
from briskit._runtime.blas import serial_blas
from briskit._runtime.progress import progress_bar
from briskit._runtime.threads import limit_threads, run_tasks
from briskit.linear_model._base import _Regressor, as_penalties
from briskit.linear_model._paths import enet_path, follow_path, lasso_path, penalty_grid
from briskit.linear_model._rules import (
    NON_NEGATIVE,
    NUMBERS,
    POSITIVE,
    PRECOMPUTE,
    SELECTION,
    SHARE,
)
from briskit.linear_model._splits import list_splits, route, splitter_router
from briskit.model_selection._engine import RULES

_LASSO_RULES = {
    "eps": POSITIVE,
    "alphas": integer(1) | NUMBERS,
    "fit_intercept": BOOLEAN,
    "precompute": PRECOMPUTE,
    "max_iter": integer(1),
    "tol": NON_NEGATIVE,
    "copy_X": BOOLEAN,
    "cv": RULES["cv"],
    "verbose": VERBOSE,
    "n_jobs": N_JOBS,
    "positive": BOOLEAN,
    "random_state": RANDOM_STATE,
    "selection": SELECTION,
}


class _PathSearch(_Regressor):
    """Follows a path of penalties on each fold, and refits with the best."""

    _takes_many_targets = False

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.copy_X = copy_X
        self.cv = cv
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose the penalty, and fit all the rows with it.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts, in the fits and in their errors.
        **params : dict
            With metadata routing on, what the splitter has requested.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        whole, _ = self._read(X, y, sample_weight)
        ratios, splits = (
            self._l1_ratios(),
            list_splits(self.cv, whole, route(self, sample_weight, params)),
        )
        folds = Folds(whole, [train for train, _ in splits])
        with naming_bad_values(X), limit_threads(self.n_jobs), serial_blas:
            n_penalties = self.alphas if np.ndim(self.alphas) == 0 else len(self.alphas)
            if prefers_gram(whole, n_penalties):
                folds.share_with_whole()
            grids = [penalty_grid(whole, self.alphas, r, self.eps, self.positive) for r in ratios]
            errors, converged = self._fold_errors(folds, splits, ratios, grids, whole)
            best = divmod(int(errors.mean(axis=2).argmin()), errors.shape[1])
            ratio, self.alpha_ = ratios[best[0]], grids[best[0]][best[1]]
            solver = NetSolver(whole, 0, self.positive)
            [fit] = follow_path(solver, self.alpha_[None], ratio, self.tol, self.max_iter)
        if not (converged and fit.converged):
            self._warn_unconverged(self.max_iter)
        self._keep(fit.coef[:, None], np.array([fit.intercept]), True)
        self.dual_gap_, self.n_iter_, self.mse_path_ = fit.gap, fit.n_iter, errors.squeeze()
        has_own_grids = len(grids) > 1 and np.ndim(self.alphas) == 0
        self.alphas_ = np.array(grids) if has_own_grids else grids[0]
        if hasattr(self, "l1_ratio"):
            self.l1_ratio_ = ratio
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """Return how metadata reaches the splitter."""
        return splitter_router(self)

    def _l1_ratios(self) -> Array:
        ratios = as_penalties(getattr(self, "l1_ratio", 1.0), "l1_ratio")
        if ratios.max() > 1:
            raise ValueError(f"l1_ratio={ratios.tolist()} must hold numbers from 0 to 1.")
        return ratios

    def _fold_errors(
        self,
        folds: Folds,
        splits: list[tuple[Array, Array]],
        ratios: Array,
        grids: list[Array],
        whole: Regression,
    ) -> tuple[Array, bool]:
        """Return the errors by ratio, penalty and fold, and whether every fit converged."""
        errors, failures = np.empty((len(ratios), len(grids[0]), len(splits))), []

        def run_fold(number: int, advance: Callable[[int], None]) -> None:
            training = folds.training(number)
            for r, (ratio, grid) in enumerate(zip(ratios.tolist(), grids, strict=True)):
                solver = NetSolver(training, 0, self.positive, len(grid), is_path=True)
                fits = follow_path(solver, grid, ratio, self.tol, self.max_iter)
                coef, intercepts, _, _, converged = map(np.array, zip(*fits, strict=True))
                failures.append(not converged.all())
                test = splits[number][1]
                errors[r, :, number] = folds.squared_errors(number, test, coef, intercepts)
                advance(1)

        # Short descents hold the GIL, and gain nothing from threads.
        seconds = errors.size * 2e-9 * whole.n_columns**2 if whole.n_columns > 80 else 0.0
        total, title = len(ratios) * len(splits), type(self).__name__
        with progress_bar(total, title, show=self.verbose > 0) as advance:
            run_tasks(lambda number: run_fold(number, advance), range(len(splits)), seconds=seconds)
        return errors, not any(failures)


class LassoCV(_PathSearch):
    """The Lasso with the ``alpha`` whose cross-validated squared error is least.

    Parameters
    ----------
    eps : float, default=1e-3
        The smallest ``alpha`` of an automatic path, as a share of the largest.
    alphas : int or array-like, default=100
        The penalties, or how many to take down from the one that zeroes every coefficient.
    fit_intercept, precompute, max_iter, tol, copy_X
        As for :class:`ElasticNet`.
    cv : int, splitter or iterable of splits, default=None
        None means five folds.
    verbose : int, default=False
        Above 0, show a progress bar.
    n_jobs : int, default=None
        The most threads to use. None means every allowed core.
    positive, random_state, selection
        As for :class:`ElasticNet`.

    Attributes
    ----------
    alpha_ : float
        The chosen penalty. Of those that tie, the strongest wins.
    alphas_ : ndarray of shape (n_alphas,)
        Those that were tried, in falling order.
    mse_path_ : ndarray of shape (n_alphas, n_folds)
        Their mean squared errors.
    coef_, intercept_, dual_gap_, n_iter_, n_features_in_, feature_names_in_
        As for :class:`ElasticNet`, from the fit on all the rows.

    Examples
    --------
    >>> from briskit.datasets import load_diabetes
    >>> from briskit.linear_model import LassoCV
    >>> float(LassoCV(alphas=[0.1, 1, 10]).fit(*load_diabetes(return_X_y=True)).alpha_)
    0.1
    """

    _rules: ClassVar[Mapping[str, Rule]] = _LASSO_RULES
    path = staticmethod(lasso_path)


class ElasticNetCV(_PathSearch):
    """The elastic net with the penalties whose cross-validated squared error is least.

    It has the attributes of :class:`LassoCV`. With several ratios, ``mse_path_`` and an automatic
    ``alphas_`` have a first axis for them.

    Parameters
    ----------
    l1_ratio : float or array-like, default=0.5
        The shares of the L1 penalty to try.
    eps, alphas, fit_intercept, precompute, max_iter, tol, cv, copy_X, verbose, n_jobs
        As for :class:`LassoCV`.
    positive, random_state, selection
        Likewise.

    Attributes
    ----------
    l1_ratio_ : float
        The chosen share.

    Examples
    --------
    >>> from briskit.datasets import load_diabetes
    >>> from briskit.linear_model import ElasticNetCV
    >>> float(ElasticNetCV(l1_ratio=[0.1, 1]).fit(*load_diabetes(return_X_y=True)).l1_ratio_)
    1.0
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**_LASSO_RULES, "l1_ratio": SHARE | NUMBERS}
    path = staticmethod(enet_path)

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.l1_ratio = l1_ratio
        super().__init__(
            eps=eps,
            alphas=alphas,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            tol=tol,
            copy_X=copy_X,
            cv=cv,
            verbose=verbose,
            n_jobs=n_jobs,
            positive=positive,
            random_state=random_state,
            selection=selection,
        )
