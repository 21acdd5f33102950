"""The rows of a matrix, followed by a constant column, as kernels read them: block by block.

Dense rows of any order and type are staged into a float64 tile, less an origin, so one compiled
loop serves them all and X is never copied. Both kinds have the same methods:

``stage_block``
    Make rows ``first`` to ``first + count`` ready for the other methods.
``multiply_block``
    Set ``out[k, i]`` to the product of row i with the k-th vector of coefficients.
``add_block``
    Add ``factors[k, i]`` times row i, or its squares, to the k-th vector of sums.

Stochastic methods take a staged row at a time, with vectors that are contiguous: ``dot_row``,
``add_row``, ``row_square``, ``visit_columns`` and ``fetch_ahead``. Only dense rows have their
constant there.

For the block methods, vectors are the rows of a padded array for dense input, and the columns of
one for sparse input.
"""

from typing import Any, NamedTuple

import numpy as np

from briskit._primitives.row_tiles import WIDE, add_rows, dot_rows, stage_rows
from briskit._primitives.vectors import (
    Vector,
    convert,
    lane_at,
    load,
    multiply_add,
    prefetch,
    repeat,
    store,
    sum_lanes,
)
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import as_index, kernel, kernel_type

Block = tuple[int, int]
"""The position of the first row, and the number of rows."""
Place = tuple[int, int]
"""A row's position among all the rows, and in the tile."""
_ROWS_AHEAD = 4


@kernel(inline=True)
def row_number(picks: Array, position: int) -> int:
    """Return the row of the matrix that is at a position among those picked, if any are."""
    return picks[position] if len(picks) else position


@kernel(inline=True)
def whole_vectors(count: int) -> int:
    """Round up to a multiple of ``WIDE``."""
    return (count + WIDE - 1) // WIDE * WIDE


@kernel_type
class DenseRows(NamedTuple):
    """A strided array. Its values are in ``doubles`` or ``singles``, and the other is empty."""

    doubles: Array
    singles: Array
    row_step: int
    column_step: int
    n_columns: int
    picks: Array
    origin: Array
    """Padded. After the last column it holds minus the constant."""

    def stage_block(self, block: Block, tile: Array, starts: Array) -> None:
        """Fill the tile, with zeros from the last row up to whole vectors."""
        first, count = block
        for i in range(count):
            starts[i] = row_number(self.picks, first + i) * self.row_step
        step, n_columns = self.column_step, self.n_columns
        if len(self.doubles):
            stage_rows(self.doubles, starts[:count], step, n_columns, self.origin, tile)
        else:
            stage_rows(self.singles, starts[:count], step, n_columns, self.origin, tile)
        for at in range(count * tile.shape[1], whole_vectors(count) * tile.shape[1], WIDE):
            store(tile, at, repeat(0.0, WIDE))

    def multiply_block(self, block: Block, tile: Array, coef: Array, out: Array) -> None:
        """Multiply the staged rows."""
        dot_rows(tile, whole_vectors(block[1]), coef, out)

    def add_block(
        self, block: Block, tile: Array, factors: Array, squares: bool, sums: Array
    ) -> None:
        """Add up the staged rows. Squaring them spoils the tile."""
        count = whole_vectors(block[1])
        for at in range(0, count * tile.shape[1] if squares else 0, WIDE):
            store(tile, at, load(tile, at, WIDE) * load(tile, at, WIDE))
        add_rows(tile, count, factors, sums)

    def dot_row(self, place: Place, tile: Array, vector: Array) -> float:
        """Return the product with a vector."""
        total, start = repeat(0.0, WIDE), place[1] * tile.shape[1]
        for j in range(0, tile.shape[1], WIDE):
            total = multiply_add(load(tile, start + j, WIDE), load(vector, j, WIDE), total)
        return sum_lanes(total)

    def add_row(self, place: Place, tile: Array, factor: float, vector: Array) -> None:
        """Add a multiple to a vector."""
        start = place[1] * tile.shape[1]
        for j in range(0, tile.shape[1], WIDE):
            x = load(tile, start + j, WIDE)
            store(vector, j, multiply_add(x, factor, load(vector, j, WIDE)))

    def row_square(self, place: Place, tile: Array) -> float:
        """Return the squared length."""
        return self.dot_row(place, tile, tile[place[1]])

    def visit_columns(self, place: Place, visitor: Any) -> None:
        """Call ``visitor.at_columns(first, vector)`` for runs as long as that vector."""
        for j in range(0, self.n_columns, WIDE):
            visitor.at_columns(j, repeat(0.0, WIDE))

    def fetch_ahead(self, position: int, height: int) -> None:
        """Start fetching the picked row that the next block will hold in this one's place."""
        if position + height < len(self.picks) and self.column_step == 1:
            start = self.picks[position + height] * self.row_step
            if len(self.doubles):
                for j in range(0, self.n_columns + 7, 8):
                    prefetch(self.doubles, start + j)
            else:
                for j in range(0, self.n_columns + 15, 16):
                    prefetch(self.singles, start + j)


