"""A table as people save it is understood as its clean twin is, or refused with the cause."""

import os
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from briskit.tables import TableError, _reading, read_table
from briskit.tables._table import understand
from tests.tables.helpers import houses, with_cell

AWKWARD = Path(__file__).parent / "awkward"
TARGETS = {"zh": ["是否成交", "价格"], "de": ["sold", "price"]}
CSV = houses().to_csv(index=False)


def read(path, target, **options):
    return understand(read_table(path, names=[target] if target else []), target, **options)


def assert_same(got, wanted):
    assert {
        name: replace(column, unit="") for name, column in got.columns.items()
    } == wanted.columns
    np.testing.assert_array_equal(got.values, wanted.values)
    np.testing.assert_equal(got.target, wanted.target)


@pytest.fixture
def saved(tmp_path):
    def save(table):
        text = table.to_csv(index=False) if isinstance(table, pd.DataFrame) else table
        (tmp_path / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "table.csv"

    return save


@pytest.mark.parametrize("path", sorted(AWKWARD.glob("[zd][he]_*")), ids=lambda path: path.name)
def test_awkward_file_gives_its_clean_twins_table(path):
    twin = AWKWARD / f"clean_{path.name[:2]}.csv"
    for target in *TARGETS[path.name[:2]], None:
        assert_same(read(path, target), read(twin, target))


def test_clean_twin_has_the_values_that_pandas_reads():
    table, frame = read(AWKWARD / "clean_de.csv", "sold"), pd.read_csv(AWKWARD / "clean_de.csv")
    kinds = {name: column.kind for name, column in table.columns.items()}
    assert kinds == {"date": "date", "city": "category"} | dict.fromkeys(
        frame.columns[2:5], "number"
    )
    np.testing.assert_array_equal(table.values[:, 5:], frame.iloc[:, 2:5])
    assert table.values[0, :4].tolist() == [19906, 6, 1, 0]  # Tuesday, 2 July 2024


SAME = {
    "padding": CSV.replace(",", " , ").replace("\n", "\r\n").encode("utf-8-sig"),
    "old line ends": CSV.replace("\n", "\r"),
    "pipes": CSV.replace(",", "|"),
    "separator line": "sep=;\n" + CSV.replace(",", ";"),
    "code fence": f"```csv\n{CSV}```\n",
    "trailing separator": CSV.replace("no\n", "no,\n"),
    "joined files": houses()[:50].to_csv(index=False) + houses()[50:].to_csv(index=False),
    "group names": f"Flat,,Sale,\n{CSV}",
    "details": f"Exported,today\nTarget,sold\n\n{CSV}Source: made up,,,\n",
    "separate accents": CSV.replace("ö", "o\u0308", 3),
    "units": houses().assign(area=lambda f: f.area.astype(str) + " m²"),
    "currency": houses().assign(price=lambda f: f.price.map("${:,.2f}".format)),
    "spaces and commas": houses().assign(
        price=lambda f: (
            f.price.map("{:,.2f} €".format).str.replace(",", "\u202f").str.replace(".", ",")
        )
    ),
}


@pytest.mark.parametrize("table", SAME.values(), ids=SAME)
def test_other_spellings_change_nothing(saved, table):
    assert_same(read(saved(table), "sold"), understand(houses(), "sold"))


def test_workbook_and_parquet(tmp_path):
    frame = with_cell("area", None).astype({"area": float})
    frame["listed"] = pd.date_range("2024-01-01", periods=100, freq="31h")
    with pd.ExcelWriter(tmp_path / "a.XLSX", engine="openpyxl") as book:
        pd.DataFrame({"about": ["houses", "made up"]}).to_excel(book, sheet_name="notes")
        frame.to_excel(book, sheet_name="rows", index=False, startrow=2)
        book.sheets["rows"]["A1"] = "Sales"
    frame.to_parquet(tmp_path / "a.parquet")
    for name in "a.XLSX", "a.parquet":
        assert_same(read(tmp_path / name, "sold"), understand(frame, "sold"))


def test_one_accent_far_down_a_file_is_not_garbled(saved):
    path = saved("a,b\n" + "1,x\n" * 100_000 + "2,Köln\n")
    assert read_table(path).iloc[-1].tolist() == ["2", "Köln"]


def test_encoding_can_be_named(saved):
    path = saved("город,b\nШилыд,1\n".encode("cp1251"))
    assert read_table(path, encoding="cp1251").iloc[0].to_dict() == {"город": "Шилыд", "b": "1"}
    with pytest.raises(TableError, match="--encoding"):
        read_table(path, encoding="utf-8")


@pytest.mark.parametrize(
    "form",
    [
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%d %b %Y",
        "%B %d, %Y",
        "%Y年%m月%d日",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M:%S+00",
    ],
)
def test_spellings_of_dates(form):
    days = pd.Series(pd.date_range("2023-12-20", periods=100, freq="3D"))
    got = understand(houses().assign(day=days.dt.strftime(form)), "sold")
    np.testing.assert_array_equal(got.values, understand(houses().assign(day=days), "sold").values)


@pytest.mark.parametrize(
    ("cells", "decimal", "wanted"),
    [
        (["1,234", "950"], ".", [1234, 950]),
        (["1,234", "950"], ",", [1.234, 950]),
        (["1.234", "1.234.567"], None, [1234, 1234567]),
        (["1.234", "2.500"], None, [1.234, 2.5]),
        (
            ["(12.5)", "\u22123", "\uff11\uff12", "1e3", "-", "#DIV/0!"],
            None,
            [-12.5, -3, 12, 1e3, np.nan, np.nan],
        ),
        (["0", "5k", "7k"], None, [0, 5, 7]),
        (["1", "na", "NAN", "Null", "n.a.", "2"], None, [1, np.nan, np.nan, np.nan, np.nan, 2]),
        ([950, 1.234, "?"], None, [950, 1.234, np.nan]),
        ([1.234, "2,5", Decimal("3.125")], ",", [1.234, 2.5, 3.125]),
        (["12%", "7,5%"], None, [12, 7.5]),
    ],
)
def test_spellings_of_numbers(cells, decimal, wanted):
    table = understand(pd.DataFrame({"x": cells}), None, decimal=decimal)
    np.testing.assert_array_equal(table.values[:, 0], wanted)


def test_each_column_gets_its_kind():
    count, shuffled = np.arange(100), np.random.default_rng(0).permutation(100) * 7
    frame = houses().assign(
        gapped=count + (count > 9),
        later=5000 - count,
        PassengerId=shuffled,
        year=1920 + count,
        paid=shuffled,
        name=[f"owner {i}" for i in count],
        ticket=[f"PC {i}" if i % 4 == 0 else str(i * 7) for i in count],
        country="DE",
        comment=None,
        rooms=[" 3 ", "?", "-", "4"] * 25,
        children=["0", "1", "2", "3+"] * 25,
        tenure=["< 1 year", "1 year", *(f"{n} years" for n in range(2, 10)), "10+ years"] * 9
        + ["1 year"],
        style=["1Story", "2Story", "SLvl"] * 33 + ["2.5Fin"],
        depth=["unknown" if i < 60 else str(i % 30) for i in count],
        ticked=["1", "", "", "1"] * 25,
        tags=[["a"], ["a", "b"]] * 50,
        lift=[True, False] * 50,
        floor=pd.array([1, None, 3, 4] * 25, "Int64"),
        on_offer=lambda f: (f.sold == "no").astype(int),
    )
    table = understand(frame.set_axis([7] * 100), "Sold", drop=["price"], keep=["later"])
    assert {name: column.reason or column.kind for name, column in table.columns.items()} == {
        **dict.fromkeys(("area", "rooms", "floor", "year", "paid", "later"), "number"),
        **dict.fromkeys(("city", "lift", "tags"), "category"),
        **dict.fromkeys(("gapped", "PassengerId"), "row numbers"),
        **dict.fromkeys(("name", "ticket"), "identifiers or free text"),
        "children": "numbers mixed with '3+'",
        "tenure": "numbers mixed with '< 1 year'",
        "style": "numbers mixed with 'SLvl'",
        "depth": "numbers mixed with 'unknown'",
        "ticked": "one number, or a blank",
        "on_offer": "gives the target away",
        "price": "dropped",
        "country": "constant",
        "comment": "empty",
    }


def test_target_on_another_scale_gives_it_away():
    table = understand(houses().assign(tax=lambda f: -np.log(f.price)), "price")
    assert [name for name, column in table.columns.items() if column.reason] == ["tax"]


@pytest.mark.skipif("BRISKIT_DATA" not in os.environ, reason="BRISKIT_DATA names no data folder")
def test_titanics_leak_is_found():
    table = read(Path(os.environ["BRISKIT_DATA"], "tables", "titanic.csv"), "survived")
    assert {n: c.reason for n, c in table.columns.items() if c.reason} == {
        "alive": "gives the target away"
    }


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
    assert understand(houses().assign(y=labels), "y", task=asked).target.task == task


def test_labels_that_look_alike_are_merged_or_pointed_out():
    table = understand(houses().assign(sold=["s\u00ed", "si\u0301", "no", "No."] * 25), "sold")
    assert table.target.classes == ["No.", "no", "sí"]
    assert table.notes == ["These count as different classes: 'No.', 'no'."]


def test_classes_that_are_equal_as_numbers_stay_apart():
    target = understand(houses().assign(y=["3", "3A", "2A", "10A", "3.0"] * 20), "y").target
    assert target.classes == ["2A", "3", "3A", "10A"]
    assert target.values[:5].tolist() == [1, 2, 0, 3, 1]


def test_column_whose_ranges_or_blanks_settle_the_class_is_named():
    frame = houses().assign(
        score=lambda f: f.area + 200 * (f.sold == "no"),
        paid=lambda f: f.price.where(f.sold == "yes"),
    )
    named = [note.split("'")[1] for note in understand(frame, "sold").notes if "settles" in note]
    assert named == ["score", "paid"]


def test_dates_far_from_today():
    frame = pd.DataFrame({"x": ["1970-01-02", "9999-12-31", "1600-01-01"]})
    if pd.__version__.startswith("2."):
        with pytest.raises(ValueError, match=r"9999-12-31.*pandas 3"):
            understand(frame, None)
    else:
        assert understand(frame, None).values[:, 0].tolist() == [1, 2932896, -135140]


def test_quoted_line_breaks_and_stray_quotes_lose_no_row(saved):
    frame = read_table(saved('a,b\r\n"x\r\n""y""",1\r\n"big" one,2\r\n5" disk,3\r\n'))
    assert frame.to_dict("list") == {"a": ['x\n"y"', "big one", '5" disk'], "b": ["1", "2", "3"]}


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("\na\n1\n\n3\n\n", "Empty rows are passed over: 1."),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", "Line 1 looks like values"),
    ],
)
def test_rows_that_are_not_examples_are_pointed_out(saved, text, note):
    [only] = read_table(saved(text)).attrs["notes"]
    assert only.startswith(note)


