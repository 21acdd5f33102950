"""Every split is the best one, by every route through the grower."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import tree as theirs
from threadpoolctl import threadpool_limits

from briskit._engines.trees import builder, ranking
from briskit.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tests.tree.reference import assert_every_split_is_best, median

CRITERIA = ["gini", "entropy", "squared_error", "poisson", "absolute_error"]
STRUCTURE = ["children_right", "feature", "threshold", "missing_go_to_left", "n_node_samples"]


def new_tree(criterion, library=None, **settings):
    name = "DecisionTreeClassifier" if criterion in CRITERIA[:2] else "DecisionTreeRegressor"
    cls = getattr(library, name) if library else globals()[name]
    return cls(criterion=criterion, **{"random_state": 0} | settings)


def problem(criterion, n_rows, seed=0, n_classes=3):
    """Return columns that are continuous, discrete, skewed and mostly zero; and a noisy target."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4)).astype(np.float32).astype(float)
    X[:, 1], X[:, 2], X[:, 3] = (
        X[:, 1].round(),
        np.exp(X[:, 2]).astype("f4"),
        X[:, 3] * (X[:, 3] > 1),
    )
    signal = X[:, 0] + np.sin(3 * X[:, 1]) + X[:, 3] + rng.normal(size=n_rows)
    if criterion in CRITERIA[:2]:
        return X, (signal.argsort().argsort() / n_rows) ** 2 * n_classes // 1
    return X, rng.poisson(np.exp(signal / 2)) * 1.0 if criterion == "poisson" else signal


def assert_same_structure(ours, other, names=STRUCTURE):
    for name in names:
        np.testing.assert_array_equal(getattr(ours.tree_, name), getattr(other.tree_, name), name)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("case", ["plain", "weights", "missing", "outputs", "limits"])
def test_every_split_is_the_best(criterion, case):
    X, y = problem(criterion, 90)
    rng, settings = np.random.default_rng(1), {}
    weights = np.exp(rng.normal(size=90) * 2) if case in ("weights", "limits") else None
    if case == "missing":
        X[rng.random(X.shape) < 0.2] = np.nan
    elif case == "outputs":
        y = np.c_[y, problem(criterion, 90, seed=1, n_classes=2)[1]]
    elif case == "limits":
        settings = {"min_samples_leaf": 4, "min_weight_fraction_leaf": 0.02}
    assert_every_split_is_best(new_tree(criterion, **settings).fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
def test_categories_are_split_into_the_best_two_sets(criterion):
    X, y = problem(criterion, 100, n_classes=2)
    X[:, 2] = np.random.default_rng(1).choice([3, 5, 8, 13, 21, np.nan], 100)
    model = new_tree(criterion, categorical_features=[1, 2], max_depth=4).fit(X, y)
    assert model.tree_.other_way_categories
    assert_every_split_is_best(model, X, y)


@pytest.mark.parametrize("seed", range(48))
def test_screen_never_discards_the_best_split(seed):
    """A second copy of the target changes no split, but is swept without the screen."""
    rng = np.random.default_rng(seed)
    criterion, n_rows = (
        ["gini", "squared_error", "gini"][seed % 3],
        int(10 ** rng.uniform(2, 3.8)),
    )
    X, y = problem(criterion, n_rows, seed, n_classes=rng.choice([2, 2, 3, 9]))
    if seed % 5 == 0:
        X[:, 1:3] *= rng.random((n_rows, 2)) < 0.06
    if seed % 4 == 0:
        y = rng.permutation(y)
    if criterion == "squared_error" and seed % 2:
        y = y**7 + 1e6
    weights = [None, rng.integers(1, 5, n_rows), np.exp(4 * rng.normal(size=n_rows))][
        rng.integers(3)
    ]
    model = new_tree(criterion, min_samples_leaf=int(rng.choice([1, 1, 7])), min_samples_split=20)
    unscreened = new_tree(**model.get_params()).fit(X, np.c_[y, y], weights)
    assert_same_structure(model.fit(X, y, weights), unscreened)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(
    "settings",
    [
        {"max_depth": 4, "min_samples_leaf": 25},
        {"max_leaf_nodes": 12, "min_samples_leaf": 0.02},
        {"min_impurity_decrease": 0.004, "min_samples_split": 0.1, "min_samples_leaf": 10},
        {"min_weight_fraction_leaf": 0.05},
        {"ccp_alpha": 0.005, "min_samples_leaf": 20},
        {"monotonic_cst": [1, 0, -1, 1], "min_samples_leaf": 30},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_tree_is_scikit_learns_where_nothing_ties(criterion, settings):
    if criterion == "absolute_error" and "max_depth" not in settings:
        settings = settings | {"max_depth": 3}  # deeper, medians' gains tie
    X, y = problem(criterion, 1000, n_classes=2)
    weights = np.random.default_rng(1).uniform(0.5, 2, 1000)
    ours, other = (
        new_tree(criterion, lib, **settings).fit(X, y, weights) for lib in (None, theirs)
    )
    assert ours.get_n_leaves() == other.get_n_leaves() > 2
    assert ours.get_depth() == other.get_depth()
    method = "predict_proba" if criterion in CRITERIA[:2] else "predict"
    queries = problem(criterion, 500, seed=2)[0]
    queries[::7, 0] = np.nan
    np.testing.assert_allclose(
        getattr(ours, method)(queries), getattr(other, method)(queries), 0, 1e-12
    )
    np.testing.assert_allclose(ours.feature_importances_, other.feature_importances_, 0, 1e-9)
    if "max_leaf_nodes" not in settings:
        assert_same_structure(ours, other)
        np.testing.assert_allclose(ours.tree_.value, other.tree_.value, 0, 1e-12)
        np.testing.assert_allclose(ours.tree_.impurity, other.tree_.impurity, 0, 1e-12)


def test_absolute_error_predicts_the_weighted_median():
    X, y = problem("absolute_error", 200)
    weights = np.random.default_rng(1).integers(1, 3, 200) * 1.0
    model = new_tree("absolute_error", max_depth=5).fit(X, y, weights)
    leaves = model.apply(X)
    wanted = [median(y[leaves == leaf], weights[leaves == leaf]) for leaf in leaves]
    np.testing.assert_allclose(model.predict(X), wanted)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("splitter", ["best", "random"])
def test_monotonic_predictions_never_turn_back(criterion, splitter):
    X, y = problem(criterion, 400, n_classes=2)
    model = new_tree(criterion, splitter=splitter, monotonic_cst=[1, -1, 0, 0]).fit(X, y)
    predict = getattr(model, "predict_proba", model.predict)
    rises = [(predict(X + step) - predict(X)).reshape(400, -1)[:, -1] for step in np.eye(4)[:2]]
    assert rises[0].min() >= 0 >= rises[1].max()
    assert rises[0].max() > 0


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (0.1, 100), (1, 1.7e9), (1e200, 0)])
def test_units_and_offsets_decide_no_tie(criterion, scale, offset):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 6, (400, 6)) * 1.0, rng.integers(0, 4, 400) * 1.0
    moved_y = y if criterion in CRITERIA[:2] else y * scale + offset * (criterion != "poisson")
    moved = new_tree(criterion).fit(X * scale + offset, moved_y, np.full(400, scale))
    assert_same_structure(moved, new_tree(criterion).fit(X, y), ["feature", "n_node_samples"])


