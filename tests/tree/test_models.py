"""What a fitted tree offers: categories, pruning, paths, saving and worked examples."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import tree as theirs
from sklearn.datasets import make_moons
from sklearn.model_selection import train_test_split

from briskit.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tests.tree.test_splits import CRITERIA, assert_same_structure, new_tree, problem


def test_worked_example_on_moons():
    X, y = make_moons(500, noise=0.2, random_state=24)
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.25, random_state=8)
    models = [DecisionTreeClassifier(random_state=n).fit(X_train, y_train) for n in range(20, 30)]
    outcomes = [(m.score(X_test, y_test), m.get_depth(), m.get_n_leaves()) for m in models]
    assert (0.976, 8, 24) in outcomes  # the seed breaks ties
    np.testing.assert_allclose(outcomes, [(0.976, 8, 24)] * 10, 0.05)


def test_chain_ten_thousand_deep_fits_predicts_and_saves():
    X, y = np.arange(10_001.0)[:, None], np.arange(10_001) % 2
    model = pickle.loads(pickle.dumps(DecisionTreeClassifier().fit(X, y)))
    assert (model.get_depth(), model.score(X, y)) == (10_000, 1)
    assert model.decision_path(X[-1:]).sum() == 10_001


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_pruning_path_is_scikit_learns_and_each_step_removes_leaves(criterion):
    X, y = problem(criterion, 600)
    weights = np.random.default_rng(0).uniform(1, 2, 600)
    ours, other = (
        new_tree(criterion, lib, min_samples_leaf=20).cost_complexity_pruning_path(X, y, weights)
        for lib in (None, theirs)
    )
    np.testing.assert_allclose(ours.ccp_alphas, other.ccp_alphas, atol=1e-14)
    np.testing.assert_allclose(ours.impurities, other.impurities)
    trees = [new_tree(criterion, min_samples_leaf=20, ccp_alpha=a) for a in ours.ccp_alphas]
    sizes = [tree.fit(X, y, weights).get_n_leaves() for tree in trees]
    assert sizes == sorted(set(sizes), reverse=True)
    assert sizes[-1] == 1


def walk(tree, row):
    """Return a row's path, from the documented arrays alone."""
    path = [0]
    while tree.children_left[node := path[-1]] >= 0:
        value = row[tree.feature[node]]
        if node in tree.other_way_categories:
            is_left = (value in tree.other_way_categories[node]) != tree.missing_go_to_left[node]
        else:
            is_left = (
                value <= tree.threshold[node] or np.isnan(value) * tree.missing_go_to_left[node]
            )
        path.append((tree.children_left if is_left else tree.children_right)[node])
    return path


@pytest.mark.parametrize("n_classes", [2, 3, 7])
@pytest.mark.parametrize("case", ["plain", "missing", "categories"])
def test_predictions_follow_the_documented_arrays(case, n_classes):
    X, y = problem("gini", 900, n_classes=n_classes)
    rng = np.random.default_rng(0)
    if case != "plain":
        X[:, 2] = rng.integers(-5, 200, 900)
        X[rng.random(X.shape) < 0.1] = np.nan
    model = DecisionTreeClassifier(categorical_features=[1, 2] if case == "categories" else None)
    tree = model.set_params(min_samples_leaf=2).fit(X[:500], y[:500]).tree_
    paths = [walk(tree, row) for row in X]
    leaves = [path[-1] for path in paths]
    assert model.apply(X).tolist() == leaves
    assert model.decision_path(X).tolil().rows.tolist() == paths
    np.testing.assert_array_equal(model.predict_proba(X), tree.value[leaves, 0])
    np.testing.assert_array_equal(model.predict(X), tree.value[leaves, 0].argmax(axis=1))


@pytest.mark.parametrize(
    "form",
    [
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns).astype({"town": "category"}),
        lambda columns: pd.DataFrame(columns).astype({"town": object}),
        pl.DataFrame,
    ],
)
def test_text_columns_are_categories_and_new_ones_go_as_missing_ones_do(form):
    towns = ["Ayr", "Bath", "Cork", "Derry", None] * 4
    model = DecisionTreeRegressor().fit(form({"town": towns, "n": [0] * 20}), [1, 5, 1, 5, 5] * 4)
    assert model.get_n_leaves() == 2
    assert model.tree_.other_way_categories[0].tolist() == ["Ayr", "Cork"]
    queries = form({"town": ["Cork", "Ely", None, "Bath"], "n": [0] * 4})
    assert pickle.loads(pickle.dumps(model)).predict(queries).tolist() == [1, 5, 5, 5]


