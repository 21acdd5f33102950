"""The command as a program of its own."""

import os
import subprocess
import sys

import pytest

import briskit
from briskit.cli import main

# Ordinary use, on other shapes than the warm-up's, which then lists the kernels that it compiled.
USE = """
import numpy as np, pandas as pd, scipy.sparse
from briskit._runtime.cache import KernelCache
from briskit import metrics, neighbors, preprocessing
from briskit.cli import main

compiled = []
KernelCache.save_overload = lambda self, signature, _: compiled.append((self._name, signature))
y = np.arange(3000) % 4
for width in (3, 70):
    X = np.random.default_rng(1).random((3000, width))
    for X in (X, X.astype("f4"), pd.DataFrame(X), scipy.sparse.csr_matrix(X)):
        preprocessing.StandardScaler(with_mean=False).fit_transform(X)
        preprocessing.Normalizer().fit_transform(X)
        preprocessing.PolynomialFeatures().fit_transform(X[:100])
        metrics.pairwise_distances(X[:100], metric="cosine")
        for settings in ({}, {"p": 1, "weights": "distance"}, {"metric": "cosine"}):
            neighbors.KNeighborsClassifier(**settings).fit(X, y).score(X, y)
            neighbors.KNeighborsRegressor(**settings).fit(X, y).score(X[:1000], y[:1000])
main(["compare"])
main(["compare", "diabetes"])
print(compiled)
"""


def python(*arguments, **variables):
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("arguments", "text"),
    [("--version", briskit.__version__), ("--help", "warmup"), ("compare --help", "--target")],
)
def test_help_and_version_load_no_heavy_library(arguments, text):
    process = python("-X", "importtime", "-m", "briskit", *arguments.split())
    assert process.returncode == 0
    assert text in process.stdout
    assert "argparse" in process.stderr
    assert "numpy" not in process.stderr


@pytest.mark.parametrize("arguments", ["", "compare --seed -1", "compare --seed 4294967296"])
def test_bad_arguments_get_the_usage(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments.split())
    assert "usage: briskit" in capsys.readouterr().err


def test_ctrl_c_ends_quietly(monkeypatch, capsys):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr("briskit.tables.compare", interrupt)
    assert main(["compare", "iris"]) == 130
    assert capsys.readouterr() == ("", "")


def test_nothing_compiles_after_the_warm_up():
    warm_up = python("-m", "briskit", "warmup")
    assert warm_up.returncode == 0, warm_up.stderr
    assert "100%" in warm_up.stderr
    assert os.listdir(warm_up.stdout.splitlines()[0].removeprefix("Compiled kernels are in "))
    use = python("-c", USE)
    assert use.returncode == 0, use.stderr
    assert use.stdout.splitlines()[-1] == "[]"


def test_warm_up_fails_if_it_cannot_write(tmp_path):
    (tmp_path / "file").touch()  # not even root can make a folder inside a file
    process = python("-m", "briskit", "warmup", BRISKIT_CACHE_DIR=str(tmp_path / "file" / "cache"))
    assert process.returncode == 1
    assert process.stderr.splitlines()[-1].startswith(f"briskit: Cannot write to {tmp_path}")
