"""One pass over a matrix that gathers each column's extremes and its sums about an origin.

Blocks are cut by size alone and added in order, so the number of threads changes no bit.
"""

from typing import Any

import numpy as np

from briskit._engines.layout import Block, as_lines, cut_blocks, runs_down_columns
from briskit._runtime.arrays import Array, aligned_empty, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks

# The rows of a table of sums. DRIFT adds up weight * (x - origin), and SPREAD weight * its square.
LOW, HIGH, WEIGHT, DRIFT, SPREAD = range(5)
_N_SUMS = 5
_ORIGIN = _N_SUMS  # a further row in the dense kernel's lanes
_NAN_WEIGHT, _N_STORED = _N_SUMS + 1, _N_SUMS + 2  # with _ORIGIN, the rest of a sparse record

_MOST_LANES = 256
_DEPTH = 8  # the values that a lane takes in between loading and storing its sums
_FEWEST_ROWS = 256  # with fewer in a block, adding up the blocks' tables would take the time
_SPARSE_BLOCK_VALUES = 1 << 18


def column_sums(X: Any, origin: Array | None = None, weights: Array | None = None) -> Array:
    """Return a table with one row for each kind of sum, leaving out NaN and rows of weight 0.

    Parameters
    ----------
    X : ndarray, or CSR or CSC matrix with distinct indices
        Numbers. An infinity shows in LOW or HIGH; an empty column has LOW above HIGH.
    origin : ndarray of shape (n_columns,), optional
        Without it, which only dense input allows, just LOW and HIGH are gathered.
    weights : ndarray of shape (n_rows,), optional
        Non-negative.
    """
    if not isinstance(X, np.ndarray):
        assert origin is not None
        return _sparse_sums(X, origin, weights)
    cuts = cut_blocks(X, _FEWEST_ROWS)
    if len(cuts) == 1:
        return _block_sums(X, cuts[0], origin, weights)
    parts = run_tasks(
        lambda cut: _block_sums(X, cut, origin, weights), cuts, seconds=X.size * 3e-10
    )
    sums = np.zeros((_N_SUMS, X.shape[1]))
    sums[LOW], sums[HIGH] = np.inf, -np.inf
    for (_, columns), part in zip(cuts, parts, strict=True):
        _absorb(sums[:, columns], part)
    return sums


def _absorb(sums: Array, part: Array) -> None:
    np.minimum(sums[LOW], part[LOW], out=sums[LOW])
    np.maximum(sums[HIGH], part[HIGH], out=sums[HIGH])
    with np.errstate(over="ignore", invalid="ignore"):
        sums[WEIGHT:] += part[WEIGHT:]


