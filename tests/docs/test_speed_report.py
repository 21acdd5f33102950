"""The benchmarks write between the markers of the README and the performance page."""

import shutil

from benchmarks import report
from benchmarks.results import Row


def family(baseline, peer):
    times = {"briskit": 1, "scikit-learn": baseline, "other": peer}
    return [Row("a job", {name: {"seconds": s, "right": True} for name, s in times.items()})]


def test_new_results_replace_the_old_and_nothing_else(tmp_path, monkeypatch):
    ends = {}
    for name in "README", "PAGE":
        copy = tmp_path / getattr(report, name).name
        shutil.copy(getattr(report, name), copy)
        monkeypatch.setattr(report, name, copy)
        ends[copy] = copy.read_text("utf-8").split("<!-- benchmarks: ")[::2]
    report.write_page(
        {
            "some_family": family(baseline=4, peer=2),
            "another": family(baseline=16, peer=8),
            "startup": family(baseline=0.5, peer=0.5),
        }
    )
    for copy, kept in ends.items():
        assert copy.read_text("utf-8").split("<!-- benchmarks: ")[::2] == kept
    assert "8.0 times as fast as scikit-learn, and 4.0 times" in report.README.read_text("utf-8")
    chart = (tmp_path / "performance.svg").read_text("utf-8")
    assert ">some family<" in chart
    assert ">16.0<" in chart
    assert "startup" not in chart
