"""Rows in few bits, with proven bounds on what the rounding does to their totals.

A screen gives each pair a float32 *score*. With ``total`` the exact total of the centred, scaled
rows, and ``growth`` the screen's constant::

    (score + low[query]) / growth  <=  total  <=  (score + gap[row] + high[query]) * growth

A row that float32 cannot hold has a NaN score, and such a query has infinite margins, so that
their pairs always pass the screen.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.spatial.rows import Rows, inverse_lengths
from briskit._primitives.integer_dot import add_byte_dot, add_pair_dot
from briskit._primitives.tiles import PANEL_BYTES
from briskit._primitives.vectors import (
    Vector,
    convert,
    gather,
    lane_numbers,
    load,
    multiply_add,
    repeat,
    store,
    where,
)
from briskit._runtime.arrays import Array, aligned_empty, frozen
from briskit._runtime.compiler import kernel, kernel_type
from briskit._runtime.threads import blocks, run_tasks

PANEL_ROWS = PANEL_BYTES // 4
_UNIT = 2.0**-24  # float32's relative rounding error
_TINY, _HUGE = 2.0**-100, 2.0**100  # squared lengths within these are safe in float32
_LONGEST_CODE = math.sqrt(2**31)  # dot products of shorter codes fit int32
_SAMPLE_ROWS = 64
_BLOCK_VALUES = 1 << 17


class Frame(NamedTuple):
    """The shift and the power of two that bring typical rows to about unit size."""

    centre: Array
    scale: float
    by_direction: bool


class Codes(NamedTuple):
    """Encoded rows: panels of shape (panels, words, lanes), and padded numbers for each row."""

    panels: Array
    sizes: Array
    """The squared length, or NaN for a row that cannot be screened."""
    peaks: Array
    """The largest magnitude."""
    steps: Array
    """The value of one unit of an integer code."""
    errors: Array
    """The squared length of the row less its integer code."""
    sums: Array
    """The sum of an integer code."""


class Margins(NamedTuple):
    """Encoded queries in row order, and their terms of the bound."""

    words: Array
    factors: Array
    low: Array
    high: Array


@kernel_type
class FloatScores(NamedTuple):
    """Any norm, folded over float32 rows."""

    norm: Any
    bases: Array

    def begin(self, first_row: int) -> Vector:
        """Return a panel's totals before the first column."""
        return load(self.bases, first_row, PANEL_ROWS)

    def fold(self, total: Vector, x: Vector, y: Vector) -> Vector:
        """Add one word to the total."""
        return self.norm.fold(total, x, y)

    def scores(self, total: Vector, first_row: int, factor: float) -> Vector:
        """Return a panel's scores for one query."""
        return total + load(self.bases, first_row, PANEL_ROWS)


@kernel_type
class ShortScores(NamedTuple):
    """The Euclidean norm, from dot products of 16-bit codes."""

    bases: Array
    steps: Array
    offsets: Array

    def begin(self, first_row: int) -> Vector:
        """Return a panel's totals before the first column."""
        return load(self.offsets, first_row, PANEL_ROWS)

    def fold(self, total: Vector, x: Vector, y: Vector) -> Vector:
        """Add one word to the dot product."""
        return add_pair_dot(total, x, y)

    def scores(self, total: Vector, first_row: int, factor: float) -> Vector:
        """Return a panel's scores for one query."""
        products = convert(total, np.float32) * load(self.steps, first_row, total)
        return multiply_add(products, factor, load(self.bases, first_row, total))


@kernel_type
class ByteScores(ShortScores):
    """The Euclidean norm, from dot products of 8-bit codes. Queries' codes are raised by 128."""

    def fold(self, total: Vector, x: Vector, y: Vector) -> Vector:
        """Add one word to the dot product."""
        return add_byte_dot(total, y, x)


