"""Epochs of Adam or SGD: the learning rate's schedule, and when to stop."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split

from briskit._contract.notices import warn
from briskit._engines.network.model import Network
from briskit._engines.network.steps import ADAM, MOMENTUM, NESTEROV, UpdateRule
from briskit._engines.network.training import Trainer
from briskit._runtime.arrays import Array

_USUAL_BATCH_ROWS = 200
_MOST_ROWS_AHEAD = 1 << 16
_LEAST_ADAPTIVE_RATE = 1e-6


class Rows(NamedTuple):
    """Checked rows, their wanted outputs and their positive weights."""

    X: Any
    targets: Array
    weights: Array


class Descent:
    """One call's worth of epochs, which keeps its record in the model's attributes."""

    ATTRIBUTES = (
        *("loss_curve_", "best_loss_", "validation_scores_", "best_validation_score_"),
        *("_n_stalls", "_moments", "_moments_solver", "_n_steps", "_rate_share"),
    )

    def __init__(
        self,
        model: Any,
        network: Network,
        rows: Rows,
        random: np.random.RandomState,
        is_partial: bool,
    ) -> None:
        self._model, self._network, self._is_partial = model, network, is_partial
        self._held_out = None
        if model.early_stopping:
            rows, self._held_out = _split(rows, model, random)
            self._best_weights = network.weights.copy()
        self._random = random if model.shuffle else None
        self._schedule = model.learning_rate if model.solver == "sgd" else "constant"
        self._n_rows = len(rows.targets)
        batch_size = _batch_size(model.batch_size, self._n_rows)
        self._n_batches = -(-self._n_rows // batch_size)
        self._open_record()
        self._trainer = Trainer(network, *rows, batch_size, model._moments)

    def run(self, advance: Callable[[int], None]) -> None:
        """Train until the loss or the held-out score stalls, or the epochs run out."""
        model, rule = self._model, self._rule()
        most, model.n_iter_, goes_on = 1 if self._is_partial else model.max_iter, 0, True
        while goes_on and model.n_iter_ < most:
            n_epochs = min(most - model.n_iter_, self._epochs_without_decision())
            rate = model.learning_rate_init * model._rate_share
            losses = self._trainer.run_epochs(n_epochs, rule, rate, model._n_steps, self._random)
            for loss in losses:
                goes_on = self._close_epoch(loss)
            advance(n_epochs)
        if self._held_out is not None:
            self._network.weights[:] = self._best_weights
            if not math.isfinite(model.loss_):
                warn(
                    "Training diverged: scale the data, or lower learning_rate_init.",
                    ConvergenceWarning,
                )
        if goes_on and not self._is_partial:
            warn(
                f"Stochastic Optimizer: Maximum iterations ({most}) reached while the fit was "
                "still improving. Raise max_iter, or put a StandardScaler before the network.",
                ConvergenceWarning,
            )

    def _open_record(self) -> None:
        """Start the record, or copy it, so that a failed fit leaves the earlier one whole."""
        model, earlier, weights = self._model, vars(self._model), self._network.weights
        model.loss_curve_ = list(earlier.get("loss_curve_", ()))
        if "_n_stalls" not in earlier or model.early_stopping != (model.best_loss_ is None):
            model._n_stalls, model.validation_scores_ = 0, [] if model.early_stopping else None
            bests = (None, -math.inf) if model.early_stopping else (math.inf, None)
            model.best_loss_, model.best_validation_score_ = bests
        elif model.early_stopping:
            model.validation_scores_ = list(model.validation_scores_)
        if self._is_partial and earlier.get("_moments_solver") == model.solver:
            model._check_loaded(model._moments.shape == (2, len(weights)), "it lacks some moments")
            model._moments = np.array(model._moments, weights.dtype, order="C")
        else:
            model._moments, model._moments_solver = (
                np.zeros((2, len(weights)), weights.dtype),
                model.solver,
            )
            model._n_steps, model._rate_share = 0, 1.0

    def _rule(self) -> UpdateRule:
        model = self._model
        if model.solver == "adam":
            return UpdateRule(
                ADAM, *map(float, (model.alpha, model.beta_1, model.beta_2, model.epsilon))
            )
        method = NESTEROV if model.nesterovs_momentum else MOMENTUM
        return UpdateRule(method, float(model.alpha), float(model.momentum))

    def _epochs_without_decision(self) -> int:
        """Return how many epochs can run in one go, since none but the last can change course."""
        if self._held_out is not None or self._schedule == "invscaling":
            return 1
        patience = self._model.n_iter_no_change - self._model._n_stalls + 1
        return max(1, min(patience, _MOST_ROWS_AHEAD // self._n_rows))

    def _close_epoch(self, loss: float) -> bool:
        """Record an epoch, and return whether to go on."""
        model = self._model
        model.loss_, model.n_iter_, model.t_ = loss, model.n_iter_ + 1, model.t_ + self._n_rows
        model._n_steps += self._n_batches
        model.loss_curve_.append(loss)
        if self._held_out is None:
            has_gained = loss <= model.best_loss_ - model.tol
            model.best_loss_ = min(model.best_loss_, loss)
        else:
            has_gained = self._validate(self._held_out)
        model._n_stalls = 0 if has_gained else model._n_stalls + 1
        if self._schedule == "invscaling":
            model._rate_share = (model.t_ + 1.0) ** -model.power_t
        if model._n_stalls <= model.n_iter_no_change:
            return math.isfinite(loss)
        rate = model.learning_rate_init * model._rate_share
        if self._schedule != "adaptive" or rate <= _LEAST_ADAPTIVE_RATE:
            return False
        model._n_stalls, model._rate_share = 0, model._rate_share / 5
        return True

    def _validate(self, rows: Rows) -> bool:
        model, outputs = self._model, self._network.answer(rows.X)
        is_finite = np.isfinite(outputs).all()
        score = model._grade(rows.targets, outputs, rows.weights) if is_finite else math.nan
        model.validation_scores_.append(score)
        best = model.best_validation_score_
        if score > best:
            model.best_validation_score_, self._best_weights[:] = score, self._network.weights
        return score >= best + model.tol


def _batch_size(setting: Any, n_rows: int) -> int:
    if isinstance(setting, str):
        return min(_USUAL_BATCH_ROWS, n_rows)
    if setting > n_rows:
        warn(f"batch_size={setting} is more than the {n_rows} training rows, so it is clipped.")
    return min(int(setting), n_rows)


def _split(rows: Rows, model: Any, random: np.random.RandomState) -> tuple[Rows, Rows]:
    n_rows, n_outputs = rows.targets.shape
    if n_rows * model.validation_fraction <= 1:
        raise ValueError(
            f"The validation set is too small: validation_fraction={model.validation_fraction} of "
            f"{n_rows} rows is less than two. Raise it, or turn early_stopping off."
        )
    is_binary = model.out_activation_ == "logistic" and n_outputs == 1
    parts = train_test_split(
        np.arange(n_rows),
        test_size=model.validation_fraction,
        random_state=random,
        stratify=rows.targets if is_binary else None,
    )
    training, held_out = (Rows(*(values[ids] for values in rows)) for ids in parts)
    return training, held_out
