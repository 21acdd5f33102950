"""Dates as people write them, as days since 1970."""

import re
import unicodedata

import numpy as np
import pandas as pd

from briskit._runtime.arrays import Array
from briskit.tables._cells import Spellings, TableError

_TIME = r"(?:[ T,]+(\d\d?:\d\d[\d:.]* ?(?:[AaPp][Mm]|Z|UTC|[-+]\d\d(?::?\d\d)?)?))?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})[-/.年](\d\d?)[-/.月](\d\d?)日?{_TIME}")
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|\d\d){_TIME}")
_NAMED = re.compile(rf"(?:\d\d?[- ]{_MONTH}[- ]|{_MONTH} \d\d?,? )(?:\d{{4}}|\d\d){_TIME}")
_EPOCH = pd.Timestamp(0, tz="UTC").as_unit("s")  # nanoseconds span only the years 1677 to 2262


def is_date(text: str) -> bool:
    """Return whether the text has the shape of a date."""
    return any(pattern.fullmatch(text) for pattern in (_YEAR_FIRST, _YEAR_LAST, _NAMED))


def as_days(dates: pd.Series | pd.Index) -> Array:
    """Return dates as days since 1970, or NaN. A date without a zone is taken as it stands."""
    return np.asarray((pd.to_datetime(dates, utc=True) - _EPOCH) / pd.Timedelta(days=1), float)


def read_dates(column: Spellings, usual_order: bool | None) -> tuple[Array, bool | None]:
    """Return each row's date, and whether days come before months, if that is known."""
    column = column.without_dashes()
    texts = [unicodedata.normalize("NFKC", text) for text in column.texts]
    day_first = _day_comes_first(column.name, texts, usual_order)
    standard = pd.Series([_standard_form(text, bool(day_first)) for text in texts], dtype=object)
    dates = pd.to_datetime(standard, format="mixed", errors="coerce", utc=True)
    if dates.hasnans:
        raise TableError(
            f"Column {column.name!r} is mostly dates, but holds "
            f"{texts[dates.isna().argmax()][:40]!r}. Write each cell like 2024-03-09 or leave it "
            "empty, or leave the column out. Years outside 1678 to 2261 need pandas 3."
        )
    return column.spread(as_days(dates)), day_first


def _day_comes_first(name: str, texts: list[str], usual_order: bool | None) -> bool | None:
    matches = list(filter(None, map(_YEAR_LAST.fullmatch, texts)))
    if any(int(match[1]) > 12 for match in matches):
        return True
    if any(int(match[3]) > 12 for match in matches):
        return False
    doubtful = [match for match in matches if int(match[1]) != int(match[3])]
    if usual_order is not None or not doubtful:
        return usual_order
    if doubtful[0][2] == ".":  # no country writes the month first with points
        return True
    raise TableError(
        f"In column {name!r}, {doubtful[0][0]!r} could have its day or its month first. Write the "
        "dates like 2024-03-09, or leave the column out."
    )


def _standard_form(text: str, day_first: bool) -> str | None:
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day, time = match.groups()
    elif match := _YEAR_LAST.fullmatch(text):
        month, _, day, year, time = match.groups()
        month, day = (day, month) if day_first else (month, day)
        year = year if len(year) == 4 else ("20" if year < "69" else "19") + year
    else:
        return text if _NAMED.fullmatch(text) else None
    return f"{year}-{month:0>2}-{day:0>2} {time or ''}".strip() if int(month) <= 12 else None
