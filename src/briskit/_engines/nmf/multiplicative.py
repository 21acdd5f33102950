"""Multiplicative updates for any beta divergence (Févotte and Idier). Zeros stay zeros."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from briskit._engines.nmf.losses import Divergence, squared_loss
from briskit._engines.nmf.problem import Factors, Goal, Penalty, stored_values
from briskit._engines.svd.dense_products import Tall
from briskit._engines.svd.matrix import Matrix
from briskit._engines.topics.documents import padded_rows
from briskit._runtime.arrays import Array
from briskit._runtime.threads import blocks, run_tasks

_ITERATIONS_PER_CHECK = 10
_VALUES_PER_TASK = 1 << 15
# Fading values are cut to 0 long before they are subnormal, and slow.
_FADED = 1e-40


class _Updates:
    """The updates of the factor that has a row for each row of X."""

    def __init__(self, X: Any, beta: float, penalty: Penalty, *, is_other_fixed: bool) -> None:
        self._X, self._beta, self._penalty, self._is_other_fixed = X, beta, penalty, is_other_fixed
        self._exponent = 1 / (2 - beta) if beta < 1 else 1 / (beta - 1) if beta > 2 else 1
        self._least = _FADED * math.sqrt(stored_values(X).max(initial=0))
        self._matrix, self._products = Matrix(X), (np.empty(0), np.empty(0))
        if beta != 2:
            self._divergence = Divergence(X, beta)

    def apply(self, own: Array, other: Array) -> None:
        """Update ``own`` in place."""
        if self._beta == 2:
            cross, gram = self._multiply(other)
            cuts, seconds = blocks(len(own), _VALUES_PER_TASK // len(gram)), 3e-9 * own.size
        else:
            totals = np.einsum("ij->j", other)
            cuts, seconds = self._divergence.cuts(own.shape[1])

        def update_rows(rows: slice) -> None:
            values, (l1, l2) = own[rows], self._penalty
            up, down = (
                (cross[rows], values @ gram)
                if self._beta == 2
                else self._divergence.pulls(rows, own, other)
            )
            down = totals if down is None else down
            if l1 or l2:
                down = down + (l1 + l2 * values)
            ratios = up / np.where(down > 0, down, np.inf)
            values *= ratios if self._exponent == 1 else ratios**self._exponent
            values *= values > self._least

        run_tasks(update_rows, cuts, seconds=seconds)

    def loss(self, own: Array, other: Array) -> float:
        """Return the divergence."""
        if self._beta != 2:
            return self._divergence.loss(own, other)
        cross, gram = self._multiply(other)
        return squared_loss(self._X, own, other, cross, (Tall(own).gram() * gram).sum())

    def _multiply(self, other: Array) -> tuple[Array, Array]:
        if isinstance(self._X, np.ndarray) and self._X.size < _VALUES_PER_TASK:
            return self._X @ other, other.T @ other
        if not (self._is_other_fixed and self._products[0].size):
            self._products = self._matrix.times(other), Tall(other).gram()
        return self._products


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
    rows = _Updates(X, beta, of_w, is_other_fixed=of_h is None)
    columns = None if of_h is None else _Updates(X.T, beta, of_h, is_other_fixed=False)
    errors = [math.sqrt(rows.loss(W, Ht))] if goal.tol else []
    n_iterations, is_converged = 0, False
    while not is_converged and n_iterations < goal.max_iter:
        n_iterations += 1
        rows.apply(W, Ht)
        if columns is not None:
            columns.apply(Ht, W)
        if goal.tol and n_iterations % _ITERATIONS_PER_CHECK == 0:
            errors.append(math.sqrt(rows.loss(W, Ht)))
            is_converged = errors[-2] - errors[-1] <= goal.tol * errors[0]
        advance(1)
    loss = errors[-1] ** 2 if is_converged else rows.loss(W, Ht)
    return Factors(W[:, :count], Ht[:, :count], loss, n_iterations, is_converged)
