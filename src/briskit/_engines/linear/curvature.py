"""Approximations to an objective's Hessian, from the cheapest to the best.

They only steer the steps: the gradient and the line search always use every row.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy.linalg import blas, lapack

from briskit._engines.linear.cholesky import damped_factor
from briskit._engines.linear.gram import column_products, gram_seconds
from briskit._engines.linear.objective import Objective
from briskit._primitives.random import random_fraction
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel

Inverse = Callable[[Array], Array]

_CALL_SECONDS = 40e-6
_ROWS_PER_PARAMETER, _FEWEST_ROWS = 16, 2000
_MOST_PARAMETERS = 4000


class Curvature:
    """The Hessian of the loss at the objective's last point, without the penalty."""

    is_whole = False
    """Whether it has every entry, so that what earlier steps showed is better forgotten."""

    def __init__(self, objective: Objective, effort: float) -> None:
        raise NotImplementedError

    @classmethod
    def seconds(cls, objective: Objective, effort: float) -> float:
        """Return a rough time to build and invert it. More ``effort`` samples more rows."""
        raise NotImplementedError

    def inverse(self, l2: Array) -> Inverse:
        """Return the product with its inverse, once each column's penalty is added."""
        raise NotImplementedError


class Diagonal(Curvature):
    """The diagonal, for columns that are centred under the rows' curvatures."""

    def __init__(self, objective: Objective, effort: float) -> None:
        design, curvatures = objective.design, row_curvatures(objective)
        if design.is_dense:
            count = _FEWEST_ROWS * effort * objective.n_outputs
            picks, factors = _sample(curvatures.sum(axis=0), count)
            if len(picks):
                design, curvatures = design.take(picks), curvatures[:, picks] * factors
        self._squares = design.combine(curvatures, squares=True)
        self._sums = design.combine(curvatures) * design.constant
        require_finite(self._squares)

    @classmethod
    def seconds(cls, objective: Objective, effort: float) -> float:
        """Return the time of the sums."""
        return 2 * _CALL_SECONDS + 1.5 * objective.seconds

    def inverse(self, l2: Array) -> Inverse:
        """Return the product that centres, divides and undoes the centring."""
        diagonal = self._squares + l2
        diagonal[diagonal <= 0] = 1.0
        means = self._sums / diagonal[:, -1:]
        means[:, -1] = 0.0
        reciprocal = 1 / np.maximum(diagonal - means * self._sums, 1e-12 * diagonal)

        def multiply(gradient: Array) -> Array:
            step = (gradient - means * gradient[:, -1:]) * reciprocal
            step[:, -1] -= np.vecdot(means, step)
            return step

        return multiply


class Shared(Curvature):
    """One Gram matrix for all the classes. With a single output it is the Hessian."""

    def __init__(self, objective: Objective, effort: float) -> None:
        n_outputs = objective.n_outputs
        curvatures = row_curvatures(objective).sum(axis=0) / max(1, n_outputs - 1)
        self.matrix = _sampled_gram(objective, curvatures, self._count(objective, effort))
        self.is_whole = n_outputs == 1

    @staticmethod
    def _count(objective: Objective, effort: float) -> float:
        return _sample_size(objective, objective.design.n_columns + 1, effort)

    @classmethod
    def seconds(cls, objective: Objective, effort: float) -> float:
        """Return the time of one Gram matrix and its factor."""
        design = objective.design
        count = min(cls._count(objective, effort), design.n_rows)
        return _CALL_SECONDS + gram_seconds(design, count) + _factor_seconds(design.n_columns + 1)

    def inverse(self, l2: Array) -> Inverse:
        """Return the solve with a Cholesky factor."""
        factor = damped_factor(self.matrix, l2)
        return lambda gradient: lapack.dpotrs(factor, gradient.T, lower=True)[0].T


