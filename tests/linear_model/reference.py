"""Slow, obvious versions of the objectives, and seeded problems."""

from fractions import Fraction

import numpy as np
from scipy import sparse
from scipy.special import expit, log_softmax, softmax


def dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X, np.float64)


def features(n_rows, n_columns, *, density=None, seed=0):
    """Return correlated dense columns, or else sparse ones."""
    rng = np.random.default_rng(seed)
    if density:
        return sparse.random_array((n_rows, n_columns), density=density, format="csr", rng=rng)
    return rng.normal(size=(n_rows, n_columns)) + 0.7 * rng.normal(size=(n_rows, 1))


def regression(n_rows, n_columns, *, density=None, seed=0):
    X, rng = features(n_rows, n_columns, density=density, seed=seed), np.random.default_rng(1)
    coef = rng.normal(size=n_columns) * (np.arange(n_columns) < 12)
    return X, X @ coef + 3 + 0.3 * rng.normal(size=n_rows)


def classification(n_rows, n_columns, n_classes=2, *, density=None, seed=0):
    X, rng = features(n_rows, n_columns, density=density, seed=seed), np.random.default_rng(1)
    scores = X @ rng.normal(size=(n_columns, n_classes))
    return X, (2 * scores / scores.std() + rng.gumbel(size=scores.shape)).argmax(axis=1)


def row_weights(n_rows):
    return np.random.default_rng(2).integers(0, 4, n_rows).astype(float)


def logistic_terms(model, X, y, weights=None):
    """Return the summed loss, and its gradients in the coefficients and the intercepts."""
    weights = np.ones(len(y)) if weights is None else weights
    scores = X @ model.coef_.T + model.intercept_
    if scores.shape[1] == 1:
        loss = np.logaddexp(0, (1 - 2 * y) * scores[:, 0])
        slopes = expit(scores) - y[:, None]
    else:
        loss = -log_softmax(scores, axis=1)[np.arange(len(y)), y]
        slopes = softmax(scores, axis=1) - np.eye(scores.shape[1])[y]
    slopes *= weights[:, None]
    return weights @ loss, (X.T @ slopes).T, slopes.sum(axis=0)


def penalty(coef, l1, l2):
    return l1 * np.abs(coef).sum() + 0.5 * l2 * (coef**2).sum()


def optimality_error(coef, gradient, l1, l2, positive=False):
    """Return the largest entry of the least subgradient, which is 0 at the minimum."""
    smooth = gradient + l2 * coef
    at_zero = np.maximum((-smooth if positive else np.abs(smooth)) - l1, 0)
    return np.where(coef != 0, np.abs(smooth + l1 * np.sign(coef)), at_zero).max()


def exact_ridge(X, y, alpha=0, weights=None, fit_intercept=True):
    """Return the intercept and then the coefficients, solved in rational arithmetic."""
    exact = np.vectorize(Fraction, otypes=[object])
    A = exact(np.c_[np.ones((len(y), int(fit_intercept))), dense(X), y])
    system = (A.T * (1 if weights is None else exact(weights)))[:-1] @ A
    for j in range(int(fit_intercept), len(system)):
        system[j, j] += Fraction(alpha)
    for j in range(len(system)):
        system[j] /= system[j, j]
        for k in set(range(len(system))) - {j}:
            system[k] -= system[k, j] * system[j]
    return np.r_[np.zeros(1 - fit_intercept), system[:, -1].astype(float)]


LOSSES = {
    "SQUARED": lambda p, y, t: (p - y) ** 2 / 2,
    "HUBER": lambda p, y, t: np.where(abs(p - y) < t, (p - y) ** 2 / 2, t * (abs(p - y) - t / 2)),
    "INSENSITIVE": lambda p, y, t: np.maximum(abs(p - y) - t, 0),
    "SQUARED_INSENSITIVE": lambda p, y, t: np.maximum(abs(p - y) - t, 0) ** 2,
    "LOGISTIC": lambda p, y, t: np.logaddexp(0, -p * y),
    "HINGE": lambda p, y, t: np.maximum(t - p * y, 0),
    "SQUARED_HINGE": lambda p, y, t: np.maximum(t - p * y, 0) ** 2,
    "MODIFIED_HUBER": lambda p, y, t: np.where(
        t - p * y > 2, 4 * (t - p * y - 1), np.maximum(t - p * y, 0) ** 2
    ),
}
"""Of a prediction, a target and a threshold."""
