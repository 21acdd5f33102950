"""Least squares with an elastic-net penalty, by coordinate descent until the duality gap is small.

Tall problems descend on their Gram matrix. Others descend on a working set of columns, and a pass
over all the columns then finds those that should join it.
"""

from typing import NamedTuple

import numpy as np

from briskit._engines.linear.coordinates import Descent, Goal, duality_gap, gram_quadratic
from briskit._engines.linear.gram import gram_seconds
from briskit._engines.linear.regression import Regression
from briskit._engines.linear.working_set import WorkingSet, choose_columns
from briskit._runtime.arrays import Array

# The gap to aim at, as a share of the one that is promised: on a Gram matrix, on working sets, and
# along a path with many columns, where each digit costs most.
_GRAM_AIM, _COLUMNS_AIM, _PATH_AIM, _FEW_COLUMNS = 1e-4, 1e-2, 0.1, 64
_PASSES_PER_SOLVE, _FREE_SECONDS = 5, 3e-4
_MOST_ROUNDS = 200
_EXACTING_TOL = 1e-6  # the gap is in squares, so it alone would never ask for more than 8 digits


class NetFit(NamedTuple):
    """A solution for one target."""

    coef: Array
    intercept: float
    gap: float
    """For the objective that is divided by the total weight."""
    n_iter: int
    """The epochs of the longest descent."""
    converged: bool


class NetSolver:
    """Minimises ``mean(residuals**2) / 2 + l1 * |coef|_1 + l2 * |coef|**2 / 2``.

    Each solve starts from the last solution, so go from strong penalties to weak ones.

    Parameters
    ----------
    regression : Regression
    target : int
        The column of its y.
    positive : bool
        Keep every coefficient at 0 or above.
    n_penalties : int
        How many will be asked for.
    start : ndarray, optional
        The coefficients to start from.
    is_path : bool
        The solutions are a path's, and none is a fitted model of its own.
    """

    def __init__(
        self,
        regression: Regression,
        target: int,
        positive: bool,
        n_penalties: int = 1,
        start: Array | None = None,
        *,
        is_path: bool = False,
    ) -> None:
        self._regression, self._target, self._positive = regression, target, bool(positive)
        self._coef = np.zeros(regression.n_columns) if start is None else np.array(start, float)
        if positive:
            np.maximum(self._coef, 0, out=self._coef)
        self._whole: Descent | None = None
        self._is_lone = n_penalties == 1
        self._least_aim = _PATH_AIM * (is_path and regression.n_columns > _FEW_COLUMNS)
        if prefers_gram(regression, n_penalties):
            self._use_gram()
            return
        self._y = regression.centred_y[:, target : target + 1]
        self._squares = float(np.vdot(regression.weigh(self._y), self._y))
        self._is_chosen = np.zeros(regression.n_columns, bool)
        self._part: _Part | None = None
        self._shift = 0.0
        fitted = np.zeros_like(self._y)
        if self._coef.any():
            self._choose(np.flatnonzero(self._coef))
            assert self._part is not None
            fitted, self._shift = self._part.fitted()
        self._measure(fitted)

    def solve(self, l1: float, l2: float, tol: float, max_iter: int) -> NetFit:
        """Descend until the gap is below ``tol`` times the mean square of the centred target."""
        regression, total = self._regression, self._regression.total_weight
        penalty, promised = (total * l1, total * l2), tol * self._squares
        n_epochs, gap = 0, np.inf
        if self._whole is None:
            n_epochs, gap = self._grow(
                penalty, max(_COLUMNS_AIM, self._least_aim) * promised, max_iter
            )
        if self._whole is None:
            intercept = (self._y_mean() - self._shift) if regression.fit_intercept else 0.0
        else:
            aim = max(_GRAM_AIM, self._least_aim) * promised if any(penalty) else 0.0
            n_epochs, gap = self._whole.run(*penalty, Goal(max_iter, aim))
            if self._is_lone and tol <= _EXACTING_TOL and 0 < n_epochs < max_iter:
                gap = self._whole.finish()
            gap = gap if self._squares or self._whole.coef.any() else 0.0  # a constant target
            self._coef, means = self._whole.coef, regression.means
            intercept = (
                means[len(self._coef) + self._target] - means[: len(self._coef)] @ self._coef
            )
        converged = gap <= promised or n_epochs < max_iter
        return NetFit(self._coef.copy(), intercept, gap / total, n_epochs, converged)

    def _y_mean(self) -> float:
        return float(self._regression.y[0, self._target] - self._y[0, 0])

    def _use_gram(self) -> None:
        self._whole = _gram_descent(self._regression, self._target, self._coef, self._positive)
        self._squares = float(self._regression.normal.squares[self._target])
        self._part = None

    def _measure(self, fitted: Array) -> None:
        residuals = self._y - fitted
        self._value = 0.5 * float(np.vdot(self._regression.weigh(residuals), residuals))
        self._pull = self._regression.pull(residuals)[:, 0]

    def _choose(self, columns: Array) -> None:
        self._is_chosen[:] = False
        self._is_chosen[columns] = True
        self._part = _Part(self._regression, self._target, columns, self._coef, self._positive)

    def _grow(self, penalty: tuple[float, float], goal: float, max_iter: int) -> tuple[int, float]:
        """Descend on working sets, or else find that the whole Gram matrix is due."""
        regression, longest, is_settled = self._regression, 0, False
        for _ in range(_MOST_ROUNDS):
            gap = duality_gap(self._coef, self._pull, self._value, (*penalty, self._positive))
            violation = (self._pull if self._positive else np.abs(self._pull)) - penalty[0]
            n_outside = np.count_nonzero((violation > 0) & ~self._is_chosen)
            if (
                gap <= goal
                or longest >= max_iter
                or (not n_outside and (is_settled or not self._part))
            ):
                return longest, gap
            if n_outside:
                columns = choose_columns(
                    regression.design, self._coef != 0, violation, with_near_misses=True
                )
                if regression.is_dense and regression.n_rows > regression.n_columns < 3 * len(
                    columns
                ):
                    self._use_gram()
                    return longest, gap
                self._choose(columns)
            assert self._part is not None
            is_settled = not (violation[~self._is_chosen] > 0).any()
            aim = 0.5 * goal if is_settled else max(0.5 * goal, 0.01 * gap)
            longest = max(longest, self._part.descent.run(*penalty, Goal(max_iter, aim))[0])
            self._coef[self._part.columns] = self._part.descent.coef
            fitted, self._shift = self._part.fitted()
            self._measure(fitted)
        return max_iter, gap


