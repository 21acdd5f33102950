"""Compiles what only large graphs, or rare kernels, reach."""

import numpy as np
from scipy import sparse

from briskit._engines.graphs.affinities import chi_squared_matrix
from briskit._engines.graphs.embedding import embed_graph


def warm_up_graphs() -> None:
    """Compile the sparse product and the chi-squared distance."""
    embed_graph(sparse.csr_array(np.ones((200, 200))), 2, 1.0, 0)
    chi_squared_matrix(np.eye(3), np.negative)
