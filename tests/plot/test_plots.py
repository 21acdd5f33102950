"""What each plot draws, read back from its artists and its SVG."""

import math
import subprocess
import sys
from io import StringIO
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics
from matplotlib import rc_context
from matplotlib.figure import Figure
from scipy import sparse
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist, pdist
from sklearn.cluster import AgglomerativeClustering
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from briskit import plot
from briskit.optimize import gradient_descent
from briskit.svm import SVC

rng = np.random.default_rng(0)
y = np.arange(60) % 3
X = rng.normal(size=(60, 2)) + 4 * np.eye(3, 2)[y]
ODD = ["$1 to $2", "_first", r"<b>\$ &amp; $\frac$"]


def new_axes():
    return Figure().subplots()


@pytest.fixture
def ax():
    return new_axes()


def svg(ax):
    with rc_context({"svg.fonttype": "none"}), StringIO() as file:
        ax.figure.savefig(file, format="svg")
        return file.getvalue()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def ticks(axis):
    return [text.get_text() for text in axis.get_ticklabels()]


def points(ax, collection=0):
    return np.asarray(ax.collections[collection].get_offsets())


def in_order(rows):
    return rows[np.lexsort(rows.T)]


def colours_by_name(ax):
    handles = ax.get_legend().legend_handles
    return {name: handle.get_color() for name, handle in zip(legend(ax), handles, strict=True)}


