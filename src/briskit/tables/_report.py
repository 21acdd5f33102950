"""A result as one page that needs no network."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
import matplotlib
import numpy as np
from matplotlib.figure import Figure

from briskit import plot
from briskit._runtime.arrays import Array
from briskit.tables._clusters import Clustering
from briskit.tables._compare import N_FOLDS, Comparison
from briskit.tables._encoder import TableEncoder
from briskit.tables._explaining import permutation_losses, rebuilding_code
from briskit.tables._summary import entry_cells, findings, headline, verdict
from briskit.tables._table import Table

_LARGE, _SMALL = (5.6, 4.0), (3.1, 2.4)
_MOST_DRAWN_ROWS = 5000


class _Picture(NamedTuple):
    caption: str
    svg: str


class _Section(NamedTuple):
    title: str
    rows: Sequence[Sequence[str]] = ()
    notes: Sequence[str] = ()
    figures: Sequence[_Picture] = ()
    code: str = ""


def comparison_page(comparison: Comparison, source: str | None, encoding: str | None) -> str:
    """Return the report of a comparison."""
    board: list[Sequence[str]] = [("model", comparison.metric, "time", "best settings")]
    board += map(entry_cells, comparison.leaderboard)
    notes = [f"Scores are the mean and deviation over {N_FOLDS} folds, and higher is better."]
    notes += [f"Left out {name}: {reason}" for name, reason in comparison.left_out.items()]
    tuning = "The best score at each value of one setting, with the best of all ringed."
    sections = [
        _Section("Leaderboard", board, notes),
        _Section("The winner", figures=_winner_pictures(comparison)),
        _Section("Tuning", notes=[tuning], figures=_tuning_pictures(comparison)),
        _reading(comparison.table),
        _Section(
            "Rebuild the winner",
            notes=["This fits it on all the rows, as the saved model is."],
            code=rebuilding_code(comparison, source, encoding),
        ),
    ]
    return _page(comparison.table, [verdict(comparison)], sections)


def clustering_page(clustering: Clustering) -> str:
    """Return the report of a clustering."""
    points, scores = clustering.points, clustering.scores
    labels = clustering.labels.to_numpy()[clustering.judged_rows]

    def curve(name: str, chosen: int) -> Callable[..., Any]:
        values = scores[name].dropna()
        return lambda ax: plot.score_curve(
            values.index, values, chosen=chosen, xlabel="clusters", ylabel=name, ax=ax
        )

    pictures = [
        _draw(
            "The clusters, in a PCA projection.",
            lambda ax: plot.cluster_scatter(points, labels, ax=ax),
        ),
        _draw("Each row's silhouette.", lambda ax: plot.silhouette(points, labels, ax=ax)),
        _draw("The mean silhouette decides.", curve("silhouette", clustering.n_clusters)),
        _draw("The inertia, and its elbow.", curve("inertia", clustering.elbow)),
        _draw("Explained variance.", lambda ax: plot.explained_variance(clustering.pca, ax=ax)),
    ]
    sections = [_Section("Clusters", figures=pictures), _reading(clustering.table)]
    return _page(clustering.table, findings(clustering), sections)


def _page(table: Table, lines: list[str], sections: list[_Section]) -> str:
    text = files(__package__).joinpath("report.html").read_text("utf-8")
    template = jinja2.Template(text, autoescape=True, trim_blocks=True)
    return template.render(title=headline(table), findings=lines, sections=sections)


def _reading(table: Table) -> _Section:
    rows = [(name, column.kind, column.reason) for name, column in table.columns.items()]
    return _Section("How the table was read", [("column", "kind", "reason"), *rows], table.notes)


def _winner_pictures(comparison: Comparison) -> list[_Picture]:
    table, target, rows = comparison.table, comparison.target, comparison.test_rows
    truth, predicted = target.values[rows], comparison.tested.predict(table.values[rows])
    shown = rows[:: len(rows) // _MOST_DRAWN_ROWS + 1]
    points = TableEncoder(table.categorical, "standard").fit_transform(table.values[shown])
    colours = target.values[shown]
    errors: Any = plot.confusion_matrix if target.classes else plot.residuals
    if target.classes:
        names = np.array(target.classes, object)
        truth, predicted, colours = names[truth], names[predicted], names[colours]
    else:
        colours = _quarters(colours)
    losses, lost = permutation_losses(comparison), f"{comparison.metric} lost"
    return [
        _draw("Its errors on the held-out rows.", lambda ax: errors(truth, predicted, ax=ax)),
        _draw(
            "Permutation importance: what shuffling a column of those rows costs.",
            lambda ax: plot.importances(list(losses), list(losses.values()), xlabel=lost, ax=ax),
        ),
        _draw(
            "Those rows in a PCA projection, coloured by the target.",
            lambda ax: plot.class_scatter(points, colours, ax=ax),
        ),
    ]


def _quarters(values: Array) -> Array:
    """Return the name of each value's quartile, in a form that sorts."""
    edges = np.quantile(values, np.linspace(0, 1, 5))
    names = [f"Q{rank}: {edges[rank - 1]:.4g} to {edges[rank]:.4g}" for rank in range(1, 5)]
    return np.array(names)[edges[1:-1].searchsorted(values)]


def _tuning_pictures(comparison: Comparison) -> list[_Picture]:
    def curve(search: Any, name: str) -> Callable[..., Any]:
        labels = {"xlabel": name.rpartition("__")[2], "ylabel": comparison.metric}
        return lambda ax: plot.search_curve(search, name, ax=ax).set(**labels)

    return [
        _draw(entry.model, curve(entry.search, name), _SMALL)
        for entry in comparison.leaderboard
        for name, values in entry.search.param_grid.items()
        if len(values) > 2 or len(entry.search.param_grid) == 1
    ]


def _draw(caption: str, draw: Callable[..., Any], size: tuple[float, float] = _LARGE) -> _Picture:
    figure, svg = Figure(size, layout="constrained"), io.BytesIO()
    # Text stays text, so the browser draws the scripts for which matplotlib has no font.
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        draw(figure.subplots())
        figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return _Picture(caption, base64.b64encode(svg.getvalue()).decode())
