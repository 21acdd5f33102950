"""Scaling to mean 0 and variance 1."""

from typing import Any, ClassVar, Self

import numpy as np

from briskit._contract.inputs import Accept, check_matrix, check_weights
from briskit._contract.params import BOOLEAN
from briskit._engines.moments import ColumnMoments, column_moments, merge_moments
from briskit._engines.rescale import column_map, headroom
from briskit._runtime.arrays import Array
from briskit.preprocessing._scaler import EPSILON, _Scaler, contents
from briskit.preprocessing._transformer import CSR, CSR_OR_CSC, read_features, refuse_values


class StandardScaler(_Scaler):
    """Shift each column to mean 0 and scale it to variance 1.

    Sums are taken in float64 about a value of the column, so neither its unit nor its offset
    costs digits. NaN is left out of the statistics and kept in the output.

    Parameters
    ----------
    copy : bool, default=True
        If False, a writable, contiguous float array or CSR matrix is overwritten.
    with_mean : bool, default=True
        Subtract the mean. Sparse input needs False, as it would otherwise become dense.
    with_std : bool, default=True
        Divide by the standard deviation.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,) or None
        None if both ``with_mean`` and ``with_std`` are False.
    var_ : ndarray of shape (n_features,) or None
        The population variance. None without ``with_std``.
    scale_ : ndarray of shape (n_features,) or None
        The standard deviation, or 1 for a column that varies by no more than the last bit of its
        mean. None without ``with_std``.
    n_samples_seen_ : float or ndarray of shape (n_features,)
        The number of rows, or their total weight; one for each column if NaN makes them differ.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if X had names and all were strings.

    Examples
    --------
    >>> StandardScaler().fit_transform([[1, 500], [3, 100]])
    array([[-1.,  1.],
           [ 1., -1.]])
    """

    _rules: ClassVar = dict.fromkeys(("copy", "with_mean", "with_std"), BOOLEAN)
    _learned = ("mean_", "var_", "scale_", "n_samples_seen_", "_moments")
    _moments: Array | None = None

    def __init__(self, *, copy: bool = True, with_mean: bool = True, with_std: bool = True) -> None:
        self.copy = copy
        self.with_mean = with_mean
        self.with_std = with_std

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn each column's mean and variance.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. A row of weight 0 has no effect.

        Returns
        -------
        self
        """
        self._forget()
        return self.partial_fit(X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to those seen so far, with the result of one ``fit`` on them all.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            More training rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        self
        """
        self._learn(X, sample_weight)
        return self

    def transform(self, X: Any, copy: bool | None = None) -> Any:
        """Return X with the means subtracted and the result divided by ``scale_``.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows to scale.
        copy : bool, default=None
            Overrides the parameter ``copy``.

        Returns
        -------
        ndarray or CSR matrix of shape (n_samples, n_features)
            Of the float type of X, or else float64.
        """
        self._check_fitted()
        values = read_features(self, X, CSR, reset=False)
        self._check_centring(values)
        return self._apply(values, X, self.copy if copy is None else copy)

    def inverse_transform(self, X: Any, copy: bool | None = None) -> Any:
        """Return scaled rows to their original units.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Scaled rows.
        copy : bool, default=None
            Overrides the parameter ``copy``.

        Returns
        -------
        ndarray or CSR matrix of shape (n_samples, n_features)
            Of the float type of X, or else float64.
        """
        self._check_fitted()
        values = check_matrix(X, CSR)
        self._check_centring(values)
        return self._apply(values, X, self.copy if copy is None else copy, inverse=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = not self.with_mean
        return tags

    def _fit_transform(self, X: Any, sample_weight: Any = None) -> Any:
        self._forget()
        values = self._learn(X, sample_weight)
        return self._apply(values if type(values) is np.ndarray else values.tocsr(), X, self.copy)

    def _learn(self, X: Any, sample_weight: Any) -> Any:
        """Add X to the moments, and return its checked values."""
        self._check_parameters()
        values = read_features(self, X, CSR_OR_CSC, reset=self._moments is None)
        self._check_centring(values)
        weights = check_weights(sample_weight, values.shape[0])
        if weights is not None and not weights.all():  # the engine does not look at such rows
            check_matrix(X, Accept(sparse=CSR_OR_CSC.sparse, nan=True))
        moments = column_moments(values, weights)
        if np.isinf(moments.deviation).any():
            refuse_values(X, allow_nan=True)
        if self._moments is not None:
            moments = merge_moments(ColumnMoments(*self._moments), moments)
        self._publish(moments)
        return values

    def _check_centring(self, values: Any) -> None:
        if self.with_mean and type(values) is not np.ndarray:
            raise ValueError(
                "Subtracting the mean would make a sparse matrix dense. Pass with_mean=False, or "
                "convert X with X.toarray()."
            )

    def _publish(self, moments: ColumnMoments) -> None:
        weight, mean, _, deviation = moments
        self._moments = np.array(moments)
        self.n_samples_seen_ = weight[0] if (weight == weight[0]).all() else weight
        self.mean_ = mean if self.with_mean or self.with_std else None
        self.var_ = self.scale_ = None
        if self.with_std:
            with np.errstate(over="ignore", under="ignore"):
                self.var_ = deviation * deviation
            # A spread within the mean's last bit is rounding, as in 0.1 + 0.2 beside 0.3.
            self.scale_ = np.where(deviation <= EPSILON * np.abs(mean), 1.0, deviation)
        self._prepare()

    def _fingerprint(self) -> object:
        return self.with_mean and contents(self.mean_), self.with_std and contents(self.scale_)

    def _build_map(self) -> Array:
        scale: Any = self.scale_ if self.with_std else 1.0
        if scale is None or (self.with_mean and self.mean_ is None):
            raise ValueError("with_mean or with_std was switched on after fitting. Fit again.")
        if not self.with_mean:
            return column_map(1.0, 0.0, scale, 0.0)
        mean, offset = np.asarray(self.mean_, np.float64), 0.0
        if self._moments is not None and mean.tobytes() == self._moments[1].tobytes():
            _, _, remainder, deviation = self._moments
            # Ordinary columns go without, and so give exactly (X - mean_) / scale_.
            offset = -remainder * (np.abs(remainder) > 64 * EPSILON * deviation) / scale
        factor = headroom(mean)
        return column_map(factor, mean * factor, scale * factor, offset)

    def _restore(self) -> None:
        super()._restore()
        if self._moments is not None:
            is_whole = np.shape(self._moments) == (4, self.n_features_in_)
            self._check_loaded(is_whole, "its moments are incomplete")
        if not ((self.with_std and self.scale_ is None) or (self.with_mean and self.mean_ is None)):
            self._prepare()
