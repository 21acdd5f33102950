"""Compiles the routes that only large or very sparse inputs reach."""

import numpy as np
from scipy import sparse

from briskit._engines.kmeans.lloyd import run_lloyd
from briskit._engines.kmeans.panels import PanelPoints
from briskit._engines.kmeans.points import Points
from briskit._engines.kmeans.screened import ScreenedPoints
from briskit._engines.kmeans.seeding import draw_centres
from briskit._engines.kmeans.sparse import SparsePoints


def warm_up_points() -> None:
    """Compile seeding and iteration for narrow, wide and sparse rows."""
    X, weights = np.random.default_rng(0).random((20_000, 20)), np.ones(20_000)
    dense = [rows.astype(dtype) for rows in (X, X[:, :2]) for dtype in (np.float64, np.float32)]
    kinds: list[Points] = [kind(rows) for kind in (PanelPoints, ScreenedPoints) for rows in dense]
    for points in *kinds, SparsePoints(sparse.csr_array(X * (X > 0.95))):
        run_lloyd(points, weights, points.take(draw_centres(points, weights, 8, 0)), 2, 0, float)
