"""The list of expected failures, and the count of outcomes."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from tools.conformance.expectations import Expectation, read_expectations
from tools.conformance.tally import Tally


def test_each_expected_difference_is_a_documented_one():
    page = (Path(__file__).parents[2] / "docs" / "differences.md").read_text("utf-8")
    topics = {row.split(" | ")[0].removeprefix("| ") for row in page.splitlines()}
    entries = [entry for entries in read_expectations().values() for entry in entries]
    assert {entry.note for entry in entries if entry.reason == "difference"} - topics == set()


@pytest.mark.parametrize(
    ("pattern", "name", "is_covered"),
    [
        ("test_fit", "test_fit[a-1]", True),
        ("test_fit", "test_fit_twice", False),
        ("test_fit[*-1]", "test_fit[a-1]", True),
        ("test_fit[*-1]", "test_fit[a-10]", False),
        ("test_fit[a]", "test_fita", False),
    ],
)
def test_pattern_names_only_its_tests(pattern, name, is_covered):
    assert Expectation("file", pattern, "private", "note").covers(name) == is_covered


def test_a_fifth_reason_is_refused(tmp_path):
    (tmp_path / "list").write_text('[file]\ntest_fit = "hard: it fails"')
    with pytest.raises(ValueError, match="test_fit"):
        read_expectations(tmp_path / "list")


def test_rate_is_among_the_tests_that_ran_and_reached_briskit():
    tally = Tally()
    for outcome, notes, marks in [
        *[("passed", {"reached": True}, {})] * 2,
        ("passed", {}, {}),
        ("skipped", {"reached": True}, {}),
        ("skipped", {"reason": "wording"}, {"wasxfail": "note"}),
        ("failed", {"reached": True}, {}),
    ]:
        flags = {name: name == outcome for name in ("passed", "skipped")}
        notes = {"file": "svm/tests/test_svm.py", **notes}
        tally.pytest_runtest_logreport(
            SimpleNamespace(when="call", outcome=outcome, user_properties=notes, **flags, **marks)
        )
    assert "| `svm` | 4 | 50.0% | 0 | 1 | 0 | 0 |" in tally.table()
    assert tally.n_elsewhere == 1
