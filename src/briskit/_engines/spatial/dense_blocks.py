"""Whole rows of exact distances between dense rows, tile by tile."""

from typing import Any

import numpy as np

from briskit._engines.spatial.rows import Rows
from briskit._primitives.tiles import PANEL_BYTES, TILE_QUERIES, fold_tile
from briskit._primitives.vectors import (
    convert,
    first_lane,
    gather,
    lane_numbers,
    load,
    prefetch,
    repeat,
    set_lanes,
    store,
    take_lane,
)
from briskit._runtime.arrays import Array, aligned_empty, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks

PANEL_ROWS = PANEL_BYTES // 8
_STRIP_BYTES = 1 << 17  # stays in the second-level cache while the queries pass over it
_BLOCK_VALUES = 1 << 17
_GATHERED = min(8, PANEL_ROWS)


class DenseBlocks:
    """Reference rows in panels of float64, or of packed bits."""

    def __init__(self, formula: Any, rows: Rows) -> None:
        self._formula, self._rows = formula, rows
        n_rows, panels = len(rows.sizes), lay_out_panels(rows.values)
        sizes = np.full(len(panels) * PANEL_ROWS, rows.sizes[-1])  # the last row fills its panel
        sizes[:n_rows] = rows.sizes
        self._panels, self._sizes = frozen(panels), frozen(sizes)

    def fill(self, queries: Rows, out: Array, first_row: int = 0) -> None:
        """Write each query's distances, at least to the rows from ``first_row`` on."""
        tile = aligned_empty((TILE_QUERIES, PANEL_ROWS), self._panels.dtype)
        _fill_distances(
            self._formula,
            self._rows,
            self._panels,
            self._sizes,
            first_row // PANEL_ROWS,
            queries,
            tile,
            np.empty(PANEL_ROWS),
            out,
        )


def lay_out_panels(values: Array) -> Array:
    """Return rows in panels of shape (panels, columns, lanes). The last row fills its panel."""
    values = frozen(values)
    n_rows, n_columns = values.shape
    n_panels = -(-n_rows // PANEL_ROWS)
    dtype = np.float64 if values.dtype.kind == "f" else values.dtype
    panels = aligned_empty((n_panels, n_columns, PANEL_ROWS), dtype)
    run_tasks(
        lambda block: _fill_panels(values, block.start, panels[block]),
        blocks(n_panels, _BLOCK_VALUES // panels[0].size),
        seconds=panels.size * 5e-10,
    )
    return panels


@kernel
def _fill_panels(values: Array, first_panel: int, panels: Array) -> None:
    for panel in range(len(panels)):
        out, n_columns = panels[panel], values.shape[1]
        for lane in range(0, PANEL_ROWS, _GATHERED):
            rows = lane_numbers(_GATHERED) + ((first_panel + panel) * PANEL_ROWS + lane)
            starts = min(rows, len(values) - 1) * n_columns
            ahead = (first_lane(rows) + 2 * _GATHERED) * n_columns
            for column in range(n_columns):
                prefetch(values, ahead + column * _GATHERED)
                x = convert(gather(values, starts, column), panels.dtype)
                store(out, column * PANEL_ROWS + lane, x)


@kernel
def _fill_distances(
    formula: Any,
    rows: Rows,
    panels: Array,
    sizes: Array,
    first_panel: int,
    queries: Rows,
    tile: Array,
    ragged_end: Array,
    out: Array,
) -> None:
    n_queries, n_rows = out.shape
    zero = repeat(tile.dtype.type(0), PANEL_ROWS)
    strip_length = max(1, _STRIP_BYTES // (PANEL_BYTES * panels.shape[1]))
    for strip in range(first_panel, len(panels), strip_length):
        for group in range(0, n_queries, TILE_QUERIES):
            for panel in range(strip, min(strip + strip_length, len(panels))):
                fold_tile(formula, zero, panels, panel, queries.values, group, tile)
                first = panel * PANEL_ROWS
                for query in range(group, min(group + TILE_QUERIES, n_queries)):
                    totals = load(tile, (query - group) * PANEL_ROWS, PANEL_ROWS)
                    y_size = queries.sizes[query]
                    distances = formula.finish(totals, load(sizes, first, PANEL_ROWS), y_size)
                    if first + PANEL_ROWS <= n_rows:
                        store(out, query * n_rows + first, distances)
                    else:
                        store(ragged_end, 0, distances)
                        for row in range(first, n_rows):
                            out[query, row] = ragged_end[row - first]
                    doubted = set_lanes(~(distances >= 0))
                    while doubted:
                        lane, doubted = take_lane(doubted)
                        row = min(first + lane, n_rows - 1)
                        x, y = rows.values[row], queries.values[query]
                        out[query, row] = formula.careful(x, y, rows.sizes[row], y_size)
