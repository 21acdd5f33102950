"""A data frame as a matrix of numbers, with an account of how each row and column was read."""

import re
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from briskit._runtime.arrays import Array
from briskit.tables._cells import TableError, name_key, quoted, tidy
from briskit.tables._columns import (
    CATEGORY,
    DATE,
    IGNORED,
    Column,
    decimal_mark,
    learn_column,
    reason_to_ignore,
)
from briskit.tables._labels import Target, class_notes, read_target, repeats_target, settles_target
from briskit.tables._reading import check_size

_SUMMARY = re.compile(
    r"(?i)((grand |sub-?)?(totals?|summe?|average|mean)|gesamt|[合总小]计|平均值?):?"
)
_SUMMARY_ROWS = 4
_DATE_PARTS = 4


@dataclass(frozen=True)
class Table:
    """The examples of a data frame.

    Attributes
    ----------
    values : ndarray
        A column for each number and category, and four for each date, with NaN for blanks.
    columns : dict
        How each column other than the target was read, by name.
    target : Target or None
        What is to be predicted.
    n_dropped : int
        The rows that were left out for want of a target.
    decimal : {".", ","} or None
        The decimal mark, if it was given or is plain to see.
    notes : list of str
        What else the reader should know.
    """

    values: Array
    columns: dict[str, Column]
    target: Target | None
    n_dropped: int
    decimal: str | None
    notes: list[str]

    @property
    def sources(self) -> list[str]:
        """For each column of ``values``, the name of the column that it comes from."""
        widths = {IGNORED: 0, DATE: _DATE_PARTS}
        return [name for name, c in self.columns.items() for _ in range(widths.get(c.kind, 1))]

    @property
    def categorical(self) -> tuple[int, ...]:
        """The columns of ``values`` that hold categories."""
        kinds = (self.columns[name].kind for name in self.sources)
        return tuple(position for position, kind in enumerate(kinds) if kind == CATEGORY)


def understand(
    frame: pd.DataFrame,
    target: Hashable | None,
    *,
    drop: Collection[Hashable] = (),
    keep: Collection[Hashable] = (),
    task: str | None = None,
    decimal: str | None = None,
) -> Table:
    """Sort out a frame's rows and columns, or raise TableError where that would take a guess."""
    notes, n_given = list(frame.attrs.get("notes", [])), len(frame)
    frame = with_tidy_names(frame)
    dropped, kept = find_columns(frame, drop), find_columns(frame, keep)
    decimal = decimal or decimal_mark(frame[name] for name in frame if name not in dropped)
    labels = None
    if target is not None:
        [name] = find_columns(frame, [target])
        if name in dropped:
            raise TableError(f"Column {name!r} is the target. Take it out of --drop.")
        labels, is_labelled = read_target(frame[name], task, decimal)
        frame = frame.drop(columns=name).loc[is_labelled]
        notes += class_notes(labels)
    check_no_summary(frame)

    columns, values = {}, {}
    is_alone = frame.shape[1] - len(dropped) == 1
    for name, cells in frame.items():
        reason = "dropped"
        if name not in dropped:
            columns[name], values[name] = learn_column(cells, decimal)
            reason = reason_to_ignore(name, columns[name], values[name], is_alone=is_alone)
        if not reason and labels and repeats_target(columns[name], values[name], labels):
            reason = "" if is_alone else "gives the target away"
        if reason and (name not in kept or reason in ("dropped", "empty")):
            columns[name] = Column(IGNORED, reason)
            values.pop(name, None)
    if not values:
        reasons = ", ".join(f"{name!r} ({column.reason})" for name, column in columns.items())
        raise TableError(
            f"No column is left to learn from: {reasons[:300] or 'there is no other'}. Add one "
            "that varies, or name one with --keep."
        )
    notes += _column_notes(columns, values, labels)
    return Table(stack(columns, values), columns, labels, n_given - len(frame), decimal, notes)


def with_tidy_names(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a frame within the size limit, whose columns have distinct text for names."""
    if not isinstance(frame, pd.DataFrame):
        frame = frame.to_pandas() if hasattr(frame, "to_pandas") else pd.DataFrame(frame)
    check_size(*frame.shape)
    names = frame.columns.map(tidy)
    if names.has_duplicates:
        raise TableError(f"Two columns are named {names[names.duplicated()][0]!r}. Rename one.")
    return frame.set_axis(names, axis=1)


def find_columns(frame: pd.DataFrame, names: Iterable[Hashable]) -> list[str]:
    """Return the frame's own spelling of each name. Case matters only where it must."""
    by_key, found = {name_key(name): name for name in frame}, {}
    for name in [names] if isinstance(names, str) else map(tidy, names):
        found[name] = name if name in frame else by_key.get(name_key(name), "")
    if missing := [name for name in found if not found[name]]:
        raise TableError(
            f"There is no column {quoted(missing)}. The columns are {quoted(frame.columns, 30)}."
        )
    return list(found.values())


def check_no_summary(frame: pd.DataFrame, known: Collection[str] = ()) -> None:
    """Refuse a table with a row at either end that is labelled as summing up the others.

    The ``known`` texts are categories, such as a rating of "Average", rather than such labels.
    """
    if len(frame) > 4 * _SUMMARY_ROWS:
        for name, cells in frame.iloc[[0, *range(-_SUMMARY_ROWS, 0)]].items():
            for cell in cells:
                is_label = _SUMMARY.fullmatch(text := tidy(cell)) and text not in known
                if is_label and (frame[name] == cell).sum() == 1:
                    raise TableError(
                        f"A row is labelled {cell!r} in column {name!r}. Delete the rows of totals "
                        "and averages."
                    )


def stack(columns: Mapping[str, Column], values: Mapping[str, Array]) -> Array:
    """Return the columns side by side, with a date as its day, month, weekday and time of day."""
    parts = []
    for name, own in values.items():
        parts.append(own)
        if columns[name].kind == DATE:
            days = np.floor(own)
            months = np.nan_to_num(days).astype("datetime64[D]").astype("datetime64[M]").astype(int)
            parts += [months % 12 + 0 * days, (days + 3) % 7, own - days]
    return np.stack(parts, axis=1, dtype=np.float64)


def _column_notes(
    columns: Mapping[str, Column], values: Mapping[str, Array], target: Target | None
) -> list[str]:
    notes = []
    gapped = [n for n, own in values.items() if columns[n].kind != CATEGORY and np.isnan(own).any()]
    if gapped:
        notes.append(f"Blanks in {quoted(gapped)} take the median of the training rows.")
    for name, own in values.items():
        if target and (settles_target(own, target) or repeats_target(columns[name], own, target)):
            notes.append(
                f"Column {name!r} alone settles the target. If it is not known beforehand, leave "
                "it out with --drop."
            )
    return notes
