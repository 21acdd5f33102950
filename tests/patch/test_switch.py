"""Who gets which class while the patch is on."""

import pickle
import textwrap
from importlib import import_module
from unittest import mock

import joblib
import numpy as np
import pytest
import sklearn
from sklearn.datasets import load_iris

import briskit
from briskit._contract.estimator import Estimator
from tools.conformance.replaced import replaced_names

REPLACED = replaced_names()
X, y = load_iris(return_X_y=True)


def run(code, module="script", file="script.py"):
    """Run code as a user's module, which a test module is not, and return its names."""
    names = {"__name__": module, "X": X, "y": y}
    exec(compile(textwrap.dedent(code), file, "exec"), names)
    return names


@pytest.mark.parametrize("path", REPLACED)
def test_every_spelling_gives_ours_until_the_patch_is_undone(path, patched):
    package, name = path.split(".")
    spellings = f"""
        import sklearn.{package}
        from sklearn.{package} import {name} as named
        dotted = sklearn.{package}.{name}
        computed = getattr(sklearn.{package}, "{name}")
    """
    theirs, ours = REPLACED[path]
    found = run(spellings)
    assert found["named"] is found["dotted"] is found["computed"] is ours
    briskit.unpatch()
    found = run(spellings)
    assert found["named"] is found["dotted"] is found["computed"] is theirs


def test_star_imports_and_second_homes(patched):
    found = run("""
        import sklearn
        from sklearn.naive_bayes import *
        from sklearn.svm import *
        from sklearn.metrics.pairwise import pairwise_distances
    """)
    assert found["GaussianNB"] is briskit.naive_bayes.GaussianNB
    assert found["SVC"] is briskit.svm.SVC
    assert found["pairwise_distances"] is briskit.metrics.pairwise_distances
    assert found["NuSVC"].__module__.startswith("sklearn.")


def test_nothing_else_changes(patched):
    for package in {path.partition(".")[0] for path in REPLACED}:
        module = import_module(f"sklearn.{package}")
        changed = {name for name, held in vars(module).items() if getattr(module, name) is not held}
        assert {f"{package}.{name}" for name in changed} <= REPLACED.keys()
    assert not hasattr(sklearn.tree, "ID3Classifier")


def test_boston_is_back_only_under_the_patch(patched):
    code = "from sklearn.datasets import load_boston; shape = load_boston().data.shape"
    assert run(code)["shape"] == (506, 13)
    briskit.unpatch()
    with pytest.raises(ImportError, match="removed"):
        run(code)


def test_one_unpatch_undoes_two_patches(patched):
    briskit.patch()
    briskit.unpatch()
    briskit.unpatch()
    assert run("from sklearn.svm import SVC")["SVC"] is REPLACED["svm.SVC"][0]


def test_scikit_learn_keeps_its_own_classes_inside(run_script):
    """In a new process, so that its modules are first imported under the patch."""
    program = """
        import hashlib, pickle
        import numpy as np
        from sklearn.calibration import CalibratedClassifierCV
        from sklearn.datasets import load_iris
        from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier, IsolationForest
        from sklearn.experimental import enable_iterative_imputer
        from sklearn.impute import IterativeImputer
        from sklearn.manifold import TSNE
        from sklearn.mixture import GaussianMixture
        from sklearn.preprocessing import KBinsDiscretizer

        X, y = load_iris(return_X_y=True)
        holes = np.where(np.arange(X.size).reshape(X.shape) % 11, X, np.nan)
        models = [
            AdaBoostClassifier(n_estimators=5, random_state=0).fit(X, y),
            GradientBoostingClassifier(n_estimators=5, random_state=0).fit(X, y),
            IsolationForest(n_estimators=5, random_state=0).fit(X),
            CalibratedClassifierCV(cv=2).fit(X, y),
            GaussianMixture(3, random_state=0).fit(X),
        ]
        imputer = IterativeImputer(max_iter=2)
        answers = [model.predict(X) for model in models] + [
            imputer.fit_transform(holes),
            TSNE(max_iter=250, perplexity=5, random_state=0).fit_transform(X[::5]),
            KBinsDiscretizer(3, encode="ordinal", strategy="kmeans").fit_transform(X),
        ]
        assert b"briskit" not in pickle.dumps([*models, imputer])
        print([hashlib.sha256(answer.tobytes()).hexdigest() for answer in answers])
    """
    program = textwrap.dedent(program)
    assert run_script(f"import briskit; briskit.patch(){program}") == run_script(program)


