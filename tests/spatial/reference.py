"""Distances by their definitions, in extended precision."""

import numpy as np


def _angular(Q, X):
    lengths = np.outer(*(np.sqrt((rows * rows).sum(axis=1)) for rows in (Q, X)))
    return 1 - Q @ X.T / np.where(lengths > 0, lengths, 1)


def _centre_rows(rows):
    rows = rows - rows[:, :1]
    return rows - rows.mean(axis=1, keepdims=True)


def _jaccard(Q, X):
    either = ((Q[:, None] != 0) | (X != 0)).sum(axis=2)
    return ((Q[:, None] != 0) ^ (X != 0)).sum(axis=2) / np.maximum(either, 1)


def _haversine(Q, X):
    halves = np.sin((Q[:, None] - X) / 2) ** 2
    ring = np.outer(np.cos(Q[:, 0]), np.cos(X[:, 0]))
    return 2 * np.arcsin(np.sqrt(halves[..., 0] + ring * halves[..., 1]))


def _norm(gaps, p):
    largest = gaps.max(axis=2)
    shares = gaps / np.where(largest > 0, largest, 1)[..., None]
    return largest * (shares**p).sum(axis=2) ** (1 / np.longdouble(p))


def true_distances(Q, X, metric="euclidean", p=2):
    Q, X = np.asarray(Q, np.longdouble), np.asarray(X, np.longdouble)
    gaps = np.abs(Q[:, None] - X)
    means = (X - X[0]).mean(axis=0)
    formulas = {
        "euclidean": lambda: _norm(gaps, 2),
        "sqeuclidean": lambda: (gaps * gaps).sum(axis=2),
        "manhattan": lambda: gaps.sum(axis=2),
        "chebyshev": lambda: gaps.max(axis=2),
        "minkowski": lambda: _norm(gaps, p),
        "haversine": lambda: _haversine(Q, X),
        "cosine": lambda: _angular(Q, X),
        "correlation": lambda: _angular(_centre_rows(Q), _centre_rows(X)),
        "adjusted_cosine": lambda: _angular(Q - X[0] - means, X - X[0] - means),
        "jaccard": lambda: _jaccard(Q, X),
    }
    return formulas[metric]().astype(np.float64)


def assert_true(distances, true, metric="euclidean"):
    """Angles are known to an absolute error, and all else to a relative one."""
    is_angle = metric in ("cosine", "correlation", "adjusted_cosine", "haversine")
    np.testing.assert_allclose(distances, true, rtol=1e-11, atol=1e-14 * is_angle)


def awkward_tables(n_rows, n_columns):
    """Return tables, by name, that have each been the undoing of some neighbour search."""
    rng, shape = np.random.default_rng(n_columns), (n_rows, n_columns)
    normal = rng.normal(size=shape)
    stamps, outliers, zeros = normal.copy(), normal.copy(), normal.copy()
    stamps[:, 0] = 1.7e9 + rng.integers(0, 600, n_rows)
    outliers[::17] *= 10.0 ** rng.integers(1, 150, (len(outliers[::17]), 1))
    zeros[::3] = 0
    return {
        "normal": normal,
        "ties": rng.integers(0, 3, shape).astype(float),
        "signs": rng.choice([-1.0, 1.0], (n_rows, 1)) * (1 + normal / 100),
        "copies": normal[rng.integers(0, 4, n_rows)],
        "constant": np.full(shape, 0.1),
        "timestamps": stamps,
        "far from the origin": normal + 1e8,
        "tight clusters": normal[np.arange(n_rows) % 5] + normal * 1e-9,
        "mixed units": normal * np.logspace(-9, 9, n_columns),
        "outliers": outliers,
        "zero rows": zeros,
        "tiny": normal * 1e-200,
        "huge": normal * 1e200,
        "sorted": np.sort(normal, axis=0),
    }
