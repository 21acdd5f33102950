"""Scores along a parameter, and the progress of a descent."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from briskit._runtime.arrays import Array
from briskit.plot._canvas import (
    FAINT,
    INK,
    add_to_legend,
    axes_for,
    count_along_x,
    name_axes,
    name_ticks,
)
from briskit.plot._rows import as_column, fitted, mean_and_spread

_MOST_MARKERS = 60
_MOST_VECTOR_STEPS = 1000


def score_curve(
    values: Any,
    scores: Any,
    *,
    chosen: Any = None,
    xlabel: str = "value",
    ylabel: str = "score",
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a score against a parameter: a validation curve, or the elbow of k-means.

    Parameters
    ----------
    values : array-like of shape (n_values,)
        The parameter's values. Numbers that grow by factors get a logarithmic axis. If any is not a
        number, they are spaced evenly in the order given.
    scores : array-like of shape (n_values,) or (n_values, n_folds)
        Their scores. Folds are drawn as a mean and a standard deviation.
    chosen : object, default=None
        The value to ring, if one of them equals it.
    xlabel, ylabel : str
        The names of the parameter and the score.
    label : str, default=None
        The curve's name in a legend.
    ax : Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes
    """
    values = list(values)
    means, spread = mean_and_spread(scores, "scores", len(values))
    ringed = [n for n, value in enumerate(values) if chosen is not None and value == chosen]
    ax = axes_for(ax)
    line = _draw_scores(ax, values, means, spread, ringed[:1])
    name_axes(ax, xlabel, ylabel)
    if label is not None:
        add_to_legend(ax, [(line, label)])
    return ax


def search_curve(search: Any, param: str, *, metric: str = "score", ax: Axes | None = None) -> Axes:
    """Draw a search's best score at each value of one parameter, and ring the best of all.

    Parameters
    ----------
    search : estimator or dict
        A fitted search, or its ``cv_results_``.
    param : str
        The parameter, as the search names it.
    metric : str, default="score"
        Which score, if the search has several.
    ax : Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes
    """
    results = fitted(search, "cv_results_")
    for prefix, name, value in (("param_", "param", param), ("mean_test_", "metric", metric)):
        if prefix + value not in results:
            known = [key.removeprefix(prefix) for key in results if key.startswith(prefix)]
            raise ValueError(f"{name}={value!r} is not among this search's: {known}.")
    means, spread = (np.asarray(results[f"{kind}_test_{metric}"]) for kind in ("mean", "std"))
    ranked = np.where(np.isnan(means), -np.inf, means)
    best: dict[str, int] = {}
    for n, params in enumerate(results["params"]):
        # By repr, since a value may be a dict or a list.
        if param in params and ranked[n] > ranked[best.setdefault(repr(params[param]), n)]:
            best[repr(params[param])] = n
    rows = list(best.values())

    ax = axes_for(ax)
    values = [results["params"][n][param] for n in rows]
    _draw_scores(ax, values, means[rows], spread[rows], [int(ranked[rows].argmax())])
    name_axes(ax, param.rpartition("__")[2], metric)
    return ax