@pytest.mark.parametrize(
    "move",
    [
        lambda x: x / 10,
        lambda x: (x / 10 - 3.3) / 0.7,
        lambda x: x * 1e-9,
        lambda x: x / 10 + 1.7e9,
    ],
    ids=["decimals", "standardised", "tiny", "timestamps"],
)
def test_a_value_midway_between_two_goes_left_in_any_unit(move):
    grid = move(np.arange(1.0, 400.0))[:, None]
    model = DecisionTreeRegressor().fit(grid[::2], np.arange(200))
    assert model.predict(grid[1::2]).tolist() == list(range(199))


def test_neighbouring_floats_are_told_apart():
    x = np.array([-1.7e308, -5e-324, 0, 5e-324, 1, np.nextafter(1, 2), 1.7e308, 1.79e308])
    for splitter in ("best", "random"):
        model = DecisionTreeRegressor(splitter=splitter).fit(x[:, None], np.arange(8))
        assert model.predict(x[:, None]).tolist() == list(range(8))


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("settings", [{"max_features": 9}, {"min_samples_leaf": 2}], ids=str)
def test_sparse_columns_give_the_dense_tree(criterion, splitter, settings):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 80)).round(1) * (rng.random((600, 80)) < 0.02)
    X[:, 0], X[::9, 1] = rng.normal(size=600), np.nan
    y = rng.integers(0, 3, 600)
    model = new_tree(criterion, splitter=splitter, **settings)
    dense = new_tree(**model.get_params()).fit(X, y)
    assert_same_structure(model.fit(sparse.csc_array(X), y), dense)
    np.testing.assert_array_equal(model.apply(sparse.csr_array(X)), dense.apply(X))


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_screen_of_sparse_columns_keeps_the_best_split(criterion, n_classes):
    """The values have both signs and repeat, and some that are stored are 0."""
    rng = np.random.default_rng(0)
    X = sparse.csc_array(rng.random((1500, 60)) < np.geomspace(0.001, 0.17, 60), dtype=float)
    X.data, y = rng.normal(size=X.nnz).round(1), rng.integers(0, n_classes, 1500)
    unscreened = new_tree(criterion).fit(X.toarray(), np.c_[y, y])
    assert_same_structure(new_tree(criterion).fit(X, y), unscreened)
    assert_same_structure(
        new_tree(criterion).fit(abs(X), y), new_tree(criterion).fit(abs(X).toarray(), y)
    )