class _Part:
    """A descent on some columns, through their Gram matrix if that is cheaper."""

    def __init__(
        self, regression: Regression, target: int, columns: Array, coef: Array, positive: bool
    ) -> None:
        self.columns, self._regression = columns, regression.restrict(columns)
        part, start = self._regression, coef[columns]
        if _is_gram_cheaper(part):
            self.descent = _gram_descent(part, target, start, positive)
            return
        working_set = WorkingSet(part.design, np.arange(len(columns)))
        quadratic, _ = working_set.quadratic(part.weights, centre=part.fit_intercept)
        residuals = part.centred_y[:, target : target + 1] - part.fitted(start[:, None])
        value = 0.5 * float(np.vdot(part.weigh(residuals), residuals))
        self.descent = Descent(quadratic, start, part.pull(residuals)[:, 0], value, positive)

    def fitted(self) -> tuple[Array, float]:
        """Return the centred product of the rows with the coefficients, and its mean."""
        part, coef = self._regression, self.descent.coef
        values = part.design.multiply(np.append(coef, 0.0)[None])
        mean = float(part.average(values)[0]) if part.fit_intercept else 0.0
        return values - mean, mean + float(part.design.origin @ coef)


def prefers_gram(regression: Regression, n_penalties: int) -> bool:
    """Return whether the whole Gram matrix costs less than the passes that working sets need."""
    if not regression.is_in_memory:
        return True
    if "moments" in vars(regression) or regression.n_rows * regression.n_columns**2 < 1e7:
        return regression.n_columns <= 4 * regression.n_rows + 100
    design, n_solves = regression.design, n_penalties * regression.y.shape[1]
    passes = (_PASSES_PER_SOLVE + n_solves) * (design.seconds() + _FREE_SECONDS)
    return (
        regression.n_columns <= 2 * design.n_rows and gram_seconds(design, design.n_rows) <= passes
    )


def strongest_pull(regression: Regression, positive: bool, n_penalties: int) -> float:
    """Return the weakest L1 penalty under which every coefficient is 0."""
    is_gram = prefers_gram(regression, n_penalties)
    pull = regression.normal.cross if is_gram else regression.pull(regression.centred_y)
    sizes = pull if positive else np.hypot.reduce(np.abs(pull), axis=1)
    return float(sizes.max(initial=0)) / regression.total_weight


def _is_gram_cheaper(part: Regression) -> bool:
    if part.is_dense:
        return part.n_columns <= 3 * part.n_rows
    epoch = part.design.seconds()
    return gram_seconds(part.design, part.n_rows) + 6e-9 * part.n_columns**2 < 5 * epoch


def _gram_descent(regression: Regression, target: int, start: Array, positive: bool) -> Descent:
    gram, cross, squares = regression.normal
    pull = cross[:, target] - gram @ start
    value = 0.5 * max(squares[target] - start @ (cross[:, target] + pull), 1e-16 * squares[target])
    return Descent(gram_quadratic(gram), start, pull, value, positive)
