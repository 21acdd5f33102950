"""From a file or a bundled set's name to a data frame."""

import warnings

import pandas as pd

from briskit import datasets
from briskit.cli._table import BLANKS, TableError

_CURE = "Save it as UTF-8 with commas between the values and the column names on the first line."


def read_bundled(name: str) -> tuple[pd.DataFrame, str]:
    """Return a bundled set, and the name of its usual target."""
    bunch = getattr(datasets, f"load_{name}")(as_frame=True)
    return bunch.frame, bunch.target.name


def read_csv(path: str) -> pd.DataFrame:
    """Return the table in a UTF-8 file of comma-separated values."""
    try:
        # Opened here, since pandas would take a name for an address or an archive.
        with open(path, "rb") as file, warnings.catch_warnings():
            # pandas only warns when it cuts rows that are longer than the header.
            warnings.simplefilter("error", pd.errors.ParserWarning)
            frame = pd.read_csv(
                file,
                index_col=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=BLANKS,
                low_memory=False,
            )
    except OSError as error:
        raise TableError(
            f"Cannot open {path!r}: {error.strerror}. Give a CSV file, or a bundled set that "
            "`briskit compare --help` lists."
        ) from None
    except UnicodeDecodeError:
        raise TableError(f"{path!r} is not UTF-8 text. {_CURE}") from None
    except pd.errors.ParserWarning:
        raise TableError(f"{path!r} has more values in a row than column names. {_CURE}") from None
    except ValueError as error:
        raise TableError(f"Cannot read {path!r} ({str(error).strip()}). {_CURE}") from None
    if frame.shape[1] < 2:
        raise TableError(f"{path!r} has only the column {frame.columns[0][:60]!r}. {_CURE}")
    return frame.rename(columns=str.strip)
