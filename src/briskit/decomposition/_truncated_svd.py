"""The leading singular vectors of a matrix that is not centred."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from briskit._contract.inputs import Accept
from briskit._contract.linear import naming_bad_values
from briskit._contract.params import Rule, integer, one_of
from briskit._contract.randomness import draw_seed
from briskit._engines.moments import column_moments
from briskit._engines.svd.axes import Axes
from briskit._engines.svd.direct import gram_axes
from briskit._engines.svd.lanczos import lanczos_axes
from briskit._engines.svd.matrix import Table, combine, project
from briskit._engines.svd.planner import prefers_gram
from briskit._engines.svd.randomized import randomized_axes
from briskit._runtime.arrays import Array
from briskit.decomposition._linear_map import DENSE_OR_SPARSE, _LinearMap
from briskit.decomposition._solvers import SOLVER_RULES, narrowed, shares_of, warn_unless_converged


class TruncatedSVD(_LinearMap):
    """Project rows on the leading right singular vectors, as latent semantic analysis does.

    The rows are not centred, and sparse ones stay sparse. Where an exact decomposition is quicker
    than the algorithm asked for, it is used instead.

    Parameters
    ----------
    n_components : int, default=2
        At most the number of columns. If there are fewer rows, that many are found.
    algorithm : {"randomized", "arpack"}, default="randomized"
        Shifted power iterations from a random start, or restarted Lanczos, which is ARPACK's
        method, on blocks of vectors.
    n_iter : int, default=5
        The number of iterations of "randomized".
    n_oversamples : int, default=10
        How many extra vectors "randomized" iterates on.
    power_iteration_normalizer : {"auto", "QR", "LU", "none"}, default="auto"
        All mean QR, which is the most accurate.
    random_state : int, RandomState or None, default=None
        Seeds the start.
    tol : float, default=0.0
        The relative residual at which "arpack" stops. It is at least 1e-11.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The right singular vectors. The largest entry of each is positive.
    singular_values_ : ndarray of shape (n_components,)
        In falling order.
    explained_variance_, explained_variance_ratio_ : ndarray of shape (n_components,)
        The variance of the training rows along each component, and its share of the total.

    Examples
    --------
    >>> TruncatedSVD(1).fit_transform([[3, 4, 0], [6, 8, 0], [0, 0, 1]]).round(6) + 0
    array([[ 5.],
           [10.],
           [ 0.]])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "n_components": integer(1),
        "algorithm": one_of("randomized", "arpack"),
        "n_iter": integer(0),
        **SOLVER_RULES,
    }
    _accept: ClassVar[Accept] = DENSE_OR_SPARSE
    _per_component = ("explained_variance_", "explained_variance_ratio_", "singular_values_")

    def __init__(
        self,
        n_components: int = 2,
        *,
        algorithm: str = "randomized",
        n_iter: int = 5,
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
        tol: float = 0.0,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.n_iter = n_iter
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state
        self.tol = tol

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the singular vectors of X, dense or sparse; y is ignored."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit to X and return what ``transform`` would; y is ignored."""
        return np.ascontiguousarray(self._fit(X), self.components_.dtype)

    def transform(self, X: Any) -> Array:
        """Return the coordinates of the rows of X along the components."""
        return self._project(self._read(X), X, None, self.components_)

    def inverse_transform(self, X: Any) -> Array:
        """Return the dense rows whose coordinates along the components are X."""
        return combine(self._read_scores(X), self.components_, None)

    def _fit(self, X: Any) -> Array:
        rows = self._read_training(X)
        if self.n_components > rows.shape[1]:
            raise ValueError(
                f"n_components={self.n_components} must be at most n_features={rows.shape[1]}."
            )
        table = Table(rows, centre=False)
        with naming_bad_values(X):
            axes = self._solve(table, min(int(self.n_components), rows.shape[0]))
            scores = project(rows, None, axes.vectors) if axes.scores is None else axes.scores
        warn_unless_converged(self, axes)
        variances, dtype = column_moments(scores).deviation ** 2, rows.dtype
        self.components_ = axes.vectors.astype(dtype, copy=False)
        self.singular_values_ = narrowed(axes.values, dtype)
        self.explained_variance_ = narrowed(variances, dtype)
        self.explained_variance_ratio_ = shares_of(variances, table.variances.sum()).astype(dtype)
        return scores

    def _solve(self, table: Table, count: int) -> Axes:
        seed, is_exact = draw_seed(self.random_state), self.algorithm == "arpack"
        if prefers_gram(table.X, count, None if is_exact else self.n_iter):
            return gram_axes(table, count)
        if is_exact:
            return lanczos_axes(table, count, self.tol, seed)
        return randomized_axes(table, count, self.n_oversamples, self.n_iter, seed)
