"""What the contract suite runs on. An estimator joins by being exported."""

from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.utils import get_tags

from briskit._reexport import own_exports

EXPORTS = own_exports()
ANSWERING_METHODS = (
    "predict",
    "predict_proba",
    "decision_function",
    "score_samples",
    "transform",
    "kneighbors",
)


@dataclass(frozen=True)
class Needs:
    settings: dict = field(default_factory=dict)
    """Arguments for the constructor."""
    large_rows: int = 20_000
    """Enough rows for several threads, and few enough to be quick."""
    only_width: int | None = None
    """The number of columns, where the settings fix it."""
    expected_failed_checks: dict = field(default_factory=dict)
    """Checks of scikit-learn's that cannot apply, each with the reason."""
    takes_text: bool = False
    """A fit treats a data frame's text columns as categories."""
    takes_negative_weights: bool = False
    sparse_as_dense: dict = field(default_factory=dict)
    """Settings without which a sparse fit is not the dense one, in scikit-learn too."""
    changed_defaults: dict = field(default_factory=dict)
    """Our defaults, where the namesake's cause a wrong answer. docs/differences.md says why."""


NEEDS = {
    name: Needs(**fields)
    for path in sorted(Path(__file__).parents[1].glob("*/needs.py"))
    for name, fields in import_module(f"tests.{path.parent.name}.needs").NEEDS.items()
}
"""A package's tests/<package>/needs.py maps class names to the fields of a Needs."""


def namesake(name):
    """Return scikit-learn's object of the same public name, if it has one."""
    package, _, last = name.partition(".")
    try:
        return getattr(import_module(f"sklearn.{package}"), last, None)
    except ImportError:  # also what scikit-learn raises for a name that it has removed
        return None


class Subject:
    def __init__(self, name):
        self.name, self.cls = name, EXPORTS[name]
        self.needs = NEEDS.get(self.cls.__name__, Needs())
        self.tags = get_tags(self.new())

    def __repr__(self):
        return self.cls.__name__

    def new(self, cls=None):
        estimator = clone((cls or self.cls)(**self.needs.settings))
        if "random_state" in estimator.get_params(deep=False):
            estimator.set_params(random_state=0)
        return estimator

    def data(self, n_rows=60, n_columns=5, seed=0):
        """Return positive X, a third of it zeros, whose values float32 holds exactly; and y."""
        rng, n_columns = np.random.default_rng(seed), self.needs.only_width or n_columns
        y = np.arange(n_rows) % 3
        X = (rng.random((n_rows, n_columns)) + y[:, None]) * (rng.random((n_rows, n_columns)) < 0.7)
        X = X.astype(np.float32).astype(np.float64)
        return X, (y + rng.random(n_rows) if is_regressor(self.new()) else y)


ESTIMATORS = [
    Subject(name)
    for name, value in EXPORTS.items()
    if isinstance(value, type) and issubclass(value, BaseEstimator)
]
SUBJECTS = [subject for subject in ESTIMATORS if subject.tags.input_tags.two_d_array]
"""Those that take a table. The others are tested in their own packages."""


def for_each(condition=lambda subject: True):
    """Run a test for each estimator that meets the condition."""
    return pytest.mark.parametrize("subject", list(filter(condition, SUBJECTS)), ids=repr)


def answers(estimator, X):
    """Return all that a fitted estimator says about X, as dense arrays by name."""
    results = {m: getattr(estimator, m)(X) for m in ANSWERING_METHODS if hasattr(estimator, m)}
    arrays = {
        name: r.toarray() if sparse.issparse(r) else np.array(r) for name, r in results.items()
    }
    return arrays or {"labels_": estimator.labels_}


def assert_same(got, wanted, tolerance=0):
    assert got.keys() == wanted.keys()
    for name in wanted:
        np.testing.assert_allclose(got[name], wanted[name], tolerance, tolerance, err_msg=name)
