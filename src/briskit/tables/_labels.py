"""The column to predict: its task, its classes, and the columns that give it away."""

import math
import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from briskit._runtime.arrays import Array
from briskit.tables._cells import TableError, name_key, quoted, spell
from briskit.tables._columns import CATEGORY, DATE, NUMBER, Column, learn_column, read_column

CLASSIFICATION, REGRESSION = "classification", "regression"
FEWEST_ROWS = 20
_FEWEST_CLASS_ROWS = 7  # one for each of five folds, after a fifth is held out
_FEW_VALUES = 20
_MOST_CLASSES = 200
_NEARLY_ALL = 0.99


class Target(NamedTuple):
    """A number for each labelled row: its value, or the position of its class."""

    name: str
    task: str
    values: Array
    classes: list[Any]
    """The labels as the table has them, in order. Empty for regression."""


def read_target(cells: pd.Series, task: str | None, mark: str | None) -> tuple[Target, Array]:
    """Return the target, and which rows have one."""
    name, (column, values) = f"The target {cells.name!r}", learn_column(cells, mark)
    if task not in (None, CLASSIFICATION, REGRESSION):
        raise TableError(f"The task is {CLASSIFICATION!r} or {REGRESSION!r}, not {task!r}.")
    if column.reason and task != CLASSIFICATION and len(column.categories) > _FEW_VALUES:
        read_column(cells, Column(NUMBER), mark)  # raises, with the cell
    is_labelled = ~np.isnan(values)
    values = values[is_labelled]
    if len(values) < FEWEST_ROWS:
        raise TableError(f"{name} is filled in {len(values)} rows. Give at least {FEWEST_ROWS}.")
    distinct, firsts, codes = np.unique(values, return_index=True, return_inverse=True)
    if len(distinct) == 1:
        raise TableError(f"{name} is the same in every row. Choose another --target.")
    labels = cells[is_labelled].iloc[firsts]
    if (task or _tell_task(column, distinct, len(values))) == REGRESSION:
        if column.kind != NUMBER:
            raise TableError(
                f"{name} holds {'dates' if column.kind == DATE else 'text'} such as "
                f"{quoted(labels[:1])}, which are not amounts. Leave out --task, or choose another."
            )
        _check_no_total(name, values)
        return Target(str(cells.name), REGRESSION, values, []), is_labelled
    if column.kind == NUMBER and cells.dtype.kind != "f":
        firsts, codes = _classes_as_spelled(cells[is_labelled], values)
        labels = cells[is_labelled].iloc[firsts]
    _check_classes(name, np.bincount(codes))
    classes = labels.tolist() if labels.dtype.kind in "iub" else spell(labels).texts
    if labels.dtype.kind == "f":
        classes = [int(label) if label.is_integer() else label for label in labels.tolist()]
    return Target(str(cells.name), CLASSIFICATION, codes, classes), is_labelled


def class_notes(target: Target) -> list[str]:
    """Return what a user should know about the classes."""
    notes, labels = [], pd.Index(target.classes, dtype=object)
    if target.task == CLASSIFICATION:
        if len(rare := labels[np.bincount(target.values) < _FEWEST_CLASS_ROWS]):
            notes.append(f"Classes with too few rows to be in every fold: {quoted(rare)}.")
        keys = labels.map(lambda label: re.sub(r"[.\u3002]$", "", name_key(label)))
        if len(alike := labels[keys.duplicated(keep=False)]):
            notes.append(f"These count as different classes: {quoted(alike)}.")
    return notes


def repeats_target(column: Column, values: Array, target: Target) -> bool:
    """Return whether a column is the target again, under other labels or on another scale."""
    if target.task == REGRESSION:
        order = values.argsort()[: np.count_nonzero(~np.isnan(values))]
        if column.kind == CATEGORY or len(order) < max(len(values) / 2, FEWEST_ROWS):
            return False
        steps, rises = np.diff(values[order]), np.diff(target.values[order])
        signs = np.sign(rises[(steps > 0) | (rises != 0)]) * (steps[(steps > 0) | (rises != 0)] > 0)
        return bool(len(signs) >= FEWEST_ROWS / 2 and abs(signs.mean()) >= _NEARLY_ALL)
    table = _cross_table(values, target)
    return table is not None and _settles(table) and _settles(table.T)


def settles_target(values: Array, target: Target) -> bool:
    """Return whether a column's few values, or its ranges and blanks, each go with one class."""
    if target.task != CLASSIFICATION:
        return False
    if (table := _cross_table(values, target)) is None:
        starts = np.sort(pd.Series(values).groupby(target.values).min())
        ranges = np.where(np.isnan(values), -1, starts.searchsorted(values, "right"))
        table = _cross_table(ranges, target)
    return table is not None and _settles(table)


def _classes_as_spelled(cells: pd.Series, values: Array) -> tuple[Array, Array]:
    """Return each class's first row, and each row's class. 3 is 3.0, but it is not 03 or 3A."""
    column = spell(cells)
    labels = column.spread([re.sub(r"[.,]00?$", "", text) for text in column.texts], "")
    codes = pd.Series(values).groupby([values, labels]).ngroup().to_numpy()
    return np.unique(codes, return_index=True)[1], codes


def _cross_table(values: Array, target: Target) -> Array | None:
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    if len(distinct) > min(len(values) / 5, 5 * _MOST_CLASSES):
        return None
    shape = len(distinct), len(target.classes)
    return np.bincount(codes * shape[1] + target.values, minlength=math.prod(shape)).reshape(shape)


def _settles(counts: Array) -> bool:
    """Return whether knowing the row removes nearly all the errors of guessing the column."""
    errors, blind_errors = (
        counts.sum() - best for best in (counts.max(1).sum(), counts.sum(0).max())
    )
    return bool(errors < (1 - _NEARLY_ALL) * blind_errors)


def _tell_task(column: Column, distinct: Array, n_rows: int) -> str:
    are_few = len(distinct) <= min(_FEW_VALUES, n_rows / _FEWEST_CLASS_ROWS)
    are_codes = len(distinct) == 2 or (are_few and (distinct == distinct.round()).all())
    return CLASSIFICATION if column.kind == CATEGORY or are_codes else REGRESSION


def _check_classes(name: str, counts: Array) -> None:
    if len(counts) > _MOST_CLASSES and 2 * len(counts) <= counts.sum():
        raise TableError(
            f"{name} has {len(counts):,} classes, and the limit is {_MOST_CLASSES}. Merge classes, "
            "or choose another --target."
        )
    if np.sort(counts)[-2] < _FEWEST_CLASS_ROWS or 2 * len(counts) > counts.sum():
        raise TableError(
            f"{name} has {len(counts):,} classes in {counts.sum():,} rows, and too few of each "
            f"to learn from (two classes need {_FEWEST_CLASS_ROWS} or more). Add rows, merge "
            "classes or choose another --target."
        )


def _check_no_total(name: str, values: Array) -> None:
    for row in 0, -4, -3, -2, -1:
        value, parts = values[row], values[:row] if row else values[1:]
        # Displayed values are rounded, so their sum is only near the total.
        if math.isclose(value, parts.sum(), rel_tol=0.02) and abs(value) > 2 * abs(parts).max():
            raise TableError(
                f"{name} has {value:g}, the sum of the rest. Delete the row of totals."
            )
