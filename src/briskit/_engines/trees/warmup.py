"""Compiles the kernels that a fit and a prediction do not reach, for ``briskit warmup``."""

import numpy as np

from briskit._engines.trees.forest import NODE, cut_back, link_forest
from briskit._engines.trees.predict import Predictor
from briskit._engines.trees.pruning import node_alphas
from briskit._engines.trees.sampling import fill_urn
from briskit._engines.trees.saving import pack_forest, unpack_forest


def warm_up_fitted_trees() -> None:
    """Prune, inspect and save a tree of one leaf."""
    nodes, ones = np.array([(np.nan, 0, 0)], NODE), np.ones(1)
    arrays = nodes, np.zeros(1, bool), np.ones(1, np.uint32), ones, ones, ones[None]
    tree = link_forest([*arrays, np.empty(0, np.int32)], np.zeros(1, bool))
    cut_back(tree, node_alphas(tree) > 0, 1).importances()
    Predictor(tree).paths(ones[None])
    unpack_forest(pack_forest(tree, has_shares=True), 1, tree.is_categorical)
    fill_urn(1, None).draw(0, 1)
