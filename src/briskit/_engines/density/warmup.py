"""Compiles the routes that only narrow or large inputs reach."""

import numpy as np

from briskit._engines.density.clusters import find_dense_clusters


def warm_up_routes() -> None:
    """Compile the Euclidean routes, for both float types."""
    for shape in (100, 2), (8000, 20), (8000, 64):
        for dtype in np.float64, np.float32:
            X = np.random.default_rng(0).random(shape, dtype)
            find_dense_clusters(X, "euclidean", {}, "auto", 0.1, np.ones(len(X)), 5)