def test_users_text_stays_text_and_pyplot_is_not_touched(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    monkeypatch.delattr("matplotlib.pyplot", raising=False)
    labels, frame = np.array(ODD)[y], pd.DataFrame(X, columns=[ODD[0], "a\x00b"])
    for draw in [
        lambda ax: plot.decision_boundary(GaussianNB().fit(frame, labels), frame, ax=ax),
        lambda ax: plot.confusion_matrix(labels, labels, ax=ax),
        lambda ax: plot.importances(ODD[:2], [1, 2], xlabel=ODD[2], ax=ax),
        lambda ax: plot.score_curve(ODD[:1], [1], label=ODD[1], ylabel=ODD[2], ax=ax),
        lambda ax: plot.silhouette(X, labels, ax=ax),
        lambda ax: plot.dendrogram(linkage(X[:3]), names=ODD, ax=ax),
    ]:
        ax = new_axes()
        assert draw(ax) is ax
        assert set(ODD) <= set(ElementTree.fromstring(svg(ax)).itertext())


def test_without_axes_a_new_figure_is_made():
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    first, second = plot.loss_curve([2, 1]), plot.loss_curve([2, 1])
    assert first.figure is not second.figure is pyplot.gcf()
    pyplot.close("all")


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_wide_rows_on_a_plane_keep_their_distances_and_centres(form, ax):
    wide = X @ np.linalg.qr(rng.normal(size=(5, 2)))[0].T + 7
    plot.cluster_scatter(form(wide), y - 1, centers=wide[:1], ax=ax)
    np.testing.assert_allclose(np.sort(pdist(points(ax))), np.sort(pdist(X)), 1e-6)
    assert cdist(points(ax, 1), points(ax)).min() < 1e-9
    assert legend(ax) == ["0", "1", "noise", "centre"]


@pytest.mark.parametrize("n_columns", [1, 2, 4])
def test_each_row_has_its_class_colour_and_lies_in_its_predicted_region(n_columns, ax):
    centres = np.array([[0, 0], [9, 1], [20, -8]])[y] + 0.1 * X
    rows = centres @ np.array([[1, 0, 1, 2], [0, 1, -1, 1]])[:, :n_columns]
    labels = np.array(["b", "c", "a"])[y]
    model = GaussianNB().fit(rows, labels)
    plot.decision_boundary(model, rows, labels, resolution=60, ax=ax)
    [image] = ax.images
    left, right, bottom, top = image.get_extent()
    at = ((points(ax) - [left, bottom]) / [right - left, top - bottom] * 60).astype(int)
    colours = ax.collections[0].get_facecolors()[:, :3]
    np.testing.assert_allclose(image.get_array()[at[:, 1], at[:, 0], :3], colours)
    if n_columns == 2:
        named = colours_by_name(ax)
        np.testing.assert_allclose([named[c][:3] for c in model.predict(points(ax))], colours)


def test_class_that_no_row_has_is_in_the_legend(ax):
    plot.decision_boundary(GaussianNB().fit(X, y), X[y > 0], y[y > 0], resolution=9, ax=ax)
    assert legend(ax) == ["0", "1", "2"]


def test_margins_lie_where_the_decision_is_one_and_support_vectors_are_ringed(ax):
    model = make_pipeline(StandardScaler(), SVC(kernel="linear")).fit(X, y == 0)
    plot.decision_boundary(model, X, y == 0, resolution=20, ax=ax)
    for level, path in zip([-1, 0, 1], ax.collections[1].get_paths(), strict=True):
        np.testing.assert_allclose(model.decision_function(path.vertices), level, atol=1e-6)
    np.testing.assert_array_equal(in_order(points(ax, 2)), in_order(X[model[-1].support_]))
    other_rows = plot.decision_boundary(model, X + 1, resolution=20, ax=new_axes())
    assert legend(other_rows) == ["False", "True", "margin"]


def test_fitted_line_holds_the_other_columns_at_their_means(ax):
    frame, target = pd.DataFrame(X, columns=["a", "b"]), pd.Series(X @ [2, 3], name="price")
    plot.fitted_line(LinearRegression().fit(frame, target), frame, target, column="b", ax=ax)
    along, line = ax.lines[0].get_data()
    np.testing.assert_allclose(line, 2 * X[:, 0].mean() + 3 * along)
    np.testing.assert_array_equal(points(ax), np.column_stack([X[:, 1], target]))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("b", "price")


def test_confusion_matrix_has_true_classes_as_rows(ax):
    plot.confusion_matrix(["a", "a", "a", "b"], ["a", "c", "c", "a"], ax=ax)
    assert [text.get_text() for text in ax.texts] == list("102100000")
    np.testing.assert_allclose(ax.images[0].get_array()[0], [1 / 3, 0, 2 / 3])
    assert ticks(ax.xaxis) == ticks(ax.yaxis) == ["a", "b", "c"]
    part = plot.confusion_matrix([1, 2, 2, 3, 3], [1, 1, 2, 2, 3], max_classes=2, ax=new_axes())
    assert part.images[0].get_array().tolist() == [[0.5, 0], [0.5, 0.5]]
    assert part.get_title("right") == "2 of 3 classes"


def test_largest_importance_is_at_the_top(ax):
    plot.importances("abc", [[1, 3], [4, 6], [-1, -1]], max_bars=2, ax=ax)
    bars = [(bar.get_center()[1], bar.get_width()) for bar in ax.patches]
    assert bars == [(1, 5), (0, 2)]
    assert dict(zip(ax.get_yticks(), ticks(ax.yaxis), strict=True)) == {1: "b", 0: "a"}


def test_search_curve_takes_the_best_at_each_value(ax):
    pairs = [(100, None), (100, 3), (1, None), (1, 3), (10, 3)]
    results = {
        "params": [*({"m__C": C, "depth": depth} for C, depth in pairs), {}],
        "mean_test_score": [np.nan, 0.6, 0.7, 0.5, 0.8, 0.9],
        "std_test_score": np.zeros(6),
        **dict.fromkeys(["param_m__C", "param_depth"]),
    }
    plot.search_curve(results, "m__C", ax=ax)
    assert ax.lines[0].get_xydata().tolist() == [[1, 0.7], [10, 0.8], [100, 0.6]]
    assert (ax.get_xscale(), ax.get_xlabel(), points(ax, -1).tolist()) == ("log", "C", [[10, 0.8]])
    assert ticks(plot.search_curve(results, "depth", ax=new_axes()).xaxis) == ["None", "3"]
    with pytest.raises(ValueError, match=r"param='C'.*m__C"):
        plot.search_curve(results, "C", ax=ax)


def test_curves_share_axes_and_a_legend(ax):
    plot.score_curve(range(1, 99), np.c_[np.zeros(98), np.arange(98)], chosen=5, label="a", ax=ax)
    assert (ax.get_xscale(), points(ax, -1).tolist()) == ("linear", [[5, 2]])
    plot.loss_curve([9, 0.01], label="_b", ax=ax)
    assert ax.lines[-1].get_xydata().tolist() == [[1, 9], [2, 0.01]]
    assert (legend(ax), ax.get_yscale()) == (["a", "_b"], "log")


def test_descent_path_lies_on_its_function(ax):
    def valley(point):
        return point[0] ** 2 + 4 * point[1] ** 2

    result = gradient_descent(valley, [3, 1], step=0.1)
    plot.descent_path(valley, result, ax=ax)
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), result.path)
    contours = ax.collections[0]
    np.testing.assert_allclose(
        valley(contours.get_paths()[-1].vertices.T), contours.levels[-1], 0.01
    )
    near_the_edge = plot.descent_path(math.sqrt, [4, 0], ax=new_axes())
    assert near_the_edge.lines[1].get_xydata().tolist() == [[4, 2], [0, 0]]


