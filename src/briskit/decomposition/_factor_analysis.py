"""Factor analysis."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from briskit._contract.linear import naming_bad_values
from briskit._contract.notices import warn
from briskit._contract.params import ARRAY, BOOLEAN, NONE, Rule, integer, one_of, real
from briskit._contract.randomness import RANDOM_STATE, draw_seed
from briskit._engines.factors.likelihood import Settings, fit_factors
from briskit._engines.factors.rotation import rotate
from briskit._engines.svd.matrix import Table
from briskit._runtime.arrays import Array
from briskit._runtime.blas import serial_blas
from briskit.decomposition._gaussian import Ellipsoid, _GaussianMap


class FactorAnalysis(_GaussianMap):
    """Explain the columns' correlations by a few Gaussian factors, plus each column's own noise.

    The fit maximises the likelihood, and does not depend on the columns' units. A tall table is
    read once, for its correlation matrix.

    Parameters
    ----------
    n_components : int, default=None
        The number of factors, at most ``min(n_samples, n_features)``, which None stands for.
    tol : float, default=0.01
        Stop when a step and its extrapolation add less to the log-likelihood of all the rows.
    copy : bool, default=True
        Has no effect, because X is never overwritten.
    max_iter : int, default=1000
        The most steps.
    noise_variance_init : array-like of shape (n_features,), default=None
        The noise to start from. None takes each column's variance.
    svd_method : {"randomized", "lapack"}, default="randomized"
        With many more columns than factors, "randomized" refines the last step's eigenvectors.
        Otherwise, and with "lapack", each step computes them exactly.
    iterated_power : int, default=3
        The power iterations in each step of "randomized"; there is at least one.
    rotation : {"varimax", "quartimax"}, default=None
        Turn the factors so that each loads on few columns, or each column on few factors.
    random_state : int, RandomState or None, default=0
        Seeds "randomized".

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The loadings.
    noise_variance_, mean_ : ndarray of shape (n_features,)
        Each column's own variance, which is at least 1e-8 of its whole, and its mean.
    loglike_ : list of float
        The log-likelihood of the training rows after each step.
    n_iter_ : int
        The number of steps.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(9000, 1)) * [3, 2, 1] + rng.normal(size=(9000, 3))
    >>> FactorAnalysis(1).fit(X).components_.round(1)
    array([[3., 2., 1.]])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "n_components": NONE | integer(0),
        "tol": real(0, math.inf, "[)"),
        "copy": BOOLEAN,
        "max_iter": integer(1),
        "noise_variance_init": NONE | ARRAY,
        "svd_method": one_of("randomized", "lapack"),
        "iterated_power": integer(0),
        "rotation": NONE | one_of("varimax", "quartimax"),
        "random_state": RANDOM_STATE,
    }
    _per_feature = ("mean_", "noise_variance_")

    def __init__(
        self,
        n_components: int | None = None,
        *,
        tol: float = 1e-2,
        copy: bool = True,
        max_iter: int = 1000,
        noise_variance_init: Any = None,
        svd_method: str = "randomized",
        iterated_power: int = 3,
        rotation: str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.tol = tol
        self.copy = copy
        self.max_iter = max_iter
        self.noise_variance_init = noise_variance_init
        self.svd_method = svd_method
        self.iterated_power = iterated_power
        self.rotation = rotation
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the loadings and the noise of X; y is ignored."""
        table = Table(self._read_training(X), centre=True)
        most = min(table.X.shape)
        settings = Settings(
            most if self.n_components is None else min(int(self.n_components), most),
            self.tol,
            self.max_iter,
            self.iterated_power if self.svd_method == "randomized" else None,
            draw_seed(self.random_state),
        )
        with naming_bad_values(X):
            loadings, noise, history, converged = fit_factors(table, self._start(), settings)
        if not converged:
            message = f"FactorAnalysis did not converge in max_iter={self.max_iter} steps."
            warn(f"{message} Raise max_iter or tol.", ConvergenceWarning)
        if self.rotation is not None:
            loadings = rotate(loadings, varimax=self.rotation == "varimax")
        self.components_, self.noise_variance_, self.mean_ = loadings, noise, table.mean
        self.loglike_, self.n_iter_, self._is_near = history, len(history), table.is_near
        units, turn, sizes, axes = self._in_noise_units()
        with serial_blas:
            self._posterior = turn * (sizes / (1 + sizes**2)) @ axes / units
        return self

    def transform(self, X: Any) -> Array:
        """Return the expected value of the factors, given each row of X."""
        return self._project(self._read(X), X, self.mean_, self._posterior, is_near=self._is_near)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags

    def _start(self) -> Array | None:
        if self.noise_variance_init is None:
            return None
        start = np.asarray(self.noise_variance_init, np.float64)
        if start.shape != (self.n_features_in_,) or not (np.isfinite(start) & (start >= 0)).all():
            raise ValueError(
                f"noise_variance_init must hold a finite, non-negative variance for each of the "
                f"{self.n_features_in_} columns; its shape is {start.shape}."
            )
        return start

    def _restore(self) -> None:
        super()._restore()
        self._check_loaded(self._posterior.shape == self.components_.shape, "factors are missing")

    def _in_noise_units(self) -> tuple[Array, Array, Array, Array]:
        """Return each column's noise deviation, and the SVD of the loadings in those units."""
        units = np.sqrt(self.noise_variance_)
        with serial_blas:
            axes, sizes, turn = np.linalg.svd((self.components_ / units).T, full_matrices=False)
        return units, turn.T, sizes, axes.T

    def _ellipsoid(self) -> Ellipsoid:
        units, _, sizes, axes = self._in_noise_units()
        return Ellipsoid(units, axes, 1 + sizes**2, 1.0)
