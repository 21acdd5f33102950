"""Runs of block Lanczos that stop once the span of a graph's leading eigenvectors is known."""

from collections.abc import Callable
from typing import NamedTuple

from briskit._engines.svd.krylov import Search, find_eigenpairs
from briskit._runtime.arrays import Array


class Goal(NamedTuple):
    """Which eigenvectors are sought."""

    n_wanted: int
    known: Array
    """Orthonormal eigenvectors to stay clear of."""
    angle: float
    """How far the span of those found may be from the true one."""


class Operator(NamedTuple):
    """A symmetric linear map of vectors."""

    apply: Callable[[Array], Array]
    resolution: float
    """The relative residual below which eigenvalues count as equal."""


class Estimate(NamedTuple):
    """Orthonormal vectors, from that of the largest eigenvalue down."""

    vectors: Array
    is_converged: bool


def improve(operator: Operator, vectors: Array, goal: Goal, n_steps: int) -> Estimate:
    """Return the best vectors in the Krylov space of some others, more than ``goal.n_wanted``."""
    (width, n), count = vectors.shape, goal.n_wanted

    def allowed(values: Array) -> Array:
        wanted = values[:count]
        return goal.angle * (wanted - values[count]) + operator.resolution * abs(wanted)

    capacity = width * min(n_steps, (n - len(goal.known)) // width - 1)
    _, found, is_converged = find_eigenpairs(
        lambda columns: operator.apply(columns.T).T,
        vectors.T,
        goal.known.T,
        Search(width, allowed, capacity, most_restarts=0, steps_per_check=1),
    )
    return Estimate(found.T, is_converged)
