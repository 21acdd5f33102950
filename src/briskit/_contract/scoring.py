"""Scores of predictions, for ``briskit.metrics`` and for every estimator's ``score``."""

import sys
import warnings
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_array

from briskit._contract.inputs import Accept, check_matrix, check_weights
from briskit._contract.lazy_inputs import any_lazy, on_dask
from briskit._engines.residuals import ROOT_MEAN_SQUARE, TRUTH_DEVIATION, measure_residuals
from briskit._runtime.arrays import Array

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_LARGEST_EXACT_INTEGER = 2**53


class Classifier(ClassifierMixin):
    """Marks an estimator as a classifier, and scores it by accuracy."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose label is predicted correctly.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            Their true labels. With several labels, a row counts if all of them are right.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        float
            The accuracy, from 0 to 1.
        """
        return accuracy(y, self.predict(X), sample_weight)


class Regressor(RegressorMixin):
    """Marks an estimator as a regressor, and scores it by R²."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², the share of the variance of y that the predictions explain.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their true values. Several outputs count equally.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        float
            1 for exact predictions, 0 for predicting the mean, and negative for worse.
        """
        return r2(y, self.predict(X), sample_weight)


def accuracy(y_true: Any, y_pred: Any, sample_weight: Any, normalize: bool = True) -> float:
    """Return the weighted share, or else the weighted number, of rows that match."""
    if any_lazy(y_true, y_pred, sample_weight):
        return on_dask("scores").accuracy(y_true, y_pred, sample_weight, normalize)
    truth, predicted = _labels(y_true, "y_true"), _labels(y_pred, "y_pred")
    _check_same_shape(truth, predicted)
    if (truth.dtype.kind in "fiub") != (predicted.dtype.kind in "fiub"):
        raise ValueError("y_true and y_pred mix text and numbers; use one kind of label for both.")
    if truth.ndim == 1:
        matches = truth == predicted
    else:
        matches = np.asarray((truth != predicted).sum(axis=1)).ravel() == 0
    weights = check_weights(sample_weight, len(matches))
    if weights is None:
        return int(np.count_nonzero(matches)) / (len(matches) if normalize else 1)
    return float((weights * matches).sum() / (weights.sum() if normalize else 1))


def r2(
    y_true: Any,
    y_pred: Any,
    sample_weight: Any,
    multioutput: Any = "uniform_average",
    force_finite: bool = True,
) -> Any:
    """Return the coefficient of determination, combined over outputs as ``multioutput`` says."""
    table, n_rows = residual_table(y_true, y_pred, sample_weight)
    if n_rows < 2:
        message = "R^2 needs at least two rows, so the score is NaN."
        warnings.warn(message, UndefinedMetricWarning, stacklevel=3)
        return np.nan
    errors, deviations = table[ROOT_MEAN_SQUARE].tolist(), table[TRUTH_DEVIATION].tolist()
    scores = [_explained(*pair, force_finite) for pair in zip(errors, deviations, strict=True)]
    if isinstance(multioutput, str) and multioutput == "variance_weighted":
        widest = max(deviations)
        is_uniform = widest == 0 or len(scores) == 1
        multioutput = None if is_uniform else (table[TRUTH_DEVIATION] / widest) ** 2
    return combine_outputs(np.array(scores), multioutput)


