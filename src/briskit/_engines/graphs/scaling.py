"""What dense and sparse graphs share: the Laplacian's scales, and its shifted inverse."""

from collections.abc import Callable

import numpy as np

from briskit._engines.graphs.lanczos import Estimate, Goal, Operator, improve
from briskit._runtime.arrays import Array
from briskit._runtime.blas import serial_blas

SHIFT = 1e-8
"""Added to the normalised Laplacian, so that it can be factorised."""
_ROUNDS, _STEPS = 10, 16


def inverse_roots(degrees: Array) -> Array:
    """Return one over the root of each degree, or 0 for a node without edges."""
    if not (degrees.min() >= 0 and degrees.max() < np.inf):
        raise ValueError(
            "The affinities of some row add up to a negative or infinite number. They must be "
            "similarities, finite and not negative: choose another kernel, such as 'rbf'."
        )
    return np.divide(1, np.sqrt(degrees), out=np.zeros(len(degrees)), where=degrees > 0)


def iterate_inverse(solve: Callable[[Array], Array], found: Estimate, goal: Goal) -> Estimate:
    """Improve an estimate under the inverse of the shifted Laplacian, which widens tiny gaps."""
    with serial_blas:
        for _ in range(_ROUNDS):
            found = improve(Operator(solve, 1e-14 / SHIFT), found.vectors, goal, _STEPS)
            if found.is_converged:
                break
    return found