def test_explained_variance_adds_up(ax):
    plot.explained_variance([0.5, 0.25], ax=ax)
    assert [bar.get_height() for bar in ax.patches] == [0.5, 0.25]
    assert ax.lines[0].get_xydata().tolist() == [[1, 0.5], [2, 0.75]]


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_silhouettes_are_scikit_learns(metric, ax):
    plot.silhouette(cdist(X, X) if metric == "precomputed" else X, y, metric=metric, ax=ax)
    wanted = sklearn.metrics.silhouette_samples(X, y)
    for label, band in enumerate(ax.patches):
        np.testing.assert_allclose(band.get_data().values, np.sort(wanted[y == label]))
    assert ax.lines[0].get_xdata()[0] == pytest.approx(wanted.mean())


def test_dendrogram_has_the_highest_merges_and_the_colours_of_the_scatter(ax):
    model = AgglomerativeClustering(3).fit(X)
    model.linkage_matrix_ = linkage(X, "ward")
    plot.dendrogram(model, max_leaves=12, ax=ax)
    links, heights = ax.collections[0], model.linkage_matrix_[:, 2]
    assert sorted(link[1, 1] for link in links.get_segments()) == heights[-11:].tolist()
    assert sum(int(t[1:-1]) if t[0] == "(" else 1 for t in ticks(ax.xaxis)) == len(X)
    assert heights[-3] < ax.lines[0].get_ydata()[0] < heights[-2]
    scatter = colours_by_name(plot.cluster_scatter(X, model.labels_, ax=new_axes()))
    assert set(map(tuple, scatter.values())) < set(map(tuple, links.get_colors()))


def test_large_inputs_give_small_files_that_keep_what_is_rare():
    n = 100_000
    rows, labels = rng.normal(size=(n, 2)), rng.integers(0, 2, n)
    rows[77], labels[77] = 50, 2
    scatter = plot.class_scatter(rows, labels, ax=new_axes())
    errors = plot.residuals(rows[:, 0] + 1, np.ones(n), ax=new_axes())
    assert [50, 50] in points(scatter).tolist()
    assert [1, 50] in points(errors).tolist()
    assert scatter.get_title("right") == "5,000 of 100,000 rows"
    many = plot.class_scatter(rows, np.arange(n), ax=new_axes())
    assert legend(many)[18:] == ["others"]
    for ax in (scatter, many, errors, plot.loss_curve(rows[:, 0], ax=new_axes())):
        assert len(svg(ax)) < 300_000


@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        (np.ones((4, 3)), [1, "a", None, 1]),
        (np.ones((1, 3)), [0]),
        (X[:4], pd.Series(["a", None, "b", "a"], dtype="category")),
        (X[:2], [-1, -1]),
    ],
)
def test_degenerate_rows_and_labels_are_drawn(rows, labels, ax):
    plot.cluster_scatter(rows, labels, ax=ax)
    assert len(points(ax)) == len(rows)
    assert len(legend(ax)) == len(set(labels))


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("class_scatter", (X, y[1:]), "y must be a column of 60 values"),
        ("class_scatter", (X * np.nan, y), "NaN"),
        ("decision_boundary", (LinearRegression(), X), "fitted_line"),
        ("residuals", ([], []), "at least one value"),
        ("loss_curve", (GaussianNB(),), "GaussianNB has no loss_curve_"),
        ("descent_path", (sum, np.ones((5, 3))), "one or two variables"),
        ("dendrogram", (X,), "4 columns"),
    ],
)
def test_bad_input_is_refused_before_anything_is_drawn(name, arguments, message, ax):
    with pytest.raises(ValueError, match=message):
        getattr(plot, name)(*arguments, ax=ax)
    assert not ax.has_data()


def test_a_model_family_loads_neither_matplotlib_nor_skops():
    code = "import sys, briskit.neighbors; print(*{'matplotlib', 'skops'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
