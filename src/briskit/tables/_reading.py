"""From a file to a data frame: which row names the columns, and which rows are examples."""

import csv
import io
import os
import re
import statistics
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import chardet
import clevercsv
import pandas as pd
from pyarrow import parquet
from python_calamine import CalamineError, CalamineWorkbook

from briskit.tables._cells import TableError, name_key, quoted, tidy

MOST_CELLS, MOST_BYTES = 50_000_000, 500_000_000
_LIKELY_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "gb18030", "cp1252")
_SAMPLE_CHARACTERS = 20_000
_HEADER_WITHIN = 50
_CHUNK_CELLS = 500_000
_FRACTION = re.compile(r"-?\d*[.,]\d+")
_NOTE = re.compile(r"[:\uff1a]|\w [^\W\d]|^[#*(`]")

_Row = tuple[int, Sequence[Any]]
"""A row's line number and cells."""


def read_table(
    path: str | os.PathLike[str], *, names: Collection[str] = (), encoding: str | None = None
) -> pd.DataFrame:
    """Read a CSV, TSV, Parquet or Excel file, without its titles, empty rows and footnotes.

    Parameters
    ----------
    path : str or path
        The file. Of a workbook, the first sheet that has the ``names`` is read.
    names : collection of str, default=()
        Columns that are expected, which tell the row of names from titles above it.
    encoding : str, default=None
        That of a text file, if it is not UTF-8, UTF-16, GBK or cp1252.

    Returns
    -------
    DataFrame
        The cells of a text file stay text. ``attrs["notes"]`` says which rows were passed over.

    Raises
    ------
    TableError
        If the file is no table, is ambiguous, or has over 500 MB or 50 million cells.
    """
    file, keys = Path(path), set(map(name_key, names))
    try:
        if file.stat().st_size > MOST_BYTES:
            raise TableError(f"{file.name!r} is over {MOST_BYTES // 10**6} MB. Give fewer rows.")
        if file.suffix.lower() in (".parquet", ".pq"):
            return _read_parquet(file)
        if file.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
            return _read_workbook(file, keys)
        return _gather(_text_rows(file.read_bytes(), encoding), keys, "string[pyarrow]")
    except TableError:
        raise
    except OSError as error:
        raise TableError(f"Cannot open {str(file)!r}: {error.strerror or error}.") from None
    except (UnicodeError, LookupError) as error:
        raise TableError(f"Cannot decode {file.name!r} ({error}). Name its --encoding.") from None
    except (ValueError, csv.Error, clevercsv.Error, CalamineError) as error:
        raise TableError(f"{file.name!r} is not a table that can be read ({error}).") from None


def check_size(n_rows: int, n_columns: int) -> None:
    """Refuse a table that is past the limit."""
    if n_rows * n_columns > MOST_CELLS:
        raise TableError(
            f"The table has {n_rows:,} rows of {n_columns:,} columns, and the limit is "
            f"{MOST_CELLS:,} cells. Give fewer rows or columns."
        )


def _read_parquet(file: Path) -> pd.DataFrame:
    with file.open("rb") as stream:  # or its name could be taken for an address
        table = parquet.ParquetFile(stream)
        check_size(table.metadata.num_rows, table.metadata.num_columns)
        frame = table.read().to_pandas()
    return frame.reset_index(drop=not any(frame.index.names))


def _read_workbook(file: Path, keys: set[str]) -> pd.DataFrame:
    with file.open("rb") as stream:
        book = CalamineWorkbook.from_filelike(stream)
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
    filled = [sheet for sheet in sheets if sheet.height > 1] or sheets
    sheet = max(
        filled, key=lambda s: any(_names_in(r, keys) for r in s.to_python(nrows=_HEADER_WITHIN))
    )
    check_size(sheet.height, sheet.width)
    frame = _gather(enumerate(sheet.to_python(skip_empty_area=False), 1), keys, object)
    if len(filled) > 1:
        frame.attrs["notes"].append(f"Of the workbook's sheets, only {sheet.name!r} is read.")
    return frame.mask(frame == "").infer_objects()


def _text_rows(content: bytes, encoding: str | None) -> Iterator[_Row]:
    options: dict[str, Any] = {"max_bytes": MOST_BYTES, "include_encodings": _LIKELY_ENCODINGS}
    encoding = encoding or chardet.detect(content, **options)["encoding"]
    if encoding is None:
        raise ValueError("it is not text")
    text = content.decode(encoding).removeprefix("\ufeff").replace("\0", "")
    sample = text[:_SAMPLE_CHARACTERS]
    dialect = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|"])
    delimiter = (dialect and dialect.delimiter) or ","
    check_size(text.count(delimiter), 1)
    return _records(io.StringIO(text, newline=None), delimiter)


