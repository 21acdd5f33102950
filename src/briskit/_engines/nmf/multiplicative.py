"""Multiplicative updates for any beta divergence (Févotte and Idier). Zeros stay zeros."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from briskit._engines.nmf.dense_updates import UpdateRule, new_room, update_panels
from briskit._engines.nmf.losses import Divergence, least_model, squared_loss
from briskit._engines.nmf.problem import Factors, Goal, Penalty, stored_values, suits_float32
from briskit._engines.nmf.sweeps import LANES, Sweeps, multiply_rows, new_scratch
from briskit._engines.spatial.dense_blocks import PANEL_ROWS, lay_out_panels
from briskit._engines.svd.dense_products import Tall
from briskit._engines.svd.matrix import Matrix
from briskit._engines.topics.documents import padded_rows
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.memory import require_memory
from briskit._runtime.threads import blocks, run_tasks

_ITERATIONS_PER_CHECK = 10
_VALUES_PER_TASK, _TASK_SECONDS = 1 << 15, 2e-4
_TINY_PRODUCT = 1 << 18
# Fading values are cut to 0 long before they are subnormal, and slow.
_FADED = 1e-40


class _SquaredUpdates:
    """The least-squares updates of the factor that has a row for each row of X."""

    def __init__(self, X: Any, rule: UpdateRule, dtype: Any, *, is_other_fixed: bool) -> None:
        self._X, self._rule, self._is_other_fixed = X, rule, is_other_fixed
        self._exact = Matrix(X)
        self._steering = self._exact if dtype == np.float64 else Matrix(X, dtype=dtype)
        self._products: tuple[Array, Array] | None = None

    def apply(self, own: Array, other: Array, n_updates: int) -> None:
        """Update ``own`` in place."""
        (cross, gram), rule, k = self._multiply(self._steering, other), self._rule, own.shape[1]
        gram = gram + rule.l2 * np.eye(k) if rule.l2 else gram
        sweeps = Sweeps(gram, np.arange(k, dtype=np.uintp), rule.l1, n_updates, 0.0, 0.0)
        run_tasks(
            lambda rows: multiply_rows(
                sweeps, rule.least_value, cross[rows], own[rows], new_scratch(k)
            ),
            blocks(len(own), max(_VALUES_PER_TASK // k, LANES)),
            seconds=1e-9 * own.size * (1 + n_updates * (10 + k) / 50),
        )

    def loss(self, own: Array, other: Array) -> float:
        """Return half the squared error."""
        cross, gram = self._multiply(self._exact, other)
        return squared_loss(self._X, own, other, cross, (Tall(own).gram() * gram).sum())

    def _multiply(self, matrix: Matrix, other: Array) -> tuple[Array, Array]:
        if self._products is None or not self._is_other_fixed:
            self._products = np.ascontiguousarray(matrix.times(other), float), Tall(other).gram()
        return self._products


class _DenseUpdates:
    """The same for a dense X under any beta."""

    def __init__(self, X: Array, rule: UpdateRule) -> None:
        cure = "Use beta_loss='frobenius', or fit on fewer rows."
        require_memory(16 * X.size, "Multiplicative updates, which copy X,", cure)
        self._rule, self._panels = rule, frozen(lay_out_panels(X))
        self.loss = Divergence(X, rule.beta).loss

    def apply(self, own: Array, other: Array, n_updates: int) -> None:
        """Update ``own`` in place."""
        panels, k = self._panels, own.shape[1]
        other, totals = frozen(other), np.einsum("ij->j", other)

        def update(cut: slice) -> None:
            rows = own[cut.start * PANEL_ROWS : cut.stop * PANEL_ROWS]
            update_panels(panels[cut], self._rule, n_updates, other, totals, new_room(k), rows)

        each = 3e-11 * panels[0].size * (5 + k) * n_updates
        run_tasks(
            update, blocks(len(panels), int(_TASK_SECONDS / each)), seconds=each * len(panels)
        )


class _SparseUpdates:
    """The same for a sparse X under a beta other than 2."""

    def __init__(self, X: Any, rule: UpdateRule) -> None:
        self._rule, self._divergence = rule, Divergence(X, rule.beta)
        self.loss = self._divergence.loss

    def apply(self, own: Array, other: Array, n_updates: int) -> None:
        """Update ``own`` in place."""
        totals, (_, exponent, l1, l2, _, least_value) = np.einsum("ij->j", other), self._rule

        def update_rows(rows: slice) -> None:
            values = own[rows]
            up, down = self._divergence.pulls(rows, own, other)
            down = totals if down is None else down
            if l1 or l2:
                down = down + (l1 + l2 * values)
            ratios = up / np.where(down > 0, down, np.inf)
            values *= ratios if exponent == 1 else ratios**exponent
            values *= values > least_value

        cuts, seconds = self._divergence.cuts(own.shape[1])
        for _ in range(n_updates):
            run_tasks(update_rows, cuts, seconds=seconds)


def _make_rule(X: Any, beta: float, penalty: Penalty) -> UpdateRule:
    exponent = 1 / (2 - beta) if beta < 1 else 1 / (beta - 1) if beta > 2 else 1.0
    least_value = _FADED * math.sqrt(stored_values(X).max(initial=0))
    return UpdateRule(beta, exponent, penalty.l1, penalty.l2, least_model(X), least_value)


def multiply(
    X: Any,
    start: tuple[Array, Array],
    penalties: tuple[Penalty, Penalty | None],
    goal: Goal,
    beta: float,
    advance: Callable[[int], None],
) -> Factors:
    """Update W, and H unless its penalty is None, in place.

    They stop when ten iterations lower the root of the loss by less than ``tol`` times the first.
    """
    count, (of_w, of_h) = start[0].shape[1], penalties
    W, Ht = start if beta == 2 or isinstance(X, np.ndarray) else map(padded_rows, start)

    # The products of a large fit have the precision of its X, and the loss that of float64.
    dtype = X.dtype if of_h is not None and suits_float32(X, start) else np.float64
    is_tiny = of_h is not None and (X.shape[0] + 32) * (X.shape[1] + 32) * count < _TINY_PRODUCT

    def updates(X: Any, penalty: Penalty) -> _SquaredUpdates | _DenseUpdates | _SparseUpdates:
        rule = _make_rule(X, beta, penalty)
        if isinstance(X, np.ndarray) and (beta != 2 or is_tiny):
            return _DenseUpdates(X, rule)
        if beta == 2:
            return _SquaredUpdates(X, rule, dtype, is_other_fixed=of_h is None)
        return _SparseUpdates(X, rule)

    rows, columns = updates(X, of_w), None if of_h is None else updates(X.T, of_h)
    errors = [math.sqrt(rows.loss(W, Ht))] if goal.tol else []
    n_iterations, is_converged = 0, False
    while not is_converged and n_iterations < goal.max_iter:
        n_updates = 1 if columns else min(_ITERATIONS_PER_CHECK, goal.max_iter - n_iterations)
        n_iterations += n_updates
        rows.apply(W, Ht, n_updates)
        if columns:
            columns.apply(Ht, W, 1)
        if goal.tol and n_iterations % _ITERATIONS_PER_CHECK == 0:
            errors.append(math.sqrt(rows.loss(W, Ht)))
            is_converged = errors[-2] - errors[-1] <= goal.tol * errors[0]
        advance(n_updates)
    loss = errors[-1] ** 2 if is_converged else rows.loss(W, Ht)
    return Factors(W[:, :count], Ht[:, :count], loss, n_iterations, is_converged)
