"""Ridge regression on large sparse rows, by conjugate gradients with one pass for each step."""

import numpy as np

from briskit._engines.linear.lazy import lazy
from briskit._engines.linear.losses import SQUARED, Loss
from briskit._engines.linear.objective import Objective
from briskit._engines.linear.regression import Regression
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel

_ODD_UNITS, _FEWEST_VALUES = 1e3, 8


class ConjugateGradients:
    """Solves the normal equations under one penalty after another, each from the last solution."""

    def __init__(self, regression: Regression) -> None:
        self._regression, design = regression, regression.design
        zeros, total = np.zeros(regression.n_rows), regression.total_weight
        self._objective = Objective(design, Loss(SQUARED), zeros, regression.weights, 1)
        self._cross = regression.pull(regression.centred_y)
        self._drift = regression.means[: regression.n_columns] - design.origin
        squares = design.combine(self._objective.weights[None], squares=True)[0, :-1]
        self._squares = np.maximum(squares - total * self._drift**2, 1e-13 * squares)
        self._last: dict[int, tuple[Array, Array]] = {}

    def solve(
        self, target: int, alpha: float, tol: float, max_iter: int
    ) -> tuple[Array, int, bool]:
        """Return the coefficients, the number of steps, and whether they converged."""
        cross, reciprocal = self._cross[:, target], 1 / self._preconditioner(alpha)
        # Only from 0 do the steps keep out of the null space, as the shortest solution must.
        start = self._last.get(target) if alpha > 0 else None
        coef, product = start or (np.zeros(len(cross)), np.zeros(len(cross)))
        residual = cross - product - alpha * coef
        theta = np.append(reciprocal * residual, 0.0)
        coef, direction, n_steps = coef.copy(), theta[:-1], 0
        energy, goal = residual @ direction, max(tol, 1e-14) ** 2 * (cross @ (reciprocal * cross))
        theta[-1] = -self._drift @ direction
        while energy > goal and n_steps < max_iter:
            gradient = self._objective.evaluate(theta[None]).gradient[0]
            energy = _step(
                gradient, self._drift, float(alpha), reciprocal, energy, theta, coef, residual
            )
            n_steps += 1
        if not np.isfinite(energy):
            raise FloatingPointError("The products of the columns are not finite.")
        self._last[target] = coef, cross - residual - alpha * coef
        return coef, max(n_steps, 1), bool(energy <= goal)

    def _preconditioner(self, alpha: float) -> Array:
        if alpha == 0:
            return self._odd_units
        return self._squares + alpha

    @lazy
    def _odd_units(self) -> Array:
        """Scale only the columns that need it, since that changes which solution is shortest."""
        X = self._regression.design.X
        counts = np.bincount(X.indices, minlength=X.shape[1])
        units = self._squares / np.maximum(counts, 1)
        ratios = units / (np.median(units[units > 0]) if units.any() else 1.0)
        is_tiny = (ratios > 0) & (ratios < _ODD_UNITS**-2) & (counts >= _FEWEST_VALUES)
        return np.where(is_tiny | (ratios > _ODD_UNITS**2), ratios, 1.0)


@kernel(reorder=True)
def _step(
    change: Array,
    drift: Array,
    alpha: float,
    reciprocal: Array,
    energy: float,
    direction: Array,
    coef: Array,
    residual: Array,
) -> float:
    """Move along the direction, given the gradient's change; turn it, and return the new energy.

    The last entries of ``change`` and ``direction`` are the constant column's, which centres X.
    """
    last = len(coef)
    total, bend, later, shift = change[last], 0.0, 0.0, 0.0
    for j in range(last):
        change[j] += alpha * direction[j] - drift[j] * total
        bend += direction[j] * change[j]
    length = energy / bend
    for j in range(last):
        coef[j] += length * direction[j]
        residual[j] -= length * change[j]
        later += residual[j] * residual[j] * reciprocal[j]
    memory = later / energy
    for j in range(last):
        direction[j] = reciprocal[j] * residual[j] + memory * direction[j]
        shift -= drift[j] * direction[j]
    direction[last] = shift
    return later
