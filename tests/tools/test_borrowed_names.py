import tomllib
from pathlib import Path

import pytest

from tools.borrowed_names import banned_imports

SETTINGS = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
[ALLOWED] = [c["allowed"] for c in SETTINGS["tool"]["importlinter"]["contracts"] if "allowed" in c]


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("from sklearn.svm import SVC", "sklearn.svm.SVC"),
        (
            "from sklearn.preprocessing import StandardScaler",
            "sklearn.preprocessing.StandardScaler",
        ),
        ("from sklearn.base import clone, _fit_context", "sklearn.base._fit_context"),
        ("from sklearn.datasets._base import load_iris", "sklearn.datasets._base.load_iris"),
        ("from sklearn.base import *", "sklearn.base.*"),
        ("from sklearn import svm", "sklearn.svm"),
        ("import sklearn", "sklearn"),
        ("if True: import sklearn.metrics as m", "sklearn.metrics"),
        ("from briskit.isotonic import IsotonicRegression", "sklearn.isotonic.IsotonicRegression"),
        ("from briskit import isotonic", "sklearn.isotonic"),
    ],
)
def test_algorithms_private_names_and_whole_modules_are_banned(statement, name):
    assert banned_imports(statement, ALLOWED) == [(1, name)]


@pytest.mark.parametrize(
    "statement",
    [
        "from sklearn.base import clone",
        "from sklearn.model_selection import KFold, StratifiedKFold",
        "from sklearn.utils import _safe_indexing",
        "from briskit.pipeline import Pipeline",
        "from briskit._runtime.arrays import frozen",
        "from briskit import __version__",
        "import numpy",
    ],
)
def test_plumbing_and_our_own_names_are_allowed(statement):
    assert banned_imports(statement, ALLOWED) == []
