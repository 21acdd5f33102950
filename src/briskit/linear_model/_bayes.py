"""Bayesian ridge regression."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from briskit._contract.inputs import Accept, check_matrix
from briskit._contract.linear import naming_bad_values
from briskit._contract.params import BOOLEAN, NONE, VERBOSE, Rule, integer
from briskit._engines.linear.evidence import Climb, Evidence, Precisions
from briskit._runtime.blas import serial_blas
from briskit._runtime.memory import require_memory
from briskit._runtime.progress import progress_bar
from briskit._runtime.threads import blocks
from briskit.linear_model._base import _Regressor
from briskit.linear_model._rules import NON_NEGATIVE, POSITIVE

_BLOCK_VALUES = 1 << 18
_CLEARLY_LIKELIER = 0.01


class BayesianRidge(_Regressor):
    """Ridge regression whose penalty and noise level maximise the marginal likelihood.

    Parameters
    ----------
    max_iter : int, default=300
        The most updates of the two precisions.
    tol : float, default=1e-3
        Stop when the coefficients move by less than this in sum, and by less than this share.
    alpha_1, alpha_2 : float, default=1e-6
        The shape and rate of the gamma prior on the precision of the noise.
    lambda_1, lambda_2 : float, default=1e-6
        The same for the precision of the coefficients.
    alpha_init : float, default=None
        The first precision of the noise. None means the inverse of the variance of y.
    lambda_init : float, default=None
        The first precision of the coefficients. None tries 1 and values in the data's units.
    compute_score : bool, default=False
        Keep ``scores_``.
    fit_intercept : bool, default=True
        Whether to add a constant, which has no prior.
    copy_X : bool, default=True
        Has no effect: X is never written on.
    verbose : int, default=False
        Above 0, show a progress bar.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The posterior mean, in float64.
    sigma_ : ndarray of shape (n_features, n_features)
        The posterior covariance.
    intercept_ : float
        The constant.
    alpha_, lambda_ : float
        The precisions of the noise and of the coefficients.
    scores_ : ndarray of shape (n_iter_ + 1,)
        The log marginal likelihood at the start and after each update, or else an empty list.
    n_iter_ : int
        The number of updates.
    X_offset_, X_scale_ : ndarray of shape (n_features,)
        What was taken from the columns, and ones.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.linear_model import BayesianRidge
    >>> model = BayesianRidge().fit([[1], [2], [3], [4], [5]], [1, 3, 2, 3, 5])
    >>> mean, deviation = model.predict([[3], [30]], return_std=True)
    >>> deviation.round(1)
    array([0.8, 6.3])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "max_iter": integer(1),
        "tol": POSITIVE,
        **dict.fromkeys(("alpha_1", "alpha_2", "lambda_1", "lambda_2"), NON_NEGATIVE),
        **dict.fromkeys(("alpha_init", "lambda_init"), NON_NEGATIVE | NONE),
        **dict.fromkeys(("compute_score", "fit_intercept", "copy_X"), BOOLEAN),
        "verbose": VERBOSE,
    }
    _accept = Accept(infinity=True)
    _takes_many_targets = False

    def __init__(
        self,
        *,
        max_iter: int = 300,
        tol: float = 1e-3,
        alpha_1: float = 1e-6,
        alpha_2: float = 1e-6,
        lambda_1: float = 1e-6,
        lambda_2: float = 1e-6,
        alpha_init: float | None = None,
        lambda_init: float | None = None,
        compute_score: bool = False,
        fit_intercept: bool = True,
        copy_X: bool = True,
        verbose: int = False,
    ) -> None:
        self.max_iter = max_iter
        self.tol = tol
        self.alpha_1 = alpha_1
        self.alpha_2 = alpha_2
        self.lambda_1 = lambda_1
        self.lambda_2 = lambda_2
        self.alpha_init = alpha_init
        self.lambda_init = lambda_init
        self.compute_score = compute_score
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the precisions and the posterior.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        regression, _ = self._read(X, y, sample_weight)
        size = regression.n_columns
        require_memory(24 * size**2, f"sigma_ for {size:,} columns", "Use RidgeCV.")
        shapes = Precisions(self.alpha_1, self.lambda_1)
        with naming_bad_values(X), serial_blas:
            evidence = Evidence(regression, shapes, Precisions(self.alpha_2, self.lambda_2))
            precisions, scores, converged = self._climb(evidence)
            coef, self.sigma_ = evidence.mean(precisions)[:, None], evidence.covariance(precisions)
            self._keep(coef, regression.intercepts(coef), True)
        self.alpha_, self.lambda_ = map(np.float64, precisions)
        self.X_offset_, self.X_scale_ = regression.means[:size], np.ones(size)
        self.n_iter_ = len(scores) - 1
        self.scores_: Any = np.array(scores) if self.compute_score else []
        if not converged:
            self._warn_unconverged(self.max_iter)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return the mean of the predictive distribution, and its deviation if asked.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict.
        return_std : bool, default=False
            Also return the deviation, which covers the noise and the doubt about ``coef_``.

        Returns
        -------
        mean : ndarray of shape (n_samples,)
            The predictions.
        deviation : ndarray of shape (n_samples,)
            Only with ``return_std``.
        """
        mean = self._outputs(X)
        if not return_std:
            return mean
        rows, variance = check_matrix(X, self._accept), np.empty(len(mean))
        for cut in blocks(len(rows), max(256, _BLOCK_VALUES // rows.shape[1])):
            centred = rows[cut] - self.X_offset_
            variance[cut] = np.vecdot(centred @ self.sigma_, centred)
        return mean, np.sqrt(np.maximum(variance, 0) + 1 / self.alpha_)

    def _climb(self, evidence: Evidence) -> Climb:
        natural = evidence.natural_start()
        noise = self.alpha_init or natural.noise
        # A precision of 1 is arbitrary: in other units it can pin every coefficient near 0.
        firsts = [self.lambda_init] if self.lambda_init else [1.0, natural.coef]
        starts = [Precisions(noise, first) for first in firsts]
        starts += [] if self.lambda_init else evidence.surveyed_starts()
        total = len(starts) * self.max_iter
        with progress_bar(total, "BayesianRidge", show=self.verbose > 0) as advance:
            best, *others = (evidence.climb(s, self.tol, self.max_iter, advance) for s in starts)
        for other in others:
            if other.converged and other.scores[-1] > best.scores[-1] + _CLEARLY_LIKELIER:
                best = other
        return best

    def _restore(self) -> None:
        super()._restore()
        size = self.n_features_in_
        is_whole = self.sigma_.shape == (size, size) and self.X_offset_.shape == (size,)
        self._check_loaded(is_whole, "sigma_ or X_offset_ does not match the columns")