@kernel_type
class SparseRows(NamedTuple):
    """A CSR matrix."""

    starts: Array
    positions: Array
    values: Array
    n_columns: int
    picks: Array
    constant: float

    def row_entries(self, position: int) -> tuple[Array, Array]:
        """Return the columns and values that one row stores."""
        row = row_number(self.picks, position)
        start, stop = self.starts[row], self.starts[row + 1]
        return self.positions[start:stop], self.values[start:stop]

    def stage_block(self, block: Block, tile: Array, starts: Array) -> None:
        """Do nothing: sparse rows are read where they lie."""

    def multiply_block(self, block: Block, tile: Array, coef: Array, out: Array) -> None:
        """Multiply the rows."""
        first, count = block
        lanes, last = coef.shape[1], self.n_columns
        for i in range(count):
            columns, values = self.row_entries(first + i)
            if lanes == 1:
                out[0, i] = sparse_dot(columns, values, coef) + self.constant * coef[last, 0]
                continue
            for k in range(0, lanes, WIDE):
                total = load(coef, last * lanes + k, WIDE) * self.constant
                for at in range(len(values)):
                    weights = load(coef, as_index(columns[at]) * lanes + k, WIDE)
                    total = multiply_add(weights, values[at], total)
                for lane in range(min(WIDE, len(out) - k)):
                    out[k + lane, i] = lane_at(total, lane)

    def add_block(
        self, block: Block, tile: Array, factors: Array, squares: bool, sums: Array
    ) -> None:
        """Add up the rows. The tile is scratch, as long as a row of ``sums``."""
        first, count = block
        lanes, last = sums.shape[1], self.n_columns
        for i in range(count):
            columns, values = self.row_entries(first + i)
            for k in range(len(factors)):
                tile[0, k] = factors[k, i]
                sums[last, k] += factors[k, i] * self.constant * (self.constant if squares else 1)
            if lanes == 1:
                sparse_add(columns, values, factors[0, i], squares, sums)
                continue
            for k in range(0, lanes, WIDE):
                factor = load(tile, k, WIDE)
                for at in range(len(values)):
                    value, target = np.float64(values[at]), as_index(columns[at]) * lanes + k
                    value = value * value if squares else value
                    store(sums, target, multiply_add(factor, value, load(sums, target, WIDE)))

    def dot_row(self, place: Place, tile: Array, vector: Array) -> float:
        """Return the product with a vector."""
        columns, values = self.row_entries(place[0])
        return sparse_dot(columns, values, vector)

    def add_row(self, place: Place, tile: Array, factor: float, vector: Array) -> None:
        """Add a multiple to a vector."""
        columns, values = self.row_entries(place[0])
        sparse_add(columns, values, factor, False, vector)

    def row_square(self, place: Place, tile: Array) -> float:
        """Return the squared length."""
        total = 0.0
        for value in self.row_entries(place[0])[1]:
            total += value * value
        return total

    def visit_columns(self, place: Place, visitor: Any) -> None:
        """Call ``visitor.at_columns(column, vector of one lane)`` for each stored column."""
        for column in self.row_entries(place[0])[0]:
            visitor.at_columns(as_index(column), repeat(0.0, 1))

    def fetch_ahead(self, position: int, height: int) -> None:
        """Start fetching the entries of a picked row soon to come, and the start of a later one."""
        if position + 2 * _ROWS_AHEAD < len(self.picks):
            prefetch(self.starts, self.picks[position + 2 * _ROWS_AHEAD])
            row = self.picks[position + _ROWS_AHEAD]
            for at in range(self.starts[row], self.starts[row + 1] + 7, 8):
                prefetch(self.values, at)
                prefetch(self.positions, at)


@kernel(inline=True)
def sparse_dot(positions: Array, values: Array, vector: Array) -> float:
    """Return the product of stored entries with a contiguous vector of any shape."""
    t0 = t1 = t2 = t3 = repeat(0.0, 1)
    n_grouped = len(values) - len(values) % 4
    for at in range(0, n_grouped, 4):
        t0 = _with_entry(t0, positions, values, at, vector)
        t1 = _with_entry(t1, positions, values, at + 1, vector)
        t2 = _with_entry(t2, positions, values, at + 2, vector)
        t3 = _with_entry(t3, positions, values, at + 3, vector)
    for at in range(n_grouped, len(values)):
        t0 = _with_entry(t0, positions, values, at, vector)
    return lane_at((t0 + t1) + (t2 + t3), 0)


@kernel(inline=True)
def _with_entry(total: Vector, positions: Array, values: Array, at: int, vector: Array) -> Vector:
    return multiply_add(
        load(vector, as_index(positions[np.uintp(at)]), 1), values[np.uintp(at)], total
    )


@kernel(inline=True)
def sparse_add(
    positions: Array, values: Array, factor: float, squares: bool, vector: Array
) -> None:
    """Add a multiple of stored entries, or of their squares, to a contiguous vector."""
    count = len(values) if factor != 0 else 0
    for at in range(0, count - count % 4, 4):
        terms = convert(load(values, at, 4), vector.dtype)
        terms = (terms * terms if squares else terms) * factor
        for lane in range(4):
            target = as_index(positions[np.uintp(at + lane)])
            store(vector, target, load(vector, target, 1) + lane_at(terms, lane))
    for at in range(count - count % 4, count):
        target, value = as_index(positions[np.uintp(at)]), np.float64(values[np.uintp(at)])
        store(
            vector, target, load(vector, target, 1) + (value * value if squares else value) * factor
        )
