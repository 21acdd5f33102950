"""The coefficients of the Lasso and the elastic net along a path of penalties."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from briskit._contract.inputs import Accept, check_matrix, check_weights
from briskit._contract.linear import naming_bad_values
from briskit._contract.notices import warn
from briskit._contract.params import NONE, check_parameters, integer, one_of
from briskit._contract.targets import check_numeric_targets
from briskit._engines.linear.elastic_net import NetFit, NetSolver, strongest_pull
from briskit._engines.linear.multi_task import MultiTaskSolver
from briskit._engines.linear.regression import Regression
from briskit._runtime.arrays import Array
from briskit._runtime.blas import serial_blas
from briskit._runtime.progress import progress_bar
from briskit.linear_model._base import as_penalties, check_start
from briskit.linear_model._rules import NON_NEGATIVE, NUMBERS, POSITIVE, SHARE

_OPTIONS: dict[str, Any] = {"tol": 1e-4, "max_iter": 1000, "sample_weight": None}
_ROUTES = {"random_state", "selection", "do_screening"}
_RULES = {
    "l1_ratio": SHARE,
    "eps": POSITIVE,
    "alphas": integer(1) | NUMBERS | one_of("warn") | NONE,
    "n_alphas": integer(1) | one_of("deprecated"),
    "tol": NON_NEGATIVE,
    "max_iter": integer(1),
}


def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: Any = "deprecated",
    alphas: Any = "warn",
    precompute: Any = "auto",
    Xy: Any = None,
    copy_X: bool = True,
    coef_init: Any = None,
    verbose: int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    check_input: bool = True,
    **params: Any,
) -> tuple[Any, ...]:
    """Fit :class:`ElasticNet` without an intercept, under one ``alpha`` after another.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The training rows.
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
        Their targets. Several share their columns: the L1 penalty is then on the length of each
        column's coefficients.
    l1_ratio : float, default=0.5
        The L1 penalty's share.
    eps : float, default=1e-3
        The smallest ``alpha`` of an automatic path, as a share of the largest.
    n_alphas : int, default="deprecated"
        The older spelling of an integer ``alphas``.
    alphas : int or array-like, default="warn"
        The penalties, or their number. By default, 100 down from the one that zeroes all.
    precompute, Xy, copy_X, check_input
        Have no effect: the route is chosen from the data, and X is checked and left alone.
    coef_init : array-like of shape (n_features,) or (n_targets, n_features), default=None
        The coefficients to start from.
    verbose : int, default=False
        Above 0, show a progress bar.
    return_n_iter : bool, default=False
        Also return the epochs of each fit.
    positive : bool, default=False
        Keep every coefficient at 0 or above. Needs a 1-D y.
    **params : dict
        ``tol``, ``max_iter`` and ``sample_weight``, as for :class:`ElasticNet`.

    Returns
    -------
    alphas : ndarray of shape (n_alphas,)
        In falling order.
    coefs : ndarray of shape (n_features, n_alphas) or (n_targets, n_features, n_alphas)
        The coefficients.
    dual_gaps : ndarray of shape (n_alphas,)
        How far each objective may lie above its minimum.
    n_iters : list of int
        Only with ``return_n_iter``.

    Examples
    --------
    >>> from briskit.linear_model import enet_path
    >>> enet_path([[1], [-1]], [3, -3], alphas=[6, 2])[1]
    array([[0., 1.]])
    """
    if strangers := set(params) - set(_OPTIONS) - _ROUTES:
        raise ValueError(f"Unexpected parameters in params: {sorted(strangers)}.")
    options = _OPTIONS | params
    given = {"l1_ratio": l1_ratio, "eps": eps, "alphas": alphas, "n_alphas": n_alphas}
    check_parameters("enet_path", _RULES, options | given)
    if alphas is None or isinstance(alphas, str):
        alphas = 100 if n_alphas == "deprecated" else n_alphas
    rows = check_matrix(X, Accept(sparse=("csr", "csc")))
    targets = check_numeric_targets(enet_path, y, rows.shape[0]).astype(np.float64)
    weights = check_weights(options["sample_weight"], len(targets))
    regression = Regression(rows, targets.reshape(len(targets), -1), weights, False)
    start = check_start(coef_init, (*targets.shape[1:], rows.shape[1]), "coef_init")
    if positive and targets.ndim == 2:
        raise ValueError("positive=True is not allowed for multi-output y; pass one target.")
    with naming_bad_values(X), serial_blas:
        alphas = penalty_grid(regression, alphas, l1_ratio, eps, positive)
        solver: NetSolver | MultiTaskSolver
        if targets.ndim == 1:
            solver = NetSolver(regression, 0, positive, len(alphas), start, is_path=True)
        else:
            solver = MultiTaskSolver(regression, start)
        fits = []
        with progress_bar(len(alphas), "path", show=verbose > 0) as advance:
            for fit in follow_path(solver, alphas, l1_ratio, options["tol"], options["max_iter"]):
                fits.append(fit)
                advance(1)
    if not all(fit.converged for fit in fits):
        warn("Some fits of the path did not converge. Raise max_iter or tol.", ConvergenceWarning)
    coefs, _, gaps, n_iters, _ = zip(*fits, strict=True)
    return (alphas, np.stack(coefs, axis=-1), np.array(gaps), list(n_iters))[: 3 + return_n_iter]


def lasso_path(
    X: Any,
    y: Any,
    *,
    eps: float = 1e-3,
    n_alphas: Any = "deprecated",
    alphas: Any = "warn",
    precompute: Any = "auto",
    Xy: Any = None,
    copy_X: bool = True,
    coef_init: Any = None,
    verbose: int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    **params: Any,
) -> tuple[Any, ...]:
    """Fit :class:`Lasso` without an intercept, under one ``alpha`` after another.

    Parameters
    ----------
    X, y, eps, n_alphas, alphas, precompute, Xy, copy_X, coef_init, verbose
        As for :func:`enet_path`.
    return_n_iter, positive, **params
        Likewise.

    Returns
    -------
    tuple
        That of :func:`enet_path`, with ``l1_ratio=1``.

    Examples
    --------
    >>> from briskit.linear_model import lasso_path
    >>> lasso_path([[1], [-1]], [3, -3], alphas=[3, 2, 1])[1]
    array([[0., 1., 2.]])
    """
    grid = {"eps": eps, "n_alphas": n_alphas, "alphas": alphas}
    options = {"coef_init": coef_init, "verbose": verbose, "return_n_iter": return_n_iter}
    return enet_path(X, y, l1_ratio=1.0, positive=positive, **grid, **options, **params)


def penalty_grid(
    regression: Regression, alphas: Any, l1_ratio: float, eps: float, positive: bool
) -> Array:
    """Return the given penalties, or that many from the one that zeroes all, in falling order."""
    if not isinstance(alphas, Integral):
        return np.sort(as_penalties(alphas, "alphas"))[::-1].copy()
    if l1_ratio == 0:
        raise ValueError(
            "Automatic alpha grid generation is not supported for l1_ratio=0, since no alpha "
            "zeroes the coefficients. List the alphas, or use RidgeCV."
        )
    # If no column pulls at all, every penalty gives the same model.
    largest = strongest_pull(regression, positive, int(alphas)) / l1_ratio
    return largest * np.geomspace(1, eps, int(alphas)) if largest else np.full(int(alphas), 1e-15)


def follow_path(
    solver: NetSolver | MultiTaskSolver, alphas: Array, l1_ratio: float, tol: float, max_iter: int
) -> Iterator[NetFit]:
    """Yield the solution under each penalty."""
    for alpha in alphas.tolist():
        yield solver.solve(alpha * l1_ratio, alpha * (1 - l1_ratio), tol, max_iter)