def loss_curve(losses: Any, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the loss after each iteration, on a logarithmic axis if it spans a factor of 100.

    Parameters
    ----------
    losses : estimator or array-like of shape (n_iter,)
        A fitted model that has ``loss_curve_``, or the losses.
    label : str, default=None
        The curve's name in a legend.
    ax : Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes
    """
    losses = as_column(fitted(losses, "loss_curve_"), "losses", dtype=np.float64)

    ax = axes_for(ax)
    marker = "o" if len(losses) == 1 else ""
    is_long = len(losses) > _MOST_VECTOR_STEPS
    [line] = ax.plot(np.arange(1, len(losses) + 1), losses, marker=marker, rasterized=is_long)
    if 0 < 100 * losses.min() < losses.max():
        ax.set_yscale("log")
    count_along_x(ax)
    name_axes(ax, "iteration", "loss")
    if label is not None:
        add_to_legend(ax, [(line, label)])
    return ax


def descent_path(function: Callable[[Any], float], path: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the steps of a descent over its function's graph, or for two variables its contours.

    Parameters
    ----------
    function : callable
        Takes a point, and returns a number.
    path : Result or array-like of shape (n_points,), (n_points, 1) or (n_points, 2)
        What :func:`~briskit.optimize.gradient_descent` returned, or the points.
    ax : Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes
    """
    path = np.asarray(getattr(path, "path", path), np.float64)
    if not (path.ndim and path.size and path[0].size <= 2 and np.isfinite(path).all()):
        raise ValueError(
            f"path must be finite points of one or two variables, but has shape {path.shape}. "
            "loss_curve draws the values along any path."
        )
    points = path.reshape(len(path), -1)
    margins = 0.25 * np.where((spans := np.ptp(points, axis=0)) > 0, spans, spans.max() or 1)
    sides = np.linspace(points.min(axis=0) - margins, points.max(axis=0) + margins, 80).T

    def heights(places: Array) -> Array:
        return np.array([_height(function, place.reshape(path.shape[1:])) for place in places])

    ax = axes_for(ax)
    if len(sides) == 1:
        ax.plot(sides[0], heights(sides[0]), color=FAINT)
        points = np.column_stack([points, heights(points)])
        name_axes(ax, "x", "value")
    else:
        surface = heights(np.stack(np.meshgrid(*sides), axis=-1).reshape(-1, 2))
        # Even levels would leave the floor of a steep valley blank.
        levels = np.unique(np.nanquantile(surface, np.linspace(0.08, 0.98, 14) ** 2))
        ax.contour(*sides, surface.reshape(80, 80), levels, colors=FAINT, linewidths=0.7)
        name_axes(ax, "x0", "x1")
    marked = list(range(min(len(points), _MOST_MARKERS)))
    ax.plot(*points.T, ".-", markevery=marked, lw=1, rasterized=len(points) > _MOST_VECTOR_STEPS)
    [start] = ax.plot(*points[0], "o", color=INK, mfc="white")
    [end] = ax.plot(*points[-1], "*", color="C3", ms=12)
    add_to_legend(ax, [(start, "start"), (end, "end")])
    return ax


def _height(function: Callable[[Any], float], point: Array) -> float:
    """Return the value, or NaN where the margin of the picture leaves the function's domain."""
    try:
        with np.errstate(all="ignore"):
            value = np.asarray(function(point.copy() if point.ndim else point.item())).item()
    except (ArithmeticError, ValueError):
        return np.nan
    return float(value) if _is_number(value) else np.nan


def _is_number(value: Any) -> bool:
    return not isinstance(value, bool) and isinstance(value, Real) and math.isfinite(value)


def _draw_scores(
    ax: Axes, values: list[Any], means: Array, spread: Array | None, ringed: list[int]
) -> Any:
    if all(map(_is_number, values)):
        x = np.array(values, np.float64)
        order = np.argsort(x, kind="stable")
        [line] = ax.plot(x[order], means[order], "o-" if len(x) <= _MOST_MARKERS else "-", ms=4)
        if spread is not None:
            low, high = (means - spread)[order], (means + spread)[order]
            is_long = len(x) > _MOST_VECTOR_STEPS
            band = {"color": line.get_color(), "alpha": 0.18, "lw": 0, "rasterized": is_long}
            ax.fill_between(x[order], low, high, **band)
        if 0 < 30 * x.min() <= x.max() and (len(x) == 2 or np.median(x) < x.max() / 4):
            ax.set_xscale("log")
        elif (x == np.round(x)).all():
            count_along_x(ax)
    else:
        x = np.arange(len(values), dtype=np.float64)
        line = ax.errorbar(x, means, spread, fmt="o", ms=4, capsize=3).lines[0]
        name_ticks(ax.xaxis, x, (f"{v:.4g}" if isinstance(v, float) else v for v in values))
        ax.set_xlim(-0.5, len(x) - 0.5)
    ax.scatter(x[ringed], means[ringed], s=130, facecolors="none", edgecolors=INK, zorder=3)
    return line
