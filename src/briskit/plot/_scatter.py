"""Rows as points on a plane, and the regions that a model divides it into."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.pipeline import Pipeline

from briskit import decomposition
from briskit._runtime.arrays import Array
from briskit.plot._canvas import (
    FAINT,
    INK,
    add_to_legend,
    axes_for,
    draw_points,
    name_axes,
    note_part,
)
from briskit.plot._rows import Groups, Table, as_column, require_count

_VALUES_IN_A_BATCH = 2**22


def class_scatter(X: Any, y: Any, *, max_points: int = 5000, ax: Axes | None = None) -> Axes:
    """Draw rows coloured by class: on their two columns, or their first two principal components.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        Finite numbers. A data frame's column names label the axes.
    y : array-like of shape (n_samples,)
        Each row's class.
    max_points : int, default=5000
        The most rows to draw.
    ax : Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes
    """
    table = Table(X)
    return _Plane(table, Groups(as_column(y, "y", table.n_rows)), max_points).draw(ax)


def cluster_scatter(
    X: Any, labels: Any, *, centers: Any = None, max_points: int = 5000, ax: Axes | None = None
) -> Axes:
    """Draw rows coloured by cluster, as :func:`class_scatter` does, with noise in grey.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        Finite numbers.
    labels : array-like of shape (n_samples,)
        Each row's cluster, or -1 for noise.
    centers : array-like of shape (n_clusters, n_features), default=None
        Points to mark with a cross.
    max_points : int, default=5000
        The most rows to draw.
    ax : Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes
    """
    table = Table(X)
    groups = Groups(as_column(labels, "labels", table.n_rows), has_noise=True)
    plane = _Plane(table, groups, max_points)
    if centers is None:
        return plane.draw(ax)
    marked = Table(centers)
    if marked.n_columns != table.n_columns:
        raise ValueError(f"centers has {marked.n_columns} columns, and X has {table.n_columns}.")
    ax = plane.draw(ax)
    x, y = plane.project(marked.take(np.arange(marked.n_rows))).T
    crosses = ax.scatter(x, y, s=90, marker="X", color=INK, edgecolors="white", zorder=3)
    add_to_legend(ax, [(crosses, "centre")], is_beside=True)
    return ax


def decision_boundary(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    resolution: int = 250,
    max_points: int = 5000,
    ax: Axes | None = None,
) -> Axes:
    """Colour the plane by what a model predicts there, and draw the rows over it.

    With more than two columns, the plane is that of the first two principal components. Rows lie
    off it, so one may be predicted otherwise than its background shows. A two-class SVM gets its
    margins, and an SVC that was fitted to X gets rings round its support vectors.

    Parameters
    ----------
    model : estimator
        A fitted classifier, a clusterer that predicts, or a pipeline or search of one.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        Finite numbers.
    y : array-like of shape (n_samples,), default=None
        Each row's class. None means the model's predictions.
    resolution : int, default=250
        The predictions along each side.
    max_points : int, default=5000
        The most rows to draw.
    ax : Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes
    """
    require_count("resolution", resolution)
    if is_regressor(model):
        raise ValueError("A regressor has no decision boundary. Draw it with fitted_line.")
    table = Table(X)
    y = as_column(model.predict(X) if y is None else y, "y", table.n_rows)
    groups = Groups(y, classes=getattr(model, "classes_", ()))
    plane = _Plane(table, groups, max_points)
    xs, ys = (_padded_range(coordinates, resolution) for coordinates in plane.points.T)
    codes = pd.Index(groups.labels).get_indexer(plane.ask(model, "predict", xs, ys).ravel())
    colours = np.vstack([groups.colours, np.ones(4)])[codes].reshape(resolution, resolution, 4)

    ax = plane.draw(ax)
    dx, dy = (xs[1] - xs[0]) / 2, (ys[1] - ys[0]) / 2
    extent = (xs[0] - dx, xs[-1] + dx, ys[0] - dy, ys[-1] + dy)
    ax.imshow(
        colours, extent=extent, origin="lower", aspect="auto", alpha=0.2, interpolation="none"
    )
    _draw_margins(ax, model, plane, xs, ys)
    ax.set(xlim=extent[:2], ylim=extent[2:])
    return ax


class _Plane:
    """The rows to draw, and their places. One column is spread out by the rows' positions."""

    def __init__(self, table: Table, groups: Groups, max_points: int) -> None:
        self.table, self.groups, self.rows = table, groups, groups.sample(max_points)
        values = table.take(self.rows)
        self._origin, self._directions = np.zeros(table.n_columns), np.eye(2, table.n_columns)
        self._names = [*table.names, "row"][:2]
        if table.n_columns > 2 and np.ptp(values, axis=0).any():
            pca = decomposition.PCA(2, random_state=0).fit(values)
            self._origin, self._directions = pca.mean_, pca.components_
            shares = enumerate(pca.explained_variance_ratio_, 1)
            self._names = [f"component {n} ({share:.0%} of variance)" for n, share in shares]
        self.points = self.project(values)
        if table.n_columns == 1:
            self.points[:, 1] = self.rows

    def project(self, values: Array) -> Array:
        return (values - self._origin) @ self._directions.T

    def ask(self, model: Any, method: str, xs: Array, ys: Array) -> Array:
        """Return the model's answers over a grid, a row for each y."""
        grid = np.column_stack([np.tile(xs, len(ys)), np.repeat(ys, len(xs))])
        n_batches = 1 + len(grid) * self.table.n_columns // _VALUES_IN_A_BATCH
        batches = (
            self._origin + part @ self._directions for part in np.array_split(grid, n_batches)
        )
        answers = [getattr(model, method)(self.table.for_model(model, b)) for b in batches]
        return np.concatenate(answers).reshape(len(ys), len(xs))

    def draw(self, ax: Axes | None) -> Axes:
        ax, groups = axes_for(ax), self.groups
        codes = groups.codes[self.rows]
        is_noise = groups.is_noise[codes]
        is_other = ~np.isin(codes, groups.coloured) & ~is_noise
        keys = [(groups.labels[code], groups.colours[code]) for code in groups.coloured]
        greys = [name for name, has in (("others", is_other), ("noise", is_noise)) if has.any()]
        keys += [(" and ".join(greys), FAINT)] if greys else []
        # One shuffled collection, so that no group hides the others by coming last.
        order = np.random.default_rng(0).permutation(len(codes))
        x, y = self.points[order].T
        draw_points(ax, x, y, len(order), color=groups.colours[codes[order]], zorder=2)
        dots = [(Line2D([], [], color=colour, marker="o", ls=""), key) for key, colour in keys]
        add_to_legend(ax, dots, is_beside=True)
        name_axes(ax, *self._names)
        note_part(ax, len(self.rows), self.table.n_rows, "rows")
        return ax


