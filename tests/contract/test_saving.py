"""Saved state is plain, versioned, under the public name, and checked on loading."""

import copy
import pickle
import pickletools
import re

import joblib
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, clone

import briskit
from tests.contract.subjects import ESTIMATORS, Subject, answers, assert_same, for_each
from tools.keep_models import KEPT, keep_missing, kept_path


def is_plain(value):
    if isinstance(value, dict):
        return all(map(is_plain, value.items()))
    if isinstance(value, np.ndarray):
        return value.dtype != object or all(map(is_plain, np.asarray(value).flat))
    if type(value) in (list, tuple):
        return all(map(is_plain, value))
    return value is None or isinstance(value, int | float | str | np.generic | BaseEstimator)


def used(subject, form=np.array):
    """Return a fitted estimator that has built whatever it builds lazily, X and its answers."""
    X, y = subject.data()
    estimator = subject.new().fit(form(X), y)
    return estimator, form(X), answers(estimator, form(X))


def forms(subject):
    return [np.array, sparse.csr_array] if subject.tags.input_tags.sparse else [np.array]


def load(cls, state):
    estimator = cls.__new__(cls)
    estimator.__setstate__(state)
    return estimator


@for_each()
def test_files_pickles_and_copies_give_the_same_answers(subject, tmp_path):
    for form in forms(subject):
        estimator, X, wanted = used(subject, form)
        [path] = joblib.dump(estimator, tmp_path / form.__name__)
        briskit.save(estimator, tmp_path / "model.skops")
        for loaded in (
            briskit.load(tmp_path / "model.skops"),
            pickle.loads(pickle.dumps(estimator)),
            joblib.load(path),
            joblib.load(path, mmap_mode="r"),
            copy.deepcopy(estimator),
        ):
            assert_same(answers(loaded, X), wanted)


@for_each()
def test_unfitted_estimator_survives_pickling(subject):
    _, X, wanted = used(subject)
    loaded = pickle.loads(pickle.dumps(subject.new()))
    assert_same(answers(loaded.fit(*subject.data()), X), wanted)


@for_each()
def test_file_names_only_public_classes_and_holds_plain_values(subject):
    for form in forms(subject):
        estimator = used(subject, form)[0]
        words = [w for _, w, _ in pickletools.genops(pickle.dumps(estimator)) if isinstance(w, str)]
        assert ".".join(words[:2]) == f"briskit.{subject.name}"
        assert [word for word in words if re.match(r"numba|briskit\.(.*\.)?_", word)] == []
        state = estimator.__getstate__()
        # A scorer may be the user's own function.
        assert [name for name in state if name != "scorer_" and not is_plain(state[name])] == []


@for_each()
def test_newer_format_is_refused(subject):
    state = used(subject)[0].__getstate__()
    state["_briskit_format"] += 1
    with pytest.raises(ValueError, match="Upgrade briskit"):
        load(subject.cls, state)


@for_each()
def test_array_that_was_cut_short_is_refused_or_not_needed(subject):
    for form in forms(subject):
        estimator, X, wanted = used(subject, form)
        state = estimator.__getstate__()
        for name, value in state.items():
            for axis in range(value.ndim if isinstance(value, np.ndarray) and value.size else 0):
                try:
                    loaded = load(subject.cls, {**state, name: np.delete(value, -1, axis)})
                except ValueError as error:
                    assert "damaged" in str(error), name  # noqa: PT017
                else:
                    assert_same(answers(loaded, X), wanted)


def assert_answers_as_recorded(path):
    model = briskit.load(path)
    with np.load(path.with_suffix(".npz")) as archive:
        recorded = dict(archive)
    got = answers(model, recorded.pop("X"))
    # A method may have been added since, and another processor rounds otherwise.
    assert_same({name: got[name] for name in recorded}, recorded, 1e-6)
    clone(model)  # fails if the file lacks a parameter that was added since


@pytest.mark.parametrize("path", sorted(KEPT.glob("*.skops")), ids=lambda path: path.stem)
def test_kept_file_opens_and_answers_as_recorded(path):
    assert_answers_as_recorded(path)


def test_kept_file_is_written_once_and_other_answers_are_noticed(tmp_path):
    subjects = [Subject("linear_model.SimpleLinearRegression")]
    [path] = keep_missing(subjects, tmp_path)
    assert_answers_as_recorded(path)
    briskit.save(subjects[0].new().fit([0, 1], [5, 9]), path)
    assert keep_missing(subjects, tmp_path) == []
    with pytest.raises(AssertionError, match="predict"):
        assert_answers_as_recorded(path)


def test_every_estimator_has_a_kept_file():
    missing = [subject for subject in ESTIMATORS if not kept_path(subject).exists()]
    assert missing == [], "Run python -m tools.keep_models"