class FloatCoding:
    """The 32-bit screen, which subtracts before it multiplies and so serves every norm."""

    bits = 32

    def __init__(self, norm: Any, n_columns: int) -> None:
        self._norm, self._n_columns = norm, n_columns
        # (a + b)^p <= (1 + share)^(p-1) a^p + (1 + 1/share)^(p-1) b^p sets the error apart.
        share, excess = 2.0**-12 / max(norm.p, 1), max(norm.p - 1, 0)
        self._error_growth = (1 + 1 / share) ** (excess / norm.p)
        rounding = 2.0**-12 + (n_columns + 8 * norm.p) * 4 * _UNIT
        self.growth = (1 + share) ** excess * math.exp(rounding)

    def scorer(self, codes: Codes) -> tuple[Any, Array]:
        """Return the kernel type that scores these rows, and each row's gap."""
        zeros = frozen(codes.sizes * 0)
        return FloatScores(self._norm, zeros), zeros

    def margins(self, codes: Codes, words: Array) -> Margins:
        """Return the queries' side of the bound."""
        # A row's rounding error is a share of the query's magnitude plus a share of the distance.
        column_error = (2.5 * _UNIT * codes.peaks.astype(np.float64) + _TINY) * self._error_growth
        with np.errstate(over="ignore"):
            slack = self.growth * self._n_columns * (column_error**self._norm.p + _TINY)
        slack += codes.sizes * 0
        return Margins(words, codes.steps, -slack, slack)


class IntegerCoding:
    """The 8-bit and 16-bit screens: two squared lengths less twice a dot product."""

    growth = 1.0

    def __init__(self, bits: int, n_columns: int) -> None:
        self.bits = bits
        # 2 |error| |other row| <= |error|^2 / share + share |other row|^2 for any share; the bound
        # is tight where that is the typical relative error.
        share = max(2.0**-bits * 2, math.sqrt(n_columns / 12) / _LONGEST_CODE)
        self._per_error = np.float32(1.1 * (1 + 1 / share))
        self._per_size = np.float32(share + (n_columns + 32) * 2 * _UNIT)

    def scorer(self, codes: Codes) -> tuple[Any, Array]:
        """Return the kernel type that scores these rows, and each row's gap."""
        slack = self._slack(codes)
        kind, raised_by = (ByteScores, 128) if self.bits == 8 else (ShortScores, 0)
        arrays = codes.sizes - slack, codes.steps, codes.sums * -raised_by
        return kind(*map(frozen, arrays)), frozen(2 * slack)

    def margins(self, codes: Codes, words: Array) -> Margins:
        """Return the queries' side of the bound."""
        if self.bits == 8:
            words.view(np.uint8)[:] ^= 128
        slack, sizes = self._slack(codes), codes.sizes.astype(np.float64)
        return Margins(words, -2 * codes.steps, sizes - slack, sizes + slack)

    def _slack(self, codes: Codes) -> Array:
        return codes.errors * self._per_error + codes.sizes * self._per_size + _TINY


