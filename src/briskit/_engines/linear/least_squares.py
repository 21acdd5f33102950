"""Least squares and ridge regression, by the cheapest route that keeps the digits.

A Cholesky factor of the scaled normal equations serves most problems, and is refined if they are
ill-conditioned. If they are nearly singular, a root tells which columns are truly collinear. Wide
problems go through the products of their rows, and large sparse ones through conjugate gradients.
"""

from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

import numpy as np

from briskit._engines.linear.cholesky import ScaledCholesky
from briskit._engines.linear.conjugate import ConjugateGradients
from briskit._engines.linear.elastic_net import NetSolver
from briskit._engines.linear.gram import gram_seconds
from briskit._engines.linear.lazy import lazy
from briskit._engines.linear.least_angle import non_negative_least_squares
from briskit._engines.linear.refinement import refine
from briskit._engines.linear.regression import Regression
from briskit._engines.linear.root import SMALLEST_PIVOT, Root, find_root, noise_levels
from briskit._engines.linear.row_products import RowProducts
from briskit._engines.linear.spectrum import Spectrum, graded_svd, gram_spectrum, root_spectrum
from briskit._runtime.arrays import Array

_WELL_CONDITIONED = 1e5
_SMALLEST_ROW_PIVOT = 1e-9
_PENALTIES_PER_SPECTRUM = 8
_PASSES_PER_SOLVE, _FREE_SECONDS = 40, 3e-3
_NULL_VECTOR_NOISE = 1e-11
_MOST_EXACTLY_POSITIVE = 2000


class RidgeFit(NamedTuple):
    """A solution, with a column of ``coef`` for each target."""

    coef: Array
    intercept: Array
    rank: int | None = None
    singular_values: Callable[[], Array] | None = None
    """Computes those that are not 0, without X. Like the rank, it is meant for no penalty."""
    n_iter: Array | None = None
    """For each target, if the route was iterative."""
    converged: bool = True


