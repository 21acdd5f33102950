"""A model together with how it reads a table."""

from collections.abc import Collection, Hashable
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.base import clone, is_classifier

from briskit._contract.estimator import Estimator
from briskit._contract.notices import warn
from briskit._runtime.arrays import Array
from briskit.tables._cells import TableError, listing, quoted, spell
from briskit.tables._columns import CATEGORY, IGNORED, Column, decimal_mark, read_column
from briskit.tables._encoder import TableEncoder
from briskit.tables._labels import CLASSIFICATION, REGRESSION
from briskit.tables._table import (
    Table,
    check_no_summary,
    find_columns,
    stack,
    understand,
    with_tidy_names,
)

_HELD_OUT_EVERY = 5


class TableModel(Estimator):
    """An estimator that takes a data frame with numbers, text, dates and blanks.

    Its state is plain values and briskit's estimators, so a saved one outlives scikit-learn's
    upgrades.

    Parameters
    ----------
    estimator : classifier or regressor
        It is cloned, and fitted to the encoded table.
    scaling : {"standard", "minmax"} or None, default=None
        How numbers are scaled.
    drop, keep, decimal
        As in :func:`compare`.

    Attributes
    ----------
    target_ : str
        The name of the column that is predicted.
    classes_ : list
        Its labels as the table had them, in the order of the probabilities. Empty for regression.
    columns_ : dict
        For each column that is used, how it is read.
    encoder_ : TableEncoder
        What was learned from the columns.
    estimator_ : estimator
        The fitted clone.

    Examples
    --------
    >>> import pandas as pd
    >>> from briskit.tree import DecisionTreeClassifier
    >>> frame = pd.DataFrame({"area": range(0, 200, 10), "sold": ["no"] * 10 + ["yes"] * 10})
    >>> model = TableModel(DecisionTreeClassifier()).fit(frame, "sold")
    >>> model.predict(pd.DataFrame({"Area": ["150 m2"]})).tolist()
    ['yes']
    """

    def __init__(
        self,
        estimator: Any,
        *,
        scaling: str | None = None,
        drop: Collection[Hashable] = (),
        keep: Collection[Hashable] = (),
        decimal: str | None = None,
    ) -> None:
        self.estimator = estimator
        self.scaling = scaling
        self.drop = drop
        self.keep = keep
        self.decimal = decimal

    def fit(self, frame: pd.DataFrame, target: Hashable) -> Self:
        """Learn to predict the target, a column of the frame, from its other columns."""
        task = CLASSIFICATION if is_classifier(self.estimator) else REGRESSION
        options = {"drop": self.drop, "keep": self.keep, "task": task, "decimal": self.decimal}
        return self._fit_table(understand(frame, target, **options))  # type: ignore[arg-type]

    def predict(self, frame: pd.DataFrame) -> Array:
        """Return a label or a number for each row of the frame."""
        return predict(self, frame).iloc[:, 0].to_numpy()

    def predict_proba(self, frame: pd.DataFrame) -> Array:
        """Return the probability of each class, for each row of the frame."""
        return predict(self, frame).iloc[:, 1:].to_numpy(np.float64)

    def _fit_table(self, table: Table) -> Self:
        assert table.target is not None
        self.target_, self.classes_, y = (
            table.target.name,
            table.target.classes,
            table.target.values,
        )
        self.columns_ = {n: asdict(c) for n, c in table.columns.items() if c.kind != IGNORED}
        self.decimal_ = table.decimal
        self.encoder_ = TableEncoder(table.categorical, self.scaling)
        X = self.encoder_.fit_transform(table.values)
        self.estimator_, self.sharpness_ = clone(self.estimator).fit(X, y), None
        if self.classes_ and not hasattr(self.estimator_, "predict_proba"):
            self.sharpness_ = _fit_sharpness(self.estimator, X, y)
        return self

    def _encode(self, frame: pd.DataFrame, decimal: str | None) -> Array:
        self._check_fitted()
        columns = {name: Column(**fields) for name, fields in self.columns_.items()}
        frame = with_tidy_names(frame)
        check_no_summary(frame, {text for column in columns.values() for text in column.categories})
        cells = dict(zip(columns, map(frame.get, find_columns(frame, columns)), strict=True))
        if frame.empty:
            raise TableError("The table has column names but no rows to predict.")
        decimal = decimal or decimal_mark(cells.values()) or self.decimal_
        values = {name: read_column(cells[name], columns[name], decimal) for name in columns}
        unseen = [
            f"{name!r} has {is_new.sum():,} ({quoted(spell(cells[name][is_new]).texts, 3)})"
            for name, column in columns.items()
            if column.kind == CATEGORY and (is_new := values[name] < 0).any()
        ]
        if unseen:
            warn(f"Unseen categories count as none of the known ones: {listing(unseen)}.")
        return self.encoder_.transform(stack(columns, values))


def predict(model: TableModel, frame: pd.DataFrame, *, decimal: str | None = None) -> pd.DataFrame:
    """Return a prediction for each row of a data frame, with the probabilities of a classifier.

    Columns are matched by name, and others are ignored. Unseen categories are counted in a warning.

    Parameters
    ----------
    model : TableModel
        Fitted, as by :func:`compare`.
    frame : DataFrame
        The rows.
    decimal : {".", ","}, default=None
        The decimal mark, where the numbers leave it in doubt. By default the training table's.

    Returns
    -------
    DataFrame
        With the frame's index: a column named as the target, then ``probability_<label>`` for each
        class.
    """
    X, index = model._encode(frame, decimal), getattr(frame, "index", None)
    if not model.classes_:
        return pd.DataFrame({model.target_: model.estimator_.predict(X)}, index)
    if model.sharpness_ is None:
        probabilities = model.estimator_.predict_proba(X)
    else:
        probabilities = softmax(model.sharpness_ * _margins(model.estimator_, X), axis=1)
    answer = pd.DataFrame(probabilities, index, [f"probability_{c}" for c in model.classes_])
    labels = pd.Series(model.classes_).to_numpy()[probabilities.argmax(axis=1)]
    answer.insert(0, model.target_, labels, allow_duplicates=True)
    return answer


def _margins(classifier: Any, X: Array) -> Array:
    margins = classifier.decision_function(X)
    return margins if margins.ndim == 2 else np.c_[0 * margins, margins]


def _fit_sharpness(classifier: Any, X: Array, y: Array) -> float:
    """Return the factor that turns margins into log-probabilities, judged on held-out rows."""
    places = pd.Series(y).groupby(y).cumcount().to_numpy()
    is_held = places % _HELD_OUT_EVERY == 1  # every class keeps its first row
    margins = _margins(clone(classifier).fit(X[~is_held], y[~is_held]), X[is_held])
    # One imagined error keeps a flawless sample from promising certainty.
    doubt, truth = 1 / (len(margins) + 2), (np.arange(len(margins)), y[is_held])

    def loss(log_sharpness: float) -> float:
        logs = log_softmax(np.exp(log_sharpness) * margins, axis=1)
        return -(1 - doubt) * logs[truth].mean() - doubt * logs.mean()

    return float(np.exp(minimize_scalar(loss, bounds=(-8, 8)).x))