@pytest.mark.parametrize(
    ("setting", "positions"),
    [
        ("auto", [0]),
        ("from_dtype", [0, 1]),
        ("all", [0, 1, 2, 3, 4]),
        (["word", "code"], [0, 1]),
        ([0, -1], [0, 4]),
        ([True, False, True, False, False], [0, 2]),
    ],
)
def test_choice_of_categorical_columns(setting, positions):
    """What scikit-learn reads as numbers stays numeric by default."""
    X = pd.DataFrame(
        {
            "word": ["a", "b"],
            "code": pd.Categorical([1, 2]),
            "digits": ["1", "2"],
            "flag": [True, False],
            "price": [Decimal(1), Decimal(2)],
        }
    )
    assert (
        list(DecisionTreeClassifier(categorical_features=setting).fit(X, [0, 1]).categories_)
        == positions
    )


@pytest.mark.parametrize("setting", [["other"], [2], [True], [0.5], [1]])
def test_bad_choice_of_categorical_columns_is_named(setting):
    with pytest.raises(ValueError, match="categorical_features"):
        DecisionTreeClassifier(categorical_features=setting).fit([["a", 1], ["b", 2]], [0, 1])


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("settings", [{}, {"categorical_features": [1], "max_leaf_nodes": 30}])
def test_saving_keeps_every_array(criterion, settings):
    X, y = problem(criterion, 300)
    for weights in (None, np.random.default_rng(0).random(300)):
        model = new_tree(criterion, **settings).fit(X, y, weights)
        loaded = pickle.loads(pickle.dumps(model))
        assert_same_structure(loaded, model)
        assert_same_structure(loaded, model, ["value", "impurity", "weighted_n_node_samples"])


def test_several_outputs_keep_their_own_classes():
    X, y = [[0], [1], [2]], [["a", "x"], ["b", "x"], ["c", "y"]]
    model = DecisionTreeClassifier().fit(X, y)
    assert model.predict(X).tolist() == y
    assert [shares.shape for shares in model.predict_proba(sparse.csr_array(X))] == [(3, 3), (3, 2)]


@pytest.mark.parametrize("dtype", ["category", "interval", object])
def test_intervals_are_categories_in_their_own_order(dtype):
    bins = pd.Series(pd.cut([1, 7, 30, 70] * 2, [0, 5, 20, 40, 100]))
    X, y = pd.DataFrame({"age": bins.astype(dtype)}), [0, 1, 0, 1] * 2
    model = DecisionTreeClassifier(max_depth=1).fit(X, y)
    assert [each.left for each in model.categories_[0]] == [0, 5, 20, 40]
    assert model.predict(X).tolist() == y


@pytest.mark.parametrize("setting", ["auto", None])
@pytest.mark.parametrize(
    "form",
    [
        lambda days: days.astype("datetime64[ns]"),
        lambda days: days.dt.tz_localize("UTC"),
        lambda days: days - pd.Timestamp(0),
    ],
)
def test_times_are_seconds_in_any_unit_and_may_be_missing(setting, form):
    days = pd.Series(["2024-01-01", "2024-01-02", "2024-01-04", None], dtype="datetime64[s]")
    X, y = pd.DataFrame({"day": days, "n": 0.5}), [0, 0, 1, 1]
    model = DecisionTreeClassifier(max_depth=1, categorical_features=setting).fit(X, y)
    assert model.tree_.threshold[0] == pd.Timestamp("2024-01-03").timestamp()
    assert model.predict(X.assign(day=form(days))).tolist() == y
    assert model.predict(pl.DataFrame({"day": days.to_numpy("M8[ms]"), "n": 0.5})).tolist() == y


def test_frame_that_was_fitted_can_be_predicted():
    X = pd.DataFrame({"x": pd.Series([1.0, 2.0, pd.NA], dtype=object)})
    assert DecisionTreeClassifier().fit(X, [0, 1, 2]).predict(X).tolist() == [0, 1, 2]


def test_column_of_other_objects_is_named():
    X = pd.DataFrame({"month": pd.period_range("2024-01", periods=2, freq="M")})
    with pytest.raises(TypeError, match=r"'month'.*categorical_features"):
        DecisionTreeClassifier().fit(X, [0, 1])
