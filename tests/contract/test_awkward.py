"""Awkward numbers get a sound answer or a clear error: never a crash, a hang or a silent NaN."""

import multiprocessing
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import has_fit_parameter

from tests.contract.subjects import answers, assert_same, for_each


def with_column(X, values):
    return np.column_stack([np.broadcast_to(values, len(X)), X[:, 1:]])


def with_cell(X, value):
    X = X.copy()
    X[7, 2] = value
    return X


TABLES = {
    "one row": lambda X: X[:1],
    "two rows": lambda X: X[:2],
    "one row of each class": lambda X: X[:3],
    "wider than tall": lambda X: np.tile(X[:9], 7) + np.arange(35),
    "one column": lambda X: X[:, :1],
    "a constant column": lambda X: with_column(X, 0.1),
    "a column of zeros": lambda X: with_column(X, 0.0),
    "a duplicate column": lambda X: with_column(X, X[:, 1]),
    "all constant": lambda X: np.full_like(X, 0.7),
    "all zero": np.zeros_like,
    "two distinct rows": lambda X: X[np.arange(len(X)) % 2],
    "rows of zeros": lambda X: X * (np.arange(len(X)) % 4 > 0)[:, None],
    "an offset of 1e15": lambda X: X + 1e15,
    "units of 1e-12 and 1e12": lambda X: X * [1e-12, 1, 1e12, 1, 1],
    "one cell of 1e30": lambda X: with_cell(X, 1e30),
    "1e-150": lambda X: X * 1e-150,
    "1e-310": lambda X: X * 1e-310,
    "1e150": lambda X: X * 1e150,
    "1e300": lambda X: X * 1e300,
    "1e-30 in float32": lambda X: (X * 1e-30).astype("f4"),
    "1e30 in float32": lambda X: (X * 1e30).astype("f4"),
}
TARGETS = {
    "constant": np.ones_like,
    "zero": np.zeros_like,
    "1e-200": lambda y: y * 1e-200,
    "1e200": lambda y: y * 1e200,
}
WEIGHTS = {
    "one row counts": lambda y: np.arange(len(y)) == 4,
    "a class weighs nothing": lambda y: np.arange(len(y)) % 3 > 0,
    "1e-200": lambda y: np.full(len(y), 1e-200),
    "1e200": lambda y: np.full(len(y), 1e200),
    "1e-30 to 1e30": lambda y: np.logspace(-30, 30, len(y)),
}
# What NumPy, SciPy and LAPACK say when a fault of ours reaches them.
LEAKED = re.compile(
    "must not contain infs|zero-size array|broadcast|empty sequence|math domain|cannot convert "
    "float|cannot reshape|Input .* contains|robabilities|illegal value|negative dimensions"
)


def fault(subject, X, y, queries=None, **options):
    """Return what is wrong with the outcome of a fit, or None."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            results = answers(subject.new().fit(X, y, **options), X if queries is None else queries)
        except (ValueError, MemoryError) as error:
            is_clear = type(error) is not np.linalg.LinAlgError and not LEAKED.search(str(error))
            return None if is_clear else repr(error)
        except (ArithmeticError, LookupError) as error:
            return repr(error)
    if leaked := [str(w.message) for w in caught if "encountered in" in str(w.message)]:
        return leaked[0]
    # A likelihood may be too small to hold, and then its logarithm is rightly infinite.
    if unsound := [
        name
        for name, values in results.items()
        if (np.isnan(values) if name == "score_samples" else ~np.isfinite(values)).any()
    ]:
        return f"{unsound} not finite"
    if "predict_proba" in results and not np.allclose(results["predict_proba"].sum(1), 1):
        return "probabilities do not sum to 1"
    return None


def assert_no_faults(faults):
    assert {case: found for case, found in faults.items() if found} == {}


def tables(subject):
    X, y = subject.data()
    return {name: (table := change(X), y[: len(table)]) for name, change in TABLES.items()}


@for_each()
def test_awkward_tables(subject):
    assert_no_faults({name: fault(subject, X, y) for name, (X, y) in tables(subject).items()})


@for_each(lambda subject: subject.tags.input_tags.sparse)
def test_awkward_sparse_tables(subject):
    assert_no_faults(
        {name: fault(subject, sparse.csr_array(X), y) for name, (X, y) in tables(subject).items()}
    )


@for_each()
def test_awkward_queries(subject):
    X, y = subject.data()
    assert_no_faults({name: fault(subject, X, y, Q) for name, (Q, _) in tables(subject).items()})


@for_each(lambda subject: is_regressor(subject.new()) or is_classifier(subject.new()))
def test_awkward_targets(subject):
    X, y = subject.data()
    assert_no_faults({name: fault(subject, X, change(y)) for name, change in TARGETS.items()})


@for_each(lambda subject: has_fit_parameter(subject.new(), "sample_weight"))
def test_awkward_weights(subject):
    X, y = subject.data()
    assert_no_faults(
        {name: fault(subject, X, y, sample_weight=weigh(y)) for name, weigh in WEIGHTS.items()}
    )


@for_each()
def test_nullable_integers_and_booleans_are_their_numbers(subject):
    X, y = subject.data()
    X = np.column_stack([X[:, :3], np.floor(X[:, 3]), X[:, 4] > 1])
    table = pd.DataFrame(X).astype({0: "float64[pyarrow]", 3: "Int8", 4: "boolean"})
    wanted = answers(subject.new().fit(X, y), X)
    assert_same(answers(subject.new().fit(table, y), table), wanted, 1e-10)
    table.loc[7, 3] = pd.NA
    if not subject.tags.input_tags.allow_nan:
        with pytest.raises(ValueError, match="NaN in column 3"):
            subject.new().fit(table, y)
    else:
        X[7, 3] = np.nan
        wanted = answers(subject.new().fit(X, y), X)
        assert_same(answers(subject.new().fit(table, y), table), wanted, 1e-10)


@for_each()
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_forked_child_answers_and_fits_as_its_parent(subject):
    X, y = subject.data(600)
    fitted = subject.new().fit(X, y)
    wanted = answers(fitted, X)

    def compare():
        assert_same(answers(fitted, X), wanted)
        assert_same(answers(subject.new().fit(X, y), X), wanted)

    child = multiprocessing.get_context("fork").Process(target=compare, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0
