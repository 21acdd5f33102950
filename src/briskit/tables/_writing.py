"""The files that the commands leave behind."""

import os
import re
from pathlib import Path
from typing import Any

import pandas as pd

from briskit._contract.files import write_atomically
from briskit.tables._clusters import Clustering
from briskit.tables._compare import Comparison

_FORMULA_START = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
_HARMLESS = re.compile(r"\s*([-+]+|[-+][\d.,]+([eE][-+]?\d+)?%?)\s*")


def write_comparison(
    comparison: Comparison,
    folder: str | os.PathLike[str],
    source: str | None = None,
    encoding: str | None = None,
) -> list[Path]:
    """Write the winner as ``model.skops`` and the page ``report.html``, each whole or not at all.

    Parameters
    ----------
    comparison : Comparison
        From :func:`compare`.
    folder : str or path
        It is made if need be.
    source, encoding : str, default=None
        The table's file and its encoding, for the report's Python that rebuilds the winner.

    Returns
    -------
    list of Path
        The files.
    """
    from briskit._saving import save  # these two are slow to import
    from briskit.tables._report import comparison_page

    page, model = comparison_page(comparison, source, encoding), comparison.model
    paths = _paths(folder, "model.skops", "report.html")
    save(model, paths[0])
    write_atomically(paths[1], page.encode())
    return paths


def write_clustering(
    clustering: Clustering, frame: pd.DataFrame, folder: str | os.PathLike[str]
) -> list[Path]:
    """Write the rows with their clusters as ``labels.csv``, and the page ``report.html``.

    Parameters
    ----------
    clustering : Clustering
        From :func:`cluster`.
    frame : DataFrame
        The rows that were clustered.
    folder : str or path
        It is made if need be.

    Returns
    -------
    list of Path
        The files.
    """
    from briskit.tables._report import clustering_page

    page, paths = clustering_page(clustering), _paths(folder, "labels.csv", "report.html")
    write_csv(with_clusters(frame, clustering), paths[0])
    write_atomically(paths[1], page.encode())
    return paths


def with_clusters(frame: pd.DataFrame, clustering: Clustering) -> pd.DataFrame:
    """Return the frame with one more column, under a name that it does not yet have."""
    name = "cluster"
    while name in frame:
        name = f"new_{name}"
    # A spreadsheet holds whole numbers as floats, and the identifier 1001 is not 1001.0.
    frame = frame.convert_dtypes()
    return frame.assign(**{name: clustering.labels.to_numpy()})


def csv_text(frame: pd.DataFrame) -> str:
    """Return the frame as CSV in which a spreadsheet finds no formula."""
    columns = (
        cells if cells.dtype.kind != "O" else cells.map(_as_text) for _, cells in frame.items()
    )
    safe = pd.concat(columns, axis=1).rename(columns=_as_text)
    return safe.to_csv(index=False, lineterminator="\r\n")


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write :func:`csv_text` in UTF-8, with the mark without which Excel garbles all but ASCII."""
    text = csv_text(frame)
    write_atomically(path, text.encode("ascii" if text.isascii() else "utf-8-sig"))


def _as_text(cell: Any) -> Any:
    is_formula = (
        isinstance(cell, str) and _FORMULA_START.match(cell) and not _HARMLESS.fullmatch(cell)
    )
    return f"'{cell}" if is_formula else cell


def _paths(folder: str | os.PathLike[str], *names: str) -> list[Path]:
    Path(folder).mkdir(parents=True, exist_ok=True)
    return [Path(folder, name) for name in names]
