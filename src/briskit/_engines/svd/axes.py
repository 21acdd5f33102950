"""What every solver returns."""

from typing import NamedTuple

import numpy as np

from briskit._runtime.arrays import Array


class Axes(NamedTuple):
    """Falling singular values, and their right vectors as orthonormal rows."""

    values: Array
    vectors: Array
    scores: Array | None = None
    """The matrix times the vectors, if the solver had that in hand."""
    converged: bool = True


def signs_of(vectors: Array) -> Array:
    """Return the factors that make the largest entry of each row positive.

    Entries that differ only by rounding tie, and the first of them counts.
    """
    if not vectors.size:
        return np.ones(len(vectors))
    high, low = vectors.max(axis=1), -vectors.min(axis=1)
    signs = np.where(high >= low, 1.0, -1.0)
    for row in (np.abs(high - low) < 1e-9 * high).nonzero()[0]:
        first = (np.abs(vectors[row]) > (1 - 2e-9) * high[row]).argmax()
        signs[row] = np.sign(vectors[row, first])
    return signs


def oriented(axes: Axes) -> Axes:
    """Give the vectors, in place, the signs of :func:`signs_of`."""
    signs = signs_of(axes.vectors)
    np.multiply(axes.vectors, signs[:, None], out=axes.vectors)
    if axes.scores is not None:
        np.multiply(axes.scores, signs, out=axes.scores)
    return axes
