"""ID3 and C4.5, against Quinlan's worked examples and a plain recursive version."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import beta, entropy
from sklearn.datasets import load_breast_cancer

from briskit._runtime import memory
from briskit.tree import C45Classifier, DecisionTreeClassifier, ID3Classifier, export_rules

WEATHER = pd.DataFrame(
    map(
        str.split,
        """sunny hot high False no 85 85
        sunny hot high True no 80 90
        overcast hot high False yes 83 78
        rain mild high False yes 70 96
        rain cool normal False yes 68 80
        rain cool normal True no 65 70
        overcast cool normal True yes 64 65
        sunny mild high False no 72 95
        sunny cool normal False yes 69 70
        rain mild normal False yes 75 80
        sunny mild normal True yes 75 70
        overcast mild high True yes 72 90
        overcast hot normal False yes 81 75
        rain mild high True no 71 80""".splitlines(),
    ),
    columns=["outlook", "temperature", "humidity", "windy", "play", "degrees", "percent"],
).astype({"degrees": float, "percent": float})
WEATHER["windy"] = WEATHER["windy"] == "True"
WORDS, PLAY = WEATHER.iloc[:, :4], WEATHER["play"]
NUMBERS = WEATHER[["outlook", "degrees", "percent", "windy"]]
for_both = pytest.mark.parametrize("cls", [ID3Classifier, C45Classifier])


@for_both
def test_weather_table(cls):
    model = cls().fit(WORDS, PLAY)
    assert model.tree_.gain[0] == pytest.approx(0.247, abs=5e-4)
    assert model.tree_.gain_ratio[0] == pytest.approx(0.156, abs=5e-4)
    assert export_rules(model).splitlines() == [
        "if outlook = overcast then yes",
        "if outlook = rain and windy = False then yes",
        "if outlook = rain and windy = True then no",
        "if outlook = sunny and humidity = high then no",
        "if outlook = sunny and humidity = normal then yes",
    ]
    assert (model.get_depth(), model.get_n_leaves(), model.score(WORDS, PLAY)) == (2, 5, 1)
    np.testing.assert_allclose(model.feature_importances_, [0.2624, 0, 0.3688, 0.3688], atol=1e-4)


@for_both
@pytest.mark.parametrize(
    "form",
    [
        lambda X: X.to_numpy().tolist(),
        lambda X: X.to_numpy().astype(str),
        lambda X: X.astype("category"),
        lambda X: X.apply(lambda column: pd.Categorical(pd.factorize(column)[0])),
        lambda X: pl.DataFrame(X.to_dict("list")),
    ],
)
def test_categories_come_in_any_form(cls, form):
    model = cls().fit(form(WORDS), PLAY)
    assert (len(model.tree_.children[0]), model.score(form(WORDS), PLAY)) == (3, 1)


def test_id3_takes_a_few_whole_numbers_as_categories():
    codes = np.c_[WORDS.apply(lambda column: pd.factorize(column)[0]), WEATHER["degrees"]]
    assert list(ID3Classifier().fit(codes, PLAY).categories_) == [0, 1, 2, 3]
    assert not ID3Classifier(categorical_features=None).fit(codes, PLAY).categories_


def test_weather_table_with_numbers():
    rules = export_rules(C45Classifier().fit(NUMBERS, PLAY)).splitlines()
    assert rules[3:] == [
        "if outlook = sunny and percent <= 77.5 then yes",
        "if outlook = sunny and percent > 77.5 then no",
    ]


def test_missing_values_are_shared_out_as_in_quinlans_book():
    gappy = NUMBERS.copy()
    gappy.loc[11, "outlook"] = None
    stump = C45Classifier(max_depth=1, confidence=None).fit(gappy[["outlook"]], PLAY).tree_
    assert (stump.gain[0], stump.gain_ratio[0]) == pytest.approx((0.199, 0.110), abs=5e-4)
    np.testing.assert_allclose(stump.weighted_n_node_samples[1:], np.array([3, 5, 5]) * 14 / 13)
    model = ID3Classifier(max_depth=2, categorical_features=[0, 3]).fit(
        gappy.assign(degrees=0), PLAY
    )
    queries = pd.DataFrame([["sunny", 0, None, False], ["fog", 0, 70, False]], columns=list(gappy))
    np.testing.assert_allclose(model.predict_proba(queries)[0], [39 / 70, 31 / 70])
    assert model.apply(queries).tolist() == [model.tree_.children[0]["sunny"], 0]


def test_pruning_of_quinlans_three_leaves():
    """Pure leaves of 6, 9 and 1 rows expect 3.27 errors, and one leaf with 1 of 16 expects 2.55."""
    X, y = [["n"]] * 6 + [["y"]] * 9 + [["u"]], ["democrat"] * 15 + ["republican"]
    assert C45Classifier(confidence=None).fit(X, y).get_n_leaves() == 3
    assert C45Classifier().fit(X, y).get_n_leaves() == 1


def test_gain_ratio_passes_over_a_column_of_many_values():
    X = np.c_[np.arange(40) // 2, np.arange(40) >= 18, np.arange(40) % 2].astype(int)
    y = np.arange(40) >= 20
    trees = [cls(categorical_features="all").fit(X, y) for cls in (ID3Classifier, C45Classifier)]
    assert [model.tree_.feature[0] for model in trees] == [0, 1]


def test_id3_goes_on_where_the_first_test_gains_nothing():
    X, y = [["a", "c"], ["a", "d"], ["b", "c"], ["b", "d"]], [0, 1, 1, 0]
    assert ID3Classifier().fit(X, y).score(X, y) == 1
    assert ID3Classifier(min_gain=0.01).fit(X, y).get_n_leaves() == 1


def best_test(x, is_categorical, y, w, least, is_c45):
    """Return the gain, the gain ratio and the outcome function of a column's best test."""
    known = ~np.isnan(x)
    values, total = np.unique(x[known]), w[known].sum()

    def information(rows):
        return w[rows].sum() * entropy(np.bincount(y[rows], w[rows]), base=2)

    tests = [lambda v: v]
    if not is_categorical:
        tests = [lambda v, t=t: v > t for t in (values[1:] + values[:-1]) / 2]
        least = max(least, min(total / 30, 25)) if is_c45 else least
    rated = []
    for test in tests:
        sides = [known & (test(x) == outcome) for outcome in np.unique(test(values))]
        sizes = [w[side].sum() for side in sides]
        if sum(size >= least - 1e-9 for size in sizes) >= 2:
            gain = max(information(known) - sum(map(information, sides)), 0)
            rated.append((gain, entropy([*sizes, w[~known].sum()], base=2), test))
    if not rated:
        return -1, -1, None
    gain, split, test = max(rated, key=lambda rating: round(rating[0], 9))
    gain = (gain - is_c45 * np.log2(len(rated))) / w.sum()
    return gain, gain / split, test


