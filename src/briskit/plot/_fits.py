"""How well a model fits, and on what it relies."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from briskit.plot._canvas import INK, axes_for, draw_points, name_axes, name_ticks, note_part
from briskit.plot._rows import Groups, Table, as_column, mean_and_spread, require_count, sample_rows

_WORST_ROWS = 20


def fitted_line(
    model: Any, X: Any, y: Any, *, column: Any = 0, max_points: int = 5000, ax: Axes | None = None
) -> Axes:
    """Draw the targets against one column, and a regressor's predictions along it.

    Parameters
    ----------
    model : estimator
        A fitted regressor.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        Finite numbers. The line holds the other columns at their means.
    y : array-like of shape (n_samples,)
        The targets.
    column : int or str, default=0
        The column's position or name.
    max_points : int, default=5000
        The most rows to draw.
    ax : Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes
    """
    table = Table(X)
    targets = as_column(y, "y", table.n_rows, np.float64)
    names = table.names
    position = names.index(column) if isinstance(column, str) and column in names else column
    if position not in range(table.n_columns):
        raise ValueError(f"column={column!r} is not one of the {table.n_columns} columns of X.")
    rows = sample_rows(table.n_rows, max_points)
    x = table.take(rows)[:, position]
    line = np.tile(np.asarray(table.values.mean(axis=0, dtype=np.float64)).ravel(), (400, 1))
    line[:, position] = np.linspace(x.min(), x.max(), len(line))
    predictions = model.predict(table.for_model(model, line))

    ax = axes_for(ax)
    draw_points(ax, x, targets[rows], len(rows), color="C0")
    ax.plot(line[:, position], predictions, color=f"C{1 + len(ax.lines)}", lw=2)
    name_axes(ax, names[position], getattr(y, "name", None) or "y")
    note_part(ax, len(rows), table.n_rows, "rows")
    return ax


def residuals(y_true: Any, y_pred: Any, *, max_points: int = 5000, ax: Axes | None = None) -> Axes:
    """Draw each row's error against its prediction.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The targets and the predictions.
    max_points : int, default=5000
        The most rows to draw. Those with the 20 largest errors are among them.
    ax : Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes
    """
    predictions = as_column(y_pred, "y_pred", dtype=np.float64)
    errors = as_column(y_true, "y_true", len(predictions), np.float64) - predictions
    rows = sample_rows(len(errors), max_points, np.argsort(-np.abs(errors))[:_WORST_ROWS])

    ax = axes_for(ax)
    draw_points(ax, predictions[rows], errors[rows], len(rows), color="C0")
    ax.axhline(0, color=INK, lw=1)
    name_axes(ax, "predicted", "true minus predicted")
    note_part(ax, len(rows), len(errors), "rows")
    return ax


def confusion_matrix(
    y_true: Any, y_pred: Any, *, max_classes: int = 20, ax: Axes | None = None
) -> Axes:
    """Draw the count of each pair of true and predicted class, shaded by its share of the row.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The true and the predicted classes.
    max_classes : int, default=20
        The most classes to draw. The commonest true ones are chosen.
    ax : Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes
    """
    require_count("max_classes", max_classes)
    true = as_column(y_true, "y_true")
    predicted = as_column(y_pred, "y_pred", len(true))
    is_alike = true.dtype.kind == predicted.dtype.kind
    groups = Groups(np.concatenate([true, predicted], dtype=None if is_alike else object))
    totals = np.bincount(groups.codes[: len(true)], minlength=len(groups.labels))
    chosen = np.sort(np.argsort(-totals, kind="stable")[:max_classes])
    n = len(chosen)
    places = np.full(len(totals), n)
    places[chosen] = np.arange(n)
    rows, columns = places[groups.codes].reshape(2, -1)
    counts = np.bincount(rows * (n + 1) + columns, minlength=(n + 1) ** 2).reshape(n + 1, -1)[
        :n, :n
    ]
    shares = counts / np.maximum(totals[chosen], 1)[:, None]

    ax = axes_for(ax)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    spell: Any = "{:,}".format if n <= 10 else EngFormatter(places=0, sep="")
    size = min(10, 440 / (n * (1 + max(len(spell(count)) for count in counts.flat))))
    for (row, column), count in np.ndenumerate(counts):
        if count or n <= 5:
            colour = "white" if shares[row, column] > 0.55 else INK
            ax.text(column, row, spell(count), ha="center", va="center", color=colour, size=size)
    for axis in (ax.xaxis, ax.yaxis):
        name_ticks(axis, range(n), (groups.labels[code] for code in chosen))
    name_axes(ax, "predicted", "true")
    note_part(ax, n, len(totals), "classes")
    return ax


def importances(
    names: Any,
    values: Any,
    *,
    xlabel: str = "importance",
    max_bars: int = 20,
    ax: Axes | None = None,
) -> Axes:
    """Draw a horizontal bar for each column, with the largest at the top.

    Parameters
    ----------
    names : array-like of shape (n_features,)
        The columns' names.
    values : array-like of shape (n_features,) or (n_features, n_repeats)
        Their importances. Repeats are drawn as a mean and a standard deviation.
    xlabel : str, default="importance"
        What the values are.
    max_bars : int, default=20
        The most bars to draw.
    ax : Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes
    """
    require_count("max_bars", max_bars)
    names = list(names)
    means, spread = mean_and_spread(values, "values", len(names))
    order = np.argsort(-means, kind="stable")[:max_bars]
    places = np.arange(len(order))[::-1]

    ax = axes_for(ax)
    errors = None if spread is None else spread[order]
    ax.barh(places, means[order], xerr=errors, color="C0", error_kw={"ecolor": INK, "lw": 1})
    ax.axvline(0, color=INK, lw=0.8)
    name_ticks(ax.yaxis, places, (names[n] for n in order))
    name_axes(ax, xlabel, "")
    note_part(ax, len(order), len(names), "columns")
    return ax
