"""Ordinary least squares."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from briskit._contract.inputs import Accept
from briskit._contract.linear import naming_bad_values
from briskit._contract.notices import warn
from briskit._contract.params import BOOLEAN, N_JOBS, NONE, Rule
from briskit._engines.linear.least_squares import RidgeFit, RidgeSolver, positive_ridge
from briskit._runtime.arrays import Array
from briskit._runtime.blas import serial_blas
from briskit._runtime.threads import limit_threads
from briskit.linear_model._base import Training, _Regressor
from briskit.linear_model._rules import NON_NEGATIVE

_ITERATIVE_TOL = 1e-7


class LinearRegression(_Regressor):
    """Ordinary least squares, accurate whatever the columns' units and offsets.

    Of the solutions that collinear columns allow, it returns the one with the least norm.

    Parameters
    ----------
    fit_intercept : bool, default=True
        Whether to add a constant to the predictions.
    copy_X : bool, default=True
        Has no effect: X is never written on.
    tol : float, default=None
        A column counts as collinear if the others explain all but this share of its spread. None
        means the share that rounding accounts for. A large sparse X is solved by iteration
        instead, until the gradient has shrunk by this factor, or by 1e-7.
    n_jobs : int, default=None
        The most threads to use. None means every allowed core.
    positive : bool, default=False
        Keep every coefficient at 0 or above.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The coefficients, in float64.
    intercept_ : float or ndarray of shape (n_targets,)
        The constant.
    rank_ : int
        The rank of the centred X. Absent with ``positive``, or after iteration.
    singular_ : ndarray of shape (min(n_samples, n_features),)
        Its singular values, computed when they are first asked for. Absent with ``rank_``.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.linear_model import LinearRegression
    >>> model = LinearRegression().fit([[1, 0], [2, 1], [3, 0], [4, 1]], [5, 10, 9, 14])
    >>> model.coef_.round(9), float(model.intercept_.round(9))
    (array([2., 3.]), 3.0)
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "fit_intercept": BOOLEAN,
        "copy_X": BOOLEAN,
        "tol": NON_NEGATIVE | NONE,
        "n_jobs": N_JOBS,
        "positive": BOOLEAN,
    }

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float | None = None,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive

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
        self._check_parameters()
        training = self._read(X, y, sample_weight)
        with naming_bad_values(X):
            self._solve(training)
        return self

    @property
    def singular_(self) -> Array:
        """The singular values of the weighted, centred X, in falling order."""
        if not hasattr(self, "rank_"):
            raise AttributeError("singular_ exists only after a fit that found rank_.")
        return np.pad(self._singular_values(), (0, self._n_singular))[: self._n_singular]

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "_singular" in state:
            state["_singular"] = self._singular_values().tolist()
        return state

    def _solve(self, training: Training) -> None:
        regression, is_vector = training
        tol = _ITERATIVE_TOL if self.tol is None else self.tol
        with limit_threads(self.n_jobs), serial_blas:
            if self.positive:
                fit = positive_ridge(regression, 0.0, tol, None)
            else:
                fit = RidgeSolver(regression, cutoff=self.tol or None).solve(0.0, tol, None)
        if not fit.converged:
            warn("LinearRegression did not converge. Raise tol, or use Ridge.", ConvergenceWarning)
        self._keep(fit.coef, fit.intercept, is_vector)
        self.coef_ = self.coef_ if is_vector else np.atleast_2d(self.coef_)
        self._keep_rank(fit, min(regression.X.shape))

    def _singular_values(self) -> Array:
        # They would cost more than the rest of many a fit, and few callers want them.
        found = self._singular
        self._singular: Any = found() if callable(found) else found
        return np.asarray(self._singular)

    def _keep_rank(self, fit: RidgeFit, n_singular: int) -> None:
        if fit.rank is None:
            for name in ("rank_", "_singular", "_n_singular"):
                self.__dict__.pop(name, None)
        else:
            self.rank_, self._n_singular = int(fit.rank), int(n_singular)
            self._singular = fit.singular_values


class SimpleLinearRegression(_Regressor):
    """The least-squares line through points given by one feature and one target.

    Attributes
    ----------
    slope_ : float
        The slope, which is 0 if x is constant.
    intercept_ : float
        The line's value where x is 0.
    coef_ : ndarray of shape (1,)
        The slope, as other linear models hold it.

    Examples
    --------
    >>> from briskit.linear_model import SimpleLinearRegression
    >>> line = SimpleLinearRegression().fit([1, 2, 3, 4, 5], [1, 3, 2, 3, 5])
    >>> round(line.slope_, 9), round(line.intercept_, 9)
    (0.8, 0.4)
    """

    fit_intercept = True
    _accept = Accept(infinity=True)
    _takes_many_targets = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the line.

        Parameters
        ----------
        X : array-like of shape (n_samples,) or (n_samples, 1)
            The feature.
        y : array-like of shape (n_samples,)
            The target.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each point counts.

        Returns
        -------
        self
            The fitted estimator.
        """
        column = _as_column(X)
        regression, _ = self._read(column, y, sample_weight)
        with naming_bad_values(column):
            fit = RidgeSolver(regression).solve(0.0, 0.0, None)
        self.coef_, self.intercept_ = fit.coef[:, 0], float(fit.intercept[0])
        return self

    def predict(self, X: Any) -> Array:
        """Return the line's values.

        Parameters
        ----------
        X : array-like of shape (n_samples,) or (n_samples, 1)
            The feature.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predictions.
        """
        return self._outputs(_as_column(X))

    @property
    def slope_(self) -> float:
        """The slope of the line."""
        return float(self.coef_[0])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, False
        return tags


def _as_column(X: Any) -> Array:
    values = np.asarray(X)
    if values.ndim == 0 or values.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"SimpleLinearRegression takes one feature as a 1-D array, but X has shape "
            f"{np.shape(X)}. For several features, use LinearRegression."
        )
    return values.reshape(len(values), 1)
