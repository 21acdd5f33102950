"""The data of a least-squares problem, with what its solvers compute from it, each thing once."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from briskit._engines.linear.design import Design, best_storage, typical_row
from briskit._engines.linear.gram import GramMoments, gram_moments
from briskit._engines.linear.lazy import lazy
from briskit._runtime.arrays import Array

Part = TypeVar("Part")


class NormalEquations(NamedTuple):
    """The weighted products of the columns of X and y, centred if there is an intercept."""

    gram: Array
    cross: Array
    """Of shape (n_columns, n_targets)."""
    squares: Array
    """Of each target."""


class Regression:
    """Rows of X and their targets. What reads X raises FloatingPointError if it is not finite.

    Parameters
    ----------
    X : ndarray or canonical sparse matrix
    y : ndarray of shape (n_samples, n_targets)
        In float64.
    weights : ndarray of shape (n_samples,), or None
        Rows of weight 0 are left out.
    fit_intercept : bool
    picks : ndarray of int, optional
        The rows to use. The attributes ``y`` and ``weights`` hold those rows only.
    find_moments : callable, optional
        A quicker way to the moments of these rows.
    """

    is_in_memory = True
    """If not, only the moments and :meth:`merge_blocks` reach the rows."""

    def __init__(
        self,
        X: Any,
        y: Array,
        weights: Array | None,
        fit_intercept: bool,
        picks: Array | None = None,
        find_moments: Callable[[], GramMoments] | None = None,
    ) -> None:
        self.X, self.fit_intercept = best_storage(X), bool(fit_intercept)
        self.is_dense = isinstance(self.X, np.ndarray)
        self.every_y, self.every_weight, self._find_moments = y, weights, find_moments
        if weights is not None and not weights.all():
            picks = np.flatnonzero(weights) if picks is None else picks[weights[picks] > 0]
        if picks is not None and not len(picks):
            raise ValueError("Every sample_weight of some fold is zero. Use other splits.")
        self.picks, self.y = picks, y if picks is None else y.take(picks, axis=0)
        self.weights = weights if weights is None or picks is None else weights[picks]
        self.n_rows, self.n_columns = len(self.y), int(X.shape[1])
        self.total_weight = float(self.n_rows if self.weights is None else self.weights.sum())

    def take(self, rows: Array, moments: Callable[[], GramMoments] | None = None) -> "Regression":
        """Return the problem on some rows of X."""
        data = self.X, self.every_y, self.every_weight
        return Regression(*data, self.fit_intercept, rows, moments)

    def restrict(self, columns: Array) -> "Regression":
        """Return the problem on a copy of some columns."""
        part = self.design.take_columns(columns)
        return Regression(part, self.y, self.weights, self.fit_intercept)

    def merge_blocks(self, step: Callable[["Regression"], Part], merge: Callable[..., Any]) -> Part:
        """Return the merged results of a step on each block of the rows. In memory there is one."""
        return step(self)

    @lazy
    def plain_design(self) -> Design:
        """Return the rows with no origin, since subtracting one would round the values."""
        return Design(self.X, self.picks, None, float(self.fit_intercept))

    @lazy
    def design(self) -> Design:
        """Return the rows, less a typical one if there is an intercept."""
        origin = typical_row(self.X, self.picks) if self.fit_intercept else None
        return Design(self.X, self.picks, origin)

    @lazy
    def moments(self) -> GramMoments:
        """Return the moments of the columns of X and y."""
        if self._find_moments is not None:
            return self._find_moments()
        return gram_moments(self.X, self.y, self.weights, self.picks)

    @lazy
    def normal(self) -> NormalEquations:
        """Return the normal equations."""
        products = self.moments.scatter if self.fit_intercept else self.moments.about_zero()
        size = self.n_columns
        return NormalEquations(
            products[:size, :size], products[:size, size:], products.diagonal()[size:]
        )

    @lazy
    def means(self) -> Array:
        """Return the weighted means of the columns of X and then y, or 0 without an intercept."""
        if not self.fit_intercept:
            return np.zeros(self.n_columns + self.y.shape[1])
        if "moments" in vars(self):
            return self.moments.mean
        drift = self.pull(np.ones((self.n_rows, 1)))[:, 0] / self.total_weight
        return np.concatenate((self.design.origin + drift, self.average(self.y)))

    @lazy
    def centred_y(self) -> Array:
        """Return the targets, less their means if there is an intercept."""
        return self.centre(self.y - self.y[self.n_rows // 2]) if self.fit_intercept else self.y

    def weigh(self, values: Array) -> Array:
        """Return a matrix with each row multiplied by its weight."""
        return values if self.weights is None else values * self.weights[:, None]

    def average(self, values: Array) -> Array:
        """Return the weighted mean of each column of a matrix."""
        if self.weights is None:
            return np.einsum("ij->j", values) / self.total_weight  # sum is slow on few columns
        return np.einsum("i,ij->j", self.weights, values) / self.total_weight

    def centre(self, values: Array) -> Array:
        """Return a matrix less its weighted means, if there is an intercept."""
        return values - self.average(values) if self.fit_intercept else values

    def fitted(self, coef: Array) -> Array:
        """Return the centred product of X with each column of ``coef``."""
        theta = np.zeros((coef.shape[1], self.n_columns + 1))
        theta[:, :-1] = coef.T
        return self.centre(self.design.multiply(theta))

    def pull(self, residuals: Array) -> Array:
        """Return the weighted product of each column of X with each of some centred columns."""
        products = self.design.combine(self.weigh(residuals).T)[:, :-1].T
        if not np.isfinite(products).all():
            raise FloatingPointError("The products of the columns are not finite.")
        return products

    def intercepts(self, coef: Array) -> Array:
        """Return the intercept of each target, given a column of ``coef`` for each."""
        return self.means[self.n_columns :] - self.means[: self.n_columns] @ coef

    def dense_block(self, cut: slice) -> Array:
        """Return a float64 copy of some consecutive rows, less the design's origin."""
        rows = cut if self.picks is None else self.picks[cut]
        block = self.X[rows] if self.is_dense else self.design.X[rows].toarray()
        return block - self.design.origin
