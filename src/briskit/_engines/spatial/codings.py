"""The codings of a screen, with proven bounds on what their rounding does to a total.

A screen gives each pair a float32 *score*. With ``total`` the exact total of the centred, scaled
rows, and ``growth`` the screen's constant::

    (score + low[query]) / growth  <=  total  <=  (score + gap[row] + high[query]) * growth

A row that float32 cannot hold has a NaN score, and such a query has infinite margins, so that
their pairs always pass the screen.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.spatial.codes import (
    FORMATS,
    LONGEST_CODE,
    NARROW_WORDS,
    PANEL_ROWS,
    TINY,
    Codes,
)
from briskit._primitives.integer_dot import add_byte_dot, add_narrow_dot, add_pair_dot
from briskit._primitives.tiles import fold_columns
from briskit._primitives.vectors import Vector, convert, load, multiply_add, repeat
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel_type

_UNIT = 2.0**-24  # float32's relative rounding error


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

    def totals(self, panels: Array, panel: int, words: Array, group: int) -> tuple[Vector, ...]:
        """Return a panel's totals for each query of a group."""
        initial = load(self.bases, panel * PANEL_ROWS, PANEL_ROWS)
        return fold_columns(self.norm, initial, panels, panel, words, group, range(panels.shape[1]))

    def scores(self, total: Vector, first_row: int, factor: float) -> Vector:
        """Return a panel's scores for one query."""
        return total + load(self.bases, first_row, PANEL_ROWS)


@kernel_type
class ShortScores(NamedTuple):
    """The Euclidean norm, from dot products of 16-bit codes."""

    bases: Array
    steps: Array
    offsets: Array

    def fold(self, total: Vector, x: Vector, y: Vector) -> Vector:
        """Add one word to the dot product."""
        return add_pair_dot(total, x, y)

    def totals(self, panels: Array, panel: int, words: Array, group: int) -> tuple[Vector, ...]:
        """Return a panel's dot products with each query of a group."""
        initial = load(self.offsets, panel * PANEL_ROWS, PANEL_ROWS)
        return fold_columns(self, initial, panels, panel, words, group, range(panels.shape[1]))

    def scores(self, total: Vector, first_row: int, factor: float) -> Vector:
        """Return a panel's scores for one query."""
        products = convert(total, np.float32) * load(self.steps, first_row, total)
        return multiply_add(products, factor, load(self.bases, first_row, total))


@kernel_type
class ByteScores(ShortScores):
    """The same from 8-bit codes, where one instruction sums them in 32 bits."""

    def fold(self, total: Vector, x: Vector, y: Vector) -> Vector:
        """Add one word to the dot product."""
        return add_byte_dot(total, y, x)


@kernel_type
class NarrowScores(ShortScores):
    """The same from 7-bit codes that are summed in 16 bits, a stretch of words at a time."""

    def fold(self, total: Vector, x: Vector, y: Vector) -> Vector:
        """Add one word to the two halves of the dot product."""
        return add_narrow_dot(total, y, x)

    def totals(self, panels: Array, panel: int, words: Array, group: int) -> tuple[Vector, ...]:
        """Return a panel's dot products with each query of a group."""
        n_words, n_stretches = panels.shape[1], self.offsets.shape[1]
        ones = repeat(np.int32(0x10001), PANEL_ROWS)
        t0 = t1 = t2 = t3 = t4 = t5 = repeat(np.int32(0), PANEL_ROWS)
        for stretch in range(n_stretches):
            initial = load(self.offsets, (panel * n_stretches + stretch) * PANEL_ROWS, PANEL_ROWS)
            span = range(stretch * NARROW_WORDS, min((stretch + 1) * NARROW_WORDS, n_words))
            h0, h1, h2, h3, h4, h5 = fold_columns(self, initial, panels, panel, words, group, span)
            t0, t1 = add_pair_dot(t0, h0, ones), add_pair_dot(t1, h1, ones)
            t2, t3 = add_pair_dot(t2, h2, ones), add_pair_dot(t3, h3, ones)
            t4, t5 = add_pair_dot(t4, h4, ones), add_pair_dot(t5, h5, ones)
        return t0, t1, t2, t3, t4, t5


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
        column_error = (2.5 * _UNIT * codes.peaks.astype(np.float64) + TINY) * self._error_growth
        with np.errstate(over="ignore"):
            slack = self.growth * self._n_columns * (column_error**self._norm.p + TINY)
        slack += codes.sizes * 0
        return Margins(words, codes.steps, -slack, slack)


class IntegerCoding:
    """The screens of 7, 8 and 16 bits: two squared lengths less twice a dot product."""

    growth = 1.0

    def __init__(self, bits: int, n_columns: int) -> None:
        self.bits = bits
        # 2 |error| |other row| <= |error|^2 / share + share |other row|^2 for any share; the bound
        # is tight where that is the typical relative error.
        share = max(2.0**-bits * 2, math.sqrt(n_columns / 12) / LONGEST_CODE)
        self._per_error = np.float32(1.1 * (1 + 1 / share))
        self._per_size = np.float32(share + (n_columns + 32) * 2 * _UNIT)

    def scorer(self, codes: Codes) -> tuple[Any, Array]:
        """Return the kernel type that scores these rows, and each row's gap."""
        slack = self._slack(codes)
        kind = {7: NarrowScores, 8: ByteScores, 16: ShortScores}[self.bits]
        arrays = codes.sizes - slack, codes.steps, codes.offsets
        return kind(*map(frozen, arrays)), frozen(2 * slack)

    def margins(self, codes: Codes, words: Array) -> Margins:
        """Return the queries' side of the bound."""
        if raised_by := FORMATS[self.bits].raised_by:
            words.view(np.uint8)[:] += raised_by
        slack, sizes = self._slack(codes), codes.sizes.astype(np.float64)
        return Margins(words, -2 * codes.steps, sizes - slack, sizes + slack)

    def _slack(self, codes: Codes) -> Array:
        return codes.errors * self._per_error + codes.sizes * self._per_size + TINY
