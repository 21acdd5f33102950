import doctest
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.impute import SimpleImputer
from sklearn.metrics import adjusted_rand_score, log_loss, silhouette_score
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

import briskit
from briskit import tables
from briskit.svm import LinearSVC
from briskit.tables import TableError, TableModel, _compare, cluster, compare, predict
from briskit.tables._families import FAMILIES
from briskit.tables._writing import csv_text, with_clusters
from tests.tables.helpers import houses, with_cell


def test_scores_are_those_of_a_plain_loop_through_scikit_learn():
    frame = houses(200).assign(noise=np.random.default_rng(1).random(200))
    frame.loc[::17, "area"] = np.nan
    result = compare(frame, "sold", models=["knn"], seed=3)
    winner, test = result.leaderboard[0], frame.iloc[result.test_rows]
    train, settings = frame.drop(index=test.index), dict(winner.params)
    scaler = StandardScaler() if settings.pop("scaling") == "standard" else MinMaxScaler()
    numbers = make_pipeline(SimpleImputer(strategy="median"), scaler), ["area", "price", "noise"]
    prepare = make_column_transformer(numbers, (OneHotEncoder(), ["city"]))
    model = make_pipeline(prepare, KNeighborsClassifier(**settings))
    folds = StratifiedKFold(5, shuffle=True, random_state=3)
    scores = cross_val_score(model, train, train.sold, cv=folds)
    assert (winner.cv_score, winner.cv_spread) == pytest.approx((scores.mean(), scores.std()))
    assert result.test_score == pytest.approx(model.fit(train, train.sold).score(test, test.sold))


def test_every_regressor_runs_and_held_out_rows_affect_only_the_test_score():
    frame = with_cell("area", np.nan)
    first = compare(frame, "price", drop=["sold"])
    frame.loc[first.test_rows, ["city", "area", "price"]] = ["Ulm", 1e3, 0.5]
    frame.loc[first.test_rows[0], "price"] = 1.5
    second = compare(frame, "price", drop=["sold"])
    boards = [{e.model: (e.cv_score, e.params) for e in r.leaderboard} for r in (first, second)]
    assert boards[0] == boards[1]
    assert set(boards[0]) == {family.name for family in FAMILIES if family.regressor is not None}
    assert [name for name, (score, _) in boards[0].items() if score < 0.5] == ["baseline"]
    assert second.test_score < 0 < 0.9 < first.test_score


@pytest.mark.parametrize("kept", ["city", "area"])
@pytest.mark.parametrize("target", ["price", "sold"])
def test_table_of_one_kind_of_column_and_the_fewest_rows(kept, target):
    result = compare(houses(20)[[kept, target]], target)
    assert (len(result.test_rows), result.left_out) == (4, {})


def test_slow_families_are_left_out_unless_named(monkeypatch):
    monkeypatch.setattr(_compare, "_PATIENCE_SECONDS", 0)
    monkeypatch.setattr(_compare, "_SECONDS_PER_ROW", 0)
    assert "too slow" in compare(houses(), "sold").left_out["forest"]
    assert compare(houses(), "sold", models=["forest"]).leaderboard[0].model == "forest"


def test_metrics():
    result = compare(houses(), "sold", models=["tree", "linear-svm"], metric="log_loss")
    assert (result.metric, list(result.left_out)) == ("neg_log_loss", ["linear-svm"])
    assert compare(houses(), "city", models=["tree"], metric="F1").metric == "f1_macro"
    for options, words in ({"metric": "fit"}, "no metric"), ({"models": ["logistic"]}, "ridge"):
        with pytest.raises(TableError, match=words):
            compare(houses(), "price", **options)
    with pytest.raises(TableError, match="cannot score"):
        compare(houses(), "price", metric="accuracy")


@pytest.mark.parametrize("labels", [["01", "02"], [True, False], [3, 7], [0.5, 2.0], ["猫", "=1"]])
def test_labels_come_back_as_they_were_spelled(labels):
    frame = houses().assign(y=lambda f: np.where(f.city == "Bonn", *labels))
    model = TableModel(LinearSVC(), scaling="standard").fit(frame, "y")
    answer = predict(model, frame.set_axis(range(5, 105)))
    assert (answer.y.tolist(), answer.index[0]) == (frame.y.tolist(), 5)
    assert (
        0 < log_loss(np.unique(frame.y, return_inverse=True)[1], model.predict_proba(frame)) < 0.2
    )


