"""Cells as text, and the words in which problems with them are reported."""

import unicodedata
from collections.abc import Collection, Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from briskit._runtime.arrays import Array

BLANKS = frozenset(
    ("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "NaT", "\\N")
) | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
DASHES = frozenset(("-", "--", "\u2013", "\u2014", "/", ".")) | {
    form
    for word in ("none", "null", "nan", "na", "n/a", "n.a.")
    for form in (word, word.upper(), word.title())
}
"""Blanks among numbers and dates. Elsewhere they are answers."""


class TableError(ValueError):
    """The table cannot be used as it is. The message names the cause and the cure."""


class Spellings(NamedTuple):
    """A column as its distinct texts, in order of appearance, so that each is read only once."""

    name: str
    codes: Array
    """For each row the position of its text, or -1 for a blank."""
    texts: list[str]

    @property
    def counts(self) -> Array:
        """The number of rows with each text."""
        return np.bincount(self.codes + 1, minlength=len(self.texts) + 1)[1:]

    def spread(self, values: Any, blank: Any = np.nan) -> Array:
        """Return for each row the value that belongs to its text."""
        return np.append(values, blank)[self.codes]

    def without_dashes(self) -> "Spellings":
        """Return the column with dashes and the like as blanks."""
        return _respell(self, [None if text in DASHES else text for text in self.texts])


def spell(cells: pd.Series) -> Spellings:
    """Return a column of any type as text, without the spaces around it."""
    try:
        codes, values = pd.factorize(cells)
    except (TypeError, NotImplementedError):  # lists and records, which Parquet can hold
        codes, values = pd.factorize(cells.astype(object).map(str, na_action="ignore"))
    texts = [tidy(value) for value in values.tolist()]
    raw = Spellings(str(cells.name), codes, texts)
    return _respell(raw, [None if text in BLANKS else text for text in texts])


def tidy(value: Any) -> str:
    """Return a cell or a column's name as text, in one Unicode form."""
    text = f"{value:.0f}" if isinstance(value, float) and value.is_integer() else str(value).strip()
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def name_key(name: Hashable) -> str:
    """Return what two spellings of one column's name have in common."""
    return unicodedata.normalize("NFKC", tidy(name)).casefold()


def listing(items: Collection[str], most: int = 8) -> str:
    """Join the first items with commas, and count the rest."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(list(items)[:most]) + rest


def quoted(texts: Collection[Any], most: int = 8) -> str:
    """List some texts in quotes, each cut to a readable length."""
    return listing([repr(str(text)[:40]) for text in texts], most)


def _respell(column: Spellings, texts: list[str | None]) -> Spellings:
    codes, distinct = pd.factorize(np.array(texts, object))
    return Spellings(column.name, column.spread(codes, -1), distinct.tolist())
