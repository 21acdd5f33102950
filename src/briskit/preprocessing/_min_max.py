"""Scaling into a given range."""

import math
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from briskit._contract.inputs import check_matrix
from briskit._contract.params import BOOLEAN, Rule
from briskit._engines.column_sums import HIGH, LOW, column_sums
from briskit._engines.layout import float_type
from briskit._engines.rescale import UNBOUNDED, column_map, headroom
from briskit._runtime.arrays import Array
from briskit.preprocessing._scaler import EPSILON, _Scaler, contents
from briskit.preprocessing._transformer import DENSE, read_features, refuse_values

_RANGE = Rule(
    "a pair of finite numbers, the smaller first",
    lambda value: (
        isinstance(value, tuple | list)
        and len(value) == 2
        and all(isinstance(end, Real) for end in value)
        and -math.inf < value[0] < value[1] < math.inf
    ),
)


class MinMaxScaler(_Scaler):
    """Shift and scale each column so that its training values span a given range.

    The minimum is subtracted first, in float64, so neither a column's unit nor its offset costs
    digits. A constant column goes to the lower end. NaN is left out of the fit and kept in the
    output.

    Parameters
    ----------
    feature_range : tuple (low, high), default=(0, 1)
        Where each column's minimum and maximum go.
    copy : bool, default=True
        If False, a writable, contiguous float array is overwritten.
    clip : bool, default=False
        Hold new values that fall outside the range to its ends.

    Attributes
    ----------
    data_min_, data_max_, data_range_ : ndarray of shape (n_features,)
        Each column's minimum, maximum and their difference.
    scale_, min_ : ndarray of shape (n_features,)
        The transform is ``X * scale_ + min_``, but for rounding.
    n_samples_seen_ : int
        The number of rows.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if X had names and all were strings.

    Examples
    --------
    >>> MinMaxScaler().fit_transform([[10], [20], [50]]).ravel()
    array([0.  , 0.25, 1.  ])
    """

    _rules: ClassVar = {"feature_range": _RANGE, "copy": BOOLEAN, "clip": BOOLEAN}
    _learned = ("data_min_", "data_max_", "data_range_", "scale_", "min_", "n_samples_seen_")
    data_min_: Array
    data_max_: Array

    def __init__(
        self, feature_range: tuple[float, float] = (0, 1), *, copy: bool = True, clip: bool = False
    ) -> None:
        self.feature_range = feature_range
        self.copy = copy
        self.clip = clip

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's minimum and maximum.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        self._forget()
        return self.partial_fit(X, y)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add rows to those seen so far, with the result of one ``fit`` on them all.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            More training rows.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        self._learn(X)
        return self

    def transform(self, X: Any) -> Any:
        """Return X scaled as the training rows were into ``feature_range``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to scale.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            Of the float type of X, or else float64.
        """
        self._check_fitted()
        return self._scale(read_features(self, X, DENSE, reset=False), X)

    def inverse_transform(self, X: Any) -> Any:
        """Return scaled rows to their original units.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Scaled rows.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            Of the float type of X, or else float64.
        """
        self._check_fitted()
        return self._apply(check_matrix(X, DENSE), X, self.copy, inverse=True)

    def _fit_transform(self, X: Any) -> Any:
        self._forget()
        return self._scale(self._learn(X), X)

    def _learn(self, X: Any) -> Any:
        """Add X to the extremes, and return its checked values."""
        self._check_parameters()
        if sparse.issparse(X):
            raise TypeError(
                "MinMaxScaler would make sparse input dense. Use MaxAbsScaler, or convert X with "
                "X.toarray()."
            )
        n_seen = getattr(self, "n_samples_seen_", 0)
        values = read_features(self, X, DENSE, reset=not n_seen)
        extremes = column_sums(values)[[LOW, HIGH]].astype(float_type(values))
        low, high = extremes
        if not np.isfinite(extremes).all():
            extremes[:, low > high] = np.nan
            if np.isinf(extremes).any():
                refuse_values(X, allow_nan=True)
        if n_seen:
            low, high = np.fmin(low, self.data_min_), np.fmax(high, self.data_max_)
        self.data_min_, self.data_max_, self.n_samples_seen_ = low, high, n_seen + len(values)
        table, self.data_range_, self.scale_, self.min_ = self._derive()
        self._prepared = self._fingerprint(), table
        return values

    def _scale(self, values: Array, X: Any) -> Any:
        ends = self.feature_range
        bounds = (float(ends[0]), float(ends[1])) if self.clip else UNBOUNDED
        return self._apply(values, X, self.copy, False, bounds)

    @np.errstate(over="ignore", invalid="ignore")  # in the attributes; the map has headroom
    def _derive(self) -> tuple[Array, Array, Array, Array]:
        """Return the map, ``data_range_``, ``scale_`` and ``min_`` that the extremes imply."""
        start, end = map(float, self.feature_range)
        data_range = np.subtract(self.data_max_, self.data_min_)
        factor = headroom(np.asarray(self.data_min_, np.float64))
        low, high = self.data_min_ * factor, self.data_max_ * factor
        # A range within the last two bits is rounding, as in 0.1 + 0.2 beside 0.3.
        is_constant = high - low <= 4 * EPSILON * np.abs(low)
        divisor = np.where(is_constant, factor, high - low) / (end - start)
        scale, shift = np.array([factor / divisor, start - low / divisor], data_range.dtype)
        return column_map(factor, low, divisor, start), data_range, scale, shift

    def _fingerprint(self) -> object:
        return contents(self.scale_), contents(self.min_)

    def _build_map(self) -> Array:
        if hasattr(self, "data_min_") and hasattr(self, "data_max_"):
            table, _, scale, shift = self._derive()
            if (contents(scale), contents(shift)) == self._fingerprint():
                return table
        return column_map(self.scale_, 0.0, 1.0, self.min_)

    def _restore(self) -> None:
        super()._restore()
        self._check_loaded(hasattr(self, "min_"), "min_ is missing")
        self._prepare()