def _block_sums(X: Array, cut: Block, origin: Array | None, weights: Array | None) -> Array:
    rows, columns = cut
    block, by_column = X[cut], runs_down_columns(X)
    period = 1 if by_column else block.shape[1]
    if weights is not None:
        weights = frozen(weights[rows] if by_column else np.repeat(weights[rows], period))
    # Narrow rows are laid side by side, so that vectors are full whatever the number of columns.
    repeats = max(1, min(_MOST_LANES // period, len(block) // _DEPTH))
    lanes = np.empty((_N_SUMS + 1, period << (repeats.bit_length() - 1)))
    sums = np.empty((_N_SUMS, block.shape[1]))
    origin = None if origin is None else frozen(origin[columns])
    _sum_lines(as_lines(block, by_column), weights, origin, lanes, sums)
    return sums


@kernel
def _sum_lines(
    lines: Array, weights: Array | None, origin: Array | None, lanes: Array, sums: Array
) -> None:
    """Sum lines that each cycle through their share of the columns; ``weights`` suit any line."""
    period, width, length = sums.shape[1] // len(lines), lanes.shape[1], lines.shape[1]
    deep_length = length - length % (_DEPTH * width)
    for line in range(len(lines)):
        for lane in range(width):
            lanes[LOW, lane], lanes[HIGH, lane] = np.inf, -np.inf
            lanes[WEIGHT, lane] = lanes[DRIFT, lane] = lanes[SPREAD, lane] = 0.0
        if origin is not None:
            for lane in range(width):
                is_first = lane < period
                lanes[_ORIGIN, lane] = (
                    origin[line * period + lane] if is_first else lanes[_ORIGIN, lane - period]
                )
        for start in range(0, deep_length, _DEPTH * width):
            _feed_lanes(lines[line], weights, origin, start, _DEPTH, width, lanes)
        for start in range(deep_length, length, width):
            _feed_lanes(lines[line], weights, origin, start, 1, min(width, length - start), lanes)
        _fold_lanes(lanes, period)
        for kind in range(_N_SUMS):
            for lane in range(period):
                sums[kind, line * period + lane] = lanes[kind, lane]


@kernel(inline=True)
def _feed_lanes(
    line: Array,
    weights: Array | None,
    origin: Array | None,
    start: int,
    depth: int,
    width: int,
    lanes: Array,
) -> None:
    for lane in range(width):
        low, high = lanes[LOW, lane], lanes[HIGH, lane]
        total = drift = spread = 0.0
        for step in range(depth):
            at = np.uintp(start + step * width + lane)
            value: Any = np.float64(line[at])
            weight = 1.0 if weights is None else weights[at]
            value = value if weight > 0 else np.nan
            low, high = value if value < low else low, value if value > high else high
            offset = value - lanes[_ORIGIN, lane] if value == value else 0.0
            total += weight if value == value else 0.0
            drift += weight * offset
            spread += weight * offset * offset
        lanes[LOW, lane], lanes[HIGH, lane] = low, high
        if origin is not None:
            lanes[WEIGHT, lane] += total
            lanes[DRIFT, lane] += drift
            lanes[SPREAD, lane] += spread


@kernel(inner=True)
def _fold_lanes(lanes: Array, period: int) -> None:
    """Halve the lanes until one is left for each column."""
    width = lanes.shape[1]
    while width > period:
        width //= 2
        for lane in range(width):
            twin = np.uintp(lane + width)
            lanes[LOW, lane] = min(lanes[LOW, lane], lanes[LOW, twin])
            lanes[HIGH, lane] = max(lanes[HIGH, lane], lanes[HIGH, twin])
            for kind in range(WEIGHT, _N_SUMS):
                lanes[kind, lane] += lanes[kind, twin]


def _sparse_sums(X: Any, origin: Array, weights: Array | None) -> Array:
    n_rows, n_columns = X.shape
    data, indices, starts, origin = map(frozen, (X.data, X.indices, X.indptr, origin))
    weights = None if weights is None else frozen(weights)

    def sum_block(lines: slice) -> Array:
        # A column's record fills one cache line, since entries come in no order of columns.
        records = aligned_empty((n_columns, _N_STORED + 1), np.float64)
        by_row = X.format == "csr"
        _sum_entries(
            data, indices, starts, lines.start, lines.stop, by_row, weights, origin, records
        )
        return records.T

    n_lines = len(starts) - 1
    n_blocks = 1 << (len(data) // max(_SPARSE_BLOCK_VALUES, 64 * n_columns)).bit_length()
    cuts = blocks(n_lines, -(-n_lines // n_blocks))
    first, *others = run_tasks(sum_block, cuts, seconds=len(data) * 2e-9)
    sums = first.copy()
    for part in others:
        _absorb(sums, part)
    n_counted = n_rows if weights is None else np.count_nonzero(weights)
    _add_zeros(sums.T, origin, int(n_counted), float(n_rows if weights is None else weights.sum()))
    return sums[:_N_SUMS]


@kernel
def _sum_entries(
    data: Array,
    indices: Array,
    starts: Array,
    first_line: int,
    stop_line: int,
    by_row: bool,
    weights: Array | None,
    origin: Array,
    records: Array,
) -> None:
    for j in range(len(records)):
        for field in range(records.shape[1]):
            records[j, field] = 0.0
        records[j, LOW], records[j, HIGH], records[j, _ORIGIN] = np.inf, -np.inf, origin[j]
    for line in range(first_line, stop_line):
        for at in range(np.uintp(starts[line]), np.uintp(starts[line + 1])):
            row, column = (line, np.intp(indices[at])) if by_row else (np.intp(indices[at]), line)
            weight = 1.0 if weights is None else weights[np.uintp(row)]
            if weight == 0:
                continue
            value, record = np.float64(data[at]), records[np.uintp(column)]
            record[_N_STORED] += 1
            if value == value:
                _add_value(record, value, weight, record[_ORIGIN])
            else:
                record[_NAN_WEIGHT] += weight


@kernel
def _add_zeros(records: Array, origin: Array, n_rows: int, total_weight: float) -> None:
    for column in range(len(records)):
        record = records[column]
        if record[_N_STORED] < n_rows:  # counted, because the weights' difference has rounding
            weight = max(total_weight - record[WEIGHT] - record[_NAN_WEIGHT], 0.0)
            _add_value(record, 0.0, weight, origin[column])


@kernel(inline=True)
def _add_value(record: Array, value: float, weight: float, origin: float) -> None:
    offset = value - origin
    record[LOW], record[HIGH] = min(record[LOW], value), max(record[HIGH], value)
    record[WEIGHT] += weight
    record[DRIFT] += weight * offset
    record[SPREAD] += weight * offset * offset