class ClassPairs(Curvature):
    """The multinomial Hessian, as a sum over pairs of classes.

    A row adds ``p[k] * p[l]`` times its outer product for each pair. Nearly all of these shares
    are tiny, so a sample in proportion to them takes far less than one Gram matrix for each pair.
    """

    is_whole = True

    def __init__(self, objective: Objective, effort: float) -> None:
        n_classes, size = objective.n_outputs, objective.design.n_columns + 1
        shares = objective.record[:, : objective.design.n_rows]
        weighted = shares * objective.weights
        totals = np.triu(weighted @ shares.T, 1)
        count, blocks = self._count(objective, effort), np.zeros((n_classes, size) * 2)
        is_exact = count >= shares.size * (n_classes - 1) / 2
        for first, second in combinations(range(n_classes), 2):
            part = count if is_exact else count * totals[first, second] / (totals.sum() or 1.0)
            gram = _sampled_gram(objective, weighted[first] * shares[second], max(part, size / 2))
            blocks[first, :, second] = blocks[second, :, first] = -gram
            blocks[first, :, first] += gram
            blocks[second, :, second] += gram
        self.matrix, self._n_classes = blocks.reshape(objective.size, -1), n_classes

    @staticmethod
    def _count(objective: Objective, effort: float) -> float:
        return _sample_size(objective, objective.size, effort)

    @classmethod
    def seconds(cls, objective: Objective, effort: float) -> float:
        """Return the time of the pairs' samples and Gram matrices, and of one large factor."""
        design, n_pairs = objective.design, objective.n_outputs * (objective.n_outputs - 1) / 2
        count = min(cls._count(objective, effort), n_pairs * design.n_rows) / n_pairs
        each = _CALL_SECONDS + 3e-9 * design.n_rows + gram_seconds(design, count)
        return n_pairs * each + _factor_seconds(objective.size)

    def inverse(self, l2: Array) -> Inverse:
        """Return the solve for gradients that sum to 0 over the classes."""
        # Adding one vector to every class changes no loss, so that direction is given curvature.
        count, size = self._n_classes, len(l2)
        matrix, columns = self.matrix.copy(), np.arange(size)
        typical = matrix.diagonal().reshape(count, size).mean(axis=0)
        matrix.reshape((count, size) * 2)[:, columns, :, columns] += typical[:, None, None] / count
        factor = damped_factor(matrix, np.tile(l2, count))
        return lambda g: blas.dtrsv(
            factor, blas.dtrsv(factor, g.ravel(), lower=1), lower=1, trans=1
        ).reshape(g.shape)


def whole_hessian(objective: Objective) -> type[Shared] | type[ClassPairs]:
    """Return the kind that has every entry."""
    return Shared if objective.n_outputs == 1 else ClassPairs


def row_curvatures(objective: Objective) -> Array:
    """Return each row's weighted second derivative in each output."""
    record = objective.record[:, : objective.design.n_rows]
    return record if objective.n_outputs == 1 else objective.weights * record * (1 - record)


def require_finite(squares: Array) -> None:
    """Raise FloatingPointError for a curvature so large that it would stop every step."""
    if not squares.max() < np.inf:
        raise FloatingPointError("The squares of the columns are not finite.")


def _sample_size(objective: Objective, n_parameters: int, effort: float) -> float:
    design = objective.design
    per_row = gram_seconds(design, 1) - gram_seconds(design, 0)
    wanted = max(_ROWS_PER_PARAMETER * n_parameters, _FEWEST_ROWS)
    return effort * max(wanted, 0.4 * objective.seconds / per_row)


def _factor_seconds(size: int) -> float:
    return 1e-9 * size**2 * (6 + size / 60) if size <= _MOST_PARAMETERS else np.inf


def _sampled_gram(objective: Objective, curvatures: Array, count: float) -> Array:
    design = objective.design
    if count < design.n_rows or not curvatures.all():
        picks, factors = _sample(curvatures, count)
        if len(picks):
            design, curvatures = design.take(picks), curvatures[picks] * factors
    gram = column_products(design, curvatures)
    require_finite(gram.diagonal())
    return gram


def _sample(importance: Array, count: float) -> tuple[Array, Array]:
    """Return up to about ``count`` rows, drawn by importance, and the factor that unbiases each."""
    certain = importance.sum() / count if count < len(importance) else 0.0
    picks = np.empty(len(importance), np.int64)
    picks = picks[: _draw(importance, certain, picks)]
    return picks, np.maximum(certain / importance[picks], 1.0)


@kernel
def _draw(importance: Array, certain: float, picks: Array) -> int:
    count = 0
    for i in range(len(importance)):
        picks[np.uintp(count)] = i
        count += importance[i] > certain * random_fraction(len(importance), i)
    return count