@pytest.mark.parametrize("name", ["naive_bayes.GaussianNB", "linear_model.Ridge"])
@pytest.mark.parametrize("side", [0, 1], ids=["theirs", "ours"])
def test_saved_models_keep_their_class(name, side, patched, tmp_path):
    model = REPLACED[name][side]().fit(X, y)
    joblib.dump(model, tmp_path / "model")
    briskit.save(model, tmp_path / "model.skops")
    copies = [joblib.load(tmp_path / "model"), briskit.load(tmp_path / "model.skops")]
    for copy in (*copies, pickle.loads(pickle.dumps(model))):
        assert type(copy) is type(model)
        np.testing.assert_array_equal(copy.predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("rest", "needs_the_original"),
    [
        ("", False),
        ("from sklearn.base import BaseEstimator\nclass Extra(BaseEstimator): ...", False),
        ("from sklearn.ensemble._base import BaseEnsemble", True),
        ("class Extra(found): ...", True),
        ("from sklearn.svm import SVC\nclass Extra(SVC): ...", True),
        ("import sklearn\nclass Extra(sklearn.ensemble.BaggingClassifier): ...", True),
    ],
)
@pytest.mark.parametrize("folder", ["site-packages", "project"])
def test_installed_code_that_builds_on_internals_keeps_the_originals(
    rest, needs_the_original, folder, patched, tmp_path
):
    file = tmp_path / folder / "extra.py"
    file.parent.mkdir()
    file.write_text(f"from sklearn.ensemble import BaggingClassifier as found\n{rest}")
    theirs, ours = REPLACED["ensemble.BaggingClassifier"]
    wanted = theirs if needs_the_original and folder == "site-packages" else ours
    assert run(file.read_text(), "extra", str(file))["found"] is wanted


def test_a_mock_wins_while_it_lasts(patched):
    with mock.patch("sklearn.svm.SVC") as stand_in:
        assert run("from sklearn.svm import SVC")["SVC"] is stand_in
    assert run("from sklearn.svm import SVC")["SVC"] is briskit.svm.SVC


@pytest.mark.parametrize("path", ["svm.SVC", "metrics.r2_score"])
def test_a_name_that_is_saved_and_put_back_is_still_undone(path, patched, monkeypatch):
    monkeypatch.setattr(f"sklearn.{path}", None)
    monkeypatch.undo()
    briskit.unpatch()
    assert run(f"import sklearn; found = sklearn.{path}")["found"] is REPLACED[path][0]


def test_a_lookup_in_a_hot_loop_gives_the_same_class(patched):
    code = "import sklearn.naive_bayes as nb; found = {nb.GaussianNB for _ in range(200)}"
    assert run(code)["found"] == {briskit.naive_bayes.GaussianNB}


def test_scikit_learns_own_models_pass_for_instances_while_the_patch_is_on(patched):
    found = run("""
        from sklearn.ensemble import GradientBoostingRegressor
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
        inner = GradientBoostingRegressor(n_estimators=1).fit(X, y).estimators_[0, 0]
        class Mine(DecisionTreeRegressor): ...
    """)
    inner, ours = found["inner"], found["DecisionTreeRegressor"]
    assert isinstance(inner, ours)
    assert isinstance(found["Mine"](), ours)
    assert not isinstance(inner, (found["DecisionTreeClassifier"], found["Mine"], Estimator))
    briskit.unpatch()
    assert not isinstance(inner, ours)


@pytest.mark.filterwarnings("error")
def test_installed_code_with_an_invalid_escape_brings_no_warning(patched, tmp_path):
    file = tmp_path / "site-packages" / "old.py"
    file.parent.mkdir()
    code = "from sklearn.svm import SVC\n"
    file.write_text(code + r"pattern = '\d'")
    assert run(code, "old", str(file))["SVC"] is briskit.svm.SVC


def test_ransac_knows_our_least_squares(run_script):
    code = """
        from {}.linear_model import LinearRegression, RANSACRegressor
        line = RANSACRegressor(LinearRegression()).fit([[0], [1], [2], [3]], [1, 3, 5, 7])
        print(type(line.estimator_).__module__, round(line.estimator_.coef_[0], 9))
    """
    code = textwrap.dedent(code)
    for program in (
        code.format("briskit"),
        "import briskit; briskit.patch()" + code.format("sklearn"),
    ):
        assert run_script(program) == "briskit.linear_model 2.0"


def test_workers_follow_the_switch_though_they_were_started_before(run_script):
    printed = run_script("""
        import os
        import briskit
        from joblib import Parallel, delayed

        def library(parent):
            from sklearn.svm import SVC
            assert os.getpid() != parent
            return SVC.__module__.partition(".")[0]

        for switch in (briskit.unpatch, briskit.patch, briskit.unpatch):
            switch()
            print(*set(Parallel(2)(delayed(library)(os.getpid()) for _ in range(4))))
    """)
    assert printed.split() == ["sklearn", "briskit", "sklearn"]


def test_notebook_extension(run_script, tmp_path):
    printed = run_script(f"""
        from IPython import InteractiveShell
        shell = InteractiveShell.instance(ipython_dir={str(tmp_path)!r})
        for magic in ("%load_ext", "%unload_ext"):
            shell.run_cell(magic + " briskit").raise_error()
            shell.run_cell("from sklearn.svm import SVC; print(SVC.__module__.split('.')[0])")
    """)
    assert printed.split() == ["briskit", "sklearn"]
