"""Naive Bayes for columns that are normal within each class."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from briskit._contract.inputs import Accept, check_features, check_matrix
from briskit._contract.params import NONE, InvalidParameterError, Rule, real
from briskit._engines.bayes.gaussian import (
    Normals,
    add_class_moments,
    gaussian_scorer,
    no_moments,
    pooled_deviations,
)
from briskit._engines.bayes.posterior import JOINT, answer
from briskit._engines.column_sums import HIGH, LOW, column_sums
from briskit._runtime.arrays import Array
from briskit.naive_bayes._base import NUMBERS, _NaiveBayes, logarithm

_FINITE, _UNCHECKED = Accept(), Accept(infinity=True)
_LEAST_DEVIATION = 1 / np.finfo(np.float64).max
_LEAST_SMOOTHING = 1e-100  # a class with one value in a column is then a spike, and not 0 / 0


class GaussianNB(_NaiveBayes):
    """Naive Bayes with a normal distribution for each class and column.

    The answer does not depend on a column's units or offset. A column that is constant in the
    training rows says nothing about the class, and is left out of the probabilities.

    Parameters
    ----------
    priors : array-like of shape (n_classes,), default=None
        The probabilities of the classes. By default, their shares of the training rows.
    var_smoothing : float, default=1e-9
        The share of a column's own spread that is added to its variance in every class. The spread
        is its variance or, if larger, the square of a quarter of its range.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    class_count_ : ndarray of shape (n_classes,)
        The total weight of each class's rows.
    class_prior_ : ndarray of shape (n_classes,)
        The probability of each class.
    theta_ : ndarray of shape (n_classes, n_features)
        The means.
    var_ : ndarray of shape (n_classes, n_features)
        The smoothed variances.
    epsilon_ : float
        What smoothing added to the variances of the widest column.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.naive_bayes import GaussianNB
    >>> X = [[0.010, 9e6], [0.011, 1e6], [0.030, 2e6], [0.031, 7e6]]
    >>> GaussianNB().fit(X, list("aabb")).predict([[0.012, 4e6], [0.029, 9e6]]).tolist()
    ['a', 'b']
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "priors": NONE | NUMBERS,
        "var_smoothing": real(0, ends="[)"),
    }
    _statistics = ("_moments", "_extremes")
    _moments: Array
    _extremes: Array

    def __init__(self, *, priors: Any = None, var_smoothing: float = 1e-9) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing

    def _read(self, X: Any, *, reset: bool) -> Any:
        is_new = reset or type(X) is not np.ndarray
        return check_features(self, X, _FINITE if is_new else _UNCHECKED, reset=reset)

    def _gather(self, X: Any, labels: Array, weights: Array | None, is_first: bool) -> None:
        if not is_first:
            check_matrix(X, _FINITE)
        if weights is not None and not weights.all():
            X, labels, weights = X[weights > 0], labels[weights > 0], weights[weights > 0]
        earlier = no_moments(len(self.classes_), X.shape[1]) if is_first else self._moments
        self._moments = add_class_moments(earlier, X, labels, weights)
        low, high = column_sums(X)[[LOW, HIGH]]
        if not is_first:
            low, high = np.minimum(low, self._extremes[0]), np.maximum(high, self._extremes[1])
        self._extremes = np.array([low, high])

    def _smooth(self) -> None:
        if self.priors is None:
            self.class_prior_ = self.class_count_ / self.class_count_.sum()
        else:
            self.class_prior_ = self._check_priors("priors")
            if not math.isclose(self.class_prior_.sum(), 1, rel_tol=1e-5):
                raise InvalidParameterError(f"The sum of the priors should be 1: {self.priors!r}.")
        # Variance alone would smooth too little where a column is nearly always one value.
        low, high = self._extremes
        pooled = np.maximum(pooled_deviations(self._moments), high / 4 - low / 4)
        widest, self._is_constant = pooled.max(), pooled == 0
        share = math.sqrt(max(self.var_smoothing, _LEAST_SMOOTHING))
        added = share * np.where(self._is_constant, widest or 1.0, pooled)
        self._deviations = np.hypot(self._moments[:, 3], added)
        if self._deviations.min() < _LEAST_DEVIATION:
            raise ValueError(
                f"Column {self._deviations.min(axis=0).argmin()} of X varies so little that "
                "float64 cannot divide by its spread. Multiply it by a large number."
            )
        self.theta_ = self._moments[:, 1].copy()
        with np.errstate(over="ignore", under="ignore"):
            self.var_, self.epsilon_ = self._deviations**2, self.var_smoothing * widest**2

    def _prepare(self) -> tuple[Normals, Array]:
        log_scales = np.log(self._deviations[:, ~self._is_constant] * math.sqrt(2 * math.pi))
        # A class without rows has no distribution, whatever its prior.
        offsets = logarithm(self.class_prior_ * (self.class_count_ > 0)) - log_scales.sum(axis=1)
        return Normals(np.array(self.theta_), ~self._is_constant / self._deviations), offsets

    def _posterior(self, X: Any, prepared: Any, kind: int) -> Array:
        normals, offsets = prepared
        seconds = X.shape[1] * (5e-10 + 2e-10 * len(offsets))
        result, is_finite = answer(gaussian_scorer(X, normals), len(X), seconds, offsets, kind)
        if not is_finite:
            check_matrix(X, _FINITE)
        if kind == JOINT and self._is_constant.any():
            seen, columns = self.class_count_.argmax(), self._is_constant
            deviations = self._deviations[seen, columns]
            z = (X[:, columns] - self.theta_[seen, columns]) / deviations
            result -= (z * z / 2 + np.log(deviations * math.sqrt(2 * math.pi))).sum(axis=1)[:, None]
        return result

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        n_classes, n_columns = len(self.classes_), self.n_features_in_
        return {
            **dict.fromkeys(("theta_", "_deviations"), (n_classes, n_columns)),
            "_moments": (n_classes, 4, n_columns),
            "_extremes": (2, n_columns),
            "_is_constant": (n_columns,),
            "class_prior_": (n_classes,),
        }
