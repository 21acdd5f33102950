"""The structure of unlabelled rows: components, silhouettes and hierarchies."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_hex
from matplotlib.ticker import PercentFormatter
from scipy.cluster import hierarchy

from briskit._runtime.arrays import Array
from briskit.metrics import silhouette_samples
from briskit.plot._canvas import (
    INK,
    add_to_legend,
    axes_for,
    count_along_x,
    name_axes,
    name_ticks,
    note_part,
)
from briskit.plot._rows import Groups, Table, as_column, fitted, require_count

_MOST_BARS = 50
_STEPS_IN_A_SILHOUETTE = 400


def explained_variance(pca: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each component's share of the variance, and their running total.

    Parameters
    ----------
    pca : estimator or array-like of shape (n_components,)
        A fitted model that has ``explained_variance_ratio_``, or the shares.
    ax : Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes
    """
    shares = as_column(fitted(pca, "explained_variance_ratio_"), "pca", dtype=np.float64)
    numbers, are_few = np.arange(1, len(shares) + 1), len(shares) <= _MOST_BARS

    ax = axes_for(ax)
    if are_few:
        each = ax.bar(numbers, shares, color="C0")[0]
    else:
        edges = np.arange(len(shares) + 1) + 0.5
        each = ax.stairs(shares, edges, fill=True, color="C0", rasterized=True)
    [total] = ax.plot(numbers, shares.cumsum(), "o-" if are_few else "-", color="C1", ms=4)
    ax.set_ylim(0, 1.04)
    count_along_x(ax)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    add_to_legend(ax, [(each, "each"), (total, "running total")])
    name_axes(ax, "component", "share of variance")
    return ax


def silhouette(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    max_points: int = 5000,
    ax: Axes | None = None,
) -> Axes:
    """Draw the sorted silhouettes of each cluster's rows, and their mean.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows, or with "precomputed" the distances between them.
    labels : array-like of shape (n_samples,)
        Each row's cluster. Noise, -1, counts as a cluster, as it does in ``silhouette_score``.
    metric : str or callable, default="euclidean"
        Any metric of :func:`~briskit.metrics.silhouette_samples`.
    max_points : int, default=5000
        The most rows to measure. With more, the silhouettes are estimates from a sample.
    ax : Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes
    """
    table = Table(X)
    groups = Groups(as_column(labels, "labels", table.n_rows), has_noise=True)
    rows = groups.sample(max_points)
    sample = table.values[rows][:, rows] if metric == "precomputed" else table.values[rows]
    codes = groups.codes[rows]
    values = silhouette_samples(sample, codes, metric=metric)
    # Rare clusters have more than their share of a sample.
    weights = groups.sizes[codes] / np.bincount(codes)[codes]
    mean = np.average(values, weights=weights)
    is_named = groups.is_noise.copy()
    is_named[groups.coloured] = True
    bands = [
        ("noise" if groups.is_noise[code] else groups.labels[code], codes == code)
        for code in np.flatnonzero(is_named)
    ]
    bands = [band for band in (*bands, ("others", ~is_named[codes])) if band[1].any()]

    ax = axes_for(ax)
    top, middles = 0.0, []
    for _, members in bands:
        height = weights[members].sum() / weights.sum()
        n_steps = min(members.sum(), 2 + int(height * _STEPS_IN_A_SILHOUETTE))
        widths = np.quantile(values[members], np.linspace(1, 0, n_steps), method="nearest")
        edges = np.linspace(top - height, top, n_steps + 1)
        colour = groups.colours[codes[members][0]]
        ax.stairs(widths[::-1], edges, orientation="horizontal", fill=True, color=colour)
        middles.append(top - height / 2)
        top -= height + 0.04
    line = ax.axvline(mean, color=INK, lw=1, ls="--")
    ax.set(xlim=(min(-0.1, values.min() - 0.05), 1), ylim=(top + 0.02, 0.02))
    name_ticks(ax.yaxis, middles, (name for name, _ in bands))
    add_to_legend(ax, [(line, f"mean {mean:.2f}")])
    name_axes(ax, "silhouette", "cluster")
    note_part(ax, len(rows), table.n_rows, "rows")
    return ax


def dendrogram(
    tree: Any, *, names: Any = None, max_leaves: int = 30, ax: Axes | None = None
) -> Axes:
    """Draw the top of a hierarchy. A model's clusters have their colours, under a line at the cut.

    Parameters
    ----------
    tree : estimator or array-like of shape (n_samples - 1, 4)
        A fitted model that has ``linkage_matrix_``, or such a matrix.
    names : array-like of shape (n_samples,), default=None
        The rows' names. None means their positions.
    max_leaves : int, default=30
        The most leaves to draw. One that stands for several rows has their count in brackets.
    ax : Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes
    """
    require_count("max_leaves", max_leaves)
    merges = np.asarray(fitted(tree, "linkage_matrix_"), np.float64)
    hierarchy.is_valid_linkage(merges, throw=True, name="tree")
    n_rows = len(merges) + 1
    names = np.arange(n_rows) if names is None else as_column(names, "names", n_rows)
    groups = Groups(getattr(tree, "labels_", np.zeros(n_rows, int)))
    n_within = n_rows - len(groups.labels)  # the merges below the cut

    def colour(node: int) -> str:
        if node >= n_rows + n_within:
            return INK
        return to_hex(groups.colours[groups.codes[_a_leaf_of(merges, node)]])

    def leaf_name(node: int) -> str:
        return str(names[node]) if node < n_rows else f"({merges[node - n_rows, 3]:,.0f})"

    layout = hierarchy.dendrogram(
        merges, max_leaves, "lastp", no_plot=True, leaf_label_func=leaf_name, link_color_func=colour
    )
    ax = axes_for(ax)
    links = np.stack([layout["icoord"], layout["dcoord"]], axis=-1)
    ax.add_collection(LineCollection(list(links), colors=layout["color_list"], linewidths=1.3))
    if 0 < n_within < len(merges):
        ax.axhline(merges[n_within - 1 : n_within + 1, 2].mean(), color=INK, lw=0.8, ls="--")
    n_leaves = len(layout["ivl"])
    ax.set(xlim=(0, 10 * n_leaves), ylim=(0, 1.05 * links[..., 1].max() or 1))
    name_ticks(ax.xaxis, 5 + 10 * np.arange(n_leaves), layout["ivl"])  # where SciPy puts leaves
    name_axes(ax, "row" if n_leaves == n_rows else "row, or (number of rows)", "distance")
    return ax


def _a_leaf_of(merges: Array, node: int) -> int:
    while node > len(merges):
        node = int(merges[node - len(merges) - 1, :2].min())
    return node
