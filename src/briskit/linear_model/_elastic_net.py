"""The Lasso and the elastic net."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.metadata_routing import UNUSED

from briskit._contract.inputs import sparse_output
from briskit._contract.params import BOOLEAN, NONE, Rule, integer
from briskit._contract.randomness import RANDOM_STATE
from briskit._engines.linear.elastic_net import NetFit, NetSolver
from briskit.linear_model._base import Training, _Regressor
from briskit.linear_model._paths import enet_path
from briskit.linear_model._rules import NON_NEGATIVE, PRECOMPUTE, SELECTION, SHARE
from briskit.linear_model._sharing import fit_candidates, fit_one, fit_split

_LASSO_RULES = {
    "alpha": NON_NEGATIVE,
    "fit_intercept": BOOLEAN,
    "precompute": PRECOMPUTE,
    "max_iter": integer(1) | NONE,
    "copy_X": BOOLEAN,
    "tol": NON_NEGATIVE,
    "warm_start": BOOLEAN,
    "positive": BOOLEAN,
    "random_state": RANDOM_STATE,
    "selection": SELECTION,
}
_UNLIMITED_EPOCHS = 10**6


class ElasticNet(_Regressor):
    """Least squares with L1 and L2 penalties.

    It minimises ``mean(residual**2) / 2 + alpha * (r * |w|_1 + (1 - r) * |w|_2**2 / 2)``, where r
    is ``l1_ratio``.

    Parameters
    ----------
    alpha : float, default=1.0
        The strength of the penalties.
    l1_ratio : float, default=0.5
        The L1 penalty's share, from 0 to 1.
    fit_intercept : bool, default=True
        Whether to add a constant, which is not penalised.
    precompute : bool or array-like, default=False
        Has no effect: a Gram matrix is formed wherever it pays.
    max_iter : int, default=1000
        The most epochs of one descent.
    copy_X : bool, default=True
        Has no effect: X is never written on.
    tol : float, default=1e-4
        The largest duality gap, as a share of the variance of y. Where further digits are cheap,
        descent goes on.
    warm_start : bool, default=False
        Start from the last fit.
    positive : bool, default=False
        Keep every coefficient at 0 or above.
    random_state : int or RandomState, default=None
        Has no effect: the fit is deterministic.
    selection : {"cyclic", "random"}, default="cyclic"
        Has no effect: these are routes to one answer.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The coefficients, in float64.
    sparse_coef_ : sparse matrix of shape (n_targets, n_features)
        The same, in CSR form.
    intercept_ : float or ndarray of shape (n_targets,)
        The constant.
    dual_gap_ : float or ndarray of shape (n_targets,)
        How far the objective may lie above its minimum.
    n_iter_ : int or list of int
        The epochs of the longest descent.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.linear_model import ElasticNet
    >>> ElasticNet(alpha=2).fit([[1], [-1]], [3, -3]).coef_
    array([1.])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**_LASSO_RULES, "l1_ratio": SHARE}
    _along_a_path = tuple(set(_rules) - {"fit_intercept"})
    __briskit_fit_candidates__: Any = classmethod(fit_candidates)
    __briskit_fit_split__: Any = classmethod(fit_split)
    path = staticmethod(enet_path)

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int | None = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Find the coefficients.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their targets, each fitted on its own.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. Only the ratios matter.
        check_input : bool, default=True
            Has no effect: the checks cost next to nothing.

        Returns
        -------
        self
            The fitted estimator.
        """
        fit_one(self, X, y, sample_weight)
        return self

    __metadata_request__fit: ClassVar[dict[str, Any]] = {"check_input": UNUSED}

    @property
    def sparse_coef_(self) -> Any:
        """The coefficients as a CSR matrix."""
        return sparse_output(np.atleast_2d(self.coef_))

    @staticmethod
    def _fit_path(candidates: Sequence["ElasticNet"], training: Training) -> Iterator[int]:
        keys = [(model.positive, model.l1_ratio, -model.alpha) for model in candidates]
        order = sorted(range(len(candidates)), key=keys.__getitem__)
        for _, positions in groupby(order, lambda position: keys[position][:2]):
            solvers = None
            for position in positions:
                model = candidates[position]
                solvers = solvers or model._solvers(training, len(candidates))
                strengths = model.alpha * model.l1_ratio, model.alpha * (1 - model.l1_ratio)
                limits = model.tol, model.max_iter or _UNLIMITED_EPOCHS
                model._keep_fits([each.solve(*strengths, *limits) for each in solvers], training)
                yield position

    def _solvers(self, training: Training, n_penalties: int) -> list[NetSolver]:
        regression = training.regression
        shape = regression.y.shape[1], regression.n_columns
        starts: Any = [None] * shape[0]
        if self.warm_start and hasattr(self, "coef_"):
            starts = np.atleast_2d(self.coef_)
            if starts.shape != shape:
                raise ValueError(
                    f"warm_start=True, but the last fit's coef_ has shape {np.shape(self.coef_)}, "
                    "which does not suit these columns and targets. Set warm_start=False."
                )
        return [
            NetSolver(regression, target, self.positive, n_penalties, start)
            for target, start in enumerate(starts)
        ]

    def _keep_fits(self, fits: list[NetFit], training: Training) -> None:
        coef, intercept, gaps, n_iter, converged = zip(*fits, strict=True)
        self._keep(np.array(coef).T, np.array(intercept), training.is_vector)
        self.dual_gap_ = np.array(gaps) if len(fits) > 1 else np.float64(gaps[0])
        self.n_iter_ = list(n_iter) if len(fits) > 1 else n_iter[0]
        if not all(converged):
            self._warn_unconverged(self.max_iter)


class Lasso(ElasticNet):
    """Least squares with an L1 penalty: ``mean(residual**2) / 2 + alpha * |w|_1``.

    Its attributes are those of :class:`ElasticNet`.

    Parameters
    ----------
    alpha : float, default=1.0
        The strength of the penalty.
    fit_intercept, precompute, copy_X, max_iter, tol, warm_start, positive, random_state, selection
        As for :class:`ElasticNet`.

    Examples
    --------
    >>> from briskit.linear_model import Lasso
    >>> Lasso(alpha=1).fit([[1, 1], [-1, 1], [1, -1], [-1, -1]], [3.5, -2.5, 2.5, -3.5]).coef_
    array([2., 0.])
    """

    _rules: ClassVar[Mapping[str, Rule]] = _LASSO_RULES

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int | None = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        super().__init__(
            alpha,
            l1_ratio=1.0,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            copy_X=copy_X,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
        )
