import pytest

import briskit
from benchmarks.workloads.examples import FOLDER, WORKLOADS


@pytest.mark.parametrize("script", sorted(FOLDER.glob("*.py")), ids=lambda path: path.name)
def test_unchanged_script_reaches_scikit_learns_conclusion(script):
    assert "briskit" not in script.read_text(encoding="utf-8")
    (workload,) = (workload for workload in WORKLOADS if workload.name == script.name)
    assert workload.check(script.name, workload.run(briskit, script.name))