def residual_table(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[Array, int]:
    """Return the table of :func:`measure_residuals`, and the number of rows that count."""
    if any_lazy(y_true, y_pred, sample_weight):
        return on_dask("scores").residual_table(y_true, y_pred, sample_weight)
    truth, predicted = _numbers(y_true, "y_true"), _numbers(y_pred, "y_pred")
    _check_same_shape(truth, predicted)
    weights = check_weights(sample_weight, len(truth))
    if weights is not None and not weights.all():
        _check_finite(truth, predicted)
        counted = weights > 0
        truth, predicted, weights = truth[counted], predicted[counted], weights[counted]
    if _has_long_integers(truth) or _has_long_integers(predicted):
        return _long_integer_table(truth, predicted, weights), len(truth)
    return _float_table(truth, predicted, weights), len(truth)


def combine_outputs(scores: Array, multioutput: Any) -> Any:
    """Return the scores of the outputs as they are, or their plain or weighted mean."""
    if multioutput is None or isinstance(multioutput, str):
        if multioutput == "raw_values":
            return scores.copy()
        return scores.item() if len(scores) == 1 else float(scores.mean())
    weights = check_array(multioutput, ensure_2d=False, input_name="multioutput")
    if len(scores) == 1 or weights.shape != scores.shape or weights.sum() == 0:
        raise ValueError(
            f"multioutput={multioutput!r} does not suit {len(scores)} output(s). With several "
            "outputs, give one weight for each, not all zero; with one, leave it out."
        )
    return float(np.average(scores, weights=weights))


def _explained(error: float, deviation: float, force_finite: bool) -> float:
    if deviation > 0:
        return 1 - (error / deviation) * (error / deviation)
    if force_finite:
        return 0.0 if error else 1.0
    return -np.inf if error else np.nan


def _as_array(y: Any) -> Array:
    if type(y) is np.ndarray:
        return y
    is_series = "pandas" in sys.modules and isinstance(y, sys.modules["pandas"].Series)
    return np.asarray(y.values if is_series else y)  # a tenth of the time of asarray(series)


def _check_same_shape(truth: Any, predicted: Any) -> None:
    if truth.shape != predicted.shape:
        raise ValueError(
            f"y_true has shape {truth.shape} and y_pred has shape {predicted.shape}: they have "
            "inconsistent numbers of samples or outputs. Give one prediction for each true value."
        )


def _check_rows(values: Any, name: str) -> None:
    if values.ndim not in (1, 2) or 0 in values.shape:
        raise ValueError(
            f"{name} must be a non-empty list, column or table; it has shape {values.shape}."
        )


def _labels(y: Any, name: str) -> Any:
    """Return one label for each row, or else a dense or CSR matrix of indicators."""
    labels: Any = y if type(y) is np.ndarray or sparse.issparse(y) else _as_array(y)
    _check_rows(labels, name)
    if type(labels) is not np.ndarray:
        labels = sparse.csr_array(check_matrix(labels, Accept(sparse=("csr",)), name))
    elif labels.ndim == 1 or labels.shape[1] == 1:
        return _single_labels(labels.ravel(), name)
    if type_of_target(labels, name) != "multilabel-indicator":
        raise ValueError(
            f"{name} is sparse or has several columns, so it must be a multilabel matrix of 0 and "
            "1. Score multiclass-multioutput or continuous-multioutput targets column by column."
        )
    return labels


def _single_labels(labels: Array, name: str) -> Array:
    if labels.dtype.kind in "OT":
        kinds = set(map(type, labels.tolist()))
        if all(issubclass(kind, str) for kind in kinds):
            return labels
        if all(issubclass(kind, Real | np.bool_) for kind in kinds):
            labels = np.array(labels.tolist())
    if labels.dtype.kind not in "fiubU":
        raise ValueError(
            f"{name} has missing labels, or labels of mixed or unknown type. Use only strings or "
            "only whole numbers."
        )
    if labels.dtype.kind == "f" and not (np.isfinite(labels) & (np.rint(labels) == labels)).all():
        check_matrix(labels[:, None], Accept(), name)
        raise ValueError(
            f"{name} holds continuous values, and accuracy compares class labels. Use a "
            "regression metric such as r2_score, or turn the values into labels."
        )
    return labels


def _numbers(y: Any, name: str) -> Array:
    """Return integers or floats, with one column for each output."""
    values = _as_array(y)
    if values.dtype.kind not in "fiub":
        values = check_array(y, ensure_2d=False, dtype=np.float64, input_name=name)
    _check_rows(values, name)
    return values[:, None] if values.ndim == 1 else values


def _check_finite(truth: Array, predicted: Array) -> None:
    check_matrix(truth, Accept(), "y_true")
    check_matrix(predicted, Accept(), "y_pred")


def _float_table(truth: Array, predicted: Array, weights: Array | None) -> Array:
    truth = truth if truth.dtype in _FLOATS else truth.astype(np.float64)
    predicted = predicted if predicted.dtype in _FLOATS else predicted.astype(np.float64)
    table, is_finite = measure_residuals(truth.T, predicted.T, weights)
    if not is_finite:
        _check_finite(truth, predicted)
    return table


def _has_long_integers(values: Array) -> bool:
    if values.dtype.kind == "f" or values.itemsize < 8:
        return False
    return max(int(values.max()), -int(values.min())) > _LARGEST_EXACT_INTEGER


def _long_integer_table(truth: Array, predicted: Array, weights: Array | None) -> Array:
    """Subtract before rounding to float64, which cannot hold these integers."""
    _check_finite(truth, predicted)
    (high, low), (predicted_high, predicted_low) = _exact_parts(truth), _exact_parts(predicted)
    residuals = (high - predicted_high) + (low - predicted_low)
    offsets = (high - high[0]) + (low - low[0])
    table = _float_table(residuals, np.zeros_like(residuals), weights)
    table[TRUTH_DEVIATION] = _float_table(offsets, offsets, weights)[TRUTH_DEVIATION]
    return table


def _exact_parts(values: Array) -> tuple[Array, Array]:
    """Return two float64 arrays whose sum is exactly the values."""
    low = values % 2048 if _has_long_integers(values) else np.zeros_like(values, np.int8)
    return (values - low).astype(np.float64), low.astype(np.float64)
