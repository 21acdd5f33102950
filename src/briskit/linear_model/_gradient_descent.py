"""Least squares by the textbook's gradient descent."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from briskit._contract.inputs import Accept
from briskit._contract.linear import naming_bad_values
from briskit._contract.params import BOOLEAN, NONE, VERBOSE, Rule, integer, one_of
from briskit._contract.randomness import RANDOM_STATE, draw_seed
from briskit._contract.steps import STEP, DivergenceError
from briskit._engines.linear.textbook import Schedule, TextbookDescent
from briskit._runtime.blas import serial_blas
from briskit._runtime.progress import progress_bar
from briskit.linear_model._base import _Regressor, check_start
from briskit.linear_model._rules import NON_NEGATIVE


class GradientDescentRegressor(_Regressor):
    """Least squares by batch, mini-batch or stochastic gradient descent on the mean squared error.

    Each step subtracts the learning rate times ``2 * mean(residual * row)`` over one batch.

    Parameters
    ----------
    learning_rate : "auto", float or (t0, t1), default="auto"
        A constant, or ``t0 / (t + t1)`` at step t from 0. "auto" descends as if X were
        standardised and y centred, at a rate that their curvature shows to be safe: constant for
        full batches, and otherwise decaying.
    batch_size : int, default=None
        The rows in each step. None means all of them, and 1 is stochastic descent.
    max_iter : int, default=10000
        The most epochs, each of which visits every row once.
    tol : float or None, default=1e-8
        Stop when an epoch changes the loss by at most this share of the variance of y and, unless
        the rate is "auto", by at most this itself. None runs every epoch.
    fit_intercept : bool, default=True
        Whether to add a constant to the predictions.
    shuffle : bool, default=True
        Draw a new order of the rows for each epoch.
    random_state : int or RandomState, default=None
        Seeds that order.
    verbose : int, default=0
        Above 0, show a progress bar.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The coefficients, in float64.
    intercept_ : float
        The constant.
    loss_curve_ : ndarray of shape (n_iter_,)
        The mean squared error on all the rows after each epoch.
    n_iter_ : int
        The number of epochs.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.linear_model import GradientDescentRegressor
    >>> model = GradientDescentRegressor(0.05).fit([[1], [2], [3], [4], [5]], [1, 3, 2, 3, 5])
    >>> model.coef_.round(2), model.loss_curve_[:3].round(2)
    (array([0.8]), array([0.79, 0.49, 0.48]))
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "learning_rate": one_of("auto") | STEP,
        "batch_size": integer(1) | NONE,
        "max_iter": integer(1),
        "tol": NON_NEGATIVE | NONE,
        "fit_intercept": BOOLEAN,
        "shuffle": BOOLEAN,
        "random_state": RANDOM_STATE,
        "verbose": VERBOSE,
    }
    _accept = Accept(infinity=True)
    _takes_many_targets = False

    def __init__(
        self,
        learning_rate: Any = "auto",
        *,
        batch_size: int | None = None,
        max_iter: int = 10_000,
        tol: float | None = 1e-8,
        fit_intercept: bool = True,
        shuffle: bool = True,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.shuffle = shuffle
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Descend, or raise a ValueError if the steps diverge.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Their targets.
        coef_init : array-like of shape (n_features,), default=None
            Where to start. None means 0.
        intercept_init : float, default=None
            Likewise. With "auto", None means the intercept that suits the first coefficients.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        regression, _ = self._read(X, y, sample_weight)
        coef = check_start(coef_init, (regression.n_columns,), "coef_init")
        intercept = check_start(intercept_init, (1,), "intercept_init")[0]
        size, is_auto = (
            int(self.batch_size or regression.n_rows),
            isinstance(self.learning_rate, str),
        )
        seed = draw_seed(self.random_state) if self.shuffle and size < regression.n_rows else None
        bar = progress_bar(self.max_iter, type(self).__name__, show=self.verbose > 0)
        with naming_bad_values(X), serial_blas, np.errstate(all="ignore"), bar as advance:
            descent = TextbookDescent(regression, standardise=is_auto)
            if is_auto and intercept_init is None:
                intercept = regression.intercepts(coef[:, None])[0]
            schedule = descent.safe_schedule(size) if is_auto else self._schedule()
            stopping = -1.0 if self.tol is None else float(self.tol), int(self.max_iter)
            end = descent.run((coef, intercept), schedule, (size, seed), stopping, advance)
        if end.diverged:
            first, last = end.losses[[0, -1]]
            raise DivergenceError(
                f"Gradient descent diverged: learning_rate={self.learning_rate!r} is too large for "
                f"these columns, and the loss rose from {first:.3g} to {last:.3g}. "
                "Scale X with StandardScaler, lower learning_rate, or leave it at 'auto'."
            )
        self.coef_, self.intercept_ = end.coef, end.intercept
        self.loss_curve_, self.n_iter_ = end.losses[1:], len(end.losses) - 1
        if self.tol is not None and not end.converged:
            self._warn_unconverged(self.max_iter, "Raise max_iter or tol, or scale the columns.")
        return self

    def _schedule(self) -> Schedule:
        if np.ndim(self.learning_rate) == 0:
            return Schedule(float(self.learning_rate), 0.0)
        t0, t1 = map(float, self.learning_rate)
        return Schedule(t0 / t1, 1 / t1)
