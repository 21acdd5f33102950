"""The scripts of ``examples``, as whole processes: under ``python`` and under ``briskit run``."""

import os
import subprocess
import sys
from pathlib import Path
from types import ModuleType

from benchmarks.workloads import INTELEX, OURS, Workload

FOLDER = Path(__file__).parents[2] / "examples"
# scikit-learn's, which each run of the benchmark checks too.
_CONCLUSIONS = {
    "tuned_classifier.py": "SVC(C=10, gamma=0.003) on 45 components",
    "regression_study.py": "support vectors beats random forest beats quadratic lasso; "
    "columns [0, 1, 2, 3, 4] matter",
    "clustering_study.py": "7 groups, confirmed by ['Ward', 'DBSCAN']",
}


def _run(lib: ModuleType, script: str) -> str:
    launcher = ["-m", "briskit", "run"] if lib.__name__ == OURS else []
    variables = {"PYTHONDONTWRITEBYTECODE": ""}  # an installed package has its bytecode
    command = [sys.executable, *launcher, str(FOLDER / script)]
    return subprocess.check_output(command, env=os.environ | variables, text=True)


WORKLOADS = [
    Workload(
        script,
        data=lambda script=script: script,
        run=_run,
        check=lambda script, printed: printed.endswith(f"Conclusion: {_CONCLUSIONS[script]}\n"),
        without=(INTELEX,),
    )
    for script in _CONCLUSIONS
]
