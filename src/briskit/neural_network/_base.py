"""What the two perceptrons share: their parameters, their weights and the course of a fit."""

import math
import operator
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from briskit._contract.estimator import Estimator, all_or_nothing
from briskit._contract.inputs import Accept, check_features, check_weights
from briskit._contract.notices import warn
from briskit._contract.params import (
    BOOLEAN,
    VERBOSE,
    InvalidParameterError,
    Rule,
    integer,
    one_of,
    real,
)
from briskit._contract.randomness import RANDOM_STATE
from briskit._engines.network.model import Network
from briskit._engines.network.training import WHOLE_BATCH_ROWS, Trainer
from briskit._runtime.arrays import Array
from briskit._runtime.memory import require_memory
from briskit._runtime.progress import progress_bar
from briskit.neural_network._descent import Descent, Rows

_ROWS, _QUERIES = Accept(sparse=("csr",)), Accept(sparse=("csr",), unsorted=True)
_SIZE, _SHARE, _POSITIVE = integer(1), real(0, 1, "[)"), real(0, ends="()")
_SIZES = Rule(
    "a list of such integers",
    lambda sizes: hasattr(sizes, "__len__") and all(map(_SIZE.accepts, sizes)),
)


def is_stochastic(model: "_Perceptron") -> bool:
    """Return True, or explain why the model has no ``partial_fit``."""
    if model.solver == "lbfgs":
        raise AttributeError("partial_fit is only available for the solvers 'adam' and 'sgd'.")
    return True