def find_frame(rows: Rows, by_direction: bool) -> Frame:
    """Return a frame from a sample of the rows. Any frame is right; a good one screens well."""
    sample = rows.take(slice(None, None, -(-len(rows.sizes) // _SAMPLE_ROWS)))
    points = sample.values.astype(np.float64)
    if by_direction:
        points *= inverse_lengths(sample.sizes)[:, None]
    # The mean of the middle half: outliers cannot move it, and it is no noisier than a median.
    quarter = len(points) // 4
    middle = np.sort(points, axis=0)[quarter : len(points) - quarter]
    centre = (middle / len(middle)).sum(axis=0)
    peaks = np.sort(np.abs(points / 2 - centre / 2).max(axis=1))
    exponent = math.frexp(peaks[len(peaks) // 2] or peaks[-1])[1]
    return Frame(frozen(centre), 2.0 ** -min(max(exponent, -1000), 1000), by_direction)


def encode(rows: Rows, frame: Frame, bits: int) -> Codes:
    """Return the rows in panels of 8-bit or 16-bit integers, or of float32."""
    n_rows, n_columns = rows.values.shape
    n_panels, per_word = -(-n_rows // PANEL_ROWS), 32 // bits
    n_words = -(-n_columns // per_word)
    panels = aligned_empty((n_panels, n_words, PANEL_ROWS), np.float32 if bits == 32 else np.int32)
    numbers = aligned_empty((5, n_panels * PANEL_ROWS), np.float32)
    codes = Codes(panels, numbers[0], numbers[1], numbers[2], numbers[3], numbers[4].view(np.int32))
    factors = frozen(inverse_lengths(rows.sizes) if frame.by_direction else np.ones(n_rows))

    def encode_block(block: slice) -> None:
        first, stop = block.start, block.stop
        if bits == 32:
            _encode_floats(rows.values, factors, frame, first, stop, codes)
        else:
            scratch = np.zeros((n_words * per_word, PANEL_ROWS), np.float32)
            _encode_integers(rows.values, factors, frame, first, stop, bits, scratch, codes)

    per_block = _BLOCK_VALUES // (n_columns * PANEL_ROWS)
    run_tasks(encode_block, blocks(n_panels, per_block), seconds=rows.values.size * 5e-10)
    return codes


@kernel(inner=True)
def _transpose_panel(
    values: Array, factors: Array, frame: Frame, first_row: int, out: Array, codes: Codes
) -> None:
    n_rows, n_columns = values.shape
    for lane in range(0, PANEL_ROWS, 8):
        chosen = min(lane_numbers(8) + (first_row + lane), n_rows - 1)
        starts, factor = chosen * n_columns, gather(factors, chosen, 0)
        size = peak = repeat(np.float32(0), 8)
        for column in range(n_columns):
            x = convert(gather(values, starts, column), np.float64) * factor
            point = convert((x - frame.centre[column]) * frame.scale, np.float32)
            size, peak = multiply_add(point, point, size), max(peak, abs(point))
            store(out, column * PANEL_ROWS + lane, point)
        # A row of zeros has no direction, and no place in the embedding gives its distances.
        store(codes.sizes, first_row + lane, where((size < _HUGE) & (factor > 0), size, np.nan))
        store(codes.peaks, first_row + lane, peak)


@kernel
def _encode_floats(
    values: Array, factors: Array, frame: Frame, first: int, stop: int, codes: Codes
) -> None:
    for panel in range(first, stop):
        _transpose_panel(values, factors, frame, panel * PANEL_ROWS, codes.panels[panel], codes)


@kernel
def _encode_integers(
    values: Array,
    factors: Array,
    frame: Frame,
    first: int,
    stop: int,
    bits: int,
    points: Array,
    codes: Codes,
) -> None:
    n_words, per_word = codes.panels.shape[1], 32 // bits
    largest, longest = (1 << (bits - 1)) - 1, _LONGEST_CODE * 0.98 - math.sqrt(len(points))
    for panel in range(first, stop):
        row = panel * PANEL_ROWS
        _transpose_panel(values, factors, frame, row, points, codes)
        size, peak = load(codes.sizes, row, PANEL_ROWS), load(codes.peaks, row, PANEL_ROWS)
        step = max(max(peak / largest, math.sqrt(size) / longest), _TINY)
        inverse, error, total = 1 / step, repeat(np.float32(0), step), repeat(np.int32(0), step)
        for word in range(n_words):
            packed = repeat(np.int32(0), step)
            for part in range(per_word):
                point = load(points, (word * per_word + part) * PANEL_ROWS, step)
                rounded = where(size >= 0, round(point * inverse), 0)
                miss, code = point - rounded * step, convert(rounded, np.int32)
                error, total = multiply_add(miss, miss, error), total + code
                packed = packed | ((code & (2 * largest + 1)) << (part * bits))
            store(codes.panels, (panel * n_words + word) * PANEL_ROWS, packed)
        store(codes.steps, row, step)
        store(codes.errors, row, error)
        store(codes.sums, row, total)
