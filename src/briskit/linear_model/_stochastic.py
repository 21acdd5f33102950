"""What the stochastic-gradient regressor and classifier share."""

import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit

from briskit._contract.inputs import Accept, check_matrix
from briskit._contract.linear import SparseCoefficients
from briskit._contract.notices import warn
from briskit._contract.params import (
    BOOLEAN,
    NONE,
    VERBOSE,
    InvalidParameterError,
    integer,
    one_of,
    real,
)
from briskit._contract.randomness import RANDOM_STATE, draw_seed
from briskit._contract.steps import DivergenceError
from briskit._engines.linear import losses
from briskit._engines.linear.design import Design, best_storage
from briskit._engines.linear.stochastic import (
    GRADIENT,
    PASSIVE_CLIPPED,
    PASSIVE_DAMPED,
    Descended,
    Epochs,
    Steps,
    StochasticDescent,
    Targets,
    worst_mean_loss,
)
from briskit._runtime.arrays import Array
from briskit._runtime.progress import progress_bar
from briskit._runtime.threads import limit_threads
from briskit.linear_model._base import check_start
from briskit.linear_model._rules import NON_NEGATIVE, POSITIVE, SHARE

REGRESSION_LOSSES = {
    "squared_error": losses.SQUARED,
    "huber": losses.HUBER,
    "epsilon_insensitive": losses.INSENSITIVE,
    "squared_epsilon_insensitive": losses.SQUARED_INSENSITIVE,
}
RULES = {
    "penalty": one_of("l2", "l1", "elasticnet") | NONE,
    "alpha": NON_NEGATIVE,
    "l1_ratio": SHARE | NONE,
    "max_iter": integer(1),
    "tol": NON_NEGATIVE | NONE,
    "verbose": VERBOSE,
    "epsilon": NON_NEGATIVE,
    "random_state": RANDOM_STATE,
    "learning_rate": one_of("constant", "optimal", "invscaling", "adaptive", "pa1", "pa2"),
    "eta0": POSITIVE,
    "power_t": real(ends="()"),
    "validation_fraction": real(0, 1, "()"),
    "n_iter_no_change": integer(1),
    "average": integer(0) | BOOLEAN,
    **dict.fromkeys(("fit_intercept", "shuffle", "early_stopping", "warm_start"), BOOLEAN),
}
# Only losses whose slope has no bound can diverge.
_CURVATURES = {losses.SQUARED: 1.0, losses.SQUARED_INSENSITIVE: 2.0, losses.SQUARED_HINGE: 2.0}
_PASSIVE = {"pa1": PASSIVE_CLIPPED, "pa2": PASSIVE_DAMPED}
_FINITE = Accept(sparse=("csr", "csc"))
_USUAL_RATE = 0.01
# Every row moves the intercept, but few move any one sparse column.
_SPARSE_INTERCEPT_SHARE = 0.01
_WORST_FIT, _WORST_BATCH = 10, 1000


