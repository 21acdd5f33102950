"""What is factorised, and where the factors start."""

import math
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.svd.matrix import Table, project
from briskit._engines.svd.randomized import randomized_axes
from briskit._runtime.arrays import Array

_NEGLIGIBLE = 1e-6
_LEAST_FLOAT32_VALUES, _FLOAT32_RANGE = 1 << 18, 1e10


class Penalty(NamedTuple):
    """``l1 * sum(factor) + l2 * sum(factor**2) / 2``."""

    l1: float
    l2: float


class Goal(NamedTuple):
    """When a solver stops."""

    max_iter: int
    tol: float


class Factors(NamedTuple):
    """What a solver found."""

    W: Array
    Ht: Array
    loss: float
    """Without the penalties."""
    n_iterations: int
    is_converged: bool


def stored_values(X: Any) -> Array:
    """Return a dense matrix, or the entries of a sparse one."""
    return X if isinstance(X, np.ndarray) else X.data


def suits_float32(X: Any, start: tuple[Array, Array]) -> bool:
    """Return whether float32 products would save time, and stay in range."""
    is_large = isinstance(X, np.ndarray) and X.size >= _LEAST_FLOAT32_VALUES
    return is_large and all(1 / _FLOAT32_RANGE < a.max() < _FLOAT32_RANGE for a in (X, *start))


def mean_value(X: Any) -> float:
    """Return the mean of all of a dense or sparse matrix."""
    return stored_values(X).sum(dtype=float) / math.prod(X.shape)


def random_factors(X: Any, count: int, generator: np.random.RandomState) -> tuple[Array, Array]:
    """Return a start drawn in scikit-learn's order, so that a seed leads to the same parts."""
    size = math.sqrt(mean_value(X) / count)
    H, W = (generator.normal(0, size, s) for s in ((count, X.shape[1]), (X.shape[0], count)))
    return np.abs(W, out=W), np.abs(H.T, order="C")


def singular_factors(X: Any, count: int, method: str, seed: int) -> tuple[Array, Array]:
    """Return Boutsidis and Gallopoulos's start from the SVD.

    Each factor grows as the square root of X, so the units of X do not change the fit.
    """
    mean, unit = mean_value(X), math.sqrt(stored_values(X).max(initial=0))
    if mean == 0:
        return np.zeros((X.shape[0], count)), np.zeros((X.shape[1], count))
    factors, generator = _larger_halves(X, count, seed), np.random.default_rng(seed)
    for factor in factors:
        is_zero, faint = factor < _NEGLIGIBLE * unit, mean / unit / 100
        factor *= ~is_zero
        if method == "nndsvdar":
            factor[is_zero] = abs(generator.normal(0, faint, is_zero.sum()))
        elif method == "nndsvda":
            # The mean of X would drown the later components, all the more if X has an offset.
            means = factor.mean(axis=0)
            factor += is_zero * np.where(means > 0, means, faint)
    return factors


def _larger_halves(X: Any, count: int, seed: int) -> tuple[Array, Array]:
    """Return singular vectors, signed and scaled for their positive parts to stand for them."""
    axes = randomized_axes(Table(X, centre=False), count, 10, 4, seed)
    scores = project(X, None, axes.vectors) if axes.scores is None else axes.scores
    W, Ht = (np.array(side, np.float64, order="C") for side in (scores, axes.vectors.T))
    of_rows, of_columns = _lengths_of_halves(W), _lengths_of_halves(Ht)
    sizes = of_rows * of_columns
    half = sizes.argmax(axis=0), np.arange(count)
    scales = (1 - 2 * half[0]) * np.sqrt(sizes[half])
    for side, lengths in (W, of_rows[half]), (Ht, of_columns[half]):
        side *= scales / np.where(lengths > 0, lengths, 1)
    return W, Ht


def _lengths_of_halves(vectors: Array) -> Array:
    above = np.maximum(vectors, 0)
    squares = np.einsum("ij,ij->j", above, above)
    above -= vectors
    return np.sqrt([squares, np.einsum("ij,ij->j", above, above)])