def _records(lines: io.StringIO, delimiter: str) -> Iterator[_Row]:
    """Yield each row. Stray quotes are borne, unless they would swallow the lines after them."""
    parse = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    reader, line, start = parse(lines), 1, 0
    try:
        for cells in reader:
            if reader.line_num > line:
                lines.seek(start)
                next(parse(lines, strict=True))
            yield line, cells
            line, start = reader.line_num + 1, lines.tell()
    except csv.Error:
        raise TableError(
            f'A quote (") on line {line:,} is not closed at the end of its cell, or the cell has '
            f"over {csv.field_size_limit():,} characters. Mend or delete that line."
        ) from None


def _names_in(cells: Sequence[Any], keys: set[str]) -> int:
    return len(keys.intersection(map(name_key, cells)))


def _count_filled(cells: Sequence[Any]) -> int:
    return sum(tidy(cell) != "" for cell in cells)


def _find_header(rows: list[_Row], keys: set[str]) -> int:
    """Return the first row that has most of the expected names, and is as full as the others."""
    counts = [_count_filled(cells) for _, cells in rows]
    usual = statistics.median_high(counts)
    return max(
        range(len(rows)),
        key=lambda row: (
            _names_in(rows[row][1], keys),
            counts[row] >= max(usual - 1, min(usual, 2)),
        ),
    )


def _gather(all_rows: Iterable[_Row], keys: set[str], dtype: Any) -> pd.DataFrame:
    gaps: list[int] = []
    rows = _filled_rows(all_rows, gaps)
    if not (top := list(islice(rows, _HEADER_WITHIN))):
        raise TableError("The file is empty. It needs a row of column names, and rows below that.")
    position = _find_header(top, keys)
    header = top[position][1]
    names = [tidy(cell) or f"Unnamed: {place}" for place, cell in enumerate(header)]
    notes = [f"Lines above the column names are passed over: {position}."] if position else []
    if 2 * sum(bool(_FRACTION.fullmatch(name)) for name in names) >= len(names):
        notes.append(
            f"Line {top[position][0]:,} looks like values, but is taken for the column names. If "
            "it is an example, add a row of names above it."
        )
    examples = _examples(chain(top[position + 1 :], rows), header, notes)
    chunks = [pd.DataFrame(columns=range(len(names)), dtype=dtype)]
    while chunk := list(islice(examples, _CHUNK_CELLS // len(names) + 1)):
        chunks.append(pd.DataFrame(chunk, dtype=dtype))
    frame = pd.concat(chunks[1:] or chunks, ignore_index=True).set_axis(names, axis=1)
    if n_empty := sum(line > top[position][0] for line in gaps):
        notes.append(f"Empty rows are passed over: {n_empty:,}.")
    frame.attrs["notes"] = notes
    return frame


def _filled_rows(rows: Iterable[_Row], gaps: list[int]) -> Iterator[_Row]:
    """Yield the rows that hold something, and list the lines of the empty ones before them."""
    empty = []
    for line, cells in rows:
        if not any(str(cell).strip() for cell in cells):
            empty.append(line)
            continue
        if empty:
            gaps += empty
            empty.clear()
        yield line, cells


def _examples(
    rows: Iterable[_Row], header: Sequence[Any], notes: list[str]
) -> Iterator[Sequence[Any]]:
    """Yield the rows that are examples. A lone remark is held back until a fuller row follows."""
    width, remarks, n_repeats = len(header), list[_Row](), 0
    for line, cells in rows:
        if cells == header:  # as in files that were joined
            n_repeats += 1
        elif _is_remark(cells, width):
            remarks.append((line, cells))
        else:
            if remarks:
                yield from (_fitted(*remark, width) for remark in remarks)
                remarks.clear()
            yield cells if len(cells) == width else _fitted(line, cells, width)
    if remarks:
        notes.append(
            f"Notes below the table are passed over: {quoted([r[1][0] for r in remarks])}."
        )
    if n_repeats:
        notes.append(f"Rows that repeat the column names are passed over: {n_repeats:,}.")


def _is_remark(cells: Sequence[Any], width: int) -> bool:
    if width == 1 or (len(cells) > 1 and cells[1] != "") or _count_filled(cells[1:]):
        return False
    return isinstance(cells[0], str) and (len(cells) == 1 or bool(_NOTE.search(cells[0])))


def _fitted(line: int, cells: Sequence[Any], width: int) -> Sequence[Any]:
    if len(cells) < width or _count_filled(cells[width:]):
        raise TableError(
            f"There are {'fewer' if len(cells) < width else 'more'} values on line {line:,} than "
            f"the {width:,} column names. Give each row a cell for every column, empty if need be."
        )
    return cells[:width]