@pytest.mark.parametrize("seed", range(24))
def test_entries_of_tall_sparse_columns_give_the_dense_tree(seed, monkeypatch):
    """Some columns are swept from their entries alone, and others screened about their zeros."""
    rng = np.random.default_rng(seed)
    criterion, is_stored = CRITERIA[seed % 4], rng.random((5000, 30)) < np.geomspace(1e-3, 0.2, 30)
    X = [rng.normal(size=(5000, 30)), rng.poisson(1, (5000, 30)), -rng.random((5000, 30))][seed % 3]
    X = X * is_stored * 1.0
    y = np.digitize(
        X @ rng.normal(size=30) + rng.normal(size=5000), [0, 0.5, 1][: rng.integers(1, 4)]
    )
    y = np.c_[y, y[::-1]] if seed % 5 == 0 else y
    weights = np.exp(rng.normal(size=5000)) if seed % 7 < 3 else None
    settings = {"max_depth": 12, "min_samples_leaf": int(rng.choice([1, 5]))}
    if seed in (2, 11, 22):
        settings["monotonic_cst"] = rng.integers(-1, 2, 30)
    found = new_tree(criterion, **settings).fit(np.array(X, order="CF"[seed % 2]), y, weights)
    monkeypatch.setattr(ranking, "_DENSE_ENOUGH", 0)
    unscreened = np.c_[y, y] if "monotonic_cst" not in settings else y
    assert_same_structure(found, new_tree(criterion, **settings).fit(X, unscreened, weights))


@pytest.mark.parametrize("criterion", CRITERIA[:4])
def test_sparse_stumps_gain_as_much_under_the_weights_of_boosting(criterion):
    rng = np.random.default_rng(0)
    for _ in range(25):
        X = rng.normal(size=(200, 40)) * (rng.random((200, 40)) < 0.08)
        y, weights = rng.integers(1, 4, 200), np.exp(rng.normal(size=200) * rng.choice([3, 10, 30]))
        forms = X, sparse.csr_array(X)
        trees = [new_tree(criterion, max_depth=1).fit(form, y, weights).tree_ for form in forms]
        dense, listed = (tree.impurity * tree.weighted_n_node_samples for tree in trees)
        assert listed[1:].sum() <= dense[1:].sum() + 1e-9 * dense[0] + 1e-13 * weights.sum()


def test_every_layout_of_queries_reaches_the_same_leaves():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 3000)) * (rng.random((700, 3000)) < 0.02)
    X[::50, 7] = np.nan
    model = new_tree("squared_error").fit(X, rng.normal(size=700) + np.isnan(X[:, 7]))
    leaves, unsorted = model.apply(X), sparse.csr_array(X[:, ::-1])[:, np.arange(3000)[::-1]]
    assert not unsorted.has_sorted_indices
    assert len(set(leaves)) == 700
    for queries in (np.asfortranarray(X), sparse.csr_array(X), unsorted):
        np.testing.assert_array_equal(model.apply(queries), leaves)


def test_random_splitter_fits_the_rows_with_thresholds_of_its_own():
    X, y = problem("squared_error", 300)
    X[::5, 2] = np.nan
    model = DecisionTreeRegressor(splitter="random", categorical_features=[1], random_state=0)
    np.testing.assert_allclose(model.fit(X, y).predict(X), y)
    stumps = [new_tree("squared_error", splitter="random", random_state=n) for n in range(60)]
    thresholds = [stump.fit([[0], [10], [1]], [0, 1, 2]).tree_.threshold[0] for stump in stumps]
    assert np.histogram(thresholds, 3, (0, 10))[0].min() >= 10


@pytest.mark.parametrize(
    "settings",
    [{}, {"max_features": 1}, {"max_leaf_nodes": 300}, {"categorical_features": [1]}],
    ids=str,
)
@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_how_the_work_is_cut_changes_no_bit(criterion, settings, monkeypatch):
    X, y = problem(criterion, 3000)
    with threadpool_limits(1):
        whole = new_tree(criterion, **settings).fit(X, y)
    for name, value in {"_KEYS_PER_CALL": 1500, "_KEYS_WORTH_SHARING": 900}.items():
        monkeypatch.setattr(builder, name, value)
    monkeypatch.setattr(builder, "_KEYS_WORTH_A_TASK", 60)
    monkeypatch.setattr(builder, "_SECONDS_PER_KEY", 1.0)
    cut = new_tree(criterion, **settings).fit(X, y)
    assert_same_structure(cut, whole, [*STRUCTURE, "value", "impurity"])
    np.testing.assert_array_equal(cut.apply(X), whole.apply(X))


def test_classes_that_have_no_weight_are_never_predicted():
    model = DecisionTreeClassifier(class_weight={"a": 1, "b": 0, "c": 3})
    model.fit([[0], [0], [0], [0]], list("aabc"))
    assert model.predict_proba([[0]]).tolist() == [[0.4, 0, 0.6]]
