"""The multilayer perceptron for numbers."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import column_or_1d

from briskit._contract.params import Rule, one_of
from briskit._contract.scoring import Regressor, r2
from briskit._contract.targets import check_numeric_targets
from briskit._runtime.arrays import Array
from briskit.neural_network._base import _Perceptron, is_stochastic


class MLPRegressor(Regressor, _Perceptron):
    """A feed-forward network, trained to predict one or several numbers.

    Its attributes are those of :class:`MLPClassifier`, less ``classes_``.

    Parameters
    ----------
    loss : {"squared_error", "poisson"}, default="squared_error"
        Half the squared error, or half the Poisson deviance of an exponential output.
    hidden_layer_sizes, activation, alpha
        The network and its penalty, as in :class:`MLPClassifier`.
    solver, batch_size, shuffle, random_state, warm_start, verbose
        How it is trained, likewise.
    learning_rate, learning_rate_init, power_t, momentum, nesterovs_momentum
        The size of the steps, likewise.
    beta_1, beta_2, epsilon
        Adam's settings, likewise.
    max_iter, max_fun, tol, n_iter_no_change, early_stopping, validation_fraction
        When to stop, likewise. The held-out score is R².

    Examples
    --------
    >>> from briskit.neural_network import MLPRegressor
    >>> model = MLPRegressor(solver="lbfgs", random_state=0).fit([[-1], [0], [1]], [3, 1, 3])
    >>> model.predict([[-1], [0]]).round(1).tolist()
    [3.0, 1.0]
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **_Perceptron._rules,
        "loss": one_of("squared_error", "poisson"),
    }

    def __init__(
        self,
        loss: str = "squared_error",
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
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one epoch on X, y and sample_weight, which are as for ``fit``."""
        return self._learn(X, y, sample_weight, is_partial=True)

    def predict(self, X: Any) -> Array:
        """Return the network's output, or its row of outputs, for each row of X."""
        outputs = self._outputs(X)
        return outputs.ravel() if outputs.shape[1] == 1 else outputs

    def _grade(self, targets: Array, outputs: Array, weights: Array) -> float:
        return r2(targets, outputs, weights)

    def _encode(
        self, y: Any, n_rows: int, kept: Array | None, is_new: bool, is_partial: bool
    ) -> Array:
        targets = check_numeric_targets(self, y, n_rows)
        if targets.shape[1:] == (1,):
            targets = column_or_1d(targets, warn=True)
        targets = targets.reshape(n_rows, -1)[slice(None) if kept is None else kept]
        self.out_activation_ = "exp" if self.loss == "poisson" else "identity"
        if self.loss == "poisson" and targets.min() < 0:
            raise ValueError("loss='poisson' needs counts, but y has negative values.")
        return targets
