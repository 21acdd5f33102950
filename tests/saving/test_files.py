"""What briskit.save can hold, and what briskit.load refuses."""

import json
import os
import pickle
import sys
from functools import partial
from types import ModuleType
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy import stats
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer
from sklearn.model_selection import KFold, PredefinedSplit, RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import briskit
from briskit.metrics import accuracy_score
from briskit.model_selection import GridSearchCV, RandomizedSearchCV
from briskit.naive_bayes import GaussianNB
from briskit.neighbors import KNeighborsClassifier
from briskit.preprocessing import StandardScaler

X = np.random.default_rng(0).normal(size=(40, 3))
y = X[:, 0] > 0


@pytest.fixture
def path(tmp_path):
    briskit.save(GaussianNB().fit(X, y), tmp_path / "model.skops")
    return tmp_path / "model.skops"


def reloaded(model, path, **options):
    briskit.save(model, path)
    return briskit.load(path, **options)


def carried(value, path):
    return reloaded(GaussianNB(priors=value), path).priors


def members(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def edit(path, member, old, new):
    contents = members(path)
    assert old.encode() in contents[member]
    contents[member] = contents[member].replace(old.encode(), new.encode())
    with ZipFile(path, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    "value",
    [
        {False: 1.0, True: 5.0},
        {np.False_: 1, None: 2, (1, 2): 3, 1: 4, "1": 5, 0.5: 6},
        [range(1, 9, 2), frozenset({1}), slice(1, 2), np.float32, object, str, np.dtype("f4")],
        [pd.NA, pd.NaT, pd.Timestamp("2020-02-03 04:05"), pd.Timedelta("1h"), pd.Interval(0, 1.5)],
        [pd.Index(["a", "b"]), pd.Series([1.5, 2], ["a", "b"])],
        np.array([[{False: 1}, None], ["a", 2]]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_parameters_come_back_as_they_were(value, path):
    assert repr(carried(value, path)) == repr(value)


def test_every_named_scorer_and_the_splitters_need_no_trust(path):
    values = [
        *map(get_scorer, get_scorer_names()),
        RepeatedStratifiedKFold(random_state=0),
        PredefinedSplit([0, 1]),
    ]
    assert repr(carried(values, path)) == repr(values)


def test_search_answers_scores_and_fits_again_as_before(path):
    search = RandomizedSearchCV(
        make_pipeline(StandardScaler(), KNeighborsClassifier()),
        [
            {"kneighborsclassifier__n_neighbors": stats.randint(1, high=9)},
            {
                "kneighborsclassifier": [GaussianNB()],
                "kneighborsclassifier__var_smoothing": stats.loguniform(1e-9, 1, scale=2),
            },
        ],
        n_iter=4,
        scoring={"a": "accuracy", "f": "f1_macro", "p": make_scorer(partial(accuracy_score))},
        refit="a",
        cv=KFold(2, shuffle=True, random_state=0),
        random_state=0,
    ).fit(X, y)
    loaded = reloaded(search, path)
    np.testing.assert_array_equal(loaded.predict_proba(X), search.predict_proba(X))
    assert loaded.score(X, y) == search.score(X, y)
    assert repr(loaded.cv_results_) == repr(search.cv_results_)
    assert repr(clone(loaded).fit(X, y).cv_results_["params"]) == repr(search.cv_results_["params"])
    schema = members(path)["schema.json"]
    assert b"briskit.metrics._" not in schema
    assert b"def _parse_args" not in schema  # the source code in a pickled distribution


def test_requests_for_metadata_survive(path):
    with config_context(enable_metadata_routing=True):
        model = (
            GaussianNB().set_fit_request(sample_weight="w").set_score_request(sample_weight=False)
        )
        search = GridSearchCV(model, {"var_smoothing": [1e-9]}, cv=2)
        weights = 1.0 + 3 * y
        loaded = reloaded(search, path).fit(X, y, w=weights)
    assert loaded.best_estimator_.class_prior_[1] == pytest.approx(np.average(y, weights=weights))


def test_pipeline_on_a_data_frame(path):
    frame = pd.DataFrame({"size": X[:, 0], "颜色": ["red", None, "青", "red"] * 10})
    columns = make_column_transformer(
        (SimpleImputer(), make_column_selector(dtype_include=np.number)),
        (OneHotEncoder(sparse_output=False), frame.columns[1:]),
    )
    model = make_pipeline(columns, FunctionTransformer(np.tanh), GaussianNB()).fit(frame, y)
    np.testing.assert_array_equal(
        reloaded(model, path).predict_proba(frame), model.predict_proba(frame)
    )


def test_plain_skops_opens_the_file(path):
    loaded = skops.io.load(path, trusted=[GaussianNB])
    np.testing.assert_array_equal(loaded.theta_, GaussianNB().fit(X, y).theta_)


def test_failed_save_leaves_the_old_file_and_no_other(path, monkeypatch):
    before = path.read_bytes()
    looped = GaussianNB()
    looped.priors = [looped]
    for model, message in [
        (FunctionTransformer(lambda X: X), "<lambda> cannot be imported"),
        (GridSearchCV(GaussianNB(), {}, cv=KFold().split(X)), "generator"),
        (looped, "refers to itself"),
        ("model.skops", "an estimator and then a path"),
    ]:
        with pytest.raises(TypeError, match=message):
            briskit.save(model, path)
    with pytest.raises(FileNotFoundError, match=r"nowhere.model\.skops"):
        briskit.save(GaussianNB(), path.parent / "nowhere" / "model.skops")

    def fill_the_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        briskit.save(GaussianNB(), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name == "nt", reason="needs links and modes")
def test_saving_again_keeps_links_and_permissions(path):
    link = path.with_name("latest.skops")
    link.symlink_to(path)
    path.chmod(0o600)
    briskit.save(StandardScaler(), link)
    assert type(briskit.load(path)) is StandardScaler
    assert path.stat().st_mode & 0o777 == 0o600


def test_foreign_files_are_named_as_such(path):
    for content, hint in [
        (b"", ""),
        (b"a,b\n1,2\n", ""),
        (pickle.dumps(GaussianNB()), "pickle"),
        (skops.io.dumps(SimpleImputer()), "skops.io.load"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=f"not a file that briskit.save wrote.*{hint}"):
            briskit.load(path)


def test_cut_or_changed_bytes_are_refused_or_do_not_matter(path):
    whole, wanted = path.read_bytes(), briskit.load(path).predict_proba(X)
    for at in range(0, len(whole), 41):
        path.write_bytes(whole[:at])
        with pytest.raises(ValueError, match=r"model\.skops"):
            briskit.load(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            loaded = briskit.load(path)
        except ValueError as error:
            assert "model.skops" in str(error)  # noqa: PT017
        else:
            np.testing.assert_array_equal(loaded.predict_proba(X), wanted)


@pytest.mark.parametrize(
    ("member", "old", "new", "message"),
    [
        ("briskit.json", '"format": 1', '"format": 2', "Upgrade briskit"),
        ("schema.json", '"GaussianNB"', '"FutureNB"', "FutureNB.*Upgrade briskit"),
        ("schema.json", '"briskit.naive_bayes"', '"briskit.future"', "Upgrade briskit"),
        ("schema.json", '"_briskit_format"', '"other"', "saved in format None"),
        ("schema.json", '"protocol": ', '"protocol": 9', "newer skops"),
        ("schema.json", '"theta_"', '"other_"', "cannot be loaded"),
        ("briskit.json", "versions", "other", "damaged"),
    ],
)
def test_newer_or_inconsistent_file_is_refused(path, member, old, new, message):
    edit(path, member, old, new)
    with pytest.raises(ValueError, match=message):
        briskit.load(path)


@pytest.mark.parametrize(
    "name",
    [
        "this.s",
        "briskit.__main__.main",
        "briskit.cli.main",
        "briskit.datasets.load_boston",
        "scipy.stats.rv_continuous",
        "sklearn.metrics._scorer.signature",
    ],
)
def test_other_names_are_refused_and_not_imported(path, name):
    module, _, last = name.rpartition(".")
    edit(path, "schema.json", '"briskit.naive_bayes"', f'"{module}"')
    edit(path, "schema.json", '"GaussianNB"', f'"{last}"')
    with pytest.raises(ValueError, match=rf"trusted=\['{name}'\]"):
        briskit.load(path)
    assert not {"this", "briskit.__main__"} & set(sys.modules)


def test_step_of_another_library_needs_trust_and_is_recorded_with_its_version(path, monkeypatch):
    library = ModuleType("other_library")
    library.__version__ = "1.0"
    library.Step = type("Step", (BaseEstimator,), {"__module__": library.__name__, "fit": None})
    monkeypatch.setitem(sys.modules, library.__name__, library)
    briskit.save(make_pipeline(StandardScaler(), library.Step()), path)
    assert json.loads(members(path)["briskit.json"])["versions"]["other_library"] == "1.0"
    load = partial(briskit.load, path, trusted=["other_library.Step"])

    with pytest.raises(ValueError, match=r"trusted=\['other_library.Step'\]"):
        briskit.load(path)
    with pytest.raises(TypeError, match="must be a list"):
        briskit.load(path, trusted=True)
    assert type(briskit.load(path, trusted=[library.Step])[-1]) is library.Step
    library.__version__ = "2.0"
    with pytest.warns(UserWarning, match=r"saved with other_library 1\.0, and this is 2\.0"):
        load()
    del library.Step
    with pytest.raises(ValueError, match=r"Step.*saved with other_library 1\.0, and this is 2\.0"):
        load()
    monkeypatch.delitem(sys.modules, library.__name__)
    with pytest.raises(ValueError, match=r"No module named.*saved with other_library 1\.0"):
        load()
