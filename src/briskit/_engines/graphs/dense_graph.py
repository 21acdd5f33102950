"""A graph with a weight for every pair of nodes."""

import numpy as np
from scipy import linalg

from briskit._engines.graphs.lanczos import Estimate, Goal, Operator, improve
from briskit._engines.graphs.products import multiply_symmetric
from briskit._engines.graphs.scaling import SHIFT, inverse_roots, iterate_inverse
from briskit._engines.svd.direct import leading_eigenpairs
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.blas import serial_blas
from briskit._runtime.compiler import as_index, kernel
from briskit._runtime.memory import require_memory

_SPARE_VECTORS = 2
_FEWEST_ITERATED = 20
"""With fewer nodes than this for each vector sought, all eigenvectors are computed."""
_NODES_PER_BASIS_VECTOR = 8
"""A Krylov basis of this share of the nodes costs about as much as a factorisation."""


class DenseGraph:
    """A symmetric float64 matrix of weights."""

    def __init__(self, weights: Array) -> None:
        self.weights = frozen(weights)
        self.degrees = self._multiply(np.ones((1, len(weights))))[0]
        self.scales = inverse_roots(self.degrees)

    def components(self) -> Array:
        """Return the number of each node's connected component."""
        numbers, queue = np.empty(len(self.weights), np.int64), np.arange(len(self.weights))
        _number_components(self.weights, queue, numbers)
        return numbers

    def lines(self, nodes: Array) -> Array:
        """Return some nodes' weights to the others."""
        lines = self.weights[nodes]
        lines[np.arange(len(nodes)), nodes] = 0
        return lines

    def normalised_product(self, vectors: Array) -> Array:
        """Return the product with the weights, each over the roots of its nodes' degrees."""
        return self._multiply(vectors * self.scales) * self.scales

    def leading_vectors(self, goal: Goal, generator: np.random.Generator) -> Estimate:
        """Return eigenvectors of the normalised weights."""
        n, width = len(self.weights), goal.n_wanted + _SPARE_VECTORS
        if is_small(n, goal):
            return self._all_at_once(goal)
        with serial_blas:
            operator, start = Operator(self.normalised_product, 1e-12), generator.random((width, n))
            found = improve(operator, start - 0.5, goal, n // width // _NODES_PER_BASIS_VECTOR + 2)
        if found.is_converged:
            return found
        shifted = self._normalised(-1.0, 1 + SHIFT)
        try:
            factor = linalg.cho_factor(shifted.T, lower=True, overwrite_a=True, check_finite=False)
        except linalg.LinAlgError:  # some weights are negative
            del shifted
            return self._all_at_once(goal)
        return iterate_inverse(
            lambda vectors: linalg.cho_solve(factor, vectors.T, check_finite=False).T, found, goal
        )

    def _multiply(self, vectors: Array) -> Array:
        return multiply_symmetric(self.weights.__getitem__, vectors)

    def _normalised(self, factor: float, diagonal: float, n_copies: int = 1) -> Array:
        require_memory(
            (1 + n_copies) * self.weights.nbytes,
            f"Factorising the affinities of {len(self.weights):,} rows",
            "Use affinity='nearest_neighbors', or lower gamma.",
        )
        matrix = self.weights * (factor * self.scales)
        np.fill_diagonal(matrix, 0)
        matrix *= self.scales[:, None]
        np.fill_diagonal(matrix, diagonal)
        return matrix

    def _all_at_once(self, goal: Goal) -> Estimate:
        matrix = self._normalised(1.0, 0.0, n_copies=4)
        matrix -= 3 * goal.known.T @ goal.known
        return Estimate(
            leading_eigenpairs(matrix, goal.n_wanted)[1].T[: goal.n_wanted].copy(), True
        )


def is_small(n_nodes: int, goal: Goal) -> bool:
    """Return whether a graph has too few nodes for a Krylov method to pay."""
    return n_nodes - len(goal.known) < _FEWEST_ITERATED * (goal.n_wanted + 8)


@kernel
def _number_components(weights: Array, queue: Array, numbers: Array) -> None:
    """Search breadth first. The queue holds the nodes reached, and then the others."""
    n_reached, number = as_index(0), -1
    for turn in range(len(queue)):
        if turn == n_reached:
            n_reached, number = n_reached + 1, number + 1
        numbers[queue[turn]], line = number, weights[queue[turn]]
        for place in range(n_reached, len(queue)):
            node = queue[place]
            if line[node] != 0:
                queue[place] = queue[n_reached]
                queue[n_reached], n_reached = node, n_reached + 1
