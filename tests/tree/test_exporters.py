"""Exporters write what scikit-learn's do for its kind of tree, and serve the other kinds too."""

import io
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn import tree as theirs
from sklearn.exceptions import NotFittedError

from briskit import tree as ours
from briskit.ensemble import RandomForestClassifier
from tests.tree.test_multiway import NUMBERS, PLAY

NAMES = {"feature_names": list("abcd"), "class_names": list("xyz")}
EXPORTERS = [ours.export_text, ours.export_rules, ours.export_graphviz]


def new_axes():
    return FigureCanvasAgg(Figure()).figure.add_subplot()


def fit(library, kind):
    """Return a tree that has no tied splits."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 4)).astype(np.float32)
    y = np.digitize(X.sum(axis=1) + rng.normal(size=200), [-1, 1])
    cls = library.DecisionTreeClassifier if kind == "classes" else library.DecisionTreeRegressor
    y = np.c_[y, X[:, 0]] if kind == "outputs" else y
    return cls(max_depth=3, min_samples_leaf=20).fit(X, y, rng.uniform(1, 2, 200))


@pytest.mark.parametrize("kind", ["classes", "numbers", "outputs"])
@pytest.mark.parametrize(
    ("exporter", "settings"),
    [
        ("export_text", {}),
        ("export_text", {"max_depth": 1, "spacing": 2, "decimals": 1, "show_weights": True}),
        ("export_text", NAMES),
        ("export_graphviz", {}),
        ("export_graphviz", {"filled": True, "rounded": True, "proportion": True, **NAMES}),
        ("export_graphviz", {"max_depth": 1, "leaves_parallel": True, "rotate": True}),
        ("export_graphviz", {"special_characters": True, "node_ids": True, "class_names": True}),
        ("export_graphviz", {"max_depth": 0, "filled": True, "label": "root", "impurity": False}),
        ("export_graphviz", {"label": "none", "precision": 1, "fontname": "sans"}),
    ],
)
def test_text_is_scikit_learns(kind, exporter, settings):
    wanted = getattr(theirs, exporter)(fit(theirs, kind), **settings)
    assert getattr(ours, exporter)(fit(theirs, kind), **settings) == wanted
    assert getattr(ours, exporter)(fit(ours, kind), **settings) == wanted


def test_graph_goes_to_a_path_or_a_file(tmp_path):
    model, file = fit(ours, "classes"), io.StringIO()
    assert ours.export_graphviz(model, file) is ours.export_graphviz(model, tmp_path / "t") is None
    assert file.getvalue() == (tmp_path / "t").read_text() == ours.export_graphviz(model)


@pytest.mark.parametrize("max_depth", [None, 1])
def test_plot_has_scikit_learns_boxes_and_none_overlap(max_depth):
    settings = {"max_depth": max_depth, "filled": True, **NAMES}
    drawn, wanted = (
        library.plot_tree(fit(library, "classes"), ax=new_axes(), **settings)
        for library in (ours, theirs)
    )
    assert [a.get_text() for a in drawn] == [a.get_text() for a in wanted]
    drawn[0].figure.draw_without_rendering()
    frames = [a.get_bbox_patch().get_window_extent() for a in drawn if "\n" in a.get_text()]
    assert [frame.count_overlaps(frames) for frame in frames] == [1] * len(frames)


def test_multiway_tree_in_every_form():
    model = ours.C45Classifier().fit(NUMBERS, PLAY)
    assert ours.export_text(model, show_weights=True).splitlines()[-5:] == [
        "|--- outlook = sunny",
        "|   |--- percent <= 77.50",
        "|   |   |--- weights: [0.00, 2.00] class: yes",
        "|   |--- percent >  77.50",
        "|   |   |--- weights: [3.00, 0.00] class: no",
    ]
    graph = ours.export_graphviz(model, class_names=model.classes_)
    assert (
        r'0 [label="outlook\nentropy = 0.94\nsamples = 14\nvalue = [5, 9]\nclass = yes"]' in graph
    )
    edges = ["overcast", "rain", "False", "True", "sunny", "<= 77.5", "> 77.5"]
    assert re.findall(r'-> \d+ \[label="(.*)"', graph) == edges
    texts = [a.get_text() for a in ours.plot_tree(model, ax=new_axes())]
    assert [text for text in texts if "\n" not in text] == edges


def meets(row, condition):
    """Read one condition of a rule, as a person would."""
    if optional := re.fullmatch(r"\((.*) or missing\)", condition):
        condition = optional[1]
    value = row[re.search("size|colour", condition)[0]]
    if pd.isna(value) or condition.endswith("missing"):
        return bool(optional) or condition.endswith(
            "is missing" if pd.isna(value) else "not missing"
        )
    if condition.startswith("colour"):
        return (value in re.findall("[A-Z]", condition)) != bool(re.search("!=|not", condition))
    return eval(condition, {"size": value})


def test_each_row_meets_one_rule_which_gives_its_prediction():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"size": rng.normal(size=150) * 1e-9, "colour": rng.choice(list("ABCDEF"), 150)}
    )
    X = X.mask(rng.random(X.shape) < 0.15)
    model = ours.DecisionTreeRegressor(max_depth=6).fit(X[:100], rng.normal(size=100))
    X.loc[140:, "colour"] = "Z"
    rules = [
        r[3:].split(" then ") for r in ours.export_rules(model, show_missing=True).splitlines()
    ]
    assert len(rules) == model.get_n_leaves()
    for row, predicted in zip(X.to_dict("records"), model.predict(X), strict=True):
        met = [
            then for premise, then in rules if all(meets(row, c) for c in premise.split(" and "))
        ]
        assert list(map(float, met)) == [predicted]


def test_lone_leaf_and_several_outputs():
    model = ours.DecisionTreeClassifier().fit([[0], [0], [0]], [["a", "c"], ["a", "d"], ["a", "d"]])
    assert ours.export_text(model) == "|--- class: [a, d]\n"
    rule = ours.export_rules(model, show_weights=True, decimals=0)
    assert rule == "if true then [a, d] (weights: [[3], [1, 2]])\n"
    assert len(ours.plot_tree(model, ax=new_axes(), filled=True)) == 1


@pytest.mark.parametrize("cls", [ours.DecisionTreeClassifier, ours.ID3Classifier])
def test_names_and_categories_stay_text(cls):
    odd = '5" <b>&amp; $\\frac$ \\'
    model = cls().fit(pd.DataFrame({odd: [odd, "z", "z"]}), [0, 1, 1])
    graph = ours.export_graphviz(model, class_names=[odd, "b"], fontname=odd)
    quoted = r'"(?:[^"\\]|\\.)*"'
    assert "<b>" not in re.sub(quoted, "", graph)
    assert r"5\" <b>&amp;amp; $\\frac$ \\" in graph
    marked_up = ours.export_graphviz(model, class_names=[odd, "b"], special_characters=True)
    for label in re.findall("label=<(.*)>]", marked_up):
        assert {part.tag for part in ElementTree.fromstring(f"<p>{label}</p>")} == {"br"}
    drawn = ours.plot_tree(model, ax=new_axes())
    drawn[0].figure.draw_without_rendering()
    assert odd in drawn[0].get_text()


@pytest.mark.parametrize("exporter", [*EXPORTERS, ours.plot_tree])
def test_bad_arguments_are_named(exporter):
    with pytest.raises(NotFittedError):
        exporter(ours.DecisionTreeClassifier())
    with pytest.raises(ValueError, match="estimators_"):
        exporter(RandomForestClassifier(1).fit([[0]], [0]))
    for name in NAMES:
        for value in (["a"], "abc"):
            with pytest.raises(ValueError, match=name):
                exporter(fit(ours, "classes"), **{name: value})


def test_chain_deeper_than_pythons_stack():
    model = ours.DecisionTreeClassifier().fit(np.arange(1500)[:, None], np.arange(1500) % 2)
    assert ours.export_text(model, max_depth=None).count("class") == 1500
    assert ours.export_rules(model).count("\n") == 1500
    assert ours.export_graphviz(model).count("->") == 2998


def test_spare_names_are_dropped_with_a_warning():
    model = ours.DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    with pytest.warns(UserWarning, match="The first 1 are used"):
        drawn = ours.plot_tree(model, feature_names=["age", "target"], ax=new_axes())
    assert drawn[0].get_text().startswith("age <= 0.5")
