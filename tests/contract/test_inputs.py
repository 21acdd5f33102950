"""However the same numbers are stored, the answer is the same. Bad input is named."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils.validation import has_fit_parameter

from tests.contract.subjects import ANSWERING_METHODS, answers, assert_same, for_each

NAMES = ["age", "height", "weight", "income", "visits"]


def frame(X):
    return pd.DataFrame(X, columns=NAMES, copy=True)


def read_only(X):
    return np.frombuffer(X.tobytes()).reshape(X.shape)


def with_wide_indices(X):
    matrix = sparse.csr_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def with_unsorted_indices(X):
    mirror = sparse.csr_array(X[:, ::-1])
    return sparse.csr_array((mirror.data, X.shape[1] - 1 - mirror.indices, mirror.indptr), X.shape)


def with_repeated_indices(X):
    half = sparse.csr_array(X / 2)
    return sparse.csr_array((half.data.repeat(2), half.indices.repeat(2), 2 * half.indptr), X.shape)


def with_stored_zeros(X):
    matrix = sparse.csr_array(np.ones_like(X))
    matrix.data[:] = X.ravel()
    return matrix


DENSE_FORMS = {
    "list": np.ndarray.tolist,
    "read-only": read_only,
    "Fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": lambda X: np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape),
    "big-endian": lambda X: X.astype(">f8"),
    "object": lambda X: X.astype(object),
    "pandas": frame,
    "pandas nullable": lambda X: frame(X).astype("Float64"),
    "polars": lambda X: pl.DataFrame(X, schema=NAMES),
}
SPARSE_FORMS = {
    "csr_matrix": sparse.csr_matrix,
    "csc": sparse.csc_array,
    "coo": sparse.coo_array,
    "64-bit": with_wide_indices,
    "unsorted": with_unsorted_indices,
    "repeated": with_repeated_indices,
    "stored zeros": with_stored_zeros,
}


def fit_and_answer(subject, fit_form, query_form=None):
    X, y = subject.data()
    queries = subject.data(20, seed=1)[0]
    estimator = subject.new()
    if sparse.issparse(fit_form(X)) and "with_mean" in estimator.get_params():
        estimator.set_params(with_mean=False)
    return answers(estimator.fit(fit_form(X), y), (query_form or fit_form)(queries))


def takes_sparse(subject):
    return subject.tags.input_tags.sparse or "with_mean" in subject.new().get_params()


def methods_of(estimator):
    return [getattr(estimator, name) for name in ANSWERING_METHODS if hasattr(estimator, name)]


@for_each()
@pytest.mark.parametrize("form", DENSE_FORMS)
def test_dense_storage_does_not_matter(subject, form):
    assert_same(
        fit_and_answer(subject, DENSE_FORMS[form]), fit_and_answer(subject, np.array), 1e-10
    )


@for_each(takes_sparse)
@pytest.mark.parametrize("form", SPARSE_FORMS)
def test_sparse_storage_does_not_matter(subject, form):
    wanted = fit_and_answer(subject, sparse.csr_array, np.array)
    assert_same(fit_and_answer(subject, SPARSE_FORMS[form]), wanted, 1e-10)


@for_each(lambda subject: subject.tags.input_tags.sparse)
def test_sparse_and_dense_fits_agree(subject, monkeypatch):
    for name, value in subject.needs.sparse_as_dense.items():
        monkeypatch.setitem(subject.needs.settings, name, value)
    wanted = fit_and_answer(subject, np.array)
    assert_same(fit_and_answer(subject, sparse.csr_array), wanted, 1e-10)
    assert_same(fit_and_answer(subject, np.array, sparse.csr_array), wanted, 1e-10)


@for_each()
@pytest.mark.parametrize("types", [("f4", "f4"), ("f4", "f8"), ("f8", "f4")], ids="-".join)
def test_float32_gives_the_answer_to_its_precision(subject, types):
    got = fit_and_answer(subject, lambda X: X.astype(types[0]), lambda X: X.astype(types[1]))
    assert_same(got, fit_and_answer(subject, np.array), 1e-5)


@for_each()
def test_memory_mapped_input(subject, tmp_path):
    def mapped(X):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.npy"
        np.save(path, X)
        return np.load(path, mmap_mode="r")

    assert_same(fit_and_answer(subject, mapped), fit_and_answer(subject, np.array))


@for_each()
def test_inputs_are_left_as_they_were(subject):
    X, y = subject.data()
    forms = [np.array, np.asfortranarray, lambda X: X.astype("f4"), frame]
    if subject.tags.input_tags.sparse:
        forms += [sparse.csr_array, with_unsorted_indices, with_repeated_indices]
    for form in forms:
        given, target, weights = form(X), y.copy(), np.linspace(0, 2, len(y))
        options = (
            {"sample_weight": weights} if has_fit_parameter(subject.new(), "sample_weight") else {}
        )
        buffers = [given.data, given.indices, given.indptr] if sparse.issparse(given) else [given]
        before = pickle.dumps([np.asarray(b) for b in (*buffers, target, weights)])
        answers(subject.new().fit(given, target, **options), given)
        assert pickle.dumps([np.asarray(b) for b in (*buffers, target, weights)]) == before


@for_each()
def test_column_names_are_recorded_and_compared(subject):
    X, y = subject.data()
    estimator = subject.new().fit(frame(X), y)
    assert estimator.feature_names_in_.tolist() == NAMES
    for method in methods_of(estimator):
        with pytest.raises(ValueError, match="order"):
            method(frame(X)[NAMES[::-1]])
        with pytest.raises(ValueError, match="wages"):
            method(frame(X).rename(columns={"income": "wages"}))
        with pytest.warns(UserWarning, match="feature names"):
            method(X)
    assert not hasattr(estimator.fit(X, y), "feature_names_in_")


@for_each(lambda subject: is_classifier(subject.new()))
def test_labels_come_back_as_they_were_spelled(subject):
    X, y = subject.data()
    words = np.array(["ant", "bee", "猫"])
    wanted = words[subject.new().fit(X, y).predict(X)].tolist()
    for labels in (words[y], words[y].tolist(), pd.Series(words[y]), pd.Categorical(words[y])):
        assert subject.new().fit(X, labels).predict(X).tolist() == wanted


@for_each(lambda subject: has_fit_parameter(subject.new(), "sample_weight"))
def test_row_of_zero_weight_is_a_deleted_row(subject):
    X, y = subject.data()
    junk, weights = np.full((3, 5), 1e15), np.r_[np.zeros(3), np.ones(len(y))]
    weighted = subject.new().fit(np.r_[junk, X], np.r_[y[:3], y], sample_weight=weights)
    got = {name: a[3:] if name == "labels_" else a for name, a in answers(weighted, X).items()}
    assert_same(got, answers(subject.new().fit(X, y), X), 1e-10)


@for_each(lambda subject: has_fit_parameter(subject.new(), "sample_weight"))
@pytest.mark.parametrize(
    "weights",
    [[1] * 59, [0] * 60, [-1] + [1] * 59, [np.nan] * 60, [1j] * 60],
    ids=lambda w: str(w[0]),
)
def test_bad_weights_are_named(subject, weights):
    if subject.needs.takes_negative_weights and weights[0] == -1:
        weights = [-np.inf, *weights[1:]]
    with pytest.raises(ValueError, match="sample_weight"):
        subject.new().fit(*subject.data(), sample_weight=weights)


@for_each()
@pytest.mark.parametrize("bad", ["NaN", "infinity", "text", "categories"])
def test_bad_value_is_reported_with_its_column(subject, bad):
    X, y = subject.data()
    damaged = frame(X)
    if bad in ("NaN", "infinity"):
        damaged.loc[7, "income"] = float(bad)
    else:
        damaged["income"] = pd.Series(
            ["low", "high"] * 30, dtype="str" if bad == "text" else "category"
        )
    fit = [lambda X: subject.new().fit(X, y)]
    if subject.needs.takes_text and bad in ("text", "categories"):
        fit.pop()(damaged)  # text is still refused where the fit had numbers
    for method in (*fit, *methods_of(subject.new().fit(frame(X), y))):
        if bad == "NaN" and subject.tags.input_tags.allow_nan:
            method(damaged)
        else:
            with pytest.raises(ValueError, match="'income'"):
                method(damaged)


@for_each(lambda subject: subject.tags.input_tags.sparse)
def test_sparse_index_outside_the_shape_is_refused(subject):
    X, y = subject.data()
    damaged = sparse.csr_array(X)
    damaged.indices[-1] = 5
    for method in methods_of(subject.new().fit(sparse.csr_array(X), y)):
        with pytest.raises(ValueError, match="damaged"):
            method(damaged)


@for_each()
def test_failed_fit_leaves_the_earlier_one_whole(subject):
    X, y = subject.data()
    estimator = subject.new().fit(X, y)
    wanted = answers(estimator, X)
    with pytest.raises(ValueError, match="infinity"):
        estimator.fit(np.full((60, 9), np.inf), y)
    assert estimator.n_features_in_ == 5
    assert_same(answers(estimator, X), wanted)
