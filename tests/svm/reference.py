"""Kernels and optimality conditions, written straight from the mathematics."""

from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist


def dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X, float)


def gram(model, A, B):
    A, B, gamma = dense(A), dense(B), model._gamma
    return {
        "linear": lambda: A @ B.T,
        "poly": lambda: (gamma * A @ B.T + model.coef0) ** model.degree,
        "sigmoid": lambda: np.tanh(gamma * A @ B.T + model.coef0),
        "rbf": lambda: np.exp(-gamma * cdist(A, B, "sqeuclidean")),
        "laplacian": lambda: np.exp(-gamma * cdist(A, B, "cityblock")),
    }[model.kernel]()


def problems(model, y, weights=None):
    """Yield each dual problem's rows, targets, coefficients, bounds and intercept."""
    bounds = model.C * (np.ones(len(y)) if weights is None else weights)
    table = np.zeros((model.dual_coef_.shape[0], len(y)))
    table[:, model.support_] = dense(model.dual_coef_)
    if not hasattr(model, "classes_"):
        yield np.arange(len(y)), y, table[0], -bounds, bounds, model.intercept_[0]
        return
    labels = model.classes_.searchsorted(y)
    bounds = bounds * model.class_weight_[labels]
    for pair, (first, second) in enumerate(combinations(range(len(model.classes_)), 2)):
        rows = np.flatnonzero((labels == first) | (labels == second))
        is_first = labels[rows] == first
        signs = np.where(is_first, 1, -1) * (-1 if len(model.classes_) == 2 else 1)
        ends = signs * bounds[rows]
        coefficients = np.where(is_first, table[second - 1, rows], table[first, rows])
        yield rows, signs, coefficients, ends.clip(max=0), ends.clip(min=0), model.intercept_[pair]


def violation(model, X, y, weights=None):
    """Return how far the worst row is from the optimality conditions."""
    K, epsilon, worst = gram(model, X, X), model.epsilon, 0.0
    for rows, targets, b, low, high, intercept in problems(model, y, weights):
        assert (low <= b).all()
        assert (b <= high).all()
        assert abs(b.sum()) <= 1e-10 * max(1, abs(b).sum())
        error = targets - K[np.ix_(rows, rows)] @ b - intercept
        wants_more = (error - np.where(b >= 0, epsilon, -epsilon))[b < high]
        wants_less = (error + np.where(b <= 0, epsilon, -epsilon))[b > low]
        worst = max(worst, wants_more.max(initial=0) - wants_less.min(initial=0))
    return worst


def dual_objective(model, X, y, weights=None):
    """Return the sum of the objectives, which a fit minimises."""
    K = gram(model, X, X)
    return sum(
        b @ K[np.ix_(rows, rows)] @ b / 2 - targets @ b + model.epsilon * abs(b).sum()
        for rows, targets, b, *_ in problems(model, y, weights)
    )