REFUSALS = {
    "no such target": (CSV, "sale", ["'sale'", "'sold'"]),
    "word among numbers": (with_cell("area", "big"), "sold", ["'area'", "'big'"]),
    "stray unit": (with_cell("area", "5k"), "sold", ["'area'", "'5k'"]),
    "word in the target": (with_cell("price", "ask"), "price", ["'price'", "'ask'"]),
    "two decimal marks": (with_cell("area", "12,5"), "sold", ["'area'", "mostly numbers"]),
    "comma of either kind": (
        houses()[["sold"]].assign(x=["1,234", "5"] * 50),
        "sold",
        ["'1,234'", "--decimal"],
    ),
    "point of either kind": (
        houses()[["sold"]].assign(x=["1.234", "950"] * 50),
        "sold",
        ["'1.234'", "--decimal"],
    ),
    "date of either kind": (
        houses().assign(x=["01/02/2024", "03/04/2024"] * 50),
        "sold",
        ["'01/02/2024'"],
    ),
    "impossible date": (
        houses().assign(x=["2024-02-30", "2024-02-03"] * 50),
        "sold",
        ["'2024-02-30'"],
    ),
    "row of units": (CSV.replace("sold\n", "sold\n,m2,EUR,\n"), "price", ["'price'", "'EUR'"]),
    "totals": (
        f"{CSV},,{houses().price.sum():.3g},\n,,{houses().price.mean()},",
        "price",
        ["totals"],
    ),
    "averages": (f"{CSV}Average,90,1500,", "price", ["'Average'"]),
    "infinity": (with_cell("area", np.inf), "sold", ["'area'", "inf"]),
    "one class": (houses().assign(sold="yes"), "sold", ["'sold'", "same"]),
    "one rare class": (with_cell("sold", "no", houses().assign(sold="y")), "sold", ["few"]),
    "identifiers": (houses().assign(sold=lambda f: "n" + f.price.astype(str)), "sold", ["few"]),
    "nothing left": (houses()[["sold"]].assign(x=1), "sold", ["No column is left", "constant"]),
    "few rows": (houses(10), "sold", ["10 rows", "20"]),
    "only a header": (houses(0), "sold", ["0 rows"]),
    "empty file": (b"", "sold", ["empty"]),
    "repeated name": (CSV.replace("area", "price"), "price", ["Two columns"]),
    "short row": (f"{CSV}90,1500,no\n", "sold", ["fewer", "line 102"]),
    "open quote": (CSV.replace("sold\n", 'sold\nUlm,1,2,"no\n'), "price", ["quote", "line 2 "]),
    "two open quotes": (f'{CSV}"Ulm,1,2,no\n"Ulm,3,4,no\n', "price", ["quote", "line 102"]),
    "thousands on most cells": (
        houses().assign(x=["1.5K", "2K", "3K", "950"] * 25),
        "sold",
        ["'K'", "'950'"],
    ),
    "long row": (f"{CSV}Bonn,1,2,3,no\n", "sold", ["more", "line 102"]),
}


@pytest.mark.parametrize(("table", "target", "words"), REFUSALS.values(), ids=REFUSALS)
def test_unusable_table_is_refused_with_the_cause(saved, table, target, words):
    with pytest.raises(TableError) as caught:
        read(saved(table), target)
    assert [word for word in words if word not in str(caught.value)] == []


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet"])
def test_file_that_is_not_what_it_says(tmp_path, name):
    (tmp_path / name).write_text(CSV, "utf-8")
    with pytest.raises(TableError, match=name):
        read_table(tmp_path / name)


@pytest.mark.parametrize(("limit", "words"), [("MOST_BYTES", "MB"), ("MOST_CELLS", "limit is 99")])
def test_table_past_a_limit_is_refused(saved, monkeypatch, limit, words):
    monkeypatch.setattr(_reading, limit, 99)
    with pytest.raises(TableError, match=words):
        read_table(saved(CSV))
