"""Scripts that write to ``tree_``, and SHAP, which reads it."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import shap
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import tree as theirs
from sklearn.datasets import load_diabetes, load_iris

import briskit
from briskit.ensemble import BaggingRegressor, RandomForestClassifier, RandomForestRegressor
from briskit.tree import DecisionTreeRegressor, export_text

X, y = load_diabetes(return_X_y=True)


def walk(tree, row):
    node = 0
    while tree.children_left[node] != -1:
        goes_left = row[tree.feature[node]] <= tree.threshold[node]
        node = (tree.children_left if goes_left else tree.children_right)[node]
    return node


def cut_at_depth(model, depth):
    below = model.tree_.compute_node_depths() > depth
    model.tree_.children_left[below] = model.tree_.children_right[below] = -1
    return model


def fitted(depth, lib=briskit.tree):
    return lib.DecisionTreeRegressor(max_depth=depth, random_state=0).fit(X, y)


@pytest.mark.parametrize("lib", [briskit.tree, theirs])
def test_a_tree_pruned_by_hand_is_drawn_and_predicts_as_the_shallower_tree(lib):
    pruned, shallow = cut_at_depth(fitted(5, lib), 2), fitted(2, lib)
    assert export_text(pruned) == export_text(shallow)
    assert_allclose(pruned.predict(X), shallow.predict(X))
    assert pruned.decision_path(X).sum() == 3 * len(X)


def test_edits_keep_the_numbering_through_saving_and_can_be_undone(tmp_path):
    model = fitted(4)
    before, children = model.predict(X), model.tree_.children_left
    children[1] = -1
    model.tree_.feature[0], model.tree_.threshold[0] = 3, 0.01
    model.tree_.value[1][0, 0] = -5
    leaves = [walk(model.tree_, row) for row in X]
    briskit.save(model, tmp_path / "model")
    for each in (model, copy.deepcopy(model), briskit.load(tmp_path / "model")):
        assert_array_equal(each.apply(X), leaves)
        assert_array_equal(each.predict(X) == -5, X[:, 3] <= 0.01)
    assert_array_equal(pickle.loads(pickle.dumps(model.tree_)).apply(X), leaves)
    children[1] = 2
    del children
    model.tree_.feature[0] = fitted(4).tree_.feature[0]
    model.tree_.threshold[0] = fitted(4).tree_.threshold[0]
    assert_array_equal(model.predict(X), before)


def test_a_view_that_is_held_across_predictions_still_writes_to_the_tree():
    model = fitted(1)
    values = model.tree_.value[:, 0, 0]
    model.predict(X)
    values[:] = 7
    assert set(model.predict(X)) == {7}


@pytest.mark.parametrize(
    ("name", "node", "value"),
    [
        ("children_left", 0, 0),
        ("children_right", 0, 99),
        ("children_left", 1, 2),
        ("feature", 0, 10),
    ],
)
def test_edits_that_would_lead_a_row_astray_are_refused(name, node, value):
    model = fitted(1)
    getattr(model.tree_, name)[node] = value
    with pytest.raises(ValueError, match=f"tree_.{name}"):
        model.predict(X)


def test_pruning_categorical_splits_leaves_the_others_their_categories():
    table = pd.DataFrame((X[:, 2:6] * 60).round()).astype(str) + "a"
    deep, shallow = (DecisionTreeRegressor(max_depth=d, random_state=0) for d in (5, 2))
    pruned = cut_at_depth(deep.fit(table, y), 2)
    assert_allclose(pruned.predict(table), shallow.fit(table, y).predict(table))


@pytest.mark.parametrize("ensemble", [RandomForestRegressor, BaggingRegressor])
def test_ensembles_follow_edits_to_their_trees(ensemble):
    model = ensemble(n_estimators=3, random_state=0).fit(X, y)
    for depth in (3, 1):
        expected = np.mean([cut_at_depth(tree, depth).predict(X) for tree in model], axis=0)
        assert_allclose(model.predict(X), expected)
        assert_allclose(pickle.loads(pickle.dumps(model)).predict(X), expected)
    assert len(set(expected)) <= 8


@pytest.fixture
def patched():
    briskit.patch()
    yield
    briskit.unpatch()


@pytest.mark.usefixtures("patched")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_shap_values_add_up_to_the_forests_answers(dtype):
    rows, labels = load_iris(return_X_y=True)
    rows = rows.astype(dtype)
    rows[::7, 2] = np.nan
    model = RandomForestClassifier(20, random_state=0).fit(rows[::2], labels[::2])
    explainer = shap.TreeExplainer(model)
    sums = explainer.shap_values(rows).sum(axis=1) + explainer.expected_value
    assert_allclose(sums, model.predict_proba(rows), atol=1e-12)


@pytest.mark.usefixtures("patched")
def test_shap_reads_a_tree_as_it_does_scikit_learns_and_refuses_categories():
    ours, other = (shap.Explainer(fitted(2, lib), X[:50])(X) for lib in (briskit.tree, theirs))
    assert_allclose(ours.values, other.values, atol=1e-4)
    with pytest.raises(ValueError, match="categorical splits"):
        shap.TreeExplainer(DecisionTreeRegressor(categorical_features=[1]).fit(X, y))


@pytest.mark.usefixtures("patched")
def test_shap_values_add_up_on_standardised_grids():
    model = RandomForestRegressor(5, random_state=0).fit(X[:100], y[:100])
    explainer = shap.TreeExplainer(model)
    assert_allclose(
        explainer.shap_values(X).sum(axis=1) + explainer.expected_value, model.predict(X)
    )
