"""Compiles the methods that only large inputs and graphs reach."""

import numpy as np

from briskit._engines.hierarchy.agglomerative import merge_all
from briskit._engines.hierarchy.connected import connected_edges, merge_along
from briskit._engines.hierarchy.dendrogram import SINGLE, WARD
from briskit._engines.hierarchy.pairs import Pairs


def warm_up_linkages() -> None:
    """Compile the methods of linear memory."""
    for n_columns in 3, 20:
        pairs = Pairs(np.random.default_rng(0).random((1100, n_columns)), "euclidean")
        merge_all(pairs, WARD)
        merge_all(pairs, SINGLE)
        merge_along(pairs, connected_edges(pairs, np.eye(1100, k=1))[0], WARD)
