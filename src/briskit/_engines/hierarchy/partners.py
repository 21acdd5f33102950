"""Each point's cheapest partner among the same points, which lie in panels with boxes around them.

A pair's cost is its total under a norm, over a *slack* that follows from the two points' keys. For
Ward's linkage a key is the inverse of a cluster's size, and the slack is their sum. Otherwise a key
names a component, and the slack is 0 within one and 1 between two.
"""

from typing import Any, NamedTuple

import numpy as np

from briskit._engines.spatial.dense_blocks import PANEL_ROWS, lay_out_panels
from briskit._primitives.tiles import TILE_QUERIES, fold_columns
from briskit._primitives.vectors import (
    Vector,
    lane_numbers,
    largest_lane,
    load,
    repeat,
    set_lanes,
    smallest_lane,
    take_lane,
    where,
)
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks

STRIP = 8
"""Panels whose boxes are tested together."""
_TASK_QUERIES = 16 * TILE_QUERIES
_TASK_PRODUCTS = 1 << 31


class Field(NamedTuple):
    """Points by row and in panels. Those that are gone, or only pad, are infinite in the panels."""

    norm: Any
    is_ward: bool
    points: Array
    panels: Array
    boxes: Array
    """Shape (strips, columns, 2, STRIP): each panel's least and greatest value."""
    keys: Array
    panel_keys: Array
    """For each panel, a key with at least the slack of its points' keys."""


def make_field(norm: Any, points: Array, key: float, *, is_ward: bool) -> Field:
    """Return the field of float64 points, which is quick to search if near points are adjacent."""
    panels, (n_points, n_columns) = lay_out_panels(points), points.shape
    n_strips = -(-len(panels) // STRIP)
    boxes = np.full((n_strips, n_columns, 2, STRIP), np.inf)
    _enclose_panels(panels, boxes)
    panels[-1, :, (n_points - 1) % PANEL_ROWS + 1 :] = np.inf
    keys, panel_keys = np.full(len(panels) * PANEL_ROWS, key), np.full(n_strips * STRIP, key)
    return Field(norm, is_ward, points, panels, boxes, keys, panel_keys)


def find_partners(field: Field, queries: Array, costs: Array, partners: Array) -> None:
    """Lower the cost of each query to that of its cheapest partner, if any is cheaper."""
    queries, n_columns = frozen(queries), field.points.shape[1]
    length = min(_TASK_QUERIES * (1 + len(queries) // 4096), _TASK_PRODUCTS // field.panels.size)
    if len(queries) < 2 * _TASK_QUERIES:
        length = min(length, 4 * TILE_QUERIES)
    run_tasks(
        lambda block: _search(field, queries[block], np.empty((2, n_columns)), costs, partners),
        blocks(len(queries), max(length, TILE_QUERIES)),
        seconds=len(queries) * len(field.points) ** 0.5 * n_columns * 2e-9,
    )


@kernel
def _enclose_panels(panels: Array, boxes: Array) -> None:
    for panel in range(len(panels)):
        for column in range(panels.shape[1]):
            values = load(panels[panel], column * PANEL_ROWS, PANEL_ROWS)
            boxes[panel // STRIP, column, 0, panel % STRIP] = smallest_lane(values)
            boxes[panel // STRIP, column, 1, panel % STRIP] = largest_lane(values)


@kernel(inline=True)
def _slack(field: Field, keys: Vector, own_key: float) -> Vector:
    return keys + own_key if field.is_ward else where(keys == own_key, repeat(0.0, keys), 1)


@kernel(inline=True)
def _to_boxes(field: Field, strip: int, low: Array, high: Array) -> Vector:
    """Return the least totals between one box and those of a strip's panels."""
    totals = zero = repeat(0.0, STRIP)
    for column in range(len(low)):
        lows = load(field.boxes[strip], column * 2 * STRIP, STRIP)
        highs = load(field.boxes[strip], (column * 2 + 1) * STRIP, STRIP)
        totals = field.norm.fold(
            totals, max(max(lows - high[column], low[column] - highs), 0), zero
        )
    return totals


@kernel(inline=True)
def _visit_panel(field: Field, panel: int, group: Array, costs: Array, partners: Array) -> None:
    points, last = field.points, len(group) - 1
    rows = (
        points[group[0]],
        points[group[min(1, last)]],
        points[group[min(2, last)]],
        points[group[min(3, last)]],
        points[group[min(4, last)]],
        points[group[min(5, last)]],
    )
    zero, first = repeat(0.0, PANEL_ROWS), panel * PANEL_ROWS
    totals = fold_columns(field.norm, zero, field.panels, panel, rows, 0, range(points.shape[1]))
    for member in range(TILE_QUERIES):
        query = group[min(member, last)]
        slack = _slack(field, load(field.keys, first, zero), field.keys[query])
        if set_lanes(totals[member] < slack * costs[query]):
            # Of equal partners the one whose index differs least in its bits: copies pair off.
            apart = (lane_numbers(zero) + first) ^ query
            offers = where((apart > 0) & (slack > 0), totals[member] / slack, np.inf)
            least = smallest_lane(offers)
            if least < costs[query]:
                costs[query] = least
                partners[query] = smallest_lane(where(offers == least, apart, 1 << 62)) ^ query


@kernel(inline=True)
def _panels_in_reach(field: Field, strip: int, group: Array, costs: Array) -> Any:
    keys, panels = load(field.panel_keys, strip * STRIP, STRIP), np.uint64(0)
    for query in group:
        totals = _to_boxes(field, strip, field.points[query], field.points[query])
        panels |= set_lanes(totals < _slack(field, keys, field.keys[query]) * costs[query])
    return panels


@kernel(inline=True)
def _widest_reach(field: Field, queries: Array, costs: Array) -> float:
    reach = 0.0
    for query in queries:
        reach = max(reach, costs[query] * (1 + field.keys[query] if field.is_ward else 1))
    return reach


@kernel
def _search(field: Field, all_queries: Array, box: Array, costs: Array, partners: Array) -> None:
    n_strips = len(field.boxes)
    for start in range(0, len(all_queries), _TASK_QUERIES):
        queries, low, high = all_queries[start : start + _TASK_QUERIES], box[0], box[1]
        low[:], high[:], reach = np.inf, -np.inf, np.inf
        for query in queries:
            for column in range(len(low)):
                low[column] = min(low[column], field.points[query, column])
                high[column] = max(high[column], field.points[query, column])
        home = queries[len(queries) // 2] // (PANEL_ROWS * STRIP)
        # The queries' own panels come first, and then the strips, outward from theirs.
        for turn in range(-1, 2 * max(home + 1, n_strips - home)):
            strip = home + (turn // 2 if turn % 2 == 0 else -(turn + 1) // 2)
            if turn >= 0 and not (
                0 <= strip < n_strips and set_lanes(_to_boxes(field, strip, low, high) < reach)
            ):
                continue
            for first in range(0, len(queries), TILE_QUERIES):
                group, base = queries[first : first + TILE_QUERIES], strip * STRIP
                if turn < 0:
                    base = group[0] // PANEL_ROWS
                    panels = np.uint64(1 | 1 << min(group[-1] // PANEL_ROWS - base, 1))
                else:
                    panels = _panels_in_reach(field, strip, group, costs)
                while panels:
                    panel, panels = take_lane(panels)
                    _visit_panel(field, base + panel, group, costs, partners)
            reach = _widest_reach(field, queries, costs)
