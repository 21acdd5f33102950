import pickle
from importlib import import_module
from types import ModuleType

import pytest
import sklearn
from sklearn.experimental import enable_halving_search_cv  # noqa: F401  (for its star import)

import briskit
from briskit._reexport import own_exports

PACKAGES = [
    name
    for name in sklearn.__all__
    if name != "externals" and isinstance(getattr(sklearn, name), ModuleType)
]


def star_import(module):
    names = {}
    exec(f"from {module} import *", names)
    return names


@pytest.mark.parametrize("package", PACKAGES)
def test_star_import_brings_our_names_and_the_rest_of_scikit_learns(package):
    theirs, got = star_import(f"sklearn.{package}"), star_import(f"briskit.{package}")
    ours = {n.split(".")[1]: v for n, v in own_exports().items() if n.split(".")[0] == package}
    for name, value in (theirs | ours).items():
        if not isinstance(value, ModuleType):
            assert got[name] is value
    assert set(got) - {"__builtins__"} <= set(dir(import_module(f"briskit.{package}")))


def test_our_exports_are_not_scikit_learns():
    assert all(value.__module__.startswith("briskit.") for value in own_exports().values())


def test_submodules_and_top_level_names_work_in_every_spelling():
    import briskit.feature_extraction.text as text
    from briskit import clone
    from briskit.metrics.cluster import rand_score
    from briskit.utils import _safe_indexing

    assert text.CountVectorizer is sklearn.feature_extraction.text.CountVectorizer
    assert briskit.pipeline.Pipeline is sklearn.pipeline.Pipeline
    assert (clone, rand_score) == (sklearn.clone, sklearn.metrics.rand_score)
    assert _safe_indexing is sklearn.utils._safe_indexing


def test_missing_and_private_names_are_refused():
    for module in ("briskit.nothing", "briskit.pipeline.nothing", "briskit.svm._libsvm"):
        with pytest.raises(ModuleNotFoundError, match="briskit"):
            import_module(module)
    for name in ("nothing", "_name_estimators"):
        with pytest.raises(AttributeError, match=rf"briskit\.pipeline.*{name}"):
            getattr(briskit.pipeline, name)


def test_borrowed_estimator_is_saved_under_scikit_learns_name():
    saved = pickle.dumps(briskit.impute.SimpleImputer(strategy="median"))
    assert b"briskit" not in saved
    assert pickle.loads(saved).strategy == "median"


def test_experimental_names_appear_once_enabled(run_script):
    code = """
        from briskit.model_selection import *
        try:
            from briskit.model_selection import HalvingGridSearchCV
        except ImportError as error:
            print("enable_halving_search_cv" in str(error))
        from briskit.experimental import enable_halving_search_cv
        from briskit.model_selection import HalvingGridSearchCV
        print(HalvingGridSearchCV.__name__)
    """
    assert run_script(code).split() == ["True", "HalvingGridSearchCV"]


def test_importing_briskit_loads_no_heavy_library(run_script):
    code = """
        import sys, briskit
        hasattr(briskit, "__wrapped__")
        print(*{"numba", "numpy", "pandas", "scipy", "sklearn"} & set(sys.modules))
    """
    assert run_script(code) == ""
