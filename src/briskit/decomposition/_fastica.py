"""Independent component analysis."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from briskit._contract.inputs import Accept, check_matrix
from briskit._contract.linear import naming_bad_values
from briskit._contract.notices import warn
from briskit._contract.params import (
    ARRAY,
    CALLABLE,
    NONE,
    Rule,
    instance_of,
    integer,
    one_of,
    real,
)
from briskit._contract.randomness import RANDOM_STATE
from briskit._engines.ica.contrasts import CONTRASTS, compiled_contrast, custom_contrast
from briskit._engines.ica.fixed_point import unmix_in_turn, unmix_together
from briskit._engines.svd.direct import gram_axes
from briskit._engines.svd.matrix import Table, combine
from briskit._engines.svd.remainder import find_varying
from briskit._runtime.arrays import Array
from briskit._runtime.blas import serial_blas
from briskit.decomposition._linear_map import _LinearMap

_FALSE = Rule("False", lambda value: value is False or value is np.False_)


class FastICA(_LinearMap):
    """Unmix the columns into sources that are as far from Gaussian, so as independent, as can be.

    Parameters
    ----------
    n_components : int, default=None
        The number of sources, at most ``min(n_samples, n_features)``, which None stands for. Those
        beyond the rank of X are 0, with a warning.
    algorithm : {"parallel", "deflation"}, default="parallel"
        Find the sources together, or one after another.
    whiten : {"unit-variance", "arbitrary-variance"} or False, default="unit-variance"
        Give each source a variance of 1, or a length of 1. False takes X to be white already.
    fun : {"logcosh", "exp", "cube"} or callable, default="logcosh"
        The contrast. A callable takes projections and returns the contrast's derivative at them,
        and the mean of its second derivative over the last axis.
    fun_args : dict, default=None
        Keywords for a callable, or for "logcosh" an "alpha" between 1 and 2.
    max_iter : int, default=200
        The most steps, for each source under "deflation".
    tol : float, default=1e-4
        Stop when each direction's cosine with its last is within this of 1.
    w_init : array-like of shape (n_components, n_components), default=None
        The unmixing of whitened rows to start from. None draws one.
    whiten_solver : {"svd", "eigh"}, default="svd"
        Both mean PCA's "covariance_eigh", which is as accurate as an SVD.
    random_state : int, RandomState or None, default=None
        Seeds the start, which is the one that scikit-learn draws.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The map from centred rows to sources.
    mixing_ : ndarray of shape (n_features, n_components)
        Its pseudo-inverse.
    mean_ : ndarray of shape (n_features,)
        In float64. Only if ``whiten`` is set.
    whitening_ : ndarray of shape (n_components, n_features)
        The map to principal components of length 1. Only if ``whiten`` is set.
    n_iter_ : int
        The number of steps, or under "deflation" the most that a source took.

    Examples
    --------
    >>> import numpy as np
    >>> sources = np.random.default_rng(0).uniform(-1, 1, (5000, 2))
    >>> found = FastICA(random_state=0).fit_transform(sources @ [[1, 1], [0.5, 2]])
    >>> np.abs(np.corrcoef(found.T, sources.T)[:2, 2:]).max(axis=1).round(2)
    array([1., 1.])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "n_components": NONE | integer(1),
        "algorithm": one_of("parallel", "deflation"),
        "whiten": one_of("unit-variance", "arbitrary-variance") | _FALSE,
        "fun": one_of(*CONTRASTS) | CALLABLE,
        "fun_args": NONE | instance_of(dict, "a dict"),
        "max_iter": integer(1),
        "tol": real(0, math.inf, "[)"),
        "w_init": NONE | ARRAY,
        "whiten_solver": one_of("svd", "eigh"),
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        n_components: int | None = None,
        *,
        algorithm: str = "parallel",
        whiten: str | bool = "unit-variance",
        fun: str | Callable[..., Any] = "logcosh",
        fun_args: dict[str, Any] | None = None,
        max_iter: int = 200,
        tol: float = 1e-4,
        w_init: Any = None,
        whiten_solver: str = "svd",
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.whiten = whiten
        self.fun = fun
        self.fun_args = fun_args
        self.max_iter = max_iter
        self.tol = tol
        self.w_init = w_init
        self.whiten_solver = whiten_solver
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the unmixing of X; y is ignored."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit to X and return its sources; y is ignored."""
        return self._transform(self._fit(X), X)

    def transform(self, X: Any, copy: bool = True) -> Array:
        """Return the sources of the rows of X, which is left as it is whatever copy says."""
        return self._transform(self._read(X), X)

    def inverse_transform(self, X: Any, copy: bool = True) -> Array:
        """Return the mixture of the sources X, which is left as it is whatever copy says."""
        return combine(self._read_scores(X), self.mixing_.T, vars(self).get("mean_"))

    def _transform(self, rows: Array, X: Any) -> Array:
        mean = vars(self).get("mean_")
        return self._project(rows, X, mean, self.components_, is_near=self._is_near)

    def _fit(self, X: Any) -> Array:
        rows = self._read_training(X)
        if len(rows) < 2:
            raise ValueError("FastICA needs at least 2 rows, but X has 1 sample.")
        start = self._start(self._count(rows))
        if self.whiten:
            with naming_bad_values(X):
                self._fit_whitened(Table(rows, centre=True), start)
            return rows
        check_matrix(X, Accept())
        self.components_ = self._unmix(rows, None, None, start).astype(rows.dtype)
        self.mixing_, self._is_near = self.components_.T.copy(), True
        for name in "mean_", "whitening_":
            self.__dict__.pop(name, None)
        return rows

    def _fit_whitened(self, table: Table, start: Array) -> None:
        rows, count = table.X, len(start)
        axes = gram_axes(table, count)
        varies = find_varying(table, axes, count)
        rank, root = int(varies.sum()), math.sqrt(len(rows))
        if rank < count:
            warn(f"X varies in only {rank} directions, so the last {count - rank} sources are 0.")
        # These are scikit-learn's signs, so that one start leads to the same sources in both.
        lengths = (axes.values * np.where(axes.vectors[:, 0] < 0, -1, 1))[varies, None]
        whitening, colouring = np.zeros((2, count, rows.shape[1]))
        whitening[:rank] = axes.vectors[varies] / lengths
        colouring[:rank] = axes.vectors[varies] * lengths
        rotation, self.n_iter_ = np.eye(count), 0
        if rank:
            to_white = (whitening[:rank] * root).astype(rows.dtype)
            rotation[:rank, :rank] = self._unmix(rows, table.mean, to_white, start[:rank, :rank])
        gain = root if self.whiten == "unit-variance" else 1.0
        with serial_blas:
            self.components_ = (gain * rotation @ whitening).astype(rows.dtype)
            self.mixing_ = (colouring.T @ rotation.T / gain).astype(rows.dtype)
        self.whitening_, self.mean_ = whitening.astype(rows.dtype), table.mean
        self._is_near = table.is_near

    def _count(self, rows: Array) -> int:
        if not self.whiten:
            if self.n_components is not None:
                warn("Ignoring n_components with whiten=False.")
            return rows.shape[1]
        most = min(rows.shape)
        if self.n_components is not None and self.n_components > most:
            warn(f"n_components is too large for X of shape {rows.shape}, so {most} are found.")
        return min(int(self.n_components or most), most)

    def _start(self, count: int) -> Array:
        if self.w_init is None:
            return check_random_state(self.random_state).normal(size=(count, count))
        start = np.array(self.w_init, np.float64)
        if start.shape != (count, count) or not np.isfinite(start).all():
            raise ValueError(
                f"w_init must hold finite numbers in the shape {(count, count)}; its shape is "
                f"{start.shape}."
            )
        return start

    def _unmix(
        self, rows: Array, mean: Array | None, to_white: Array | None, start: Array
    ) -> Array:
        arguments, in_turn = self.fun_args or {}, self.algorithm == "deflation"
        with serial_blas:
            if callable(self.fun):
                function = partial(self.fun, **arguments)
                contrast = custom_contrast(rows, mean, to_white, function, is_flat=in_turn)
            else:
                alpha = arguments.get("alpha", 1.0)
                if not real(1, 2).accepts(alpha):
                    raise ValueError(f"fun_args has alpha={alpha!r}, but alpha must be in [1, 2].")
                contrast = compiled_contrast(rows, mean, to_white, self.fun, alpha)
            unmix = unmix_in_turn if in_turn else unmix_together
            rotation, self.n_iter_, converged = unmix(contrast, start, self.tol, self.max_iter)
        if not converged:
            warn(
                f"FastICA did not converge in max_iter={self.max_iter} steps. Raise max_iter or "
                "tol, or ask for fewer components: Gaussian sources cannot be told apart.",
                ConvergenceWarning,
            )
        return rotation

    def _restore(self) -> None:
        super()._restore()
        shape = self.components_.shape
        self._check_loaded(self.mixing_.shape == shape[::-1], "mixing_ does not match components_")
        if "mean_" in vars(self):
            self._check_loaded(self.mean_.shape == shape[1:], "mean_ does not match components_")
