"""The weights of a network, and its answers."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from briskit._engines.either_rows import NO_LINES, either_rows
from briskit._engines.network.layers import (
    ACTIVATION,
    ACTIVATIONS,
    LANES,
    activate,
    forward,
    row_start,
)
from briskit._engines.sparse_lines import Lines
from briskit._runtime.arrays import Array, aligned_empty, frozen
from briskit._runtime.compiler import as_index, kernel
from briskit._runtime.threads import blocks, run_tasks

SECONDS_PER_PRODUCT = 2e-11
_CHUNK_ROWS = 96
_BLOCK_SECONDS = 5e-4
_COUNTING = frozen(np.arange(1 << 13))


class Network:
    """Layers of the given sizes, the input first, with weights that are yet to be set.

    Attributes
    ----------
    weights : ndarray
        All the weights and biases.
    matrices, biases : list of ndarray
        Views of each layer's part of them.
    """

    def __init__(
        self, sizes: Sequence[int], activations: tuple[str, str], dtype: DTypeLike
    ) -> None:
        self.sizes, self.activations = list(sizes), activations
        self._starts = [0]
        for below, above in pairwise(sizes):
            self._starts.append(self._starts[-1] + (below + 1) * above)
        self.weights = aligned_empty((self._starts[-1],), dtype)
        self.matrices, self.biases = self.split(self.weights)
        self._plans: dict[tuple[bool, int], tuple[Array, int]] = {}

    def split(self, values: Array) -> tuple[list[Array], list[Array]]:
        """Return views of the matrices and the biases in an array laid out as the weights are."""
        spans = zip(pairwise(self._starts), self.sizes[1:], strict=True)
        tables = [values[start:stop].reshape(-1, size) for (start, stop), size in spans]
        return [table[:-1] for table in tables], [table[-1] for table in tables]

    def copy(self, dtype: DTypeLike) -> "Network":
        """Return an equal network with weights of its own."""
        twin = Network(self.sizes, self.activations, dtype)
        twin.weights[:] = self.weights
        return twin

    def randomise(self, random: np.random.RandomState) -> None:
        """Draw Glorot's uniform weights."""
        gain = 2 if self.activations[0] == "logistic" else 6
        for layer, (start, stop) in enumerate(pairwise(self._starts)):
            bound = (gain / sum(self.sizes[layer : layer + 2])) ** 0.5
            self.weights[start:stop] = random.uniform(-bound, bound, stop - start)

    def plan(self, is_dense: bool, n_rows: int) -> tuple[Array, int]:
        """Return the table that tells kernels the layout, and the length of the rows' units."""
        if (is_dense, n_rows) not in self._plans:
            strides = [size + 1 if size < LANES else _whole(size + 1) for size in self.sizes]
            strides[0], strides[-1] = strides[0] * is_dense, self.sizes[-1]
            *places, length = accumulate((_whole(n_rows) * stride for stride in strides), initial=0)
            hidden, output = map(ACTIVATIONS.index, self.activations)
            kinds = [hidden] * (len(strides) - 1) + [output]
            table = np.array([self.sizes, strides, places, self._starts, kinds], np.int64)
            self._plans[is_dense, n_rows] = frozen(table.T), length
        return self._plans[is_dense, n_rows]

    def products_per_row(self, X: Any) -> float:
        """Return the number of multiplications that take a row of X forward."""
        if isinstance(X, np.ndarray):
            return len(self.weights)
        return len(self.weights) + (4 * X.nnz / X.shape[0] - self.sizes[0]) * self.sizes[1]

    def answer(self, X: Any) -> Array:
        """Return the activated outputs for dense or canonical CSR rows."""
        n_rows, dtype, is_dense = X.shape[0], self.weights.dtype, type(X) is np.ndarray
        if X.dtype.itemsize > dtype.itemsize:
            return self.copy(X.dtype).answer(X)
        plan, length = self.plan(is_dense, _CHUNK_ROWS if n_rows > 1 else 1)
        out = np.empty((n_rows, self.sizes[-1]), dtype)
        if n_rows == 1 and is_dense:
            units = np.empty(length, dtype)
            _answer(plan, self.weights, frozen(X, dtype), NO_LINES, _COUNTING, units, out)
            return out

        def answer_block(rows: slice) -> None:
            units = aligned_empty((length,), dtype)
            _answer(plan, self.weights, *either_rows(X[rows], dtype), _COUNTING, units, out[rows])

        seconds = self.products_per_row(X) * SECONDS_PER_PRODUCT + 2e-8
        height = min(int(_BLOCK_SECONDS / seconds // _CHUNK_ROWS + 1) * _CHUNK_ROWS, len(_COUNTING))
        run_tasks(answer_block, blocks(n_rows, height), seconds=n_rows * seconds)
        return out


def _whole(count: int) -> int:
    return -(-count // LANES) * LANES


@kernel
def _answer(
    plan: Array, weights: Array, X: Array, lines: Lines, counting: Array, units: Array, out: Array
) -> None:
    top, size = len(plan) - 1, out.shape[1]
    for start in range(0, len(out), _CHUNK_ROWS):
        ids = counting[start : min(start + _CHUNK_ROWS, len(out))]
        forward(plan, weights, X, lines, ids, units, as_index(0))
        outputs = units[row_start(plan, top, 0) :]
        activate(plan[top, ACTIVATION], outputs, len(ids), size)
        for row in range(len(ids)):
            source, target = outputs[row * size :], out[start + row]
            for unit in range(size):
                target[unit] = source[unit]
