"""The elastic net for several targets that share their columns, by block coordinate descent."""

import math

import numpy as np

from briskit._engines.linear.coordinates import subtract_multiple
from briskit._engines.linear.elastic_net import NetFit
from briskit._engines.linear.regression import Regression
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import check_cancelled

_AIM = 1e-2


class MultiTaskSolver:
    """As ``NetSolver``, with the L1 penalty on the length of each column's coefficients."""

    def __init__(self, regression: Regression, start: Array | None) -> None:
        gram, cross, squares = regression.normal
        self._gram, self._cross, self._squares = frozen(gram), cross.T, float(squares.sum())
        self._total = regression.total_weight
        self._coef = np.zeros(cross.T.shape) if start is None else np.array(start, float, order="C")
        self._pull = np.ascontiguousarray(cross.T - self._coef @ gram)

    def solve(self, l1: float, l2: float, tol: float, max_iter: int) -> NetFit:
        """Return the solution without an intercept, with a row of ``coef`` for each target."""
        penalty, promised = (float(self._total * l1), float(self._total * l2)), tol * self._squares
        for n_epochs in range(1, max_iter + 1):  # noqa: B007
            check_cancelled()
            gain, gap = (
                _run_epoch(self._gram, self._coef, self._pull, *penalty),
                self._gap(*penalty),
            )
            if is_settled := gap <= _AIM * promised or gain <= 1e-30 * self._squares:
                break
        converged = is_settled or gap <= promised
        return NetFit(self._coef.copy(), 0.0, gap / self._total, n_epochs, converged)

    def _gap(self, l1: float, l2: float) -> float:
        coef, net = self._coef, self._pull - l2 * self._coef
        reach = np.linalg.norm(net, axis=0).max()
        if l1 == 0 and l2 > 0:
            return float(np.vdot(net, net)) / (2 * l2)
        scale = l1 / reach if reach > l1 else 1.0
        value = 0.5 * (self._squares - np.vdot(coef, self._cross + net))
        size = l1 * np.linalg.norm(coef, axis=0).sum()
        return max(float(size + (1 - scale) ** 2 * value - scale * np.vdot(net, coef)), 0.0)


@kernel
def _run_epoch(gram: Array, coef: Array, pull: Array, l1: float, l2: float) -> float:
    gain = 0.0
    for j in range(len(gram)):
        square = 0.0
        for k in range(len(coef)):
            square += (pull[k, j] + gram[j, j] * coef[k, j]) ** 2
        length, curvature = math.sqrt(square), gram[j, j] + l2
        factor = (1 - l1 / length) / curvature if length > l1 and curvature > 0 else 0.0
        for k in range(len(coef)):
            new = factor * (pull[k, j] + gram[j, j] * coef[k, j])
            if new != coef[k, j]:
                gain += 0.5 * curvature * (new - coef[k, j]) ** 2
                subtract_multiple(gram[j], new - coef[k, j], pull[k])
                coef[k, j] = new
    return gain
