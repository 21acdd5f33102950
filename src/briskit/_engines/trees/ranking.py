"""Each value's rank in its column: all that the grower needs to know of X."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from briskit._engines.layout import runs_down_columns
from briskit._primitives.vectors import count_lanes, largest_lane, load, set_lanes, smallest_lane
from briskit._primitives.words import load_word, store_word
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks

COLUMN = np.dtype(
    [
        ("start", np.int64),  # its first byte among the codes
        ("width", np.int64),  # bytes for each code
        ("missing_code", np.int64),  # the highest of its codes
        ("first_entry", np.int64),  # where a sparse matrix stores it
        ("n_entries", np.int64),
    ]
)
_MOST_ROWS = 2**31 - 2**10
_BLOCK_VALUES = 1 << 17
_SECONDS_PER_VALUE = 15e-9
_DENSE_ENOUGH = 1 / 10
_SAMPLED_ROWS = 64
_SHIFTS_PER_VALUE = 8
_LANES = 8
_SIGN = np.uint64(1 << 63)


class RankedColumns(NamedTuple):
    """Codes that order each column as its values do, in as few bytes as hold them.

    A categorical column's codes are its values. A matrix that is kept sparse is ranked as a whole,
    and has a code for each stored entry.
    """

    n_rows: int
    layout: Array
    codes: Array
    is_categorical: Array
    doubles: Array
    """The values of X, flat, unless they are in ``singles``; if sparse, the value of each code."""
    singles: Array
    row_step: int
    column_step: int
    is_sparse: bool
    entry_rows: Array
    zero_code: int
    row_starts: Array
    row_entries: Array
    """A sparse matrix again, by row: each entry's code above its column."""


def rank_columns(X: Any, n_categories: Array) -> RankedColumns:
    """Rank a float array or a canonical CSC matrix. Numeric columns have 0 categories."""
    n_rows, n_columns = X.shape
    if isinstance(X, np.ndarray) and not n_categories.any() and _is_mostly_zeros(X):
        X = _as_sparse(X)
    is_sparse = not isinstance(X, np.ndarray)
    if is_sparse and (n_categories.any() or X.nnz > _DENSE_ENOUGH * n_rows * n_columns):
        X, is_sparse = X.toarray(order="F"), False
    if max(n_rows, X.nnz if is_sparse else 0) > _MOST_ROWS:
        raise ValueError(f"A tree takes at most {_MOST_ROWS:,} rows or sparse entries; sample X.")
    return _rank_sparse(X) if is_sparse else rank_dense(X, n_categories)