def test_columns_match_by_name_and_unseen_categories_are_counted():
    model = compare(houses(), "sold", models=["tree"], drop=["price"]).model
    shuffled = houses()[["area", "city"]].rename(columns=str.upper).assign(more=1)
    assert (model.predict(shuffled) == model.predict(houses())).all()
    with pytest.warns(UserWarning, match=r"'city' has 2 \('Ulm'\)"):
        assert len(model.predict(houses(3).assign(city=["Ulm", None, "Ulm"], area=None))) == 3
    with pytest.raises(TableError, match="no column 'area'"):
        model.predict(houses()[["city"]])


def test_one_row_is_read_by_the_training_tables_conventions():
    days = pd.Series(pd.date_range("2024-01-01", periods=100, freq="3D"))
    frame = pd.DataFrame({"day": days.dt.strftime("%d/%m/%Y"), "x": ["0,5", "2,5"] * 50})
    frame["y"] = (days.dt.month > 4) & (frame.x == "2,5")
    model = compare(frame, "y", models=["tree"]).model
    rows = pd.DataFrame(
        {"day": ["02/09/2024", "09/02/2024", "02/09/2024"], "x": ["2,500", "2,500", "0,500"]}
    )
    assert model.predict(rows).tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("unit", "cell"), [("", "5k"), (" kg", "5 lb"), ("k", "5000"), ("k", 5000)]
)
def test_new_rows_in_another_unit_are_refused(unit, cell):
    frame = houses().assign(area=lambda f: f.area.astype(str) + unit)
    model = TableModel(LinearSVC(), scaling="standard").fit(frame, "sold")
    assert len(model.predict(frame[:1])) == 1
    with pytest.raises(TableError, match=f"'area'.*'{cell}'"):
        model.predict(frame[:1].assign(area=cell))


def test_known_category_is_not_taken_for_a_row_of_averages():
    frame = houses().assign(rating=["Average"] * 10 + ["Good"] * 90)
    model = TableModel(LinearSVC(), scaling="standard").fit(frame, "sold")
    assert len(model.predict(frame[9:])) == 91


def test_spreadsheets_whole_numbers_are_written_back_whole(tmp_path):
    frame = pd.DataFrame({"code": [1001, None, 1003, 1004], "size": [1.5, 2, 20, 1e30]})
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    frame = tables.read_table(tmp_path / "a.xlsx")
    lines = csv_text(with_clusters(frame, cluster(frame))).splitlines()[1:]
    cells = [line.rpartition(",")[0] for line in lines]
    assert cells == ["1001,1.5", ",2.0", "1003,20.0", "1004,1e+30"]


@pytest.mark.parametrize("target", ["sold", "price"])
def test_kept_model_opens_and_answers_as_it_did(target):
    folder = Path(__file__).parent
    model = briskit.load(folder / "kept" / f"{target}-1.skops")
    got = predict(model, tables.read_table(folder / "awkward" / "clean_de.csv"))
    pd.testing.assert_frame_equal(
        got, pd.read_csv(folder / "kept" / f"{target}-1.csv"), check_dtype=False
    )


def test_cluster_finds_planted_groups():
    X, truth = make_blobs([90, 60, 30, 20], 3, cluster_std=0.4, random_state=2)
    result = cluster(pd.DataFrame(X * [1, 1e6, 1e-3], columns=list("abc")))
    assert (result.n_clusters, adjusted_rand_score(truth, result.labels)) == (4, 1)
    assert np.bincount(result.labels).tolist() == [90, 60, 30, 20]
    wanted = silhouette_score(StandardScaler().fit_transform(X), truth)
    assert result.scores.silhouette[4] == pytest.approx(wanted)


@pytest.mark.parametrize(
    "name", ["compare", "cluster", "TableModel", "TableEncoder", "ScaledTarget"]
)
def test_docstring_example(name):
    test = doctest.DocTestParser().get_doctest(
        getattr(tables, name).__doc__, vars(tables), name, None, 0
    )
    outcome = doctest.DocTestRunner().run(test)
    assert outcome.failed == 0 < outcome.attempted
