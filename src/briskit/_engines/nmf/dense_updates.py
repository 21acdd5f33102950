"""Multiplicative updates of a dense X under any beta, a row of the factor in each lane.

A few columns of the model at a time are made, compared with X and summed, all in the first cache.
"""

from typing import NamedTuple

import numpy as np

from briskit._engines.spatial.dense_blocks import PANEL_ROWS
from briskit._primitives.elementary import exp2, log2, power
from briskit._primitives.tiles import TILE_QUERIES, fold_tile
from briskit._primitives.vectors import Vector, load, multiply_add, prefetch, repeat, store, where
from briskit._runtime.arrays import Array, aligned_empty
from briskit._runtime.compiler import kernel, kernel_type

_CHUNK = 8 * TILE_QUERIES


class UpdateRule(NamedTuple):
    """A value is multiplied by ``(up / (down + l1 + l2 * value)) ** exponent``."""

    beta: float
    exponent: float
    l1: float
    l2: float
    least_model: float
    least_value: float


@kernel_type
class _FactorProduct(NamedTuple):
    unused: int

    def fold(self, total: Vector, x: Vector, y: Vector) -> Vector:
        return multiply_add(x, y, total)


def new_room(count: int) -> tuple[Array, Array]:
    """Return what one task needs: tiles for the components, and for a chunk of the model."""
    room = aligned_empty((3 * count + 2 * _CHUNK, PANEL_ROWS), np.float64)
    return room[: 3 * count].reshape(3, count, -1), room[3 * count :].reshape(2, _CHUNK, -1)


@kernel
def update_panels(
    panels: Array,
    rule: UpdateRule,
    n_updates: int,
    other: Array,
    totals: Array,
    room: tuple[Array, Array],
    own: Array,
) -> None:
    """Update the rows of ``own`` for some panels of X. ``totals`` sums the rows of ``other``."""
    tiles, chunks = room
    for panel in range(len(panels)):
        rows = own[panel * PANEL_ROWS : (panel + 1) * PANEL_ROWS]
        for lane in range(PANEL_ROWS):
            for t in range(len(totals)):
                tiles[0, t, lane] = rows[min(lane, len(rows) - 1), t]
        for _ in range(n_updates):
            for t in range(len(totals)):
                store(tiles[1], t * PANEL_ROWS, repeat(0.0, PANEL_ROWS))
                store(tiles[2], t * PANEL_ROWS, repeat(totals[t] * (rule.beta == 1), PANEL_ROWS))
            for start in range(0, len(other), _CHUNK):
                _add_chunk(
                    panels[panel][start:], rule, other[start : start + _CHUNK], tiles, chunks
                )
            _rescale(rule, tiles)
        for lane in range(len(rows)):
            for t in range(len(totals)):
                rows[lane, t] = tiles[0, t, lane]


@kernel(inner=True)
def _add_chunk(x: Array, rule: UpdateRule, other: Array, tiles: Array, chunks: Array) -> None:
    ratios, powers, zero = chunks[0], chunks[1], repeat(0.0, PANEL_ROWS)
    for group in range(0, len(other), TILE_QUERIES):
        for at in range(group * PANEL_ROWS, (group + TILE_QUERIES) * PANEL_ROWS, 8):
            prefetch(x, at + _CHUNK * PANEL_ROWS)
        fold_tile(_FactorProduct(0), zero, tiles, 0, other, group, ratios[group:])
    for at in range(0, len(other) * PANEL_ROWS, PANEL_ROWS):
        model = max(load(ratios, at, zero), rule.least_model)
        if rule.beta == 1:
            store(ratios, at, load(x, at, zero) / model)
        elif rule.beta == 2:
            store(powers, at, model)
            store(ratios, at, load(x, at, zero))
        else:
            inverse = 1 / model
            raised = inverse if rule.beta == 0 else exp2(log2(model) * (rule.beta - 1))
            store(powers, at, raised)
            store(ratios, at, load(x, at, zero) * inverse * raised)
    _add_pulls(ratios, other, tiles[1])
    if rule.beta != 1:
        _add_pulls(powers, other, tiles[2])


@kernel(inner=True)
def _add_pulls(weights: Array, other: Array, out: Array) -> None:
    """Add ``other.T @ weights``, four components at a time. The last one fills its group."""
    last = len(out) - 1
    for first in range(0, len(out), 4):
        a, b = np.uint64(first), np.uint64(min(first + 1, last))
        c, d = np.uint64(min(first + 2, last)), np.uint64(min(first + 3, last))
        to_a, to_b = load(out[a], 0, PANEL_ROWS), load(out[b], 0, PANEL_ROWS)
        to_c, to_d = load(out[c], 0, PANEL_ROWS), load(out[d], 0, PANEL_ROWS)
        for j in range(len(other)):
            w = load(weights, j * PANEL_ROWS, PANEL_ROWS)
            to_a, to_b = multiply_add(w, other[j, a], to_a), multiply_add(w, other[j, b], to_b)
            to_c, to_d = multiply_add(w, other[j, c], to_c), multiply_add(w, other[j, d], to_d)
        store(out[a], 0, to_a)
        store(out[b], 0, to_b)
        store(out[c], 0, to_c)
        store(out[d], 0, to_d)


@kernel(inner=True)
def _rescale(rule: UpdateRule, tiles: Array) -> None:
    for at in range(0, tiles[0].size, PANEL_ROWS):
        values = load(tiles[0], at, PANEL_ROWS)
        down = load(tiles[2], at, PANEL_ROWS) + multiply_add(values, rule.l2, rule.l1)
        ratios = where(down > 0, load(tiles[1], at, PANEL_ROWS) / down, 0.0)
        values = values * (ratios if rule.exponent == 1 else power(ratios, rule.exponent))
        store(tiles[0], at, where(values <= rule.least_value, 0.0, values))
