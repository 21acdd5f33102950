"""Numbers as people write them: with separators, a decimal comma, a currency or a unit."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from briskit._runtime.arrays import Array
from briskit.tables._cells import Spellings, TableError

_WRITTEN = re.compile(
    r"(?P<open>\()?(?P<sign>[-+]?)(?P<currency>[$€£¥₹]?) ?(?P<late_sign>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<exponent>[eE][-+]?\d+)? ?"
    r"(?P<unit>(?:[^\W\d]|[%°$€£¥₹])[\w/°]{0,11})?(?(open)\))"
)
_GROUPED = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([,' ]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d*)?"),
}
_AS_PLAIN = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
_SIGNS = str.maketrans("\u2212\u2019", "-'")
_MULTIPLIER = re.compile(r"[$€£¥₹]?([kKMB千万亿]|[mb]n|Mio|Mrd|Cr|Lakhs?)[$€£¥₹元]?")


class Written(NamedTuple):
    """The parts of one number."""

    sign: str
    digits: str
    exponent: str
    unit: str

    def marks(self) -> set[str]:
        """Return the decimal marks under which the digits make sense."""
        return {mark for mark, pattern in _GROUPED.items() if pattern.fullmatch(self.digits)}


def take_apart(text: str) -> Written | None:
    """Return the parts of a number, or None if the text is not one."""
    if not (match := _WRITTEN.fullmatch(unicodedata.normalize("NFKC", text).translate(_SIGNS))):
        return None
    sign = "-" if match["open"] or "-" in (match["sign"], match["late_sign"]) else ""
    unit = match["currency"] + (match["unit"] or "")
    number = Written(sign, match["digits"], match["exponent"] or "", unit)
    return number if number.marks() else None


def proven_mark(numbers: Sequence[Written | None]) -> str | None:
    """Return the decimal mark that some of the numbers prove, if they prove just one."""
    proven = {marks.pop() for number in numbers if number and len(marks := number.marks()) == 1}
    return proven.pop() if len(proven) == 1 else None


def usual_unit(column: Spellings) -> str:
    """Return the currency or unit of most rows, or of most distinct numbers, or else nothing."""
    units = pd.Series([getattr(take_apart(text), "unit", None) for text in column.texts])
    for weights in column.counts, np.ones(len(units)):
        totals = pd.Series(weights).groupby(units).sum()
        if len(totals) and totals.idxmax() and 2 * totals.max() > totals.sum():
            return totals.idxmax()
    return ""


def read_numbers(column: Spellings, usual_mark: str | None, unit: str) -> Array:
    """Return each row's number, or NaN. The usual decimal mark settles what the column does not."""
    column = column.without_dashes()
    numbers = [take_apart(text) for text in column.texts]
    mark = proven_mark(numbers) or usual_mark or _unproven_mark(column, numbers)
    if not unit and any(number and number.unit for number in numbers):
        own = usual_unit(column)  # new rows may name a unit that the training rows left unsaid
        unit = "" if is_multiplier(own) else own
    allowed = {unit} if is_multiplier(unit) else {unit, ""}
    values = []
    for text, number in zip(column.texts, numbers, strict=True):
        if not (number and mark in number.marks()):
            raise TableError(
                f"Column {column.name!r} is mostly numbers, but holds {text[:40]!r}. Write each "
                "cell as a plain number like 1234.5 or leave it empty, or leave the column out."
            )
        value = float(number.sign + number.digits.translate(_AS_PLAIN[mark]) + number.exponent)
        if number.unit not in allowed and (value or number.unit):
            raise TableError(
                f"Column {column.name!r} has numbers {f'in {unit!r}' if unit else 'with no unit'}, "
                f"but holds {text[:40]!r}. Write them all in that way, or leave the column out."
            )
        values.append(value)
    return column.spread(values)


def is_multiplier(unit: str) -> bool:
    """Return whether a number means something else without this unit, as 5k does."""
    return bool(_MULTIPLIER.fullmatch(unit))


def _unproven_mark(column: Spellings, numbers: Sequence[Written | None]) -> str:
    """Return the point, unless 1,234 or 1.234 beside 950 could well mean either."""
    digits = [number.digits for number in numbers if number]
    has_hundreds = any(len(each) == 3 and each.isdigit() for each in digits)
    doubtful = [each for each in digits if "," in each or (has_hundreds and "." in each)]
    if doubtful and all(len(number.marks()) == 2 for number in numbers if number):
        raise TableError(
            f"In column {column.name!r}, {doubtful[0]!r} could be a fraction or over a thousand. "
            "Name the decimal mark, with --decimal . or --decimal ,"
        )
    return "."
