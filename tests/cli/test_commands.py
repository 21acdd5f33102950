import html
import io
import json
import re

import numpy as np
import pandas as pd
import pytest

import briskit
from briskit.cli import main
from briskit.cli._main import BUNDLED_SETS
from briskit.tables._families import FAMILIES
from tests.tables.helpers import houses, with_cell


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    """Save a frame as table.csv, run a command, and return its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(frame, *arguments):
        frame.to_csv("table.csv", index=False)
        return main(arguments[0].split() + list(arguments[1:])), *capsys.readouterr()

    return run


def test_default_is_the_digits(capsys):
    assert main(["compare"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert "(classification, 10 classes) in 1,797 rows" in lines[0]
    ranked = [line.split()[0] for line in lines if "+/-" in line]
    assert set(ranked) == {family.name for family in FAMILIES if family.classifier is not None}
    assert ranked[-1] == "baseline"
    assert lines[-1].startswith(f"Winner: {ranked[0]}. Test accuracy on 360 held-out rows")
    assert float(lines[-1].split()[-1]) > 0.97


@pytest.mark.parametrize("name", BUNDLED_SETS)
def test_json_for_each_bundled_set(capsys, name):
    assert main(["compare", name, "--models", "tree", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["metric"] == ("r2" if name in ("diabetes", "boston") else "accuracy")
    assert "number" in result["columns"].values()
    assert result["rows"] >= 150
    tree, baseline = result["leaderboard"]
    assert min(tree["cv_score"], result["test_score"]) > baseline["cv_score"]
    assert "max_depth" in tree["params"]


def test_blanks_rare_classes_and_leaks_are_reported(run):
    frame = houses(300).drop(columns="price").assign(done=lambda f: f.sold == "yes")
    frame.loc[::30, "area"], frame.loc[1::40, "city"], frame.loc[2, "city"] = np.nan, None, "Ulm"
    frame.loc[[3, 4], "sold"], frame.loc[6, "sold"] = None, "None"
    status, text, _ = run(frame, "compare table.csv --target sold --models knn,logistic")
    assert status == 0
    for fact in (
        "3 classes) in 298",
        "is blank: 2",
        "Blanks in 'area'",
        "fold: 'None'",
        "away): 'done'",
    ):
        assert fact in text
    assert float(text.split()[-1]) > 0.85


@pytest.mark.parametrize(
    ("target", "family"), [("sold", "svm"), ("price", "svm"), ("sold", "forest")]
)
def test_round_trip_from_compare_to_predict(run, tmp_path, target, family):
    frame = houses(150).rename(columns={"city": "城市"})
    status = run(frame, f"compare table.csv --target {target} --models {family} --out out")[0]
    assert (status, sorted(p.name for p in (tmp_path / "out").iterdir())) == (
        0,
        ["model.skops", "report.html"],
    )
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "城市" in page
    assert not re.search(r"""(src|href)=["'](?!data:)|<script""", page)
    scope = {}
    exec(html.unescape(re.search("<pre>(.*)</pre>", page, re.S)[1]), scope)
    wanted = briskit.load("out/model.skops").predict(frame)
    assert (scope["model"].predict(frame) == wanted).all()

    queries = with_cell("城市", "Ulm", frame).drop(columns=target).iloc[:, ::-1]
    status, text, errors = run(queries, "predict out/model.skops table.csv")
    got = pd.read_csv(io.StringIO(text))
    assert (status, len(got)) == (0, 150)
    assert "'城市' has 1 ('Ulm')" in errors
    assert got[target][6:].tolist() == pytest.approx(wanted[6:].tolist())
    if target == "sold":
        np.testing.assert_allclose(got.probability_no + got.probability_yes, 1)
    assert "'area'" in run(queries.drop(columns="area"), "predict out/model.skops table.csv")[2]
    assert "overwrite" in run(queries, "predict out/model.skops table.csv --out table.csv")[2]


def test_text_from_the_table_stays_text(run, tmp_path):
    sly = "=1+1 <script>$^$\x1b[2J\x9b\u202e\n'''"
    frame = houses().replace({"sold": {"yes": sly, "no": "-1"}}).rename(columns={"city": sly})
    for target in "sold", "absent":
        text = "".join(run(frame, f"compare table.csv --models tree --out . --target {target}")[1:])
        assert r"\x1b[2J" in text
        assert text.replace("\n", "").isprintable()
    assert "<script" not in (tmp_path / "report.html").read_text("utf-8")
    assert run(frame, "predict model.skops table.csv --out answers.csv")[0] == 0
    assert set(pd.read_csv("answers.csv").sold) == {f"'{sly}", "-1"}


def test_cluster_writes_the_labels_and_a_report(run, tmp_path):
    status, text, _ = run(houses(), "cluster table.csv --drop sold --out out")
    labels = pd.read_csv("out/labels.csv")
    pd.testing.assert_frame_equal(labels.drop(columns="cluster"), houses())
    assert status == 0
    assert f"best silhouette is at {labels.cluster.nunique()} clusters" in text
    assert (tmp_path / "out" / "report.html").read_text("utf-8").count("<img") == 5
    printed = run(houses(), "cluster table.csv --drop sold")[1]
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed)), labels)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("compare table.csv", ["--target", "'sold'"]),
        ("compare table.csv --target sold --drop size", ["'size'"]),
        ("compare table.csv --target sold --drop sold", ["'sold'", "--drop"]),
        ("compare table.csv --target sold --task regression", ["'sold'", "text"]),
        ("compare digitz", ["digitz"]),
        ("predict table.csv table.csv", ["table.csv"]),
    ],
)
def test_failure_is_one_line_with_the_cause(run, command, words):
    status, text, errors = run(houses(), command)
    assert (status, text, errors.count("\n")) == (1, "", 1)
    assert [word for word in words if word not in errors] == []


def test_terminal_that_lacks_a_character_gets_its_code(run, monkeypatch):
    screen = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    monkeypatch.setattr("sys.stdout", screen)
    frame = houses(40).rename(columns={"city": "城"})
    assert run(frame, "compare table.csv --target price --models ridge")[0] == 0
    assert rb"\u57ce" in screen.buffer.getvalue()
