"""Least-squares factors by coordinate descent.

A product with X costs more than a sweep, so each serves several sweeps (Gillis and Glineur), and
each factor goes on past its update for as long as that lowers the objective (Ang and Gillis).
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from briskit._engines.nmf.losses import squared_loss
from briskit._engines.nmf.problem import Factors, Goal, Penalty, stored_values, suits_float32
from briskit._engines.nmf.sweeps import (
    LANES,
    Sweeps,
    in_tiles,
    new_scratch,
    sweep_in_passing,
    sweep_rows,
)
from briskit._engines.svd.matrix import Matrix
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.threads import blocks, run_tasks

_MOST_SWEEPS, _SWEEP_SHARE = 12, 0.05
_SPARSE_COST, _PRODUCTS_PER_CALL = 4, 3e5
# Up to this many multiplications, OpenBLAS does not stop to repack the operands.
_SMALL_PRODUCT, _BLOCK_ROWS = 10**6, 8 * LANES
_USUAL_TASKS, _SHORTEST_TASK, _LONGEST_TASK = 8, 3e-4, 0.02
_OBJECTIVE_NOISE, _FLOAT32_OBJECTIVE_NOISE, _FLOAT32_GRADIENT_NOISE = 1e-13, 1e-8, 3e-6


class _Factor:
    """W or H transposed, with its Gram matrix and what its latest update measured."""

    def __init__(self, values: Array, penalty: Penalty, X: Any) -> None:
        self.values, self.penalty, self.gram = values, penalty, values.T @ values
        self._found, self._count = in_tiles(values), values.shape[1]
        product = stored_values(X).size * (1 if isinstance(X, np.ndarray) else _SPARSE_COST)
        affordable = (product + _PRODUCTS_PER_CALL / self._count) / values.size
        self.max_sweeps, self.share = int(min(_MOST_SWEEPS, 1 + affordable)), _SWEEP_SHARE
        self.order = np.arange(self._count)
        self.violation = self.objective = self.n_unfinished = 0.0

    def update(self, gram: Array, cross: Array, momentum: float) -> None:
        """Descend, given the other factor's Gram matrix and its product with X."""
        sweeps, cross = self._sweeps(gram, momentum), np.ascontiguousarray(cross, float)
        self._run(lambda rows, *state: sweep_rows(sweeps, cross[rows], *state), 0)

    def update_in_passing(self, other: "_Factor", X: Array, momentum: float) -> Array:
        """Descend, and return the product of the result with a float32 X, which is read once."""
        sweeps, right = self._sweeps(other.gram, momentum), other.values.astype(np.float32)
        (width, k), products = right.shape, {}
        block_rows = min(_SMALL_PRODUCT // right.size // LANES * LANES or _BLOCK_ROWS, _BLOCK_ROWS)

        def sweep_cut(rows: slice, *state: Array) -> tuple[float, float, int]:
            product = products[rows.start] = np.zeros((k, width), np.float32)
            room = np.empty(block_rows * k, np.float32), np.empty((block_rows, k))
            return sweep_in_passing(sweeps, X[rows], right, room, product, *state)

        self._run(sweep_cut, width)
        return np.sum([products[start] for start in sorted(products)], axis=0, dtype=float).T

    def _sweeps(self, gram: Array, momentum: float) -> Sweeps:
        gram = gram.take(self.order, 0).take(self.order, 1)
        if self.penalty.l2:
            gram.flat[:: self._count + 1] += self.penalty.l2
        order = self.order.view(np.uintp)
        return Sweeps(gram, order, self.penalty.l1, self.max_sweeps, self.share, momentum)

    def _run(self, sweep: Callable[..., tuple[float, float, int]], width: int) -> None:
        n_rows, k = self.values.shape

        def sweep_cut(rows: slice) -> tuple[Any, ...]:
            values = self.values[rows]
            measures = sweep(rows, values, self._found[rows.start // LANES :], new_scratch(k))
            return *measures, values.T @ values

        seconds = 1e-9 * n_rows * k * (1.5 + (width + k * min(self.max_sweeps, 30)) / 40)
        n_tasks = max(min(_USUAL_TASKS, seconds / _SHORTEST_TASK), seconds / _LONGEST_TASK, 1)
        n_tasks = 1 << (int(n_tasks).bit_length() - 1)
        cuts = blocks(n_rows, _whole_tiles(-(-n_rows // n_tasks)))
        parts = run_tasks(sweep_cut, cuts, seconds=seconds)
        sums: Any = map(sum, zip(*parts, strict=True)) if len(parts) > 1 else parts[0]
        self.violation, self.objective, self.n_unfinished, self.gram = sums

    def cost(self) -> float:
        """Return the penalty."""
        l1, l2 = self.penalty
        return (l1 and l1 * self.values.sum()) + (l2 and l2 * self.gram.trace() / 2)


class _Momentum:
    """A share that grows while the objective falls, and rests and shrinks when it rises."""

    def __init__(self) -> None:
        self.share, self._next, self._ceiling = 0.0, 0.5, 1.0
        self._objective = self._violation = np.inf

    def adapt(self, objective: float, violation: float, noise: float) -> None:
        """Set the next share. Where rounding hides the objective's change, the gradient decides."""
        is_clear = abs(objective - self._objective) > noise * abs(objective)
        if self.share and (
            objective > self._objective if is_clear else violation > self._violation
        ):
            self.share, self._ceiling, self._next = 0.0, self._next, self._next / 1.5
        else:
            self.share = self._next = min(self._ceiling, 1.04 * self._next)
            self._ceiling = min(1.0, 1.01 * self._ceiling)
        self._objective, self._violation = objective, violation


def descend(
    X: Any,
    start: tuple[Array, Array],
    penalties: tuple[Penalty, Penalty],
    goal: Goal,
    shuffler: np.random.Generator | None,
    advance: Callable[[int], None],
) -> Factors:
    """Improve both factors in place, until the projected gradient is ``tol`` times the first.

    Float32 products may steer a large dense fit, but float64 ones end it.
    """
    W, Ht = (_Factor(*pair, X) for pair in zip(start, penalties, strict=True))
    matrix, momentum, first, n_iterations = Matrix(X), _Momentum(), 0.0, 0
    long, short, tall = (W, Ht, X) if matrix.is_tall else (Ht, W, X.T)
    rough = frozen(tall, np.float32) if suits_float32(X, start) else None
    back, is_converged = matrix.transposed_times if matrix.is_tall else matrix.times, False
    while not is_converged and n_iterations < goal.max_iter:
        n_iterations += 1
        if n_iterations == goal.max_iter:
            rough, momentum.share = None, 0.0
        if shuffler is not None:
            W.order, Ht.order = (shuffler.permutation(len(W.gram)) for _ in range(2))
        if rough is not None:
            cross = long.update_in_passing(short, rough, momentum.share)
        else:
            long.update(short.gram, matrix.expand(short.values), momentum.share)
            cross = back(long.values)
        short.update(long.gram, cross, momentum.share)
        violation = W.violation + Ht.violation
        noise = _OBJECTIVE_NOISE if rough is None else _FLOAT32_OBJECTIVE_NOISE
        momentum.adapt(short.objective + long.cost(), violation, noise)
        first = first or violation
        is_converged = violation <= goal.tol * first
        if rough is not None and (
            is_converged or violation < _FLOAT32_GRADIENT_NOISE * cross.sum()
        ):
            rough, is_converged = None, False
        advance(1)
    cross = matrix.times(Ht.values)
    W.max_sweeps, W.share = _MOST_SWEEPS, _SWEEP_SHARE**2
    W.update(Ht.gram, cross, 0.0)
    loss = squared_loss(X, W.values, Ht.values, cross, np.vdot(W.gram, Ht.gram))
    return Factors(W.values, Ht.values, loss, n_iterations, is_converged)


def descend_rows(
    X: Any, Ht: Array, penalty: Penalty, goal: Goal, shuffler: np.random.Generator | None
) -> tuple[Array, bool]:
    """Return W for a given H, each row to its own convergence, and whether all got there."""
    W = _Factor(np.zeros((X.shape[0], Ht.shape[1])), penalty, X)
    W.max_sweeps, W.share = goal
    if shuffler is not None:
        shuffler.shuffle(W.order)
    W.update(Ht.T @ Ht, Matrix(X).times(Ht), 0.0)
    return W.values, W.n_unfinished == 0


def _whole_tiles(n_rows: int) -> int:
    return -(-n_rows // LANES) * LANES
