"""Whole scripts, from the interpreter's start to their first answer."""

import os
import subprocess
import sys
import tempfile
from types import ModuleType

from benchmarks.workloads import INTELEX, Workload

# Two distant groups of rows, so that every right answer below is plain to see.
_DATA = """
import numpy as np
y = np.arange(200) % 2
X = np.random.default_rng(0).random((200, 20)) + 10 * y[:, None]
"""
_SCRIPTS = {
    "StandardScaler": """
from {lib}.preprocessing import StandardScaler
print(np.allclose(StandardScaler().fit(X).transform(X).std(axis=0), 1))
""",
    "KNeighborsClassifier": """
from {lib}.neighbors import KNeighborsClassifier
print((KNeighborsClassifier().fit(X, y).predict(X) == y).all())
""",
}


def _run_script(lib: ModuleType, script: str, **variables: str) -> str:
    command = [sys.executable, "-c", _DATA + script.format(lib=lib.__name__)]
    variables["PYTHONDONTWRITEBYTECODE"] = ""  # an installed package has its bytecode
    return subprocess.check_output(command, env=os.environ | variables, text=True)


def _run_script_cold(lib: ModuleType, script: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        return _run_script(lib, script, BRISKIT_CACHE_DIR=folder)


WORKLOADS = [
    Workload(
        f"script with {name}, {cache} cache",
        data=lambda script=script: script,
        run=run,
        check=lambda script, printed: printed.strip() == "True",
        without=(INTELEX,),
    )
    for cache, run in (("warm", _run_script), ("cold", _run_script_cold))
    for name, script in _SCRIPTS.items()
]
