"""How far predictions lie from the truth: every regression measure from one pass."""

import math

import numpy as np

from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel

# The rows of the table that measure_residuals returns.
MEAN_ABSOLUTE, MEAN_SQUARE, ROOT_MEAN_SQUARE, TRUTH_DEVIATION = range(4)

# A sum of squares between these has lost nothing to underflow or overflow.
_SAFE_LOW, _SAFE_HIGH = 1e-250, 1e250


def measure_residuals(truth: Array, predicted: Array, weights: Array | None) -> tuple[Array, bool]:
    """Return a table with a row for each measure and a column for each output.

    Parameters
    ----------
    truth, predicted : ndarray of shape (n_outputs, n_rows)
        Floats. The flag beside the table is False, and the table void, if any is not finite.
    weights : ndarray of shape (n_rows,) or None
        Positive.
    """
    table = np.empty((4, len(truth)))
    if weights is not None:
        weights = frozen(weights / weights.max())
    return table, _measure(frozen(truth), frozen(predicted), weights, table)


@kernel
def _measure(truths: Array, predictions: Array, weights: Array | None, table: Array) -> bool:
    for output in range(len(truths)):
        truth, predicted = truths[output], predictions[output]
        centre, error_unit, truth_unit = np.float64(truth[0]), 1.0, 1.0
        for attempt in range(3):
            total, absolute, square, drift, spread = _sums(
                truth, predicted, weights, centre, 1 / error_unit, 1 / truth_unit
            )
            is_safe = absolute == 0 or _SAFE_LOW < square < _SAFE_HIGH
            is_safe &= _SAFE_LOW < spread < _SAFE_HIGH
            if attempt == 0 and not is_safe:
                error_unit, truth_unit = _units(truth, predicted)
                if math.isnan(error_unit):
                    return False
            elif drift * (drift / total) > 0.99 * spread:  # the variance would lose digits
                centre += drift / total * truth_unit
            else:
                break
        variance = max(spread / total - (drift / total) ** 2, 0.0)
        table[MEAN_ABSOLUTE, output] = absolute / total * error_unit
        table[MEAN_SQUARE, output] = square / total * error_unit * error_unit
        table[ROOT_MEAN_SQUARE, output] = math.sqrt(square / total) * error_unit
        table[TRUTH_DEVIATION, output] = math.sqrt(variance) * truth_unit
    return True


@kernel(inner=True, reorder=True)
def _sums(
    truth: Array,
    predicted: Array,
    weights: Array | None,
    centre: float,
    error_scale: float,
    truth_scale: float,
) -> tuple[float, float, float, float, float]:
    total = absolute = square = drift = spread = 0.0
    for i in range(len(truth)):
        weight = 1.0 if weights is None else weights[i]
        error = _gap(truth[i], predicted[i], error_scale)
        offset = _gap(truth[i], centre, truth_scale)
        total += weight
        absolute += weight * abs(error)
        square += weight * error * error
        drift += weight * offset
        spread += weight * offset * offset
    return total, absolute, square, drift, spread


@kernel(inline=True)
def _gap(value: float, other: float, scale: float) -> float:
    """Subtract first: apart from its caller, whose sums may be regrouped."""
    return (np.float64(value) - np.float64(other)) * scale


@kernel(inner=True)
def _units(truth: Array, predicted: Array) -> tuple[float, float]:
    """Return the largest residual and the reach of the truth, or NaN for non-finite input."""
    error_unit = truth_unit = 1e-300
    for i in range(len(truth)):
        if not (math.isfinite(truth[i]) and math.isfinite(predicted[i])):
            return math.nan, math.nan
        error_unit = max(error_unit, abs(_gap(truth[i], predicted[i], 1.0)))
        truth_unit = max(truth_unit, abs(_gap(truth[i], truth[0], 1.0)))
    return min(error_unit, 1e300), min(truth_unit, 1e300)
