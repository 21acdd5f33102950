"""Classification by stochastic gradient descent."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import log_expit
from sklearn.utils.metaestimators import available_if

from briskit._contract import single_labels
from briskit._contract.class_weights import CLASS_WEIGHT, class_weights
from briskit._contract.linear import LinearClassifier
from briskit._contract.params import N_JOBS, InvalidParameterError, Rule, one_of
from briskit._contract.single_labels import (
    batch_classes,
    encode_among,
    encode_single_labels,
    require_two_classes,
)
from briskit._engines.linear import losses
from briskit._engines.linear.probabilities import probabilities
from briskit._engines.linear.stochastic import Targets
from briskit._runtime.arrays import Array
from briskit.linear_model._stochastic import REGRESSION_LOSSES, RULES, _Stochastic


def _has_probabilities(model: "SGDClassifier") -> bool:
    if model.loss not in ("log_loss", "modified_huber"):
        raise AttributeError(f"probability estimates are not available for loss={model.loss!r}")
    return True


class SGDClassifier(LinearClassifier, _Stochastic):
    """A linear classifier that takes one gradient step for each row. It needs scaled columns.

    With more than two classes, each is fitted against the rest. Under "optimal", a step that would
    overshoot its row is cut short. If other steps diverge, it raises a ValueError.

    Parameters
    ----------
    loss : str, default="hinge"
        Or "log_loss", "modified_huber", "squared_hinge", "perceptron", or any loss of
        :class:`SGDRegressor`.
    penalty, alpha, l1_ratio, fit_intercept, max_iter, tol, shuffle, verbose, epsilon
        As for :class:`SGDRegressor`.
    n_jobs : int, default=None
        The most threads to share the classes between. None means every allowed core.
    random_state, learning_rate, eta0, power_t, early_stopping, validation_fraction
        As for :class:`SGDRegressor`, but with "optimal" and ``power_t=0.5`` by default.
    n_iter_no_change, warm_start, average
        As for :class:`SGDRegressor`.
    class_weight : dict or "balanced", default=None
        A factor for each class's steps. With more than two classes it applies only where that
        class is fitted against the rest.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
        The coefficients, in float64.
    intercept_ : ndarray of shape (n_classes,), or (1,) for two classes
        The constants.
    n_iter_, t_, n_features_in_, feature_names_in_
        As for :class:`SGDRegressor`, from the class that ran longest.

    Examples
    --------
    >>> from briskit.linear_model import SGDClassifier
    >>> model = SGDClassifier(random_state=0)
    >>> model.partial_fit([[-1], [1]], ["no", "yes"], classes=["no", "yes"]).predict([[2]])
    array(['yes'], dtype='<U3')
    """

    loss_functions: ClassVar[Mapping[str, int]] = {
        "hinge": losses.HINGE,
        "perceptron": losses.HINGE,
        "log_loss": losses.LOGISTIC,
        "modified_huber": losses.MODIFIED_HUBER,
        "squared_hinge": losses.SQUARED_HINGE,
        **REGRESSION_LOSSES,
    }
    _rules: ClassVar[Mapping[str, Rule]] = {
        **RULES,
        "loss": one_of(*loss_functions),
        "n_jobs": N_JOBS,
        "class_weight": CLASS_WEIGHT,
    }
    _passive_loss, _usual_schedule = "hinge", "optimal"

    def __init__(
        self,
        loss: str = "hinge",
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
        n_jobs: int | None = None,
        random_state: Any = None,
        learning_rate: str = "optimal",
        eta0: float = 0.01,
        power_t: float = 0.5,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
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
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.power_t = power_t
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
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
            Their labels.
        coef_init, intercept_init : array-like, default=None
            Where to start, in the shapes of ``coef_`` and ``intercept_``. None means 0.
        sample_weight : array-like of shape (n_samples,), default=None
            A factor for each row's steps.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_settings(is_partial=False)
        rows, weights = self._read_rows(X, sample_weight)
        self.classes_, labels = encode_single_labels(self, y, rows.shape[0])
        require_two_classes(self, self.classes_)
        start = self._start(self._n_outputs(), coef_init, intercept_init, is_warm=self.warm_start)
        self._descend(X, rows, self._targets(labels, weights), start, is_partial=False)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Run one more epoch, on these rows.

        Parameters
        ----------
        X, y, sample_weight
            As for :meth:`fit`.
        classes : array-like of shape (n_classes,), default=None
            Every label that will ever come. The first call needs it.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_settings(is_partial=True)
        if self.class_weight == "balanced":
            raise InvalidParameterError(
                "class_weight 'balanced' is not supported for partial_fit, which sees only some of "
                "the rows. Pass a dict, such as compute_class_weight gives on a large sample."
            )
        is_first = not hasattr(self, "t_")
        rows, weights = self._read_rows(X, sample_weight, reset=is_first)
        self.classes_ = batch_classes(None if is_first else self.classes_, classes)
        require_two_classes(self, self.classes_)
        labels = encode_among(self, y, rows.shape[0], self.classes_)
        start = self._start(self._n_outputs(), None, None, is_warm=False) if is_first else None
        self._descend(X, rows, self._targets(labels, weights), start, is_partial=True)
        return self

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class. It needs "log_loss" or "modified_huber".

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Each class's probability against the rest, rescaled so that they sum to 1.
        """
        scores = self._outputs(X)
        is_binary = scores.shape[1] == 1
        if self.loss == "log_loss":
            return self._within_n_jobs(probabilities, scores if is_binary else log_expit(scores))
        shares = 1 + np.clip(scores * [-1, 1] if is_binary else scores, -1, 1)
        shares[~shares.any(axis=1)] = 1.0
        return shares / shares.sum(axis=1, keepdims=True)

    predict_log_proba = available_if(_has_probabilities)(single_labels.predict_log_proba)

    def _n_outputs(self) -> int:
        return len(self.classes_) if len(self.classes_) > 2 else 1

    def _targets(self, labels: Array, weights: Array | None) -> Targets:
        factors = class_weights(self.class_weight, self.classes_, labels, weights)
        if len(factors) == 2:
            return Targets(labels, weights, np.array([[1.0, factors[1], factors[0]]]))
        each = np.column_stack((np.arange(len(factors)), factors, np.ones(len(factors))))
        return Targets(labels, weights, each)