class _Stochastic(SparseCoefficients):
    """Descends from a start, and keeps the last or the average model."""

    loss_functions: ClassVar[Mapping[str, int]]
    _passive_loss: ClassVar[str]
    _usual_schedule: ClassVar[str]
    loss: str
    penalty: str | None
    alpha: float
    l1_ratio: float | None
    fit_intercept: bool
    max_iter: int
    tol: float | None
    shuffle: bool
    verbose: int
    epsilon: float
    random_state: Any
    learning_rate: str
    eta0: float
    power_t: float
    early_stopping: bool
    validation_fraction: float
    n_iter_no_change: int
    warm_start: bool
    average: int
    t_: float
    _last: Array | None
    _usual_loss: float

    def _check_settings(self, *, is_partial: bool) -> None:
        self._check_parameters()
        if is_partial and self.early_stopping:
            raise InvalidParameterError("early_stopping should be False with partial_fit.")
        if self.learning_rate == "optimal" and self.alpha == 0:
            raise InvalidParameterError(
                "alpha must be > 0 since learning_rate is 'optimal', whose steps follow from it."
            )
        if self.learning_rate in _PASSIVE and self.loss != self._passive_loss:
            raise InvalidParameterError(
                f"Learning rate {self.learning_rate!r} only works with loss {self._passive_loss!r}."
            )
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise InvalidParameterError("l1_ratio must be set when penalty is 'elasticnet'.")

    def _start(self, n_outputs: int, coef: Any, intercept: Any, *, is_warm: bool) -> Array:
        """Return the first model, and forget the steps so far."""
        if is_warm and hasattr(self, "coef_"):
            coef = self.densify().coef_ if coef is None else coef
            intercept = self.intercept_ if intercept is None else intercept
        self.t_, self._last, self._usual_loss = 1.0, None, 0.0
        coef = check_start(coef, (n_outputs, self.n_features_in_), "coef_init")
        return np.column_stack((coef, check_start(intercept, (n_outputs,), "intercept_init")))

    def _descend(
        self, X: Any, rows: Any, targets: Targets, start: Array | None, *, is_partial: bool
    ) -> None:
        """Go on from ``start``, or else from the fitted model. ``rows`` is X after its checks."""
        steps, rows = self._steps(sparse.issparse(X)), best_storage(rows)
        if start is None:
            start = np.column_stack((np.atleast_2d(self.densify().coef_), self.intercept_))
        last = start if self._last is None or not self.average else self._last
        picks, validate = self._split(X, rows, targets)
        epochs = self._epochs(targets, picks, draw_seed(self.random_state), is_partial)
        descent = StochasticDescent(rows, picks, targets, (last, start), self.t_ - 1)
        bar = progress_bar(epochs.max_iter, type(self).__name__, show=self.verbose > 0)
        with limit_threads(vars(self).get("n_jobs")), bar as advance:
            try:
                end = descent.run(self._loss(), steps, epochs, validate, advance)
            except FloatingPointError:
                check_matrix(X, _FINITE)
                raise self._divergence("its coefficients overflowed") from None
            if self._loss().kind in _CURVATURES and not steps.curvature:
                self._check_progress(Design(rows, picks), targets, start, end, is_partial)
        self._keep_model(np.ascontiguousarray(end.average[:, :-1]), end.average[:, -1].copy())
        self._last = end.last if self.average else None
        self.n_iter_, self.t_ = end.n_epochs, self.t_ + end.n_epochs * len(picks)
        if not is_partial:
            self._warn_of_ending(end)

    def _keep_model(self, coef: Array, intercept: Array) -> None:
        self.coef_, self.intercept_ = coef, intercept

    def _loss(self) -> losses.Loss:
        threshold = self.epsilon if self.loss in REGRESSION_LOSSES else self.loss != "perceptron"
        return losses.Loss(self.loss_functions[self.loss], float(threshold))

    def _steps(self, is_sparse: bool) -> Steps:
        schedule = self.eta0, 0.0, self.power_t if self.learning_rate == "invscaling" else 0.0
        if self.learning_rate == "optimal":  # Bottou's, whose first step is alpha ** -0.25
            schedule = 1 / self.alpha, self.alpha**-0.75 - 1, 1.0
        strength = self.alpha if self.penalty else 0.0
        l1_share = self.l1_ratio or 0.0 if self.penalty == "elasticnet" else self.penalty == "l1"
        share = _SPARSE_INTERCEPT_SHARE if is_sparse else 1.0
        is_usual = self.learning_rate == self._usual_schedule and self.eta0 == _USUAL_RATE
        is_capped = is_usual or self.learning_rate == "optimal"
        numbers: Any = (
            *schedule,
            strength * l1_share,
            strength * (1 - l1_share),
            share * self.fit_intercept,
            _CURVATURES.get(self._loss().kind, 0.0) * is_capped,
            self.average or math.inf,
        )
        return Steps._make((*map(float, numbers), _PASSIVE.get(self.learning_rate, GRADIENT)))

    def _epochs(self, targets: Targets, picks: Array, seed: int, is_partial: bool) -> Epochs:
        tol = -math.inf if self.tol is None else float(self.tol)
        if targets.classes is None and tol > 0 and not (is_partial or self.early_stopping):
            # For a target in small units, every gain would be below an absolute tol.
            variance = float(targets.values[picks].var()) or 1.0
            tol *= min(1.0, variance**0.5 if self.loss == "epsilon_insensitive" else variance)
        max_iter, is_adaptive = (
            1 if is_partial else int(self.max_iter),
            self.learning_rate == "adaptive",
        )
        return Epochs(
            max_iter, tol, int(self.n_iter_no_change), is_adaptive, bool(self.shuffle), seed
        )

    def _split(
        self, X: Any, rows: Any, targets: Targets
    ) -> tuple[Array, Callable[[int, Array], float] | None]:
        """Return the rows to step on, and how to judge a model on the others."""
        values, weights, classes = targets
        picks = np.arange(len(values)) if weights is None else np.flatnonzero(weights)
        if not self.early_stopping:
            return picks, None
        check_matrix(X, _FINITE)  # no step will meet the rows that are held out
        kind = ShuffleSplit if classes is None else StratifiedShuffleSplit
        splitter = kind(1, test_size=self.validation_fraction, random_state=self.random_state)
        train, test = (picks[np.sort(side)] for side in next(splitter.split(picks, values[picks])))
        held_out, truth = Design(rows, test), values[test]
        shares = None if weights is None else weights[test]
        variance = np.average((truth - np.average(truth, weights=shares)) ** 2, weights=shares)

        def error(output: int, model: Array) -> float:
            scores = held_out.multiply(model[None])[:, 0]
            if classes is None:
                return np.average((scores - truth) ** 2, weights=shares) / (variance or 1.0)
            return np.average((scores > 0) != (truth == classes[output, 0]), weights=shares)

        return train, error

    def _check_progress(
        self, design: Design, targets: Targets, start: Array, end: Descended, is_partial: bool
    ) -> None:
        """Raise if the model is far worse than both 0 and the start."""
        earlier = [np.zeros_like(start)] + [start] * bool(self.t_ == 1 and start.any())
        usual = max(worst_mean_loss(design, self._loss(), targets, model) for model in earlier)
        self._usual_loss = max(self._usual_loss, usual)
        loss = worst_mean_loss(design, self._loss(), targets, end.average)
        if not loss <= (_WORST_BATCH if is_partial else _WORST_FIT) * self._usual_loss:
            raise self._divergence(f"its loss rose from {self._usual_loss:.3g} to {loss:.3g}")

    def _divergence(self, symptom: str) -> DivergenceError:
        return DivergenceError(
            f"{type(self).__name__} diverged: {symptom}, because its steps are too large for these "
            "columns. Scale X with StandardScaler, or lower eta0."
        )

    def _warn_of_ending(self, end: Descended) -> None:
        if end.capped_share > 0.5:
            warn(
                f"{type(self).__name__} had to shorten most of its steps lest it diverge, and "
                "may be far from the minimum. Scale X with StandardScaler.",
                ConvergenceWarning,
            )
        elif self.tol is not None and not end.converged:
            self._warn_unconverged(self.max_iter, "Raise max_iter or tol.")

    def _restore(self) -> None:
        super()._restore()
        shape = len(self.intercept_), self.n_features_in_ + 1
        is_whole = self._last is None or self._last.shape == shape
        self._check_loaded(is_whole, "the model behind the average does not match coef_")