def _padded_range(values: Array, n_steps: int) -> Array:
    margin = 0.08 * (np.ptp(values) or abs(values[0]) or 1)
    return np.linspace(values.min() - margin, values.max() + margin, n_steps)


def _draw_margins(ax: Axes, model: Any, plane: _Plane, xs: Array, ys: Array) -> None:
    whole = getattr(model, "best_estimator_", model)
    last = whole[-1] if isinstance(whole, Pipeline) else whole
    last = getattr(last, "best_estimator_", last)
    has_vectors = hasattr(last, "support_vectors_")
    is_svm = has_vectors or getattr(last, "loss", None) in ("hinge", "squared_hinge")
    if is_svm and len(getattr(last, "classes_", ())) == 2:
        xs, ys = (np.linspace(side[0], side[-1], 100) for side in (xs, ys))
        decisions = plane.ask(model, "decision_function", xs, ys)
        lines = {"colors": INK, "linewidths": [0.8, 1.3, 0.8], "linestyles": ["--", "-", "--"]}
        ax.contour(xs, ys, decisions, [-1, 0, 1], zorder=3, **lines)
        add_to_legend(ax, [(Line2D([], [], color=INK, lw=0.8, ls="--"), "margin")], is_beside=True)
    if has_vectors and len(points := _support_points(whole, last, plane)):
        ring = {"facecolors": "none", "edgecolors": INK, "linewidths": 0.6, "zorder": 2}
        size = 70 if len(plane.rows) <= 500 else 22
        rings = draw_points(ax, points[:, 0], points[:, 1], len(plane.rows), s=size, **ring)
        add_to_legend(ax, [(rings, "support vector")], is_beside=True)


def _support_points(whole: Any, svm: Any, plane: _Plane) -> Array:
    """Return the places of the drawn rows that are support vectors, if X is what was fitted."""
    _, drawn, vectors = np.intersect1d(plane.rows, svm.support_, return_indices=True)
    if not len(drawn):
        return plane.points[:0]
    rows = plane.table.take(plane.rows[drawn])
    if isinstance(whole, Pipeline) and len(whole) > 1:
        rows = whole[:-1].transform(plane.table.for_model(whole, rows))
    pair: tuple[Any, Any] = (rows, svm.support_vectors_[vectors])
    given, kept = (m.toarray() if sparse.issparse(m) else np.asarray(m) for m in pair)
    is_same = np.abs(given - kept).max() <= 1e-5 * np.abs(kept).max()
    return plane.points[drawn if is_same else []]