def _is_mostly_zeros(X: Array) -> bool:
    """Guess from a few rows. Either form gives the same tree."""
    sample = X[:: len(X) // _SAMPLED_ROWS + 1]
    return _BLOCK_VALUES < X.size < _MOST_ROWS and np.mean(sample != 0) < _DENSE_ENOUGH / 2


def _as_sparse(X: Array) -> Any:
    """SciPy's own conversion takes several times as long."""
    by_column = runs_down_columns(X)
    lines = X.T if by_column else X
    places = np.divmod(np.flatnonzero(lines != 0), lines.shape[1])
    return sparse.csc_array((lines[places], places[::-1] if by_column else places), X.shape)


def rank_dense(X: Array, n_categories: Array) -> RankedColumns:
    """Rank an array, with a code for every value."""
    (n_rows, n_columns), n_categories = X.shape, frozen(n_categories, np.int64)
    layout = np.zeros(n_columns, COLUMN)
    # Pages that a narrow column leaves untouched cost no memory.
    room = n_rows * _width(max(n_rows, int(n_categories.max()))) + 4
    layout["start"] = np.arange(n_columns) * room
    codes = np.empty(n_columns * room, np.uint8)

    def rank_block(block: slice) -> None:
        values = frozen(X[:, block].T, np.float64)
        _rank_lines(values, n_categories[block], layout[block], codes)

    size = min(_BLOCK_VALUES // n_rows, max(n_columns // 4, (_BLOCK_VALUES >> 3) // n_rows))
    run_tasks(rank_block, blocks(n_columns, size), seconds=X.size * _SECONDS_PER_VALUE)
    by_column = runs_down_columns(X)
    flat = frozen(X.T if by_column else X).reshape(-1)
    return RankedColumns(
        n_rows,
        frozen(layout),
        frozen(codes),
        is_categorical=frozen(n_categories > 0),
        doubles=frozen(flat if flat.itemsize == 8 else flat[:0], np.float64),
        singles=frozen(flat if flat.itemsize == 4 else flat[:0], np.float32),
        row_step=1 if by_column else n_columns,
        column_step=n_rows if by_column else 1,
        is_sparse=False,
        entry_rows=frozen(np.empty(0, np.uint32)),
        zero_code=0,
        row_starts=frozen(np.empty(0, np.int64)),
        row_entries=frozen(np.empty(0, np.int64)),
    )


def _rank_sparse(X: Any) -> RankedColumns:
    values = np.append(X.data, 0.0)
    whole, codes = np.zeros(1, COLUMN), np.empty(4 * len(values) + 4, np.uint8)
    _rank_lines(frozen(values[None]), frozen(np.zeros(1, np.int64)), whole, codes)
    levels = np.zeros(whole["missing_code"][0] + 1)
    row_starts = np.zeros(X.shape[0] + 2, np.int64)
    entry_rows, row_entries = frozen(X.indices, np.uint32), np.empty(X.nnz, np.int64)
    layout = whole.repeat(X.shape[1])
    layout["first_entry"], layout["n_entries"] = X.indptr[:-1], np.diff(X.indptr)
    layout["start"] = layout["first_entry"] * layout["width"]
    layout, codes = frozen(layout), frozen(codes)
    zero_code = _list_by_row(
        layout, codes, frozen(values), entry_rows, levels, row_starts, row_entries
    )
    return RankedColumns(
        X.shape[0],
        layout,
        codes,
        is_categorical=frozen(np.zeros(X.shape[1], bool)),
        doubles=frozen(levels),
        singles=frozen(np.empty(0, np.float32)),
        row_step=0,
        column_step=0,
        is_sparse=True,
        entry_rows=entry_rows,
        zero_code=zero_code,
        row_starts=frozen(row_starts),
        row_entries=frozen(row_entries),
    )


def _rank_lines(values: Array, n_categories: Array, layout: Array, codes: Array) -> None:
    """Write the codes of each line of values, and complete its entry in the layout."""
    ranks, words = np.empty(values.shape, np.int32), np.empty(values.shape, np.uint64)
    n_levels = n_categories.copy()
    _count_whole_numbers(values, ranks, words.view(np.int64), n_levels)
    if len(lines := np.flatnonzero(n_levels == 0)):
        # Plain words sort several times faster than argsort runs, so each carries its row.
        row_bits, words = (values.shape[1] - 1).bit_length(), words[: len(lines)]
        _pack(values.view(np.uint64), lines, row_bits, words)
        words.sort()
        for line, line_words in zip(lines.tolist(), words, strict=True):
            while (found := _rank_sorted(values[line], line_words, row_bits, ranks[line])) < 0:
                line_words[:] = values[line].argsort()
            n_levels[line] = found
    layout["missing_code"] = n_levels
    _narrow(ranks, layout, codes)


def _width(highest_code: int) -> int:
    return max(1, (highest_code.bit_length() + 7) // 8)


@kernel
def _count_whole_numbers(values: Array, ranks: Array, tables: Array, n_levels: Array) -> None:
    """Rank without sorting the lines that hold categories, or whole numbers of a short range."""
    length = values.shape[1]
    for line in range(len(values)):
        row, table = values[line], tables[line]
        if n_levels[line]:
            for i in range(length):
                ranks[line, i] = -1 if np.isnan(row[i]) else row[i]
            continue
        low, span = _span_of_whole_numbers(row)
        if not span:
            continue
        for offset in range(span):
            table[offset] = 0
        for i in range(length):
            table[np.uint64(int(row[i] - low))] = 1
        for offset in range(span):
            is_present = table[offset]
            table[offset] = n_levels[line]
            n_levels[line] += is_present
        for i in range(length):
            ranks[line, i] = table[np.uint64(int(row[i] - low))]


@kernel(inline=True)
def _span_of_whole_numbers(values: Array) -> tuple[float, int]:
    """Return the lowest value and the span, which is 0 if it is long or a value is not whole."""
    if len(values) < _LANES:
        return 0.0, 0
    lows = highs = load(values, 0, _LANES)
    for first in range(0, len(values), _LANES):
        chunk = load(values, min(first, len(values) - _LANES), _LANES)
        if count_lanes(set_lanes(round(chunk) == chunk)) < _LANES:
            return 0.0, 0
        lows, highs = min(lows, chunk), max(highs, chunk)
    low, high = smallest_lane(lows), largest_lane(highs)
    return low, int(high - low) + 1 if high - low < len(values) else 0


@kernel(inline=True)
def _ordered(bits: Any) -> Any:
    """Map the bits of a float to a word of the same order, with both zeros equal and NaN last."""
    size = bits & ~_SIGN
    is_negative = (bits >= _SIGN) & (size <= np.uint64(0x7FF << 52))
    return _SIGN - size if is_negative else _SIGN + size


@kernel
def _pack(bits: Array, lines: Array, row_bits: int, words: Array) -> None:
    """Put each value's leading bits, after those that its line has in common, above its row."""
    row_mask = np.uint64((1 << row_bits) - 1)
    for n in range(len(lines)):
        source, target = bits[lines[n]], words[n]
        differing, first = np.uint64(0), _ordered(source[0])
        for i in range(len(source)):
            differing |= _ordered(source[i]) ^ first
        common = np.uint64(0)
        while differing and differing << common < _SIGN:
            common += np.uint64(1)
        for i in range(len(source)):
            target[i] = (_ordered(source[i]) << common) & ~row_mask | np.uint64(i)


@kernel
def _rank_sorted(values: Array, words: Array, row_bits: int, ranks: Array) -> int:
    """Return the number of distinct values, or -1 if the words are too far from their order."""
    row_mask, allowance = np.uint64((1 << row_bits) - 1), _SHIFTS_PER_VALUE * len(words)
    for i in range(1, len(words)):
        word, hole = words[i], i
        if (word ^ words[i - 1]) > row_mask:
            continue
        while hole and values[words[hole - 1] & row_mask] > values[word & row_mask]:
            words[hole] = words[hole - 1]
            hole -= 1
        words[hole] = word
        allowance -= i - hole
        if allowance < 0:
            return -1
    rank, previous = -1, -np.inf
    for i in range(len(words)):
        row = words[i] & row_mask
        rank += values[row] > previous
        previous = values[row]
        ranks[row] = -1 if np.isnan(previous) else rank
    return rank + 1


@kernel
def _narrow(ranks: Array, layout: Array, codes: Array) -> None:
    """Write each code as a whole word, whose upper bytes the next one overwrites."""
    for line in range(len(ranks)):
        column = layout[line]
        missing, start, width = column.missing_code, column.start, 1
        while missing >> (8 * width):
            width += 1
        column.width = width
        for i in range(ranks.shape[1]):
            store_word(codes, start + i * width, missing if ranks[line, i] < 0 else ranks[line, i])


@kernel
def _list_by_row(
    layout: Array,
    codes: Array,
    values: Array,
    entry_rows: Array,
    levels: Array,
    row_starts: Array,
    row_entries: Array,
) -> int:
    """Fill in the last three, and return the code of the zero that follows the entries."""
    for row in entry_rows:
        row_starts[row + 2] += 1
    for row in range(2, len(row_starts)):
        row_starts[row] += row_starts[row - 1]
    for number in range(len(layout)):
        column = layout[number]
        for entry in range(column.first_entry, column.first_entry + column.n_entries):
            code, following = read_code(codes, layout[0], entry), entry_rows[entry] + 1
            levels[code], row_entries[row_starts[following]] = values[entry], code << 32 | number
            row_starts[following] += 1
    return read_code(codes, layout[0], len(entry_rows))


@kernel(inline=True)
def read_code(codes: Array, column: Any, position: int) -> int:
    """Return the code at a position in a column."""
    return load_word(codes, column.start + position * column.width) & ((1 << 8 * column.width) - 1)


@kernel(inline=True)
def midpoint(low: float, high: float) -> float:
    """Return the threshold between two values, which is below the higher even if they touch.

    On a grid, other values lie midway but for rounding. They go left, whatever the column's unit.
    """
    middle = low / 2 + high / 2
    if _is_short_decimal(low) and _is_short_decimal(high):
        middle = np.rint(middle * 1e7) / 1e7
    elif not (_has_spare_bits(low) and _has_spare_bits(high)):
        raised = middle + max((high - low) * 2.0**-36, abs(middle) * 2.0**-50)
        middle = raised if raised < high else middle
    return middle if low <= middle < high else low


@kernel(inline=True)
def _is_short_decimal(value: float) -> bool:
    return abs(value) < 1e7 and np.rint(value * 1e6) / 1e6 == value


@kernel(inline=True)
def _has_spare_bits(value: float) -> bool:
    return np.float32(value) == value or (abs(value) < 2.0**50 and np.rint(value) == value)


@kernel(inline=True)
def value_at(columns: Any, column: int, row: int, code: int) -> float:
    """Return the value of X that has the given place and code."""
    position = code if columns.is_sparse else row * columns.row_step + column * columns.column_step
    return columns.singles[position] if len(columns.singles) else columns.doubles[position]
