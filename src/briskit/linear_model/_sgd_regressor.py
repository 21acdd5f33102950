"""Regression by stochastic gradient descent."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from briskit._contract.params import Rule, one_of
from briskit._engines.linear.stochastic import Targets
from briskit._runtime.arrays import Array
from briskit.linear_model._base import _Regressor
from briskit.linear_model._stochastic import REGRESSION_LOSSES, RULES, _Stochastic


class SGDRegressor(_Regressor, _Stochastic):
    """A linear regressor that takes one gradient step for each row. It needs scaled columns.

    Under the default schedule and under "optimal", a step that would overshoot its row is cut
    short, so the fit cannot diverge. If other steps diverge, it raises a ValueError.

    Parameters
    ----------
    loss : str, default="squared_error"
        Or "huber", "epsilon_insensitive" or "squared_epsilon_insensitive".
    penalty : {"l2", "l1", "elasticnet"} or None, default="l2"
        What is added to the mean loss.
    alpha : float, default=1e-4
        The strength of the penalty.
    l1_ratio : float, default=0.15
        The L1 penalty's share in "elasticnet".
    fit_intercept : bool, default=True
        Whether to add a constant, which is not penalised.
    max_iter : int, default=1000
        The most epochs of :meth:`fit`.
    tol : float or None, default=1e-3
        An epoch stalls unless it lowers the objective by this much. For a y whose variance is
        below 1, it is scaled down to match. None runs every epoch.
    shuffle : bool, default=True
        Draw a new order of the rows for each epoch.
    verbose : int, default=0
        Above 0, show a progress bar.
    epsilon : float, default=0.1
        The residual at which the Huber loss turns linear, and the insensitive losses begin.
    random_state : int or RandomState, default=None
        Seeds the order of the rows, and the validation split.
    learning_rate : str, default="invscaling"
        "constant" is ``eta0``, "invscaling" is ``eta0 / t**power_t``, and "optimal" is
        ``1 / (alpha * (t + t0))``. "adaptive" starts at ``eta0`` and shrinks fivefold on stalling.
        "pa1" and "pa2" are passive-aggressive steps, with ``eta0`` as their aggressiveness.
    eta0, power_t : float, default=0.01 and 0.25
        The constants of those schedules.
    early_stopping : bool, default=False
        Judge epochs by the score on rows that are held out.
    validation_fraction : float, default=0.1
        The share of the rows to hold out.
    n_iter_no_change : int, default=5
        Stop after this many stalls in a row.
    warm_start : bool, default=False
        Start :meth:`fit` from the last model.
    average : bool or int, default=False
        Keep the mean of the models from the first step on, or from this step on.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The coefficients, in float64.
    intercept_ : ndarray of shape (1,)
        The constant.
    n_iter_ : int
        The epochs of the last call.
    t_ : float
        The number of the next step.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.linear_model import SGDRegressor
    >>> model = SGDRegressor(random_state=0).fit([[-1], [0], [1]] * 500, [1, 3, 5] * 500)
    >>> model.predict([[2]]).round(1)
    array([7.])
    """

    loss_functions: ClassVar[Mapping[str, int]] = REGRESSION_LOSSES
    _rules: ClassVar[Mapping[str, Rule]] = {**RULES, "loss": one_of(*loss_functions)}
    _passive_loss, _usual_schedule = "epsilon_insensitive", "invscaling"
    _takes_many_targets = False

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        penalty: str | None = "l2",
        alpha: float = 1e-4,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        random_state: Any = None,
        learning_rate: str = "invscaling",
        eta0: float = 0.01,
        power_t: float = 0.25,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        warm_start: bool = False,
        average: int = False,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.epsilon = epsilon
        self.random_state = random_state
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.power_t = power_t
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.warm_start = warm_start
        self.average = average

    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Run epochs until they stall.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Their targets.
        coef_init, intercept_init : array-like, default=None
            Where to start. None means 0.
        sample_weight : array-like of shape (n_samples,), default=None
            A factor for each row's steps.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_settings(is_partial=False)
        rows, targets = self._read_targets(X, y, sample_weight, reset=True)
        start = self._start(1, coef_init, intercept_init, is_warm=self.warm_start)
        self._descend(X, rows, targets, start, is_partial=False)
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Run one more epoch, on these rows.

        Parameters
        ----------
        X, y, sample_weight
            As for :meth:`fit`.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_settings(is_partial=True)
        is_first = not hasattr(self, "t_")
        rows, targets = self._read_targets(X, y, sample_weight, reset=is_first)
        start = self._start(1, None, None, is_warm=False) if is_first else None
        self._descend(X, rows, targets, start, is_partial=True)
        return self

    def _read_targets(self, X: Any, y: Any, weights: Any, *, reset: bool) -> tuple[Any, Targets]:
        regression, _ = self._read(X, y, weights, reset=reset)
        return regression.X, Targets(regression.every_y[:, 0], regression.every_weight)

    def _keep_model(self, coef: Array, intercept: Array) -> None:
        self.coef_, self.intercept_ = coef[0], intercept

    def _outputs(self, X: Any) -> Array:
        return super()._outputs(X).ravel()  # sparsify leaves coef_ as a matrix
