"""The multilayer perceptron for classes."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import is_multilabel

from briskit._contract import single_labels
from briskit._contract.scoring import Classifier
from briskit._contract.single_labels import (
    batch_classes,
    encode_among,
    encode_single_labels,
)
from briskit._contract.targets import check_numeric_targets
from briskit._runtime.arrays import Array
from briskit.neural_network._base import _Perceptron, is_stochastic


class MLPClassifier(Classifier, _Perceptron):
    """A feed-forward network, trained to minimise the log loss.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int, default=(100,)
        The number of units in each hidden layer.
    activation : {"relu", "tanh", "logistic", "identity"}, default="relu"
        The hidden units' function.
    solver : {"adam", "sgd", "lbfgs"}, default="adam"
        "adam" and "sgd" step after each batch. "lbfgs" uses all the rows, and suits small data.
    alpha : float, default=0.0001
        The price of half the squared weights, beside the summed loss of a batch.
    batch_size : int or "auto", default="auto"
        The rows in a batch; "auto" is at most 200.
    learning_rate : {"constant", "invscaling", "adaptive"}, default="constant"
        The schedule of "sgd". "invscaling" divides the rate by ``(t_ + 1) ** power_t``. "adaptive"
        divides it by 5 when training stalls, and stops only once it is below 1e-6.
    learning_rate_init : float, default=0.001
        The first learning rate of "adam" and "sgd".
    power_t : float, default=0.5
        The exponent of "invscaling".
    max_iter : int, default=200
        The most epochs, or the most iterations of "lbfgs".
    shuffle : bool, default=True
        Put the rows in a new order for each epoch.
    random_state : int or RandomState, default=None
        Seeds the first weights, the shuffles and the held-out rows.
    tol : float, default=1e-4
        The least gain in loss or score that counts. For "lbfgs", the largest final gradient.
    verbose : bool, default=False
        Show a progress bar.
    warm_start : bool, default=False
        Start ``fit`` from the present weights.
    momentum : float, default=0.9
        The share of its last step that "sgd" keeps.
    nesterovs_momentum : bool, default=True
        Look one step ahead along the momentum.
    early_stopping : bool, default=False
        Watch the score of held-out rows instead of the loss, and keep the best epoch's weights.
    validation_fraction : float, default=0.1
        The share of rows that early stopping holds out.
    beta_1, beta_2 : float, default=0.9 and 0.999
        The decay of Adam's means of the gradient and of its square.
    epsilon : float, default=1e-8
        Added to the root of the latter.
    n_iter_no_change : int, default=10
        Training has stalled after more epochs than this without a gain.
    max_fun : int, default=15000
        The most evaluations of the loss by "lbfgs".

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels, or the column numbers of a multilabel y.
    coefs_, intercepts_ : list of ndarray
        The weights and biases that lead into each layer after the input.
    loss_, best_loss_ : float
        The last and the lowest loss, penalty included. With early stopping the latter is None.
    loss_curve_ : list of float
        The loss of each epoch.
    validation_scores_ : list of float or None
        Each epoch's held-out score, under early stopping.
    best_validation_score_ : float or None
        The highest of those.
    n_iter_ : int
        The epochs or iterations of the last call.
    t_ : int
        The number of rows that "adam" or "sgd" has seen.
    n_layers_, n_outputs_ : int
        The numbers of layers, the input included, and of output units.
    out_activation_ : str
        The output's function.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.neural_network import MLPClassifier
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> MLPClassifier(solver="lbfgs", random_state=0).fit(X, [0, 1, 1, 0]).predict(X).tolist()
    [0, 1, 1, 0]
    """

    loss = "log_loss"
    classes_: Array

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: int = 10,
        max_fun: int = 15000,
    ) -> None:
        self._set_parameters(locals())

    @available_if(is_stochastic)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train for one epoch on some rows.

        Parameters
        ----------
        X, y, sample_weight
            As for ``fit``.
        classes : array-like of shape (n_classes,), default=None
            Every label that any call will hold. The first call needs it.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._learn(X, y, sample_weight, is_partial=True, classes=classes)

    def predict(self, X: Any) -> Array:
        """Return the likeliest class of each row of X, or for several labels a row of 0 and 1."""
        choices = self._choose(self._outputs(X))
        return choices if choices.ndim == 2 else self.classes_.take(choices, mode="clip")

    def predict_proba(self, X: Any) -> Array:
        """Return, for each row of X, the probability of each of ``classes_``."""
        outputs = self._outputs(X)
        return np.hstack([1 - outputs, outputs]) if outputs.shape[1] == 1 else outputs

    predict_log_proba = single_labels.predict_log_proba

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _declare(self, classes: Any) -> None:
        self.classes_ = batch_classes(vars(self).get("classes_"), classes)

    def _choose(self, outputs: Array) -> Array:
        if self.out_activation_ == "softmax":
            return outputs.argmax(axis=1)
        return ((outputs if outputs.shape[1] > 1 else outputs[:, 0]) > 0.5).astype(np.int64)

    def _grade(self, targets: Array, outputs: Array, weights: Array) -> float:
        is_right = (self._choose(targets) == self._choose(outputs)).reshape(len(weights), -1)
        return float(weights[is_right.all(axis=1)].sum() / weights.sum())

    def _encode(
        self, y: Any, n_rows: int, kept: Array | None, is_new: bool, is_partial: bool
    ) -> Array:
        y = y if y is None or sparse.issparse(y) else np.asarray(y)
        if np.ndim(y) == 2 and is_multilabel(y):
            targets, activation = check_numeric_targets(self, y, n_rows) > 0, "logistic"
            targets = targets if kept is None else targets[kept]
            self.classes_ = np.arange(targets.shape[1])
        else:
            labels = self._positions(y, n_rows, kept, is_new, is_partial)
            n_classes = len(self.classes_)
            activation = "softmax" if n_classes > 2 else "logistic"
            targets = labels[:, None] == (np.arange(n_classes) if n_classes > 2 else 1)
        if not is_new and activation != self.out_activation_:
            raise ValueError("y must have several labels for each row in every call, or in none.")
        self.out_activation_ = activation
        return targets

    def _positions(
        self, y: Any, n_rows: int, kept: Array | None, is_new: bool, is_partial: bool
    ) -> Array:
        if is_partial:
            labels = encode_among(self, y, n_rows, self.classes_)
            return labels if kept is None else labels[kept]
        classes, labels = encode_single_labels(self, y, n_rows, kept)
        if not (is_new or np.array_equal(classes, self.classes_)):
            raise ValueError(
                f"warm_start needs the earlier classes, {self.classes_}, but y has {classes}."
            )
        self.classes_ = classes
        return labels

    def _restore(self) -> None:
        super()._restore()
        n_outputs = self.n_outputs_
        counts = (1, 2) if n_outputs == 1 else (n_outputs,)
        self._check_loaded(len(self.classes_) in counts, "its outputs do not match its classes")
