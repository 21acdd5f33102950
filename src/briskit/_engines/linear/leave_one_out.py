"""The errors of ridge regression on each row when it is left out, from one decomposition."""

from typing import NamedTuple

import numpy as np

from briskit._engines.linear.design import sum_over_rows
from briskit._engines.linear.least_squares import RidgeSolver
from briskit._engines.linear.regression import Regression
from briskit._engines.linear.row_products import RowProducts
from briskit._engines.linear.spectrum import accurate_spectrum, graded_svd
from briskit._runtime.arrays import Array

_BLOCK_VALUES, _FEWEST_ROWS = 1 << 15, 256
_WORST_CONDITION = 1e8


class LeftOut(NamedTuple):
    """Errors, with a last axis for the penalties."""

    mean_squares: Array
    """For each target, the mean of the weights times the squared errors."""
    errors: Array | None
    """For each row and target, the truth less the prediction."""


def leave_one_out(solver: RidgeSolver, alphas: Array, *, keep_errors: bool) -> LeftOut:
    """Return the errors of the solver's problem under each of some positive penalties."""
    regression = solver.regression
    if regression.n_rows > regression.n_columns + 1:
        return _by_leverage(regression, alphas, keep_errors)
    errors = _by_rows(solver.row_products, alphas)
    return LeftOut(_sum_squares(errors, regression.weights) / len(errors), errors)


def _sum_squares(errors: Array, weights: Array | None) -> Array:
    if weights is None:
        return np.einsum("ita,ita->ta", errors, errors)
    return np.einsum("ita,ita,i->ta", errors, errors, weights)


def _by_leverage(regression: Regression, alphas: Array, keep_errors: bool) -> LeftOut:
    """Divide each residual by 1 less the row's leverage."""
    values, axes, pulls = accurate_spectrum(regression, alphas.min())
    y, weights, n_columns = regression.centred_y, regression.weights, regression.n_columns
    reciprocals = 1 / (values[:, None] + alphas)
    shrunk = (pulls[:, :, None] * reciprocals[:, None]).reshape(
        len(values), y.shape[1] * len(alphas)
    )
    moments, drift = regression.moments, np.zeros(n_columns)
    if regression.fit_intercept:
        drift = (moments.origin[:n_columns] - regression.design.origin) + moments.drift[:n_columns]
    centre, own_share = drift @ axes, regression.fit_intercept / regression.total_weight
    kept = np.empty((*y.shape, len(alphas))) if keep_errors else None
    height = max(_FEWEST_ROWS, _BLOCK_VALUES // max(n_columns, shrunk.shape[1]))

    def block_squares(cut: slice) -> Array:
        along = regression.dense_block(cut) @ axes
        along -= centre
        errors = y[cut, :, None] - (along @ shrunk).reshape(len(along), y.shape[1], -1)
        leverage = np.square(along, out=along) @ reciprocals + own_share
        if weights is not None:
            leverage *= weights[cut, None]
        errors /= np.maximum(1 - leverage, 1e-15)[:, None]
        if kept is not None:
            kept[cut] = errors
        return _sum_squares(errors, None if weights is None else weights[cut])

    def add_up(cut: slice) -> Array:
        starts = range(cut.start, cut.stop, height)
        return np.sum([block_squares(slice(i, min(i + height, cut.stop))) for i in starts], axis=0)

    seconds = 1e-9 * len(y) * (n_columns + shrunk.shape[1]) * (2 + n_columns / 30)
    return LeftOut(sum_over_rows(add_up, len(y), seconds, shrunk.shape[1]) / len(y), kept)


def _by_rows(rows: RowProducts, alphas: Array) -> Array:
    """Divide each dual coefficient by its entry on the inverse's diagonal, so nothing cancels."""
    values, vectors = rows.eigenvectors
    if not len(values):
        raise ValueError("Leaving one row out needs at least 2 rows, but X has 1 sample.")
    if values[-1] > _WORST_CONDITION * (values[0] + alphas.min()):
        # The products lost the small values. Within their vectors' span, the rows still have them.
        turn, singular = _left_singular(rows.to_coef(vectors))
        values, vectors = singular**2, vectors @ turn
    reciprocals = 1 / (values[:, None] + alphas)
    duals = np.tensordot(vectors, (vectors.T @ rows.targets)[:, :, None] * reciprocals[:, None], 1)
    return duals / (vectors**2 @ reciprocals * rows.roots[:, None])[:, None]


def _left_singular(transposed: Array) -> tuple[Array, Array]:
    missing = max(0, transposed.shape[1] - len(transposed))
    _, singular, left = graded_svd(np.pad(transposed, ((0, missing), (0, 0))))
    return left, singular
