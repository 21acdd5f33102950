"""Rows in few bits: centred, scaled, rounded, and laid out in panels."""

import math
from typing import NamedTuple

import numpy as np

from briskit._engines.spatial.rows import Rows, inverse_lengths
from briskit._primitives.tiles import PANEL_BYTES
from briskit._primitives.vectors import (
    Vector,
    convert,
    gather,
    lane_numbers,
    load,
    multiply_add,
    prefetch,
    repeat,
    store,
    where,
)
from briskit._runtime.arrays import Array, aligned_empty, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks

PANEL_ROWS = PANEL_BYTES // 4
TINY, _HUGE = 2.0**-100, 2.0**100  # squared lengths within these are safe in float32
LONGEST_CODE = math.sqrt(2**31)  # dot products of shorter codes fit int32
NARROW_WORDS = 16  # a narrow code is summed in int16 for this many words at a time
# Dot products of shorter halves of a stretch fit int16, even once they are rounded.
_LONGEST_HALF = math.sqrt(2**15 - 1) * 0.999 - math.sqrt(2 * NARROW_WORDS) / 2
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
    offsets: Array
    """For each panel and stretch, the totals that cancel the raising of the queries' codes."""


class _Format(NamedTuple):
    field_bits: int
    largest: int
    raised_by: int
    """Added to the queries' codes, for instructions that take one side unsigned."""
    is_narrow: bool


FORMATS = {
    7: _Format(8, 63, 64, True),
    8: _Format(8, 127, 128, False),
    16: _Format(16, 2**15 - 1, 0, False),
}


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
    """Return the rows in panels of integers in one of the ``FORMATS``, or of float32."""
    n_rows, n_columns = rows.values.shape
    n_panels, per_word = -(-n_rows // PANEL_ROWS), 32 // max(bits, 8)
    n_words = -(-n_columns // per_word)
    n_stretches = -(-n_words // NARROW_WORDS) if bits == 7 else 1
    panels = aligned_empty((n_panels, n_words, PANEL_ROWS), np.float32 if bits == 32 else np.int32)
    sizes, peaks, steps, errors = aligned_empty((4, n_panels * PANEL_ROWS), np.float32)
    offsets = np.empty((n_panels, n_stretches, PANEL_ROWS), np.int32)
    codes = Codes(panels, sizes, peaks, steps, errors, offsets)
    factors = frozen(inverse_lengths(rows.sizes) if frame.by_direction else np.ones(n_rows))

    def encode_block(block: slice) -> None:
        first, stop = block.start, block.stop
        if bits == 32:
            _encode_floats(rows.values, factors, frame, first, stop, codes)
        else:
            scratch = np.zeros((n_words * per_word, PANEL_ROWS), np.float32)
            _encode_integers(
                rows.values, factors, frame, first, stop, FORMATS[bits], scratch, codes
            )

    per_block = _BLOCK_VALUES // (n_columns * PANEL_ROWS)
    run_tasks(encode_block, blocks(n_panels, per_block), seconds=rows.values.size * 5e-10)
    return codes


def words_by_row(codes: Codes) -> Array:
    """Return a copy of the codes with one line for each row, as queries are read."""
    return codes.panels.transpose(0, 2, 1).copy().reshape(-1, codes.panels.shape[1])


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
            prefetch(values, (first_row + lane + 16) * n_columns + 8 * column)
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


@kernel(inline=True)
def _longest_half(points: Array) -> Vector:
    """Return each row's greatest length over the columns that share one int16 total."""
    longest = zero = repeat(np.float32(0), PANEL_ROWS)
    for start in range(0, len(points), 4 * NARROW_WORDS):
        for half in range(start, start + 4, 2):
            total = zero
            for column in range(half, min(start + 4 * NARROW_WORDS, len(points)), 4):
                a = load(points, column * PANEL_ROWS, zero)
                b = load(points, (column + 1) * PANEL_ROWS, zero)
                total = total + (a * a + b * b)
            longest = max(longest, total)
    return math.sqrt(longest)


@kernel(inline=True)
def _round_panel(points: Array, step: Vector, form: _Format, panel: int, codes: Codes) -> Vector:
    """Write the codes and offsets of one panel, and return the squared errors."""
    n_words, n_stretches = codes.panels.shape[1], codes.offsets.shape[1]
    per_word, stretch_words = 32 // form.field_bits, NARROW_WORDS if form.is_narrow else n_words
    is_screened = load(codes.sizes, panel * PANEL_ROWS, step) >= 0
    inverse, error, zero = 1 / step, repeat(np.float32(0), step), repeat(np.int32(0), step)
    for stretch in range(n_stretches):
        low = high = zero
        for word in range(stretch * stretch_words, min((stretch + 1) * stretch_words, n_words)):
            packed = zero
            for part in range(per_word):
                point = load(points, (word * per_word + part) * PANEL_ROWS, step)
                rounded = where(is_screened, round(point * inverse), 0)
                miss, code = point - rounded * step, convert(rounded, np.int32)
                error = multiply_add(miss, miss, error)
                low, high = (low + code, high) if part < 2 else (low, high + code)
                packed = packed | (
                    (code & ((1 << form.field_bits) - 1)) << (part * form.field_bits)
                )
            store(codes.panels, (panel * n_words + word) * PANEL_ROWS, packed)
        low, high = low * -form.raised_by, high * -form.raised_by
        offset = (low & 0xFFFF) | (high << 16) if form.is_narrow else low + high
        store(codes.offsets, (panel * n_stretches + stretch) * PANEL_ROWS, offset)
    return error


@kernel
def _encode_integers(
    values: Array,
    factors: Array,
    frame: Frame,
    first: int,
    stop: int,
    form: _Format,
    points: Array,
    codes: Codes,
) -> None:
    longest = LONGEST_CODE * 0.98 - math.sqrt(len(points))
    for panel in range(first, stop):
        row = panel * PANEL_ROWS
        _transpose_panel(values, factors, frame, row, points, codes)
        size, peak = load(codes.sizes, row, PANEL_ROWS), load(codes.peaks, row, PANEL_ROWS)
        step = max(max(peak / form.largest, math.sqrt(size) / longest), TINY)
        if form.is_narrow:
            step = max(_longest_half(points) / _LONGEST_HALF, step)
        store(codes.steps, row, step)
        store(codes.errors, row, _round_panel(points, step, form, panel, codes))