def expected_errors(counts):
    errors, total = counts.sum() - counts.max(), counts.sum()
    return total * beta.ppf(0.75, errors + 1, total - errors)


def plain_tree(X, y, w, is_c45):
    """Return a function from a row to class shares, and the errors that C4.5 expects."""
    counts = np.bincount(y, w, 3)
    leaf = (lambda row: counts / counts.sum()), expected_errors(counts)
    ratings = [best_test(x, n < 2, y, w, 1 + is_c45, is_c45) for n, x in enumerate(X.T)]
    gains = np.array([gain for gain, _, _ in ratings])
    if np.count_nonzero(counts) == 1 or gains.max() < 1e-11 * is_c45:
        return leaf
    is_allowed = gains >= gains[gains >= 0].mean() - 1e-11
    column = np.argmax(
        np.round([rating[is_c45] for rating in ratings], 10) * is_allowed + is_allowed
    )
    x, test, branches = X[:, column], ratings[column][2], {}
    known = ~np.isnan(x)
    for outcome in np.unique(test(x[known])):
        own = known & (test(x) == outcome)
        share, rows = w[own].sum() / w[known].sum(), own | ~known
        weights = np.where(known, w, w * share)[rows]
        branches[outcome] = share, *plain_tree(X[rows], y[rows], weights, is_c45)

    def predict(row):
        if not np.isnan(row[column]) and test(row[column]) in branches:
            return branches[test(row[column])][1](row)
        return sum(share * below(row) for share, below, _ in branches.values())

    errors = sum(errors for *_, errors in branches.values())
    return leaf if is_c45 and errors >= leaf[1] else (predict, errors)


@for_both
@pytest.mark.parametrize("seed", range(4))
def test_tree_is_that_of_the_plain_recursion(cls, seed):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.integers(0, [3, 5], (160, 2)), rng.normal(size=(160, 2)).round(1)]
    y = np.digitize(2 * (X[:, 0] == 1) + X[:, 1] % 2 + X[:, 2] + rng.normal(0, 0.3, 160), [0.5, 2])
    X[rng.random(X.shape) < 0.1 * (seed % 2)] = np.nan
    w = rng.uniform(1, 3, 80) if seed > 1 else np.ones(80)
    model = cls(categorical_features=[0, 1]).fit(X[:80], y[:80], w)
    predict = plain_tree(X[:80], y[:80], w, cls is C45Classifier)[0]
    assert model.get_depth() > 1
    np.testing.assert_allclose(model.predict_proba(X), list(map(predict, X)), atol=1e-12)


@for_both
def test_weights_that_add_up_to_one_grow_the_same_tree(cls):
    X, y = load_breast_cancer(return_X_y=True)
    plain, light = (cls().fit(X, y, weights) for weights in (None, np.full(len(y), 1 / len(y))))
    np.testing.assert_allclose(light.predict_proba(X), plain.predict_proba(X))


def test_c45_is_as_accurate_as_cart_with_fewer_leaves():
    X, y = load_breast_cancer(return_X_y=True)
    c45, cart = (
        m.fit(X[::2], y[::2]) for m in (C45Classifier(), DecisionTreeClassifier(random_state=0))
    )
    assert c45.score(X[1::2], y[1::2]) >= cart.score(X[1::2], y[1::2]) - 0.02
    assert c45.get_n_leaves() < cart.get_n_leaves()


def test_deep_chain_fits_predicts_and_saves():
    X, y = np.arange(1200.0)[:, None], np.arange(1200) % 2
    model = pickle.loads(pickle.dumps(ID3Classifier().fit(X, y)))
    assert (model.get_depth(), model.score(X, y)) == (1199, 1)


def test_sharing_out_that_cannot_fit_in_memory_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "_capacity", lambda: 1e6)
    X = np.r_[np.arange(1000) // 2, np.full(1000, np.nan)][:, None]
    with pytest.raises(MemoryError, match="missing values"):
        ID3Classifier(categorical_features="all").fit(X, np.arange(2000) % 2)
