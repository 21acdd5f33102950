import io
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from briskit.cli import _compare, main
from briskit.cli._compare import compare
from briskit.cli._families import FAMILIES
from briskit.cli._main import BUNDLED_SETS
from briskit.cli._reading import read_bundled, read_csv
from briskit.cli._table import TableError, understand


def houses(n_rows=100):
    """Return a table in which the city and the area settle both the price and the sale."""
    rng = np.random.default_rng(0)
    city, area = rng.choice(["Bonn", "Köln", "上海"], n_rows), rng.uniform(30, 150, n_rows).round(1)
    price = (area * np.where(city == "Bonn", 30, 10) + rng.normal(0, 9, n_rows)).round(2)
    sold = np.where((city == "Bonn") ^ (area > 90), "yes", "no")
    return pd.DataFrame({"city": city, "area": area, "price": price, "sold": sold})


def with_cell(column, value, frame=None):
    frame = (houses() if frame is None else frame).astype({column: object})
    frame.loc[5, column] = value
    return frame


@pytest.fixture
def run(tmp_path, capsys):
    """Run the command on a frame or on bytes, and return the status and all that it printed."""

    def run(table, *arguments):
        path = tmp_path / "table.csv"
        path.write_bytes(table if isinstance(table, bytes) else table.to_csv(index=False).encode())
        status = main(["compare", str(path), *arguments])
        return status, "".join(capsys.readouterr())

    return run


