"""Compiles the routes that only large or ill-conditioned inputs reach."""

from typing import Any

import numpy as np
from scipy import sparse

from briskit._engines.layout import by_rows
from briskit._engines.linear.conjugate import ConjugateGradients
from briskit._engines.linear.elastic_net import NetSolver
from briskit._engines.linear.finite_newton import search_hinges
from briskit._engines.linear.least_squares import RidgeSolver
from briskit._engines.linear.losses import HINGE, LOGISTIC, Loss
from briskit._engines.linear.minimiser import Minimiser, Problem
from briskit._engines.linear.multi_task import MultiTaskSolver
from briskit._engines.linear.objective import Stopping
from briskit._engines.linear.prediction import linear_values
from briskit._engines.linear.regression import Regression
from briskit._engines.linear.row_products import dense_row_products
from briskit._engines.linear.stochastic import GRADIENT, Epochs, Steps, StochasticDescent, Targets


def warm_up_least_squares() -> None:
    """Compile refinement, working sets and the multi-task descent."""
    for X in _sparse_rows(2000, 20), _dense_rows(np.float64), _dense_rows(np.float32):
        twins = (np if isinstance(X, np.ndarray) else sparse).hstack([X[:, :5]] * 2)
        RidgeSolver(_regression(twins)).solve(1e-6, 1e-4, None)
    for X in _sparse_rows(200, 900), _dense_rows(np.float64).T, _dense_rows(np.float32).T:
        regression = _regression(X if sparse.issparse(X) else np.ascontiguousarray(X))
        NetSolver(regression, 0, False).solve(1e-4, 1e-2, 1e-4, 5)
    MultiTaskSolver(_regression(_dense_rows(np.float64)), None).solve(0.1, 0.1, 1e-4, 1)


def warm_up_routes_by_shape() -> None:
    """Compile conjugate gradients, the products of rows, and prediction in each layout."""
    ConjugateGradients(_regression(_sparse_rows(200, 900))).solve(0, 1.0, 1e-4, 1)
    dense_row_products(np.eye(3), None, np.zeros(3))
    search_hinges(np.ones(1), np.ones(1), np.ones(1), 0.0, 1.0)
    for dtype in np.float64, np.float32:
        X = _dense_rows(dtype)
        for rows in X, np.asfortranarray(X), sparse.csr_array(X):
            linear_values(rows, np.ones(X.shape[1]), 0.0)
        for rows in np.asfortranarray(X), np.asfortranarray(X)[1:]:
            by_rows(rows, dtype)


def warm_up_sparse_logistic() -> None:
    """Compile both solvers for sparse rows."""
    for X in _sparse_rows(2000, 20), _sparse_rows(200, 900):
        signs = np.arange(X.shape[0]) % 2 * 2.0 - 1
        for l1 in 0.0, 0.01:
            Minimiser(Problem(X, signs, None, Loss(LOGISTIC))).solve(l1, 1.0, Stopping(1e-4, 2))


def warm_up_sparse_stochastic() -> None:
    """Compile stochastic descent for sparse rows."""
    start, targets = np.zeros((1, 21)), Targets(np.ones(50), None)
    descent = StochasticDescent(_sparse_rows(50, 20), np.arange(50), targets, (start, start), 0)
    steps = Steps(0.1, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, np.inf, GRADIENT)
    descent.run(Loss(HINGE), steps, Epochs(1, 0.0, 1, False, True, 0), None, lambda count: None)


def _dense_rows(dtype: type) -> Any:
    return np.random.default_rng(0).random((900, 30)).astype(dtype)


def _sparse_rows(n_rows: int, n_columns: int) -> Any:
    return sparse.random_array((n_rows, n_columns), density=0.05, format="csr", rng=0)


def _regression(X: Any) -> Regression:
    return Regression(X, np.random.default_rng(1).random((X.shape[0], 1)), None, True)
