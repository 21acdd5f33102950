"""Ridge regression."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from briskit._contract.params import BOOLEAN, NONE, Rule, integer, one_of
from briskit._contract.randomness import RANDOM_STATE
from briskit._engines.linear.least_squares import RidgeSolver, positive_ridge
from briskit.linear_model._base import Training, _Regressor, as_penalties
from briskit.linear_model._rules import NON_NEGATIVE, NUMBERS
from briskit.linear_model._sharing import fit_candidates, fit_one, fit_split


class Ridge(_Regressor):
    """Least squares with an L2 penalty: ``sum(weight * residual**2) + alpha * |w|**2``.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1.0
        The strength of the penalty.
    fit_intercept : bool, default=True
        Whether to add a constant, which is not penalised.
    copy_X : bool, default=True
        Has no effect: X is never written on.
    max_iter : int, default=None
        The most steps, for a sparse X so large that it is solved by iteration.
    tol : float, default=1e-4
        Iteration stops when the gradient has shrunk by this factor.
    solver : str, default="auto"
        Has no effect. "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga" and "lbfgs" are routes
        to one answer, and briskit takes the quickest that keeps its digits.
    positive : bool, default=False
        Keep every coefficient at 0 or above.
    random_state : int or RandomState, default=None
        Has no effect: the fit is deterministic.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The coefficients, in float64.
    intercept_ : float or ndarray of shape (n_targets,)
        The constant.
    n_iter_ : ndarray of shape (n_targets,) or None
        The steps for each target, if it was solved by iteration.
    solver_ : str
        ``solver`` or, for "auto", "cholesky" if the route was direct and else "sparse_cg".
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.linear_model import Ridge
    >>> Ridge(alpha=2).fit([[-1], [0], [1]], [-2, 0, 2]).coef_.round(9)
    array([1.])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "alpha": NON_NEGATIVE | NUMBERS,
        "fit_intercept": BOOLEAN,
        "copy_X": BOOLEAN,
        "max_iter": integer(1) | NONE,
        "tol": NON_NEGATIVE,
        "solver": one_of("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs"),
        "positive": BOOLEAN,
        "random_state": RANDOM_STATE,
    }
    _along_a_path = tuple(set(_rules) - {"fit_intercept"})
    __briskit_fit_candidates__: Any = classmethod(fit_candidates)
    __briskit_fit_split__: Any = classmethod(fit_split)

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the coefficients.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        self
            The fitted estimator.
        """
        fit_one(self, X, y, sample_weight)
        return self

    @staticmethod
    def _fit_path(candidates: Sequence["Ridge"], training: Training) -> Iterator[int]:
        penalties = [model._penalties(training.regression.y.shape[1]) for model in candidates]
        solver = RidgeSolver(training.regression, {alpha for each in penalties for alpha in each})
        for position in sorted(range(len(candidates)), key=lambda p: -penalties[p][0]):
            candidates[position]._solve(solver, penalties[position], training)
            yield position

    def _penalties(self, n_targets: int) -> list[float]:
        alphas = as_penalties(self.alpha, "alpha").tolist()
        if len(alphas) not in (1, n_targets):
            raise ValueError(
                "Number of targets and number of penalties do not correspond: alpha has "
                f"{len(alphas)} values, and y has {n_targets} columns."
            )
        return alphas

    def _solve(self, solver: RidgeSolver, alphas: list[float], training: Training) -> None:
        regression, limits = training.regression, (self.tol, self.max_iter)
        fits = {
            alpha: positive_ridge(regression, alpha, *limits)
            if self.positive
            else solver.solve(alpha, *limits)
            for alpha in sorted(set(alphas), reverse=True)
        }
        first = fits[alphas[0]]
        for k, alpha in enumerate(alphas[1:], 1):
            first.coef[:, k], first.intercept[k] = fits[alpha].coef[:, k], fits[alpha].intercept[k]
        self._keep(first.coef, first.intercept, training.is_vector)
        counts = [fit.n_iter for fit in fits.values() if fit.n_iter is not None]
        self.n_iter_ = np.max(counts, axis=0) if counts else None
        route = "cholesky" if first.n_iter is None else "sparse_cg"
        self.solver_ = route if self.solver == "auto" else self.solver
        if not all(fit.converged for fit in fits.values()):
            self._warn_unconverged(self.max_iter)
