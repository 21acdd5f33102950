"""Least-angle regression."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state

from briskit._contract.inputs import Accept
from briskit._contract.linear import naming_bad_values
from briskit._contract.params import BOOLEAN, NONE, VERBOSE, Rule, integer
from briskit._contract.randomness import RANDOM_STATE
from briskit._engines.linear.least_angle import Course, Path, regression_paths
from briskit._engines.linear.regression import Regression
from briskit._runtime.blas import serial_blas
from briskit._runtime.progress import progress_bar
from briskit.linear_model._base import _Regressor
from briskit.linear_model._rules import NON_NEGATIVE, PRECOMPUTE

_EPSILON = np.finfo(np.float64).eps


class Lars(_Regressor):
    """Least-angle regression: columns enter one by one, and the full path ends at least squares.

    Parameters
    ----------
    fit_intercept : bool, default=True
        Whether to add a constant to the predictions.
    verbose : int, default=False
        Above 0, show a progress bar over the targets.
    precompute : bool, "auto" or array-like, default="auto"
        Has no effect: a Gram matrix is formed wherever it pays.
    n_nonzero_coefs : int, default=500
        The most columns to take in.
    eps : float, default=2.2e-16
        A column stays out if those that are in explain all but this share of its variance. Below
        1e-12, which is what the arithmetic resolves, that is used.
    copy_X : bool, default=True
        Has no effect: X is never written on.
    fit_path : bool, default=True
        Keep ``coef_path_`` and ``active_``.
    jitter : float, default=None
        Add uniform noise from 0 up to this to y.
    random_state : int or RandomState, default=None
        Seeds that noise.

    Attributes
    ----------
    alphas_ : ndarray of shape (n_iter_ + 1,), or a list with one for each target
        At each knot, the covariance of the active columns with the residual.
    active_ : list of int, or a list with one for each target
        The columns, in the order of entry.
    coef_path_ : ndarray of shape (n_features, n_iter_ + 1), or a list with one for each target
        The coefficients at each knot.
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        Those at the last knot, in float64.
    intercept_ : float or ndarray of shape (n_targets,)
        The constant.
    n_iter_ : int or list of int
        The number of steps.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.datasets import load_diabetes
    >>> from briskit.linear_model import Lars
    >>> Lars(n_nonzero_coefs=3).fit(*load_diabetes(return_X_y=True)).active_
    [2, 8, 3]
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "fit_intercept": BOOLEAN,
        "verbose": VERBOSE,
        "precompute": PRECOMPUTE,
        "n_nonzero_coefs": integer(1),
        "eps": NON_NEGATIVE,
        "copy_X": BOOLEAN,
        "fit_path": BOOLEAN,
        "jitter": NON_NEGATIVE | NONE,
        "random_state": RANDOM_STATE,
    }
    _accept = Accept(infinity=True)
    method = "lar"
    positive = False

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        verbose: int = False,
        precompute: Any = "auto",
        n_nonzero_coefs: int = 500,
        eps: Any = _EPSILON,
        copy_X: bool = True,
        fit_path: bool = True,
        jitter: float | None = None,
        random_state: Any = None,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.verbose = verbose
        self.precompute = precompute
        self.n_nonzero_coefs = n_nonzero_coefs
        self.eps = eps
        self.copy_X = copy_X
        self.fit_path = fit_path
        self.jitter = jitter
        self.random_state = random_state

    def fit(self, X: Any, y: Any, Xy: Any = None) -> Self:
        """Follow the path.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their targets, each fitted on its own.
        Xy : array-like, default=None
            Has no effect: ``X.T @ y`` comes with the pass that reads X.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        regression, is_vector = self._read(X, y, None)
        if self.jitter is not None:
            noise = check_random_state(self.random_state).uniform(0, self.jitter, regression.n_rows)
            noisy = regression.y + noise[:, None]
            regression = Regression(regression.X, noisy, None, self.fit_intercept)
        rank = min(regression.n_rows - regression.fit_intercept, regression.n_columns)
        course = Course(self.n_nonzero_coefs, rank)
        course = course._replace(collinear=max(course.collinear, self.eps))
        paths, bar = [], progress_bar(regression.y.shape[1], "Lars", show=self.verbose > 0)
        with naming_bad_values(X), serial_blas, bar as advance:
            for path in regression_paths(regression, course, keep_knots=self.fit_path):
                paths.append(path)
                advance(1)
            coef = np.array([path.coef[-1] for path in paths]).T
            self._keep(coef, regression.intercepts(coef), is_vector)
        self._keep_paths(paths, regression.n_rows)
        return self

    def _keep_paths(self, paths: list[Path], n_rows: int) -> None:
        def per_target(values: list[Any]) -> Any:
            return values if len(values) > 1 else values[0]

        first_knot = 0 if self.fit_path else -1
        self.alphas_ = per_target([path.levels[first_knot:] / n_rows for path in paths])
        self.n_iter_ = per_target([len(path.levels) - 1 for path in paths])
        for name in ("active_", "coef_path_"):
            self.__dict__.pop(name, None)
        if self.fit_path:
            self.active_ = per_target([path.active.tolist() for path in paths])
            self.coef_path_ = per_target([path.coef.T for path in paths])
