"""``briskit run`` beside ``python``."""

import multiprocessing
import subprocess
import sys
import textwrap
from functools import partial
from types import SimpleNamespace

import pytest

SURROUNDINGS = """
    import atexit, pickle, sys
    class Saved: ...
    atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Saved())))))
    print(sys.argv, sys.path[0], __name__, __file__, __package__)
    print(sorted(set(dir()) - {"__annotations__"}), sys.stdin.read())
    sys.exit(3)
"""
ENDINGS = {
    "a message": "raise SystemExit('stopped')",
    "an error": "def f():\n    try: 1 / 0\n    except Exception: raise OSError('no')\nf()",
    "a syntax error": "print(1)\nprint(1 +)",
    "a misspelt class": "from sklearn import svm\nsvm.SCV()",
    "Ctrl-C": "raise KeyboardInterrupt",
    "its own hook": "import sys\nsys.excepthook = lambda *e: print(e[2].tb_lineno)\n1 / 0",
}


@pytest.fixture
def folder(tmp_path):
    def write(name, code):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(textwrap.dedent(code), encoding="utf-8")

    def python(*arguments):
        process = subprocess.run(
            [sys.executable, *arguments],
            cwd=tmp_path,
            input="typed",
            capture_output=True,
            text=True,
        )
        return process.returncode, process.stdout, process.stderr

    return SimpleNamespace(
        path=tmp_path, write=write, python=python, run=partial(python, "-m", "briskit", "run")
    )


@pytest.mark.parametrize("program", ["app/script.py", "-m app.script", "app"])
def test_arguments_input_and_status_are_the_programs_own(folder, program):
    folder.write("app/script.py", SURROUNDINGS)
    folder.write("app/__main__.py", SURROUNDINGS)
    arguments = [*program.split(), "--report", "--", "-m", "two words", "--help"]
    outcome = folder.run(*arguments)
    assert outcome == folder.python(*arguments)
    assert outcome[0] == 3


@pytest.mark.parametrize("ending", ENDINGS)
def test_failure_looks_as_it_does_under_python(folder, ending):
    folder.write("script.py", ENDINGS[ending])
    outcome = folder.run("script.py")
    assert outcome == folder.python("script.py")
    assert outcome[0] != 0


def test_report_adds_no_frame_to_a_traceback(folder):
    folder.write("script.py", "from sklearn.svm import NuSVC\nNuSVC().support_")
    _, _, errors = folder.run("--report", "script.py")
    assert errors.partition("Ran on briskit")[0] == folder.python("script.py")[2]


def test_script_in_another_encoding_with_windows_line_ends(folder):
    (folder.path / "script.py").write_bytes(b"# coding: cp1252\r\nprint(ascii('\x80'))\r\n")
    assert folder.run("script.py") == (0, "'\\u20ac'\n", "")


def test_missing_script_is_named(folder):
    status, _, message = folder.run("absent.py")
    assert status == 2
    assert "absent.py" in message


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_children_of_multiprocessing_import_the_program_under_the_patch(folder, method):
    folder.write(
        "script.py",
        f"""
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context
        from sklearn.datasets import load_boston
        from sklearn.naive_bayes import GaussianNB

        def fit():
            return GaussianNB().fit([[0], [1]], [0, 1]).__module__

        if __name__ == "__main__":
            with ProcessPoolExecutor(1, get_context({method!r})) as pool:
                print(pool.submit(fit).result())
        """,
    )
    status, printed, report = folder.run("--report", "script.py")
    assert (status, printed) == (0, "briskit.naive_bayes\n"), report
    assert "Ran on briskit:\n  GaussianNB" in report


def test_report_covers_what_ran_in_any_process_even_after_a_failure(folder):
    folder.write(
        "helper.py",
        """
        from sklearn.linear_model import HuberRegressor, Ridge
        def fit(X, y):
            HuberRegressor().fit(X, y), Ridge().fit(X, y)
        """,
    )
    folder.write(
        "script.py",
        """
        from joblib import Parallel, delayed
        from sklearn.datasets import load_iris
        from sklearn.naive_bayes import BernoulliNB, GaussianNB, MultinomialNB
        from helper import fit

        class Mine(GaussianNB): ...

        X, y = load_iris(return_X_y=True)
        unused = BernoulliNB(), MultinomialNB()
        Mine().fit(X, y)
        Parallel(2)(delayed(fit)(X, y) for _ in range(2))
        raise SystemExit(4)
        """,
    )
    status, printed, report = folder.run("--report", "script.py")
    assert (status, printed) == (4, "")
    assert report.splitlines()[-5:] == [
        "Ran on briskit:",
        "  Mine",
        "  Ridge",
        "Did not run on briskit:",
        "  HuberRegressor (sklearn)",
    ]
