"""Slow and obvious versions of what a tree computes."""

from itertools import combinations

import numpy as np
from scipy.special import xlogy


def median(y, w):
    order = np.argsort(y)
    ends = w[order].cumsum()
    low, high = (np.searchsorted(ends, ends[-1] * half) for half in (0.5 - 1e-12, 0.5 + 1e-12))
    return (y[order][low] + y[order][high]) / 2


def loss(criterion, Y, w):
    """Return the weighted loss of the best constant, added over the outputs."""
    total = 0.0
    for y in Y.reshape(len(w), -1).T:
        if criterion in ("gini", "entropy"):
            sums = np.bincount(y.astype(int), w)
            shares = sums / w.sum()
            total += (
                sums @ (1 - shares)
                if criterion == "gini"
                else -xlogy(sums, shares).sum() / np.log(2)
            )
        elif criterion == "absolute_error":
            total += w @ abs(y - median(y, w))
        else:
            mean = np.average(y, weights=w)
            is_squares = criterion == "squared_error"
            total += w @ (y - mean) ** 2 if is_squares else w @ xlogy(y, y / (mean or 1))
    return total


def left_sides(x, is_categorical):
    """Yield every way in which one column can part the rows."""
    is_missing = np.isnan(x)
    values = np.unique(x[~is_missing])
    if is_categorical:
        sides = (
            np.isin(x, part) for n in range(len(values)) for part in combinations(values, n + 1)
        )
    else:
        sides = (x <= value for value in values)
    for side in sides:
        yield side
        if is_missing.any():
            yield side | is_missing


def least_split_loss(model, X, Y, w, least_weight):
    """Return the least loss after any split that the model's settings allow."""

    def is_allowed(side):
        has_counts = model.criterion != "poisson" or Y[side].sum(axis=0).all()
        return side.sum() >= model.min_samples_leaf and w[side].sum() >= least_weight and has_counts

    losses = (
        loss(model.criterion, Y[left], w[left]) + loss(model.criterion, Y[~left], w[~left])
        for column, x in enumerate(X.T)
        for left in left_sides(x, column in model.categories_)
        if is_allowed(left) and is_allowed(~left)
    )
    return min(losses, default=np.inf)


def assert_every_split_is_best(model, X, Y, w=None):
    """Check each node's counts, impurity and split against the rows that reach it."""
    w = np.ones(len(X)) if w is None else w
    tree, paths = model.tree_, model.decision_path(X).toarray().astype(bool)
    depths, least_weight = tree.compute_node_depths(), model.min_weight_fraction_leaf * w.sum()
    losses = tree.impurity * tree.weighted_n_node_samples * tree.n_outputs
    for node, rows in enumerate(paths.T):
        assert tree.n_node_samples[node] == rows.sum()
        np.testing.assert_allclose(tree.weighted_n_node_samples[node], w[rows].sum())
        np.testing.assert_allclose(
            losses[node], loss(model.criterion, Y[rows], w[rows]), 1e-9, 1e-12
        )
        if losses[node] == 0 or depths[node] > (model.max_depth or np.inf):
            assert tree.children_left[node] == -1
            continue
        left, right = tree.children_left[node], tree.children_right[node]
        reached = np.inf if left == -1 else losses[left] + losses[right]
        least = least_split_loss(model, X[rows], Y[rows], w[rows], least_weight)
        np.testing.assert_allclose(reached, least, 0, 1e-9 * losses[node])