class RidgeSolver:
    """Minimises ``sum(weights * residuals**2) + alpha * |coef|**2``, for one alpha after another.

    Among equally good solutions it returns the shortest.

    Parameters
    ----------
    regression : Regression
    alphas : collection of float
        The penalties that will be asked for.
    cutoff : float, optional
        A column counts as collinear if the others explain all but this share of its spread. By
        default that is the share which rounding accounts for.
    """

    def __init__(
        self,
        regression: Regression,
        alphas: Collection[float] = (0.0,),
        cutoff: float | None = None,
    ) -> None:
        self.regression, self._cutoff, self._alphas = regression, cutoff, alphas
        n_penalties = len(alphas)
        self._is_tall = regression.n_rows > regression.n_columns
        self._has_many = n_penalties >= _PENALTIES_PER_SPECTRUM
        self._is_iterative = not regression.is_dense and _is_iterating_cheaper(
            regression, n_penalties
        )

    def solve(self, alpha: float, tol: float, max_iter: int | None) -> RidgeFit:
        """Return the solution. Only the iterative route needs ``tol`` and ``max_iter``."""
        if self._is_iterative:
            return self._iterate(alpha, tol, max_iter or 10 * self.regression.n_columns)
        if not self._is_tall:
            return (self.regression.is_in_memory and self._by_rows(alpha)) or self._by_root(alpha)
        if self._has_many and self._spectrum.condition(alpha) < _WELL_CONDITIONED:
            return RidgeFit(*self._with_intercepts(self._spectrum.coefficients(alpha)))
        return self._by_cholesky(alpha) or self._by_root(alpha)

    @lazy
    def _spectrum(self) -> Spectrum:
        return gram_spectrum(self.regression)

    @lazy
    def _root(self) -> Root:
        return find_root(self.regression, self._cutoff)

    @lazy
    def _root_spectrum(self) -> Spectrum:
        return root_spectrum(self._root)

    @lazy
    def row_products(self) -> RowProducts:
        """Return the products of the rows."""
        return RowProducts(self.regression)

    @lazy
    def _many_by_rows(self) -> dict[float, Array]:
        """Return the coefficients under each penalty that the eigenvectors serve, from one pass."""
        values, vectors = self.row_products.eigenvectors
        lowest, highest = values.min(initial=np.inf), values.max(initial=0)
        alphas = [a for a in self._alphas if highest + a < _WELL_CONDITIONED * (lowest + a)]
        if not alphas or len(alphas) * self.regression.y.shape[1] > self.regression.n_rows:
            return {}
        along = vectors.T @ self.row_products.targets
        duals = vectors @ np.hstack([along / (values + alpha)[:, None] for alpha in alphas])
        return dict(
            zip(alphas, np.hsplit(self.row_products.to_coef(duals), len(alphas)), strict=True)
        )

    @lazy
    def _gradients(self) -> ConjugateGradients:
        return ConjugateGradients(self.regression)

    def _with_intercepts(self, coef: Array) -> tuple[Array, Array]:
        return coef, self.regression.intercepts(coef)

    def _iterate(self, alpha: float, tol: float, max_iter: int) -> RidgeFit:
        targets = range(self.regression.y.shape[1])
        solutions = [self._gradients.solve(target, alpha, tol, max_iter) for target in targets]
        coef, n_iter, converged = map(np.array, zip(*solutions, strict=True))
        return RidgeFit(*self._with_intercepts(coef.T), None, None, n_iter, all(converged))

    def _by_cholesky(self, alpha: float) -> RidgeFit | None:
        regression = self.regression
        gram, cross, _ = regression.normal
        factor = ScaledCholesky(gram, alpha)
        if factor.condition * SMALLEST_PIVOT > 1:
            return None
        if alpha == 0 and (factor.condition > _WELL_CONDITIONED or self._cutoff):
            noise = noise_levels(regression, gram.diagonal(), self._cutoff).max()
            if factor.condition * noise**2 > 1:
                return None
        model = self._with_intercepts(factor.solve(cross))
        if factor.condition > _WELL_CONDITIONED:
            self._refine(model, alpha, factor.solve, 1e-14 * factor.condition)
        return RidgeFit(*model, regression.n_columns, partial(_singular_values, factor.unscaled()))

    def _by_rows(self, alpha: float) -> RidgeFit | None:
        regression, rows = self.regression, self.row_products
        if self._has_many and alpha in self._many_by_rows:
            return RidgeFit(*self._with_intercepts(self._many_by_rows[alpha].copy()))
        factor = ScaledCholesky(rows.with_constant(), alpha)
        if factor.condition * max(_SMALLEST_ROW_PIVOT, (self._cutoff or 0) ** 2) > 1:
            return None
        duals = factor.solve(rows.targets)
        coef = rows.to_coef(duals)
        for _ in range(2 if factor.condition > _WELL_CONDITIONED else 0):
            fitted = regression.fitted(coef) * rows.roots[:, None]
            step = factor.solve(rows.targets - fitted - alpha * duals)
            duals, coef = duals + step, coef + rows.to_coef(step)
        rank = regression.n_rows - regression.fit_intercept
        singular_values = partial(_roots_of_eigenvalues, rows.matrix, rank)
        return RidgeFit(*self._with_intercepts(coef), rank, singular_values)

    def _by_root(self, alpha: float) -> RidgeFit:
        root = self._root
        if alpha == 0 and self._is_tall:
            model = self._with_intercepts(root.to_coef(root.targets))
            if root.condition() > _WELL_CONDITIONED:
                self._refine(model, 0.0, lambda pull: root.to_coef(root.to_basis(pull)), 1.0)
        else:
            values, axes, _ = spectrum = self._root_spectrum
            model = self._with_intercepts(spectrum.coefficients(alpha))
            if self._is_tall:
                self._refine(
                    model, alpha, lambda pull: axes @ (pull @ axes / (values + alpha)), 1.0
                )
        if self._is_tall and root.rank < self.regression.n_columns:
            self._shorten(*model)
        return RidgeFit(*model, root.rank, partial(_singular_values, root.unscaled()))

    def _refine(
        self,
        model: tuple[Array, Array],
        alpha: float,
        inverse: Callable[[Array], Array],
        contraction: float,
    ) -> None:
        coef, intercept = model
        for k in range(len(intercept)):
            start = coef[:, k].copy(), intercept[k]
            coef[:, k], intercept[k] = refine(
                self.regression, k, alpha, start, inverse, contraction
            )

    def _shorten(self, coef: Array, intercept: Array) -> None:
        """Take out the part that lies in the null space."""
        vectors = self._root.null_vectors()
        # A trace of a column in tiny units would let its huge coefficient pull on the others.
        shares = np.abs(vectors) * self._root.scales[:, None]
        vectors[shares < _NULL_VECTOR_NOISE * shares.max(axis=0)] = 0.0
        vectors /= np.linalg.norm(vectors, axis=0)
        involved = vectors.any(axis=1)
        needless = vectors @ np.linalg.lstsq(vectors[involved], coef[involved], 1e-10)[0]
        coef -= needless
        intercept += self.regression.means[: len(coef)] @ needless


def positive_ridge(
    regression: Regression, alpha: float, tol: float, max_iter: int | None
) -> RidgeFit:
    """Return the ridge solution among coefficients of at least 0: exact, unless X is very wide."""
    if regression.n_columns <= _MOST_EXACTLY_POSITIVE:
        coef = non_negative_least_squares(regression, alpha)
        return RidgeFit(coef, regression.intercepts(coef))
    limits = 0.0, alpha / regression.total_weight, tol, max_iter or 10_000
    fits = [NetSolver(regression, k, True).solve(*limits) for k in range(regression.y.shape[1])]
    coef, intercept, _, n_iter, converged = map(np.array, zip(*fits, strict=True))
    return RidgeFit(coef.T, intercept, n_iter=n_iter, converged=all(converged))


def _singular_values(root: Array) -> Array:
    return graded_svd(root.T)[1] if len(root) else np.empty(0)


def _roots_of_eigenvalues(matrix: Array, count: int) -> Array:
    return np.sqrt(np.maximum(np.linalg.eigvalsh(matrix)[::-1][:count], 0))


def _is_iterating_cheaper(regression: Regression, n_penalties: int) -> bool:
    design, size = regression.design, min(regression.n_rows, regression.n_columns)
    if regression.n_rows > regression.n_columns:
        direct = gram_seconds(design, design.n_rows)
    else:
        direct = 1e-9 * design.n_rows * design.row_length * (10 + 0.1 * size)
    direct += 1e-9 * size**2 * (15 + size / 60) * min(n_penalties, _PENALTIES_PER_SPECTRUM)
    n_solves = n_penalties * regression.y.shape[1]
    return direct > _FREE_SECONDS + n_solves * _PASSES_PER_SOLVE * (design.seconds() + 50e-6)