class _Perceptron(Estimator):
    """Layers of units, each an activation of a weighted sum of the layer below."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        "hidden_layer_sizes": _SIZE | _SIZES,
        "activation": one_of("identity", "logistic", "tanh", "relu"),
        "solver": one_of("lbfgs", "sgd", "adam"),
        "batch_size": one_of("auto") | _SIZE,
        "learning_rate": one_of("constant", "invscaling", "adaptive"),
        "random_state": RANDOM_STATE,
        "verbose": VERBOSE,
        "momentum": real(0, 1),
        "n_iter_no_change": _SIZE | Rule("infinity", real(math.inf).accepts),
        **dict.fromkeys(("alpha", "power_t", "tol"), real(0, ends="[)")),
        **dict.fromkeys(("learning_rate_init", "epsilon"), _POSITIVE),
        **dict.fromkeys(("max_iter", "max_fun"), _SIZE),
        **dict.fromkeys(("validation_fraction", "beta_1", "beta_2"), _SHARE),
        **dict.fromkeys(("shuffle", "warm_start", "nesterovs_momentum", "early_stopping"), BOOLEAN),
    }
    _derived = ("_network",)
    _network: Network
    coefs_: list[Array]
    intercepts_: list[Array]
    out_activation_: str

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the network.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows. Columns on one scale train best. float32 rows give float32 weights.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their targets. A classifier takes several columns if they hold only 0 and 1.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. A row of weight 0 is left out.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._learn(X, y, sample_weight, is_partial=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _set_parameters(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update({name: arguments[name] for name in self._rules})

    def _encode(
        self, y: Any, n_rows: int, kept: Array | None, is_new: bool, is_partial: bool
    ) -> Array:
        """Set ``out_activation_``, and return the wanted outputs of the kept rows."""
        raise NotImplementedError

    def _grade(self, targets: Array, outputs: Array, weights: Array) -> float:
        """Return the estimator's score, from finite outputs."""
        raise NotImplementedError

    def _declare(self, classes: Any) -> None:
        """Take note of the classes given to ``partial_fit``."""

    @all_or_nothing  # available_if hides partial_fit from the wrapping that Estimator does
    def _learn(
        self, X: Any, y: Any, sample_weight: Any, *, is_partial: bool, classes: Any = None
    ) -> Self:
        self._check_parameters()
        if is_partial:
            self._declare(classes)
        if is_partial and self.early_stopping:
            raise InvalidParameterError("partial_fit does not support early_stopping=True.")
        is_new = "coefs_" not in vars(self) or not (self.warm_start or is_partial)
        X = check_features(self, X, _ROWS, reset=is_new)
        weights = check_weights(sample_weight, X.shape[0])
        kept = None if weights is None or weights.all() else np.flatnonzero(weights)
        targets = self._encode(y, X.shape[0], kept, is_new, is_partial)
        if weights is not None and kept is not None:
            X, weights = X[kept], weights[kept]
        rows = Rows(X, targets, np.ones(len(targets)) if weights is None else weights)
        random = check_random_state(self.random_state)
        network = self._starting_network(rows, random, is_new)
        total, name = 1 if is_partial else self.max_iter, type(self).__name__
        with progress_bar(total, name, show=bool(self.verbose)) as advance:
            if self.solver == "lbfgs":
                self._minimise(network, rows, advance)
            else:
                Descent(self, network, rows, random, is_partial).run(advance)
        if not (
            np.isfinite(network.weights).all()
            and (self.early_stopping or math.isfinite(self.loss_))
        ):
            raise ValueError(
                "Solver produced non-finite parameter weights or loss. Scale the columns and the "
                "target, for example with StandardScaler, or lower learning_rate_init."
            )
        self._adopt(network)
        return self

    def _starting_network(self, rows: Rows, random: np.random.RandomState, is_new: bool) -> Network:
        n_outputs = rows.targets.shape[1]
        if not is_new:
            network = self._current_network()
            if n_outputs != network.sizes[-1]:
                raise ValueError(
                    f"y has {n_outputs} outputs, but the network has {network.sizes[-1]}."
                )
            return network.copy(network.weights.dtype)
        sizes = [rows.X.shape[1], *map(int, np.ravel(self.hidden_layer_sizes)), n_outputs]
        n_copies = 32 if self.solver == "lbfgs" else 5
        n_bytes = 8 * n_copies * sum(below * above for below, above in pairwise(sizes))
        require_memory(n_bytes, "Training this network", "Use smaller hidden_layer_sizes.")
        network = Network(sizes, (self.activation, self.out_activation_), rows.X.dtype)
        network.randomise(random)
        for name in Descent.ATTRIBUTES:
            self.__dict__.pop(name, None)
        self.n_outputs_, self.n_layers_, self.t_ = n_outputs, len(sizes), 0
        return network

    def _minimise(self, network: Network, rows: Rows, advance: Callable[[int], None]) -> None:
        no_moments = np.empty((2, 0), network.weights.dtype)
        trainer = Trainer(network, *rows, min(WHOLE_BATCH_ROWS, len(rows.targets)), no_moments)
        limits = self.max_iter, self.max_fun
        _, self.loss_, self.n_iter_, failure = trainer.minimise(
            self.alpha, self.tol, limits, advance
        )
        if failure:
            warn(
                f"lbfgs failed to converge after {self.n_iter_} iterations ({failure}). Raise "
                "max_iter or max_fun, or put a StandardScaler before the network.",
                ConvergenceWarning,
            )

    def _adopt(self, network: Network) -> None:
        self._network = network
        self.coefs_, self.intercepts_ = list(network.matrices), list(network.biases)

    def _current_network(self) -> Network:
        """Return the network of the attributes as they are now, since users replace them."""
        network = vars(self).get("_network")
        if network is None:
            self._check_fitted()
        elif (
            network.activations == (self.activation, self.out_activation_)
            and len(self.coefs_) == len(self.intercepts_) == len(network.biases)
            and all(
                map(operator.is_, self.coefs_ + self.intercepts_, network.matrices + network.biases)
            )
        ):
            return network
        sizes = [self.n_features_in_, *map(np.size, self.intercepts_)]
        is_sound = list(map(np.shape, self.coefs_)) == list(pairwise(sizes)) and 0 not in sizes
        self._check_loaded(
            is_sound and sizes[1:][-1:] == [self.n_outputs_], "its layers do not fit together"
        )
        dtype = np.float32 if np.asarray(self.coefs_[0]).dtype == np.float32 else np.float64
        network = Network(sizes, (self.activation, self.out_activation_), dtype)
        for own, given in zip(
            network.matrices + network.biases, [*self.coefs_, *self.intercepts_], strict=True
        ):
            own[:] = given
        return network

    def _outputs(self, X: Any) -> Array:
        return self._current_network().answer(check_features(self, X, _QUERIES, reset=False))

    def _restore(self) -> None:
        self._adopt(self._current_network())
