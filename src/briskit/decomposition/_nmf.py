"""Non-negative matrix factorisation."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from briskit._contract.inputs import Accept, check_matrix
from briskit._contract.notices import warn
from briskit._contract.params import BOOLEAN, NONE, VERBOSE, Rule, integer, one_of, real
from briskit._contract.randomness import RANDOM_STATE, draw_seed
from briskit._engines.nmf.descent import descend, descend_rows
from briskit._engines.nmf.multiplicative import multiply
from briskit._engines.nmf.problem import (
    Goal,
    Penalty,
    mean_value,
    random_factors,
    singular_factors,
    stored_values,
)
from briskit._engines.svd.matrix import combine
from briskit._runtime.arrays import Array
from briskit._runtime.blas import serial_blas
from briskit._runtime.memory import require_memory
from briskit._runtime.progress import progress_bar
from briskit.decomposition._non_negative import _NonNegativeModel

_BETAS = {"frobenius": 2.0, "kullback-leibler": 1.0, "itakura-saito": 0.0}
_RANGE = 1e100
_MOST_WIDENED_VALUES = 1 << 18


class NMF(_NonNegativeModel):
    """Find non-negative W and H whose product is close to X.

    The objective is the loss, plus for W the penalty ``n_features * alpha_W * (l1_ratio * sum(W)
    + (1 - l1_ratio) * sum(W**2) / 2)``, and for H the like with ``n_samples * alpha_H``. Without
    penalties, the units of X only scale the result.

    Parameters
    ----------
    n_components : int, "auto" or None, default="auto"
        The rows of H. None is the number of columns, and so is "auto", unless H is given.
    init : {"nndsvd", "nndsvda", "nndsvdar", "random", "custom"}, default=None
        The start: the positive parts of singular vectors, with their zeros kept, or filled with
        each part's mean, or with small random values; random factors; or those given to ``fit``.
        None is "nndsvda", or "random" if X has too few rows or columns for that.
    solver : {"cd", "mu"}, default="cd"
        Accelerated coordinate descent, or multiplicative updates.
    beta_loss : float or {"frobenius", "kullback-leibler", "itakura-saito"}, default="frobenius"
        The beta divergence; the names are 2, 1 and 0. Only "mu" takes others than 2. At 0 or
        below, X must be positive.
    tol : float, default=1e-4
        "cd" stops when the projected gradient falls to this share of the first. "mu" stops when
        ten iterations gain less than this share of the first error.
    max_iter : int, default=200
        The most iterations.
    random_state : int, RandomState or None, default=None
        The seed of the start and of ``shuffle``.
    alpha_W : float, default=0.0
        The weight of the penalty on W.
    alpha_H : float or "same", default="same"
        The weight of the penalty on H.
    l1_ratio : float, default=0.0
        The share of the penalties that is on sums, and makes zeros.
    verbose : int, default=0
        Show a progress bar.
    shuffle : bool, default=False
        "cd" visits the components in a random order.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        H.
    n_components_ : int
        Its rows.
    reconstruction_err_ : float
        The root of twice the loss: for "frobenius", the norm of ``X - W @ H``.
    n_iter_ : int
        The number of iterations.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.decomposition import NMF
    >>> model = NMF(1)
    >>> model.inverse_transform(model.fit_transform([[1, 2], [3, 6]]))
    array([[1., 2.],
           [3., 6.]])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "n_components": integer(1) | one_of("auto") | NONE,
        "init": one_of("nndsvd", "nndsvda", "nndsvdar", "random", "custom") | NONE,
        "solver": one_of("cd", "mu"),
        "beta_loss": one_of(*_BETAS) | real(ends="()"),
        "tol": real(0, ends="[)"),
        "max_iter": integer(1),
        "random_state": RANDOM_STATE,
        "alpha_W": real(0, ends="[)"),
        "alpha_H": real(0, ends="[)") | one_of("same"),
        "l1_ratio": real(0, 1),
        "verbose": VERBOSE,
        "shuffle": BOOLEAN,
    }

    def __init__(
        self,
        n_components: Any = "auto",
        *,
        init: str | None = None,
        solver: str = "cd",
        beta_loss: Any = "frobenius",
        tol: float = 1e-4,
        max_iter: int = 200,
        random_state: Any = None,
        alpha_W: float = 0.0,
        alpha_H: Any = "same",
        l1_ratio: float = 0.0,
        verbose: int = 0,
        shuffle: bool = False,
    ) -> None:
        self.n_components = n_components
        self.init = init
        self.solver = solver
        self.beta_loss = beta_loss
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.alpha_W = alpha_W
        self.alpha_H = alpha_H
        self.l1_ratio = l1_ratio
        self.verbose = verbose
        self.shuffle = shuffle

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Factorise X, ignoring y; params are those of ``fit_transform``."""
        self._fit(X, **params)
        return self

    def fit_transform(self, X: Any, y: Any = None, W: Any = None, H: Any = None) -> Array:
        """Factorise X, ignoring y, and return its W. With ``init="custom"``, start from W and H."""
        return self._fit(X, W, H)

    def transform(self, X: Any) -> Array:
        """Return the rows of W for those of X, with the components fixed."""
        self._check_fitted()
        X, beta, goal = self._problem(X, reset=False)
        Ht, penalty = np.ascontiguousarray(self.components_.T, float), self._penalties(X)[0]
        with serial_blas:
            if self.solver == "cd":
                W, is_converged = descend_rows(X, Ht, penalty, goal, self._shuffler())
            else:
                W = np.full((X.shape[0], Ht.shape[1]), math.sqrt(mean_value(X) / Ht.shape[1]))
                W, *_, is_converged = multiply(
                    X, (W, Ht), (penalty, None), goal, beta, lambda _: None
                )
        return self._finished(W, X.dtype, is_converged=is_converged)

    def inverse_transform(self, X: Any) -> Array:
        """Return the product of X, which is a W, with the components."""
        self._check_fitted()
        if np.ndim(X) == 1:
            return self.inverse_transform(np.asarray(X)[None])[0]
        W = check_matrix(X, Accept(sparse=("csr", "csc")))
        if W.shape[1] != len(self.components_):
            raise ValueError(f"X has {W.shape[1]} columns, for {len(self.components_)} components.")
        return W @ self.components_ if sparse.issparse(W) else combine(W, self.components_, None)

    def _fit(self, X: Any, W: Any = None, H: Any = None) -> Array:
        X, beta, goal = self._problem(X, reset=True)
        dtype = X.dtype
        if isinstance(X, np.ndarray) and X.size < _MOST_WIDENED_VALUES:
            X = X.astype(np.float64, copy=False)  # once, rather than in every product
        if self.solver == "mu" and self.init == "nndsvd":
            warn("solver='mu' cannot change the zeros of init='nndsvd'. Try init='nndsvda'.")
        with (
            serial_blas,
            progress_bar(goal.max_iter, "iterations", show=self.verbose > 0) as advance,
        ):
            task = X, self._start(X, W, H), self._penalties(X), goal
            if self.solver == "cd":
                found = descend(*task, self._shuffler(), advance)
            else:
                found = multiply(*task, beta, advance)
        self.components_, self.n_components_ = found.Ht.T.astype(dtype), found.Ht.shape[1]
        self.reconstruction_err_, self.n_iter_ = math.sqrt(2 * found.loss), found.n_iterations
        return self._finished(found.W, dtype, is_converged=found.is_converged)

    def _problem(self, X: Any, *, reset: bool) -> tuple[Any, float, Goal]:
        self._check_parameters()
        beta = float(_BETAS.get(self.beta_loss, self.beta_loss))
        if self.solver == "cd" and beta != 2:
            raise ValueError(
                f"solver='cd' cannot take beta_loss={self.beta_loss!r}. Use solver='mu'."
            )
        X = self._read(X, reset=reset)
        if beta <= 0 and X.min() == 0:
            raise ValueError(
                f"X contains zeros, where beta_loss={self.beta_loss!r} is infinite. Add a small "
                "value to X, or use a positive beta_loss."
            )
        if beta <= 0 and sparse.issparse(X):
            X = X.toarray()  # it is full, so this is the smaller form
        largest = float(stored_values(X).max(initial=0))
        if largest and not 1 / _RANGE <= largest <= _RANGE:
            raise ValueError(f"The largest value of X, {largest:g}, is out of range. Rescale X.")
        if isinstance(X, np.ndarray) and not (X.flags.forc and X.flags.aligned):
            X = X.copy()
        return X, beta, Goal(int(self.max_iter), float(self.tol))

    def _penalties(self, X: Any) -> tuple[Penalty, Penalty]:
        alpha_H, ratio = (
            self.alpha_W if self.alpha_H == "same" else self.alpha_H,
            float(self.l1_ratio),
        )
        of_w, of_h = X.shape[1] * float(self.alpha_W), X.shape[0] * float(alpha_H)
        return Penalty(of_w * ratio, of_w * (1 - ratio)), Penalty(of_h * ratio, of_h * (1 - ratio))

    def _shuffler(self) -> np.random.Generator | None:
        return np.random.default_rng(draw_seed(self.random_state)) if self.shuffle else None

    def _start(self, X: Any, W: Any, H: Any) -> tuple[Array, Array]:
        count = X.shape[1] if self.n_components in (None, "auto") else int(self.n_components)
        if self.init == "custom":
            W, H = _given_factor(W, "W"), _given_factor(H, "H")
            count = len(H) if self.n_components == "auto" else count
            if (W.shape, H.shape) != ((X.shape[0], count), (count, X.shape[1])):
                raise ValueError(
                    f"W and H have shapes {W.shape} and {H.shape}, which do not make {count} "
                    f"components of X, of shape {X.shape}."
                )
            return np.array(W, float, order="C"), np.array(H.T, float, order="C")
        if W is not None or H is not None:
            warn("W and H are ignored unless init='custom'.", RuntimeWarning)
        n_bytes = 32 * count * (sum(X.shape) + 4 * count)
        require_memory(n_bytes, f"A fit of {count:,} components", "Lower n_components.")
        method = self.init or ("nndsvda" if count <= min(X.shape) else "random")
        if method == "random":
            return random_factors(X, count, check_random_state(self.random_state))
        if count > min(X.shape):
            raise ValueError(
                f"init={method!r} gives at most {min(X.shape)} components of X, of shape "
                f"{X.shape}. Lower n_components, or use init='random'."
            )
        return singular_factors(X, count, method, draw_seed(self.random_state))

    def _finished(self, W: Array, dtype: Any, *, is_converged: bool) -> Array:
        if not np.isfinite(W).all():
            raise ValueError(f"Powers of X overflow under beta_loss={self.beta_loss!r}. Rescale X.")
        if self.tol > 0 and not is_converged:
            warn(
                f"NMF has not converged after max_iter={self.max_iter} iterations. Raise it.",
                ConvergenceWarning,
            )
        return np.ascontiguousarray(W, dtype)

    def _restore(self) -> None:
        is_whole = self.components_.shape == (self.n_components_, self.n_features_in_)
        self._check_loaded(is_whole, "it lacks some components")


def _given_factor(factor: Any, name: str) -> Array:
    if factor is None:
        raise ValueError(f"init='custom' needs {name} to be given to fit.")
    factor = check_matrix(factor, Accept(), name)
    if factor.min() < 0 or not factor.any():
        raise ValueError(f"{name} must have no negative values, and some that are not 0.")
    return factor
