"""What the regressors share."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import DataConversionWarning

from briskit._contract.linear import LinearModel
from briskit._contract.notices import warn
from briskit._contract.params import InvalidParameterError
from briskit._contract.scoring import Regressor
from briskit._contract.targets import check_numeric_targets
from briskit._engines.linear.regression import Regression
from briskit._runtime.arrays import Array


class Training(NamedTuple):
    """Checked training data."""

    regression: Regression
    is_vector: bool
    """Whether y had one dimension."""


class _Regressor(Regressor, LinearModel):
    """A linear model of numbers."""

    fit_intercept: bool
    _takes_many_targets = True

    def predict(self, X: Any) -> Array:
        """Return ``X @ coef_.T + intercept_``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
            The predictions, in float64.
        """
        return self._outputs(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._takes_many_targets
        return tags

    def _read(self, X: Any, y: Any, sample_weight: Any, *, reset: bool = True) -> Training:
        rows, weights = self._read_rows(X, sample_weight, reset=reset)
        targets = check_numeric_targets(self, y, rows.shape[0])
        if targets.ndim == 2 and not self._takes_many_targets:
            if targets.shape[1] > 1:
                raise ValueError(
                    f"y should be a 1d array, but it has shape {targets.shape}. For several "
                    "targets, use MultiOutputRegressor or a multi-task model."
                )
            message = "A column-vector y was passed when a 1d array was expected; pass y.ravel()."
            warn(message, DataConversionWarning)
            targets = targets[:, 0]
        table = np.asarray(targets.reshape(len(targets), -1), np.float64, order="C")
        return Training(Regression(rows, table, weights, self.fit_intercept), targets.ndim == 1)

    def _keep(self, coef: Array, intercept: Array, is_vector: bool) -> None:
        """Record a column of coefficients for each target. Those of a lone target lie flat."""
        self.coef_ = np.ascontiguousarray(coef[:, 0] if coef.shape[1] == 1 else coef.T)
        self.intercept_ = intercept[0] if is_vector else intercept
        if not self.fit_intercept:
            self.intercept_ = 0.0


def as_penalties(values: Any, name: str) -> Array:
    """Return a number or a list of numbers as a vector, all finite and at least 0."""
    is_text = np.asarray(values).dtype.kind in "US"
    penalties = np.asarray([] if is_text else values, np.float64).ravel()
    if not (len(penalties) and penalties.min() >= 0 and penalties.max() < np.inf):
        raise InvalidParameterError(f"{name}={values!r} must hold finite numbers of at least 0.")
    return penalties


def check_start(values: Any, shape: tuple[int, ...], name: str) -> Array:
    """Return a first model's numbers, which are 0 if none are given. Axes of 1 do not matter."""
    start = np.zeros(shape) if values is None else np.array(values, np.float64)
    if start.squeeze().shape != tuple(n for n in shape if n != 1) or not np.isfinite(start).all():
        raise ValueError(
            f"Provided {name} does not match dataset: it must hold finite numbers in the shape "
            f"{shape}, and has shape {start.shape}."
        )
    return start.reshape(shape)
