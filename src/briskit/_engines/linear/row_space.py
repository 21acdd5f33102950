"""Fits under an L2 penalty with far more columns than rows, on a square matrix in X's place.

Such a fit depends on the rows only through their products with each other, which a Cholesky
factor of those products has too.
"""

import numpy as np
from scipy.linalg import solve_triangular

from briskit._engines.linear.cholesky import ScaledCholesky
from briskit._engines.linear.minimiser import Minimiser, Problem, Solution
from briskit._engines.linear.objective import Stopping
from briskit._engines.linear.regression import Regression
from briskit._engines.linear.row_products import RowProducts
from briskit._runtime.blas import serial_blas

_COLUMNS_PER_ROW, _MOST_ROWS, _FEWEST_VALUES = 4, 2500, 100_000
_WORST_CONDITION = 1e8


class RowSpaceMinimiser:
    """As ``Minimiser``, but with no L1 penalty. It uses X itself if the products lose digits."""

    def __init__(self, problem: Problem) -> None:
        counted = None if problem.weights is None else np.sign(problem.weights)
        is_free = problem.fit_intercept and problem.intercept_scaling is None
        nothing = np.zeros((len(problem.targets), 1))
        self._regression = regression = Regression(problem.X, nothing, counted, is_free)
        with serial_blas:
            self._rows = RowProducts(regression)
            factor = ScaledCholesky(self._rows.with_constant(), 0.0)
        self._upper = factor.unscaled() if factor.condition < _WORST_CONDITION else None
        if self._upper is not None:
            picks = slice(None) if regression.picks is None else regression.picks
            weights = None if problem.weights is None else problem.weights[picks]
            square = np.ascontiguousarray(self._upper.T)
            problem = problem._replace(X=square, targets=problem.targets[picks], weights=weights)
        self._minimiser = Minimiser(problem)

    @staticmethod
    def suits(problem: Problem) -> bool:
        """Return whether the products cost less than the passes over X that they spare."""
        X, n_rows = problem.X, len(problem.targets)
        is_wide = isinstance(X, np.ndarray) and X.shape[1] >= _COLUMNS_PER_ROW * n_rows
        return is_wide and n_rows <= _MOST_ROWS and X.size >= _FEWEST_VALUES

    def solve(self, l1: float, l2: float, stopping: Stopping) -> Solution:
        """Return the minimum under this penalty."""
        solution, regression = self._minimiser.solve(l1, l2, stopping), self._regression
        if self._upper is None:
            return solution
        with serial_blas:
            coef = self._rows.to_coef(solve_triangular(self._upper, solution.coef.T))
            shift = solution.coef @ self._upper.mean(axis=1) if regression.fit_intercept else 0.0
            intercept = solution.intercept + shift - regression.means[:-1] @ coef
        return solution._replace(coef=np.ascontiguousarray(coef.T), intercept=intercept)
