"""What a data frame holds: which rows are examples, each column's kind, and the task."""

import math
import re
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from briskit._runtime.arrays import Array

CLASSIFICATION, REGRESSION = "classification", "regression"
NUMBER, CATEGORY, IGNORED = "number", "category", "ignored"

# "None" and "-" are blanks only among numbers: elsewhere they are answers.
BLANKS = ("", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>")
_BLANKS_AMONG_NUMBERS = ("None", "-")
_DATE = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?\b(?![.,]\d)"
_DRESSED_NUMBER = r"[-+($€£¥\s]*\d[\d.,'\u2019\s\u00a0\u202f]*[-)$€£¥%\s]*"
_QUANTITY = r"^[-+]?\d[\d.,]*\s*((?:[^\W\d]|°)[\w/°]{0,11})$"
_SUMMARY = r"(?i)(grand |sub-?)?(totals?|sum|average|mean):?"
_IDENTIFIER_NAME = r"(?i:(.*[\W_])?(id|index)|unnamed: \d+)|.*[a-z]I[Dd]"
_YEARS = 1700, 2200
_SUMMARY_ROWS = 4
_FEW_QUANTITIES = 10  # so few, as in "36 months" and "60 months", serve well as categories

_MIN_ROWS = 20
_MIN_CLASS_ROWS = 7  # one for each of five folds, after a fifth is held out
_FEW_VALUES = 20


class TableError(ValueError):
    """The table cannot be used as it is. The message names the cause and the cure."""


@dataclass(frozen=True)
class Column:
    """How a column was read and, if it is ignored, why."""

    kind: str
    reason: str = ""


@dataclass(frozen=True)
class Table:
    """Examples ready for a pipeline: numbers as floats with NaN for blanks, categories as text."""

    features: pd.DataFrame
    target: pd.Series
    task: str
    columns: dict[str, Column]
    notes: list[str]

    def names_of(self, kind: str) -> list[str]:
        """Return the names of the columns of one kind."""
        return [name for name, column in self.columns.items() if column.kind == kind]


def understand(
    frame: pd.DataFrame, target: Hashable, drop: Collection[Hashable], task: str | None
) -> Table:
    """Sort out a frame's rows and columns, or raise TableError where that would take a guess."""
    _check_names(frame, target, drop)
    frame = frame.reset_index(drop=True)
    labels = _parse(frame[target], "or choose another --target").dropna()
    task = task or _tell_task(labels)
    _check_no_summary(frame.loc[labels.index], labels)
    _check_target(labels, task)

    columns, features = {}, {}
    for name, cells in frame.drop(columns=target).loc[labels.index].items():
        if name in drop:
            columns[str(name)] = Column(IGNORED, "dropped")
            continue
        values = _parse(cells, "or leave the column out with --drop")
        if reason := _reason_to_ignore(values, is_alone=frame.shape[1] - len(drop) == 2):
            columns[str(name)] = Column(IGNORED, reason)
        else:
            columns[str(name)] = Column(NUMBER if _is_numeric(values) else CATEGORY)
            features[str(name)] = values if _is_numeric(values) else values.fillna("")
    if not features:
        reasons = listing([f"{name!r} ({column.reason})" for name, column in columns.items()])
        raise TableError(f"No column is left to predict from: {reasons}. Add one that varies.")

    notes = _notes(features, labels, task, n_unlabelled=len(frame) - len(labels))
    if task == CLASSIFICATION and _is_numeric(labels):
        labels = labels.map(lambda label: np.format_float_positional(label, trim="-"))
    return Table(pd.DataFrame(features), labels, task, columns, notes)


def listing(items: Collection[str], most: int = 8) -> str:
    """Join the first items with commas, and count the rest."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(list(items)[:most]) + rest


def check_distinct(names: pd.Index) -> None:
    """Raise TableError if two columns have one name."""
    if names.has_duplicates:
        raise TableError(f"Two columns are named {names[names.duplicated()][0]!r}. Rename one.")


def _check_names(frame: pd.DataFrame, target: Hashable, drop: Collection[Hashable]) -> None:
    names = frame.columns.map(str)
    known = f"The columns are {listing([repr(name[:40]) for name in names], 30)}."
    check_distinct(names)
    if target is None:
        raise TableError(f"Name the column to predict with --target. {known}")
    for name in (target, *drop):
        if name not in frame.columns:
            raise TableError(f"There is no column {name!r}; names go on the first line. {known}")
    if target in drop:
        raise TableError(f"Column {target!r} is the target. Take it out of --drop.")


def _is_numeric(values: pd.Series) -> bool:
    return values.dtype.kind in "fiub"


def _mostly(flags: pd.Series | Array) -> bool:
    return bool(2 * flags.sum() > len(flags))


def _parse(cells: pd.Series, other_cure: str) -> pd.Series:
    """Return a column as floats or as text, with NaN for blanks."""
    if _is_numeric(cells) and cells.dtype.kind != "b":
        numbers = pd.Series(cells.to_numpy(np.float64, na_value=np.nan), cells.index)
    else:
        text = cells.astype(str).str.strip().str.normalize("NFC").astype(object)
        text = text.mask(cells.isna() | text.isin(BLANKS))
        filled = text[text.notna() & ~text.isin(_BLANKS_AMONG_NUMBERS)].astype(str)
        numbers = pd.to_numeric(filled, errors="coerce").astype(np.float64)
        looks_numeric = numbers.notna() | filled.str.fullmatch(_DRESSED_NUMBER)
        if not (_mostly(looks_numeric & ~filled.str.match(_DATE)) or _have_one_unit(filled)):
            return text
        if numbers.hasnans:
            raise TableError(
                f"Column {cells.name!r} is mostly numbers, but holds "
                f"{filled[numbers.isna()].iloc[0][:40]!r}. Write each cell as a plain number like "
                f"1234.5 or leave it empty, {other_cure}."
            )
    if np.isinf(numbers).any():
        raise TableError(f"Column {cells.name!r} holds infinity. Empty such cells, {other_cure}.")
    return numbers.reindex(cells.index).rename(cells.name)


def _have_one_unit(text: pd.Series) -> bool:
    units = text.str.extract(_QUANTITY)[0].value_counts()
    return len(units) > 0 and 2 * units.iloc[0] > len(text) and text.nunique() > _FEW_QUANTITIES


def _are_row_numbers(values: pd.Series) -> bool:
    """Return whether the values only tell rows apart, and so may leak how they were sorted."""
    if not (values.is_unique and (values % 1 == 0).all()):
        return False
    steps = np.diff(values) * np.sign(values.iloc[-1] - values.iloc[0])
    is_count = steps.min() > 0 and _mostly(steps == 1) and not values.between(*_YEARS).all()
    return is_count or bool(re.fullmatch(_IDENTIFIER_NAME, str(values.name)))


def _reason_to_ignore(values: pd.Series, is_alone: bool) -> str:
    filled = values.dropna()
    if filled.empty:
        return "empty"
    if _is_numeric(values):
        is_count = not is_alone and _are_row_numbers(values)
        return "row numbers" if is_count else "constant" if filled.min() == filled.max() else ""
    if values.nunique(dropna=False) == 1:
        return "constant"
    if _mostly(filled.astype(str).str.match(_DATE)):
        return "dates"
    return "identifiers or free text" if filled.nunique() > len(values) / 2 else ""


def _tell_task(labels: pd.Series) -> str:
    if not _is_numeric(labels):
        return CLASSIFICATION
    n_values = labels.nunique()
    are_codes = (labels % 1 == 0).all() and n_values <= min(
        _FEW_VALUES, len(labels) / _MIN_CLASS_ROWS
    )
    return CLASSIFICATION if are_codes or n_values == 2 else REGRESSION


def _check_target(labels: pd.Series, task: str) -> None:
    name, counts = f"The target {labels.name!r}", labels.value_counts()
    if task not in (CLASSIFICATION, REGRESSION):
        raise TableError(f"The task is {CLASSIFICATION!r} or {REGRESSION!r}, not {task!r}.")
    if len(labels) < _MIN_ROWS:
        raise TableError(f"{name} is filled in {len(labels)} rows. Give at least {_MIN_ROWS}.")
    if len(counts) == 1:
        raise TableError(f"{name} is the same in every row. Choose another --target.")
    if task == REGRESSION and not _is_numeric(labels):
        raise TableError(f"{name} holds text such as {labels.iloc[0][:40]!r}. Leave out --task.")
    if task == CLASSIFICATION and (
        counts.iloc[1] < _MIN_CLASS_ROWS or _mostly(~labels.duplicated())
    ):
        raise TableError(
            f"{name} has {len(counts):,} classes in {len(labels):,} rows, and too few rows of each "
            f"to learn from (two classes need {_MIN_CLASS_ROWS} or more). Add rows, merge classes "
            "or choose another --target."
        )


def _check_no_summary(frame: pd.DataFrame, labels: pd.Series) -> None:
    """Refuse a row at either end that sums up the others, as its label or its target shows."""
    n_rows, cure = len(frame), "Delete the rows of totals and averages."
    if n_rows < _MIN_ROWS:
        return
    for row in 0, *range(n_rows - _SUMMARY_ROWS, n_rows):
        for name, cell in frame.iloc[row].items():
            is_summary = isinstance(cell, str) and re.fullmatch(_SUMMARY, cell.strip())
            if is_summary and (frame[name] == cell).sum() == 1:
                raise TableError(f"A row is labelled {cell!r} in column {name!r}. {cure}")
        if _is_numeric(labels):
            value, parts = labels.iloc[row], labels.iloc[:row] if row else labels.iloc[1:]
            # Displayed values are rounded, so their sum is only near the total.
            if math.isclose(value, parts.sum(), rel_tol=0.02) and abs(value) > 2 * abs(parts).max():
                raise TableError(f"One {labels.name!r}, {value:g}, is the sum of the rest. {cure}")


def _notes(features: dict[str, Any], labels: pd.Series, task: str, n_unlabelled: int) -> list[str]:
    notes = []
    if n_unlabelled:
        notes.append(f"Rows left out because {labels.name!r} is blank: {n_unlabelled:,}.")
    if gapped := [repr(name) for name, values in features.items() if values.hasnans]:
        notes.append(f"Blanks in {listing(gapped)} take the median of the training rows.")
    if task == CLASSIFICATION:
        counts = labels.value_counts()
        if rare := [repr(label) for label in counts.index[counts < _MIN_CLASS_ROWS].tolist()]:
            notes.append(f"Classes with too few rows to be in every fold: {listing(rare)}.")
        spellings = counts.index.astype(str)
        if alike := list(map(repr, spellings[spellings.str.casefold().duplicated(keep=False)])):
            notes.append(f"These count as different classes: {listing(alike)}.")
    for name, values in features.items():
        if np.array_equal(pd.factorize(values)[0], pd.factorize(labels)[0]) and (
            task == CLASSIFICATION or values.equals(labels)
        ):
            notes.append(f"Column {name!r} gives the target away. Leave it out with --drop.")
    return notes
