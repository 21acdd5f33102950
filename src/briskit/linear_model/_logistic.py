"""Logistic regression."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from briskit._contract.class_weights import CLASS_WEIGHT
from briskit._contract.linear import LinearClassifier, SparseCoefficients, naming_bad_values
from briskit._contract.notices import warn
from briskit._contract.params import (
    BOOLEAN,
    N_JOBS,
    NONE,
    VERBOSE,
    InvalidParameterError,
    Rule,
    integer,
    one_of,
    real,
)
from briskit._contract.randomness import RANDOM_STATE
from briskit._contract.sharing import group_alike
from briskit._engines.linear.losses import LOGISTIC, SOFTMAX, Loss
from briskit._engines.linear.minimiser import Minimiser, Problem
from briskit._engines.linear.objective import Stopping
from briskit._engines.linear.probabilities import log_probabilities, probabilities
from briskit._engines.linear.row_space import RowSpaceMinimiser
from briskit._runtime.arrays import Array
from briskit._runtime.progress import progress_bar
from briskit._runtime.threads import limit_threads
from briskit.linear_model._rules import NON_NEGATIVE, POSITIVE, SHARE

_ALONG_A_PATH = ("C", "l1_ratio", "penalty", "tol", "max_iter", "random_state")


class LogisticRegression(SparseCoefficients, LinearClassifier):
    """Binary or multinomial logistic regression, with an L2, L1 or elastic-net penalty or none.

    It minimises ``C * sum(weight * log_loss) + l1_ratio * |w|_1 + (1 - l1_ratio) * |w|_2**2 / 2``
    by Newton-like steps, so it reaches the minimum whatever the columns' units and offsets.

    Parameters
    ----------
    penalty : {"l1", "l2", "elasticnet"} or None, default="deprecated"
        The older way to choose the penalty. If given, it overrules ``l1_ratio``.
    C : float, default=1.0
        The inverse of the penalty's strength. Infinity means no penalty.
    l1_ratio : float, default=0.0
        The L1 penalty's share, from 0 to 1.
    dual : bool, default=False
        Has no effect: the primal and dual problems have one answer.
    tol : float, default=1e-4
        Stop when the gradient is about this small, in units in which the Hessian is the identity.
    fit_intercept : bool, default=True
        Whether to add a constant to the scores.
    intercept_scaling : float, default=1
        With "liblinear", the value of the column whose coefficient is the intercept.
    class_weight : dict or "balanced", default=None
        A factor for the weight of each class's rows.
    random_state : int or RandomState, default=None
        Has no effect: the fit is deterministic.
    solver : str, default="lbfgs"
        "liblinear" penalises the intercept too, and takes two classes only. "lbfgs", "newton-cg",
        "newton-cholesky", "sag" and "saga" all mean briskit's solver, which takes every penalty.
    max_iter : int, default=100
        The most iterations. One is a run of steps under one estimate of the Hessian.
    verbose : int, default=0
        Above 0, show a progress bar.
    warm_start : bool, default=False
        Start from the last fit.
    n_jobs : int, default=None
        The most threads to use. None means every allowed core.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
        The coefficients, in float64.
    intercept_ : ndarray of shape (n_classes,), or (1,) for two classes
        The constants.
    n_iter_ : ndarray of shape (1,)
        The number of iterations.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.linear_model import LogisticRegression
    >>> model = LogisticRegression().fit([[0], [1], [2], [3]], ["no", "no", "yes", "yes"])
    >>> model.predict_proba([[1.5], [3]]).round(2)
    array([[0.5 , 0.5 ],
           [0.19, 0.81]])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "penalty": one_of("l1", "l2", "elasticnet", "deprecated") | NONE,
        "C": real(0, ends="(]"),
        "l1_ratio": SHARE | NONE,
        "dual": BOOLEAN,
        "tol": NON_NEGATIVE,
        "fit_intercept": BOOLEAN,
        "intercept_scaling": POSITIVE,
        "class_weight": CLASS_WEIGHT,
        "random_state": RANDOM_STATE,
        "solver": one_of("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"),
        "max_iter": integer(0),
        "verbose": VERBOSE,
        "warm_start": BOOLEAN,
        "n_jobs": N_JOBS,
    }

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the coefficients.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        with naming_bad_values(X), limit_threads(self.n_jobs):
            problem = self._read_problem(X, y, sample_weight)
            if self.warm_start and hasattr(self, "coef_"):
                minimiser = Minimiser(problem)
                minimiser.start_from(*self._last_model(problem.n_outputs))
                self._solve(minimiser, self._strengths())
            else:
                self._solve(self._minimiser(problem), self._strengths())
        return self

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``.
        """
        return self._within_n_jobs(probabilities, self._outputs(X))

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of each class's probability, which is finite however small that is.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``.
        """
        return log_probabilities(self._outputs(X))

    @classmethod
    def __briskit_fit_candidates__(
        cls, candidates: Sequence[Self], X: Any, y: Any, sample_weight: Any = None
    ) -> Iterator[int]:
        """Go from the strongest penalty to the weakest, starting each fit where the last ended."""
        for candidate in candidates:
            candidate._check_parameters()
        for group in group_alike(candidates, _ALONG_A_PATH):
            first = candidates[group[0]]
            problem = first._read_problem(X, y, sample_weight)
            strengths = {position: candidates[position]._strengths() for position in group}
            shares = {position: candidates[position]._l1_share() for position in group}
            minimiser, last_share = None, None
            for position in sorted(group, key=lambda p: (shares[p], -sum(strengths[p]))):
                candidate = candidates[position]
                candidate._copy_columns(first)
                candidate.classes_ = first.classes_
                with naming_bad_values(X), limit_threads(candidate.n_jobs):
                    if minimiser is None or shares[position] != last_share:
                        minimiser, last_share = candidate._minimiser(problem), shares[position]
                    if not candidate._solve(minimiser, strengths[position], may_warn=False):
                        candidate._solve(candidate._minimiser(problem), strengths[position])
                yield position

    def _read_problem(self, X: Any, y: Any, sample_weight: Any) -> Problem:
        return self._pose(*self._read_labelled(X, y, sample_weight))

    def _pose(self, rows: Any, labels: Array, weights: Array | None) -> Problem:
        scaling = self.intercept_scaling if self.solver == "liblinear" else None
        if len(self.classes_) == 2:
            signs = 2.0 * labels - 1
            return Problem(rows, signs, weights, Loss(LOGISTIC), 1, self.fit_intercept, scaling)
        if self.solver == "liblinear":
            raise InvalidParameterError(
                "The 'liblinear' solver does not support multiclass classification. Leave solver "
                "out, or wrap the model in OneVsRestClassifier."
            )
        return Problem(rows, labels, weights, Loss(SOFTMAX), len(self.classes_), self.fit_intercept)

    def _minimiser(self, problem: Problem) -> Minimiser | RowSpaceMinimiser:
        is_reduced = self._l1_share() == 0 and RowSpaceMinimiser.suits(problem)
        return RowSpaceMinimiser(problem) if is_reduced else Minimiser(problem)

    def _last_model(self, n_outputs: int) -> tuple[Array, Array]:
        coef = self.densify().coef_
        if coef.shape != (n_outputs, self.n_features_in_):
            raise ValueError(
                f"warm_start=True, but the last fit's coef_ has shape {coef.shape}, which does not "
                "suit these columns and classes. Set warm_start=False."
            )
        return coef, self.intercept_

    def _l1_share(self) -> float:
        if self.penalty in ("l1", "l2"):
            return float(self.penalty == "l1")
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise InvalidParameterError("l1_ratio must be specified when penalty is elasticnet.")
        return float(self.l1_ratio or 0) if self.penalty and math.inf > self.C else 0.0

    def _strengths(self) -> tuple[float, float]:
        """Return the strengths of the L1 and L2 penalties, against the summed loss."""
        share = self._l1_share()
        if self.penalty is None and (self.C not in (1, math.inf) or self.l1_ratio):
            warn("Setting penalty=None will ignore the C and l1_ratio parameters.")
        elif self.penalty in ("l1", "l2") and self.l1_ratio not in (None, 0, share):
            warn(f"penalty={self.penalty!r} overrules l1_ratio={self.l1_ratio}; leave one out.")
        strength = 0.0 if self.penalty is None else 1 / float(self.C)
        return share * strength, (1 - share) * strength

    def _solve(
        self,
        minimiser: Minimiser | RowSpaceMinimiser,
        strengths: tuple[float, float],
        *,
        may_warn: bool = True,
    ) -> bool:
        with progress_bar(self.max_iter, type(self).__name__, show=self.verbose > 0) as advance:
            solution = minimiser.solve(*strengths, Stopping(self.tol, self.max_iter, advance))
        self.coef_, self.intercept_ = solution.coef, solution.intercept
        self.n_iter_ = np.array([solution.n_iter], np.int32)
        if may_warn and not solution.converged:
            self._warn_unconverged(self.max_iter)
        return solution.converged
