"""The drivers of training: epochs of minibatches, and L-BFGS on all the rows."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from briskit._engines import quasi_newton
from briskit._engines.either_rows import either_rows
from briskit._engines.network.model import SECONDS_PER_PRODUCT, Network
from briskit._engines.network.steps import (
    ADAM,
    SUM_GRADIENTS,
    Batches,
    Examples,
    UpdateRule,
    Workspace,
    take_steps,
)
from briskit._primitives.relay import new_relay
from briskit._runtime.arrays import Array, aligned_empty, frozen
from briskit._runtime.blas import serial_blas
from briskit._runtime.threads import blocks, run_tasks

WHOLE_BATCH_ROWS = 512
"""The rows taken at a time for a gradient over all of them."""
_CALL_SECONDS = 0.05
_SECONDS_PER_MOVE = 1e-9
_LEAST_SHARED_SECONDS = 8e-6  # a quicker phase is not worth its traffic between cores
_FEWEST_BLOCK_ROWS = 48
_MOST_PIECE_WEIGHTS = 1 << 16


class Trainer:
    """Moves a network's weights, in place.

    Parameters
    ----------
    network : Network
    X, targets, row_weights
        Dense or canonical CSR rows, a line of wanted outputs for each, and positive weights.
    batch_size : int
        At most the number of rows.
    moments : ndarray of shape (2, n_weights)
        The optimiser's memory, which is updated in place.
    """

    def __init__(
        self,
        network: Network,
        X: Any,
        targets: Array,
        row_weights: Array,
        batch_size: int,
        moments: Array,
    ) -> None:
        weights, dtype = network.weights, network.weights.dtype
        self._network, self._batch_size = network, batch_size
        rows = either_rows(X, dtype)
        self._examples = Examples(*rows, frozen(targets, dtype), frozen(row_weights, np.float64))
        self.order = np.arange(X.shape[0])
        plan, length = network.plan(isinstance(X, np.ndarray), batch_size)
        seconds = batch_size * network.products_per_row(X) * SECONDS_PER_PRODUCT
        n_blocks = min(_count_parts(seconds), max(1, batch_size // _FEWEST_BLOCK_ROWS))
        self._step_seconds = 2.5 * seconds + len(weights) * _SECONDS_PER_MOVE + 1e-6
        n_pieces = _count_parts(seconds + len(weights) * _SECONDS_PER_MOVE)
        self._n_threads = max(n_blocks, n_pieces)
        units, deltas = tables = aligned_empty((2, length), dtype)
        tables[:] = 0
        gradient, pieces = aligned_empty(weights.shape, dtype), _cut_weights(network, n_pieces)
        self._work = Workspace(plan, weights, gradient, moments, units, deltas, n_blocks, pieces)
        # As scikit-learn reports it, a squared error is the mean over outputs.
        self._loss_share = 1 / network.sizes[-1] if network.activations[1] == "identity" else 1.0

    def run_epochs(
        self,
        n_epochs: int,
        rule: UpdateRule,
        rate: float,
        n_earlier_steps: int,
        random: np.random.RandomState | None,
    ) -> list[float]:
        """Return the mean loss of each epoch's batches. With ``random``, the rows are shuffled."""
        orders = np.empty((n_epochs, len(self.order)), np.int64)
        for order in orders:
            if random is not None:
                random.shuffle(self.order)
            order[:] = self.order
        batches = self._batches(orders, rate)
        if rule.method == ADAM:
            ages = n_earlier_steps + np.arange(1.0, len(batches.rates) + 1)
            batches.rates[:] *= np.sqrt(1 - rule.second_decay**ages) / (1 - rule.first_decay**ages)
        losses, squares = self._run(rule, batches)
        with np.errstate(all="ignore"):
            losses = (self._loss_share * losses + rule.alpha / 2 * squares) / batches.totals
            losses *= batches.edges[1:] - batches.edges[:-1]
            return (losses.reshape(n_epochs, -1).sum(axis=1) / len(self.order)).tolist()

    def objective(self, alpha: float) -> Callable[[Array], tuple[float, Array]]:
        """Return a function that sets the weights, and returns the loss and its gradient."""
        batches, weights = self._batches(self.order[None], 0.0), self._network.weights
        total, penalties = batches.totals.sum(), np.full(len(weights), float(alpha))
        for biases in self._network.split(penalties)[1]:
            biases[:] = 0

        def evaluate(point: Array) -> tuple[float, Array]:
            weights[:] = point
            loss, pull = self._run(UpdateRule(SUM_GRADIENTS), batches)[0].sum(), penalties * point
            return (loss + pull @ point / 2) / total, (pull + self._work.gradient) / total

        return evaluate

    def minimise(
        self, alpha: float, tol: float, limits: tuple[int, int], advance: Callable[[int], None]
    ) -> quasi_newton.Minimum:
        """Run L-BFGS, within ``limits`` on the numbers of iterations and of evaluations."""
        network = self._network
        with np.errstate(all="ignore"), serial_blas:
            start = network.weights.astype(np.float64)
            end = quasi_newton.minimise(self.objective(alpha), start, tol, limits, advance)
            network.weights[:] = end.point
            squares = sum(np.square(matrix, dtype=float).sum() for matrix in network.matrices)
            penalty = alpha / 2 * squares / self._examples.row_weights.sum()
            loss = float(self._loss_share * (end.value - penalty) + penalty)
        return end._replace(value=loss)

    def _batches(self, orders: Array, rate: float) -> Batches:
        n_rows, order = orders.shape[1], frozen(orders.reshape(-1))
        starts = np.arange(0, len(order), n_rows)[:, None] + np.arange(0, n_rows, self._batch_size)
        edges = np.append(starts, len(order))
        totals = np.add.reduceat(self._examples.row_weights[order], edges[:-1])
        return Batches(order, edges, totals, np.full(len(totals), float(rate)))

    def _run(self, rule: UpdateRule, batches: Batches) -> tuple[Array, Array]:
        """Return each step's weighted loss, and the sum of the squared weights before it."""
        work = self._work
        sums = np.zeros((len(batches.totals), work.n_blocks + len(work.pieces)))

        def run_span(start: int, stop: int) -> None:
            arguments = self._examples, work, rule, batches, (start, stop), new_relay(), sums
            seconds = (stop - start) * self._step_seconds
            run_tasks(lambda _: take_steps(*arguments), range(self._n_threads), seconds=seconds)

        for span in blocks(len(sums), int(_CALL_SECONDS / self._step_seconds)):
            run_span(span.start, span.stop)
        return sums[:, : work.n_blocks].sum(axis=1), sums[:, work.n_blocks :].sum(axis=1)


def _count_parts(seconds: float) -> int:
    """Return how many tasks a phase gets. Each one packs a whole operand, so they grow slowly."""
    if seconds < _LEAST_SHARED_SECONDS:
        return 1
    return 2 << max(0, int(math.log(seconds / 3e-4, 4)))


def _cut_weights(network: Network, n_pieces: int) -> Array:
    """Return spans of the matrices' rows, the largest first."""
    pieces = []
    for layer, (depth, size) in enumerate(matrix.shape for matrix in network.matrices):
        n_weights = (depth + 1) * size
        count = max(
            round(n_pieces * n_weights / len(network.weights)), n_weights // _MOST_PIECE_WEIGHTS, 1
        )
        for rows in blocks(depth + 1, -(-(depth + 1) // count)):
            pieces.append(((rows.start - rows.stop) * size, layer, rows.start, rows.stop))
    return frozen(np.array(sorted(pieces))[:, 1:], np.int64)
