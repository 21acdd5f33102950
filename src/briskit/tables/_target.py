"""Regression on a target in standard units."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone

from briskit._contract.estimator import Estimator
from briskit._contract.scoring import Regressor
from briskit._runtime.arrays import Array


class ScaledTarget(Regressor, Estimator):
    """Fit a regressor whose defaults assume a target of mean 0 and deviation 1.

    Parameters
    ----------
    regressor : estimator
        It is cloned, and fitted to the standardised target.

    Examples
    --------
    >>> from briskit.svm import SVR
    >>> ScaledTarget(SVR()).fit([[0], [1]], [1e6, 3e6]).predict([[0.5]]).round(-3)
    array([2000000.])
    """

    def __init__(self, regressor: Any) -> None:
        self.regressor = regressor

    def fit(self, X: Any, y: Any) -> Self:
        """Fit a clone of the regressor to X and the standardised y."""
        self.mean_, self.scale_ = float(np.mean(y)), float(np.std(y)) or 1.0
        self.regressor_ = clone(self.regressor).fit(X, (np.asarray(y) - self.mean_) / self.scale_)
        return self

    def predict(self, X: Any) -> Array:
        """Return the predictions for X, in the target's own units."""
        self._check_fitted()
        return self.regressor_.predict(X) * self.scale_ + self.mean_