def test_default_is_the_digits(capsys):
    assert main(["compare"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert "(classification, 10 classes) in 1,797 rows" in lines[0]
    ranked = [line.split("  ")[1] for line in lines if "+/-" in line]
    assert sorted(ranked) == sorted(family.name for family in FAMILIES if family.classifier)
    assert ranked[-1].startswith("baseline")
    assert lines[-1].startswith("Winner: nearest neighbours. Test accuracy on 360 held-out rows")
    assert float(lines[-1].split()[-1]) > 0.97


@pytest.mark.parametrize("name", BUNDLED_SETS)
def test_task_of_each_bundled_set(name):
    task = "regression" if name in ("diabetes", "boston") else "classification"
    assert understand(*read_bundled(name), (), None).task == task


def test_scores_are_those_of_a_plain_loop_through_scikit_learn(monkeypatch):
    monkeypatch.setattr(_compare, "FAMILIES", [f for f in FAMILIES if "neighbours" in f.name])
    frame, target = read_bundled("breast_cancer")
    result = compare(frame, target, seed=3)
    winner, test = result.leaderboard[0], frame.iloc[result.test_rows]
    train = frame.drop(index=test.index)
    settings = dict(winner.params)
    scaler = StandardScaler if "Standard" in repr(settings.pop("scaler")) else MinMaxScaler

    def score(fit_on, score_on):
        model = make_pipeline(scaler(), KNeighborsClassifier(**settings))
        model.fit(fit_on.drop(columns=target), fit_on[target])
        return model.score(score_on.drop(columns=target), score_on[target])

    folds = StratifiedKFold(5, shuffle=True, random_state=3).split(train, train[target])
    scores = [score(train.iloc[a], train.iloc[b]) for a, b in folds]
    assert (winner.cv_score, winner.cv_spread) == pytest.approx((np.mean(scores), np.std(scores)))
    assert result.test_score == pytest.approx(score(train, test))


def test_held_out_rows_affect_only_the_test_score():
    frame = with_cell("area", np.nan)
    first = compare(frame, "price", drop=["sold"])
    frame.loc[first.test_rows, ["city", "area", "price"]] = ["Ulm", 1e6, 0.5]
    frame.loc[first.test_rows[0], "price"] = 1.5
    second = compare(frame, "price", drop=["sold"])
    boards = [
        [(e.model, e.cv_score, repr(e.params)) for e in r.leaderboard] for r in (first, second)
    ]
    assert boards[0] == boards[1]
    assert second.test_score < 0 < 0.9 < first.test_score


def test_seed_fixes_the_split():
    rows = [compare(houses(40), "sold", seed=seed).test_rows.tolist() for seed in (0, 0, 1)]
    assert rows[0] == rows[1] != rows[2]


def test_text_blanks_and_rare_classes_work(run):
    frame = houses(300).drop(columns="price")
    frame.loc[::30, "area"], frame.loc[1::40, "city"], frame.loc[2, "city"] = np.nan, None, "Ulm"
    frame.loc[[3, 4], "sold"], frame.loc[6, "sold"] = None, "None"
    status, text = run(frame, "--target", "sold")
    assert status == 0
    for fact in ("3 classes) in 298 rows", "is blank: 2", "Blanks in 'area'", "every fold: 'None'"):
        assert fact in text
    assert float(text.split()[-1]) > 0.85


@pytest.mark.parametrize("kept", ["city", "area"])
def test_table_of_one_kind_of_column_and_the_fewest_rows(run, kept):
    status, text = run(houses(20)[[kept, "price"]], "--target", "price")
    assert status == 0
    assert "Test R2 on 4 held-out rows" in text


def test_each_column_gets_its_kind():
    frame = houses().assign(
        row=range(1, 101),
        name=[f"owner {i}" for i in range(100)],
        listed=[f"{i % 28 + 1}.03.2024" for i in range(100)],
        stamp=pd.date_range("2024-01-01", periods=100),
        country="DE",
        comment=None,
        rooms=[" 3 ", "?", "-", "4"] * 25,
        lift=[True, False] * 50,
        floor=pd.array([1, None, 3, 4] * 25, "Int64"),
    )
    table = understand(frame.set_axis([7] * 100), "sold", ["price"], None)
    assert {name: column.reason or column.kind for name, column in table.columns.items()} == {
        **dict.fromkeys(("area", "rooms", "floor"), "number"),
        **dict.fromkeys(("city", "lift"), "category"),
        **dict.fromkeys(("listed", "stamp"), "dates"),
        "price": "dropped",
        "row": "row numbers",
        "name": "identifiers or free text",
        "country": "constant",
        "comment": "empty",
    }
    np.testing.assert_array_equal(table.features["rooms"][:4], [3, np.nan, np.nan, 4])


def test_row_numbers_are_told_from_years_and_counts():
    count, shuffled = np.arange(100), np.random.default_rng(0).permutation(100) * 7
    numbers = {"gapped": count + (count > 9), "later": 5000 - count, "PassengerId": shuffled}
    frame = houses().assign(**numbers, year=1920 + count, paid=shuffled)
    assert understand(frame, "sold", (), None).names_of("ignored") == list(numbers)


@pytest.mark.parametrize(
    ("labels", "asked", "task"),
    [
        ([0, 1, 2, 3] * 25, None, "classification"),
        ([0.5, 1.5] * 50, None, "classification"),
        ([True, False] * 50, None, "classification"),
        ([0, 1, 2, 3] * 25, "regression", "regression"),
        ([0.5, 1, 1.5, 2] * 25, None, "regression"),
        ([0.5, 1, 1.5, 2] * 25, "classification", "classification"),
        (list(range(50)) * 2, None, "regression"),
    ],
)
def test_task(labels, asked, task):
    assert compare(houses().assign(y=labels), "y", task=asked).table.task == task


def test_column_that_repeats_the_target_is_called_out(run):
    frame = houses().assign(on_offer=lambda f: (f.sold == "no").astype(int))
    assert "'on_offer' gives the target away" in run(frame, "--target", "sold")[1]
    assert "away" not in run(frame, "--target", "sold", "--drop", "on_offer")[1]


def test_labels_that_look_alike_are_merged_or_pointed_out():
    labels = ["s\u00ed", "si\u0301", "no", "No"] * 25
    table = understand(houses().assign(sold=labels), "sold", (), None)
    assert table.target.nunique() == 3
    assert table.notes == ["These count as different classes: 'no', 'No'."]


def test_byte_order_mark_line_ends_and_padding_change_nothing(tmp_path):
    text = houses().to_csv(index=False).replace(",", " , ").replace("\n", "\r\n")
    (tmp_path / "table.csv").write_text(text, "utf-8-sig", newline="")
    got = understand(read_csv(str(tmp_path / "table.csv")), "sold", (), None)
    wanted = understand(houses(), "sold", (), None)
    pd.testing.assert_frame_equal(got.features, wanted.features)
    assert got.target.tolist() == wanted.target.tolist()


CSV = houses().to_csv(index=False)
REFUSALS = {
    "no such target": (houses(), "--target sale", ["'sale'", "'sold'"]),
    "no target": (houses(), "", ["--target", "'sold'"]),
    "no such column to drop": (houses(), "--target sold --drop size", ["'size'"]),
    "target dropped": (houses(), "--target sold --drop sold", ["'sold'", "--drop"]),
    "nothing left": (houses(), "--target sold --drop city area price", ["No column is left"]),
    "word among numbers": (with_cell("area", "big"), "--target sold", ["'area'", "'big'"]),
    "word in the target": (with_cell("price", "ask"), "--target price", ["'price'", "'ask'"]),
    "thousands": (houses().assign(area="1,234.50"), "--target sold", ["'area'", "'1,234.50'"]),
    "decimal commas": (houses().assign(area="12,5"), "--target sold", ["'area'", "'12,5'"]),
    "currency": (houses().assign(area="$12"), "--target sold", ["'area'", "'$12'"]),
    "totals": (f"{CSV}Total,,{houses().price.sum():.2f},".encode(), "--target price", ["totals"]),
    "rounded totals": (
        f"{CSV},,{houses().price.sum():.3g},\n,,{houses().price.mean()},".encode(),
        "--target price",
        ["totals"],
    ),
    "averages": (f"{CSV}Average,90,1500,".encode(), "--target price", ["'Average'"]),
    "units": (
        houses().assign(area=lambda f: (f.area // 5).astype(str) + " m²"),
        "--target sold",
        ["'area'", "m²"],
    ),
    "repeated name": (CSV.replace("area", "price").encode(), "--target price", ["Two columns"]),
    "short row": (f"{CSV}90,1500,no\n".encode(), "--target sold", ["fewer", "line 102"]),
    "infinity": (with_cell("area", np.inf), "--target sold", ["'area'", "infinity"]),
    "one class": (houses().assign(sold="yes"), "--target sold", ["'sold'", "same"]),
    "one rare class": (
        with_cell("sold", "no", houses().assign(sold="y")),
        "--target sold",
        ["few"],
    ),
    "identifiers": (
        houses().assign(sold=lambda f: "n" + f.price.astype(str)),
        "--target sold",
        ["few"],
    ),
    "text to regress": (houses(), "--target sold --task regression", ["'sold'", "text"]),
    "few rows": (houses(10), "--target sold", ["10 rows", "20"]),
    "only a header": (houses(0), "--target sold", ["0 rows"]),
    "empty file": (b"", "--target sold", ["table.csv"]),
    "GBK": (CSV.replace("ö", "o").encode("gbk"), "--target sold", ["UTF-8"]),
    "semicolons": (CSV.replace(",", ";").encode(), "--target sold", ["commas"]),
    "title row": (f"Sales,,,\n{CSV}".encode(), "--target sold", ["first line"]),
    "short header": (CSV.replace("city,", "").encode(), "--target sold", ["more values"]),
    "long row": (f"{CSV}Bonn,1,2,3,no\n".encode(), "--target sold", ["line 102"]),
}


@pytest.mark.parametrize(("table", "arguments", "words"), REFUSALS.values(), ids=REFUSALS)
def test_unusable_table_gets_one_line_with_the_cause(run, table, arguments, words):
    status, text = run(table, *arguments.split())
    assert (status, text.count("\n")) == (1, 1)
    assert [word for word in words if word not in text] == []


def test_missing_file_is_named(capsys, tmp_path):
    assert main(["compare", str(tmp_path / "digitz")]) == 1
    assert "digitz" in capsys.readouterr().err


def test_frame_with_a_repeated_name_is_refused():
    with pytest.raises(TableError, match="Two columns are named 'area'"):
        compare(houses().rename(columns={"price": "area"}), "sold")


def test_text_from_the_table_cannot_steer_the_terminal(run):
    sly = "a\x1b[2J\x9b\u202e\nb"
    frame = with_cell("sold", sly).rename(columns={"city": sly})
    for target in ("sold", "absent"):
        text = run(frame, "--target", target)[1]
        assert r"a\x1b[2J" in text
        assert text.replace("\n", "").isprintable()


def test_terminal_that_lacks_a_character_gets_its_code(run, monkeypatch):
    screen = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    monkeypatch.setattr("sys.stdout", screen)
    assert run(houses(40).rename(columns={"city": "城"}), "--target", "price")[0] == 0
    assert rb"\u57ce" in screen.buffer.getvalue()


@pytest.mark.skipif("BRISKIT_DATA" not in os.environ, reason="BRISKIT_DATA names no data folder")
def test_titanic_beats_the_baseline_without_its_leak():
    frame = read_csv(str(Path(os.environ["BRISKIT_DATA"], "tables", "titanic.csv")))
    assert "'alive' gives the target away" in understand(frame, "survived", (), None).notes[-1]
    winner, *_, baseline = compare(frame, "survived", drop=["alive"]).leaderboard
    assert baseline.cv_score == pytest.approx(549 / 891, abs=0.005)
    assert 0.78 < winner.cv_score < 0.87
