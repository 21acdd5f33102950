"""What kind each column is, and its values as numbers."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd

from briskit._runtime.arrays import Array
from briskit.tables._cells import BLANKS, Spellings, TableError, spell
from briskit.tables._dates import as_days, is_date, read_dates
from briskit.tables._numbers import is_multiplier, proven_mark, read_numbers, take_apart, usual_unit

NUMBER, CATEGORY, DATE, IGNORED = "number", "category", "date", "ignored"

_SAMPLE_ROWS = 1000
_FEW_VALUES = 10
_FEW_CODES = 20
_YEARS = 1700, 2200
_IDENTIFIER_NAME = re.compile(r"(?i:(.*[\W_])?(id|index)|unnamed: \d+)|.*[a-z]I[Dd]|.*[编序]号")


@dataclass(frozen=True)
class Column:
    """How a column is read.

    Attributes
    ----------
    kind : {"number", "category", "date", "ignored"}
    reason : str
        Why, where the kind is not plain to see.
    categories : list of str
        A category's texts, in order. Its values are their positions, and -1 for any other text.
    day_first : bool or None
        Whether dates like 01/02/2024 have the day first, if that is known.
    unit : str
        The currency or unit that numbers are written with.
    """

    kind: str
    reason: str = ""
    categories: list[str] = field(default_factory=list)
    day_first: bool | None = None
    unit: str = ""


def decimal_mark(columns: Iterable[pd.Series]) -> str | None:
    """Return the decimal mark that a table's columns of numbers prove, if they agree."""
    samples = (_sample(cells) for cells in columns if cells.dtype.kind == "O")
    numbers = ([take_apart(text) for text in sample.texts] for sample in samples)
    marks = {proven_mark(each) for each in numbers if 2 * each.count(None) < len(each)} - {None}
    return marks.pop() if len(marks) == 1 else None


def learn_column(cells: pd.Series, mark: str | None) -> tuple[Column, Array]:
    """Return how a column is to be read, and its values."""
    kind, reason = _tell_kind(cells)
    if kind == DATE and cells.dtype.kind != "M":
        days, day_first = read_dates(spell(cells), None)
        return Column(DATE, day_first=day_first), days
    if kind == NUMBER:
        column = Column(
            NUMBER, unit="" if cells.dtype.kind in "fiu" else usual_unit(_sample(cells))
        )
        values = read_column(cells, column, mark)
        filled = values[~np.isnan(values)]
        if not (0 < len(filled) < len(values) and filled.min() == filled.max()):
            return column, values
        kind, reason = CATEGORY, "one number, or a blank"  # a tick, which a median would erase
    column = Column(kind, reason, sorted(spell(cells).texts) if kind == CATEGORY else [])
    return column, read_column(cells, column, mark)


def read_column(cells: pd.Series, column: Column, mark: str | None) -> Array:
    """Return the cells as float64, with NaN for blanks, or raise TableError."""
    if column.kind == CATEGORY:
        spellings = spell(cells)
        return spellings.spread(pd.Index(column.categories).get_indexer(spellings.texts))
    if column.kind == DATE:
        is_typed = cells.dtype.kind == "M"
        return as_days(cells) if is_typed else read_dates(spell(cells), column.day_first)[0]
    numbers = _numbers(cells, mark, column.unit)
    if np.abs(numbers[~np.isnan(numbers)]).max(initial=0) > 1e100:
        raise TableError(
            f"Column {str(cells.name)!r} holds infinity, or a number past 1e100. Empty such cells, "
            "or leave the column out."
        )
    return numbers


def reason_to_ignore(name: str, column: Column, values: Array, *, is_alone: bool) -> str:
    """Return why a column cannot help a model, or nothing if it may."""
    filled = values[~np.isnan(values)]
    if not len(filled):
        return "empty"
    if filled.min() == filled.max() and (column.kind != CATEGORY or len(filled) == len(values)):
        return "constant"
    if column.kind == CATEGORY and 2 * len(column.categories) > max(len(filled), _FEW_VALUES * 2):
        return "identifiers or free text"
    is_count = column.kind == NUMBER and not is_alone and _are_row_numbers(name, values)
    return "row numbers" if is_count else ""


def _sample(cells: pd.Series) -> Spellings:
    sample = spell(cells.iloc[:: len(cells) // _SAMPLE_ROWS + 1]).without_dashes()
    if sample.counts.sum() < _SAMPLE_ROWS / 10 < len(cells) / 10:  # it is mostly blank
        return spell(cells).without_dashes()
    return sample


def _tell_kind(cells: pd.Series) -> tuple[str, str]:
    if cells.dtype.kind in "fiuM":
        return DATE if cells.dtype.kind == "M" else NUMBER, ""
    sample = _sample(cells)
    counts, numbers = sample.counts, [take_apart(text) for text in sample.texts]
    if 2 * counts[[is_date(text) for text in sample.texts]].sum() > counts.sum():
        return DATE, ""
    units = pd.Series([number and number.unit for number in numbers], dtype=object)
    by_unit = pd.Series(counts).groupby(units).sum()
    is_usual = (units.isin(["", by_unit.idxmax()]) if len(by_unit) else units.notna()).to_numpy()
    odd, n_filled = counts[~is_usual], counts.sum()
    mixed = f"numbers mixed with {sample.texts[is_usual.argmin()][:40]!r}" if len(odd) else ""
    if 2 * odd.sum() >= n_filled:
        return CATEGORY, mixed if units.count() > max(len(units) / 2, _FEW_VALUES) else ""
    # A stray word is a slip, which is refused. Many of them show that these are not amounts.
    are_codes = len(counts) <= _FEW_CODES and odd.max(initial=0) > 2
    if are_codes or (len(odd) > _FEW_VALUES and 10 * odd.sum() > n_filled):
        return CATEGORY, mixed
    return NUMBER, ""


def _numbers(cells: pd.Series, mark: str | None, unit: str) -> Array:
    """Return the numbers. Only text is read by the mark: a spreadsheet's 1.234 is never 1234."""
    if cells.dtype.kind in "fiu" and not is_multiplier(unit):
        return cells.to_numpy(np.float64, na_value=np.nan)
    numbers, is_text = np.empty(len(cells)), np.ones(len(cells), bool)
    if not (isinstance(cells.dtype, pd.StringDtype) or is_multiplier(unit)):
        is_text[:] = [not isinstance(cell, Real | Decimal) for cell in cells]
        numbers[~is_text], cells = cells[~is_text].astype(float), cells[is_text]
    plain = None if is_multiplier(unit) else _plain_numbers(cells, mark)
    numbers[is_text] = read_numbers(spell(cells), mark, unit) if plain is None else plain
    return numbers


def _plain_numbers(cells: pd.Series, mark: str | None) -> Array | None:
    """Return the numbers, if they need no more than the library's own quick reading."""
    if mark == "." or (mark is None and not any("." in text for text in _sample(cells).texts)):
        with suppress(ValueError, TypeError):
            return pd.to_numeric(cells.mask(cells.isin(BLANKS))).to_numpy(float, na_value=np.nan)
    return None


def _are_row_numbers(name: str, values: Array) -> bool:
    """Return whether the values only tell rows apart, and so may leak how they were sorted."""
    if not ((values == values.round()).all() and pd.Index(values).is_unique):
        return False
    steps = np.diff(values) * np.sign(values[-1] - values[0])
    are_years = _YEARS[0] <= values.min() and values.max() <= _YEARS[1]
    is_count = steps.min() > 0 and np.median(steps) == 1 and not are_years
    return is_count or bool(_IDENTIFIER_NAME.fullmatch(name))
