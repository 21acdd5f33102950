"""From a file or a bundled set's name to a data frame."""

import csv
import io
from pathlib import Path

import pandas as pd

from briskit import datasets
from briskit.cli._table import BLANKS, TableError, check_distinct

_CURE = "Save it as UTF-8 with commas between the values and the column names on the first line."


def read_bundled(name: str) -> tuple[pd.DataFrame, str]:
    """Return a bundled set, and the name of its usual target."""
    bunch = getattr(datasets, f"load_{name}")(as_frame=True)
    return bunch.frame, bunch.target.name


def read_csv(path: str) -> pd.DataFrame:
    """Return the table in a UTF-8 file of comma-separated values."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        _check_shape(text)
        frame = pd.read_csv(
            io.StringIO(text),
            index_col=False,
            skipinitialspace=True,
            keep_default_na=False,
            na_values=BLANKS,
            low_memory=False,
        )
    except TableError:
        raise
    except OSError as error:
        raise TableError(
            f"Cannot open {path!r}: {error.strerror}. Give a CSV file, or a bundled set that "
            "`briskit compare --help` lists."
        ) from None
    except UnicodeDecodeError:
        raise TableError(f"{path!r} is not UTF-8 text. {_CURE}") from None
    except (ValueError, csv.Error) as error:
        raise TableError(f"Cannot read {path!r} ({str(error).strip()}). {_CURE}") from None
    return frame.rename(columns=str.strip)


def _check_shape(text: str) -> None:
    """Refuse what pandas would silently mend: repeated names, and rows of other lengths."""
    reader = csv.reader(io.StringIO(text), skipinitialspace=True)
    rows = (row for row in reader if len(row) > 1 or "".join(row).strip())
    names = [name.strip() for name in next(rows, [])]
    if len(names) == 1:
        raise TableError(f"The table has only the column {names[0][:60]!r}. {_CURE}")
    check_distinct(pd.Index(list(filter(None, names))))
    for row in rows:
        if len(row) < len(names) or any(row[len(names) :]):
            raise TableError(
                f"There are {'fewer' if len(row) < len(names) else 'more'} values on line "
                f"{reader.line_num:,} than the {len(names):,} column names on the first line. Give "
                "each row a cell for every column, empty if need be."
            )
