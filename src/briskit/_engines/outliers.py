"""Local outlier factors (Breunig and others), from lists of nearest neighbours."""

import numpy as np

from briskit._engines.spatial.reducers import Nearest
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel

_REACH_OF_COPIES = 1e-10
"""A row amid its own copies is infinitely dense. It gets this share of the median reach."""


def mean_reaches(nearest: Nearest, radii: Array) -> Array:
    """Return each query's mean distance to its neighbours, none nearer than its own radius."""
    out = np.empty(len(nearest.indices))
    _mean_reaches(frozen(nearest.distances), frozen(nearest.indices), frozen(radii), out)
    return out


def without_zeros(reaches: Array) -> Array:
    """Return the training rows' reaches, all positive, in a way that no unit of length changes."""
    if reaches.all():
        return reaches
    usual = np.median(reaches[reaches > 0]) if reaches.any() else 1.0
    return np.where(reaches > 0, reaches, min(_REACH_OF_COPIES * usual, _least_positive(reaches)))


def outlier_factors(indices: Array, reaches: Array, training_reaches: Array) -> Array:
    """Return the mean ratio of each query's reach to those of its neighbours."""
    out = np.empty(len(indices))
    _mean_ratios(frozen(indices), frozen(reaches), frozen(training_reaches), out)
    return out


def _least_positive(values: Array) -> float:
    return values.min(where=values > 0, initial=np.inf)


@kernel
def _mean_reaches(distances: Array, indices: Array, radii: Array, out: Array) -> None:
    for query in range(len(out)):
        total = 0.0
        for place in range(indices.shape[1]):
            total += max(distances[query, place], radii[np.uint64(indices[query, place])])
        out[query] = total / indices.shape[1]


@kernel
def _mean_ratios(indices: Array, reaches: Array, training_reaches: Array, out: Array) -> None:
    for query in range(len(out)):
        total = 0.0
        for place in range(indices.shape[1]):
            theirs = training_reaches[np.uint64(indices[query, place])]
            total += reaches[query] / theirs if reaches[query] else 1.0
        out[query] = total / indices.shape[1]
