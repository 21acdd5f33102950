"""Scores of predicted numbers. All are computed in float64, whatever the input's type."""

from typing import Any

import numpy as np

from briskit._contract.params import BOOLEAN, NONE, Rule, check_parameters, one_of
from briskit._contract.scoring import combine_outputs, r2, residual_table
from briskit._engines.residuals import MEAN_ABSOLUTE, MEAN_SQUARE, ROOT_MEAN_SQUARE

_WEIGHTS = Rule("one weight for each output", lambda value: np.ndim(value) == 1)
_ERROR_RULES = {"multioutput": one_of("uniform_average", "raw_values") | _WEIGHTS}
_R2_RULES = {
    "multioutput": one_of("uniform_average", "raw_values", "variance_weighted") | NONE | _WEIGHTS,
    "force_finite": BOOLEAN,
}


def mean_absolute_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """Return the mean distance between predictions and true values.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true values.
    y_pred : array-like of the same shape
        The predictions.
    sample_weight : array-like of shape (n_samples,), default=None
        How much each row counts.
    multioutput : "uniform_average", "raw_values" or array-like, default="uniform_average"
        Average the outputs' errors, return each one, or average them with these weights.

    Returns
    -------
    float or ndarray of shape (n_outputs,)
        The error; 0 is best.

    Examples
    --------
    >>> mean_absolute_error([1, 2, 3, 4], [1, 2, 3, 10])
    1.5
    """
    check_parameters("mean_absolute_error", _ERROR_RULES, {"multioutput": multioutput})
    table, _ = residual_table(y_true, y_pred, sample_weight)
    return combine_outputs(table[MEAN_ABSOLUTE], multioutput)


def mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """Return the mean of the squared differences between predictions and true values.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true values.
    y_pred : array-like of the same shape
        The predictions.
    sample_weight : array-like of shape (n_samples,), default=None
        How much each row counts.
    multioutput : "uniform_average", "raw_values" or array-like, default="uniform_average"
        Average the outputs' errors, return each one, or average them with these weights.

    Returns
    -------
    float or ndarray of shape (n_outputs,)
        The error; 0 is best.

    Examples
    --------
    >>> mean_squared_error([1, 2, 3, 4], [1, 2, 3, 10])
    9.0
    """
    check_parameters("mean_squared_error", _ERROR_RULES, {"multioutput": multioutput})
    table, _ = residual_table(y_true, y_pred, sample_weight)
    return combine_outputs(table[MEAN_SQUARE], multioutput)


def root_mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """Return the square root of each output's mean squared error, in the target's units.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true values.
    y_pred : array-like of the same shape
        The predictions.
    sample_weight : array-like of shape (n_samples,), default=None
        How much each row counts.
    multioutput : "uniform_average", "raw_values" or array-like, default="uniform_average"
        Average the outputs' errors, return each one, or average them with these weights.

    Returns
    -------
    float or ndarray of shape (n_outputs,)
        The error; 0 is best.

    Examples
    --------
    >>> root_mean_squared_error([1, 2, 3, 4], [1, 2, 3, 10])
    3.0
    """
    check_parameters("root_mean_squared_error", _ERROR_RULES, {"multioutput": multioutput})
    table, _ = residual_table(y_true, y_pred, sample_weight)
    return combine_outputs(table[ROOT_MEAN_SQUARE], multioutput)


def r2_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: Any = "uniform_average",
    force_finite: bool = True,
) -> Any:
    """Return R², the share of the true values' variance that the predictions explain.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true values.
    y_pred : array-like of the same shape
        The predictions.
    sample_weight : array-like of shape (n_samples,), default=None
        How much each row counts.
    multioutput : str, array-like or None, default="uniform_average"
        "uniform_average" or None averages the outputs' scores, "variance_weighted" weights them
        by their variances, an array gives the weights, and "raw_values" returns each score.
    force_finite : bool, default=True
        A constant target has no variance to explain. Score it 1 if the predictions are exact and
        0 if not, instead of NaN and minus infinity.

    Returns
    -------
    float or ndarray of shape (n_outputs,)
        1 for exact predictions, 0 for predicting the mean, and negative for worse. NaN, with a
        warning, for fewer than two rows.

    Examples
    --------
    >>> r2_score([0, 0, 4, 4], [1, 1, 3, 3])
    0.75
    """
    options = {"multioutput": multioutput, "force_finite": force_finite}
    check_parameters("r2_score", _R2_RULES, options)
    return r2(y_true, y_pred, sample_weight, multioutput, force_finite)
