"""Kernels that score panels of encoded rows against centres, and measure where that leaves doubt.

Rows lie in the lanes and centres are the queries, so no row needs a reduction across lanes.
Squared distances are in the units of the codes' frame, and bounded as ``spatial.codings`` says.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.kmeans.dense import squared_distance
from briskit._engines.spatial.codes import PANEL_ROWS
from briskit._primitives.tiles import TILE_QUERIES
from briskit._primitives.vectors import (
    Vector,
    first_lane,
    gather,
    lane_numbers,
    load,
    prefetch,
    reinterpret,
    repeat,
    set_lanes,
    store,
    take_lane,
    where,
)
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import as_index, kernel

RANK_BITS = 12
"""A rank is the float32 gap between two centres, whose lowest bits give way to a centre's index."""
UP, DOWN = np.float32(1 + 2.0**-20), np.float32(1 - 2.0**-20)
FAR = np.float32(1e30)
_VAGUE = 1 / 8  # an estimate whose bounds are wider than this share of it is measured instead


class Panels(NamedTuple):
    """Encoded rows, and the rows themselves."""

    scorer: Any
    panels: Array
    gaps: Array
    growth: Any
    values: Array


class Centres(NamedTuple):
    """Encoded centres, and the centres themselves."""

    words: Array
    factors: Array
    lows: Array
    spans: Array
    """The high margin less the low one."""
    values: Array


class Bounds(NamedTuple):
    """Each row is within ``uppers`` of its own centre, and beyond ``lowers`` of every other.

    The arrays are padded to whole panels.
    """

    labels: Array
    uppers: Array
    lowers: Array


class Workspace(NamedTuple):
    """Where one task gathers rows, and keeps their lower bounds and the outcome."""

    gathered: Array
    lowers: Array
    outcome: Bounds


@kernel
def estimate_distances(
    rows: Panels, start: int, stop: int, centres: Centres, scale: float, out: Array
) -> None:
    """Write the squared distances of some panels' rows, close enough to draw seeds by."""
    for panel in range(start, stop):
        first = panel * PANEL_ROWS
        gaps = load(rows.gaps, first, PANEL_ROWS)
        for group in range(0, len(out), TILE_QUERIES):
            totals = rows.scorer.totals(rows.panels, panel, centres.words, group)
            is_sharp = gaps == gaps
            for offset in range(TILE_QUERIES):
                centre = np.uint64(group + offset)
                lower = rows.scorer.scores(totals[offset], first, centres.factors[centre])
                width = gaps + centres.spans[centre]
                middle = lower + centres.lows[centre] + width * 0.5
                is_close = (width <= middle * _VAGUE) & (middle < FAR)
                store(out[centre], first, where(is_close, middle, -1))
                is_sharp = is_sharp & is_close
            vague = set_lanes(~is_sharp)
            while vague:
                lane, vague = take_lane(vague)
                x = rows.values[min(first + lane, len(rows.values) - 1)]
                for other in range(group, group + TILE_QUERIES):
                    if out[other, first + lane] < 0:
                        total = squared_distance(x, centres.values[other]) * scale * scale
                        out[other, first + lane] = min(total, FAR)


@kernel(inline=True)
def _gather_records(records: Array, chosen: Array, count: int, gathered: Array) -> None:
    """Transpose the first of the chosen records. The last of those fills the panel."""
    n_words, last = records.shape[1], count - 1
    for lane in range(0, PANEL_ROWS, 8):
        starts = gather(chosen, min(lane_numbers(8) + lane, last), 0) * n_words
        for ahead in range(lane + 16, min(lane + 24, len(chosen))):
            prefetch(records, chosen[ahead] * n_words)
        for word in range(n_words):
            store(gathered, word * PANEL_ROWS + lane, gather(records, starts, word))


@kernel(inline=True)
def ranked(ranks: Array, place: int) -> Any:
    """Return the centre at a place in a ranking. An empty ranking is the order of the indices."""
    return np.uint64(ranks[place] & ((1 << RANK_BITS) - 1) if len(ranks) else place)


@kernel(inline=True)
def rank_gap(ranks: Array, place: int) -> Any:
    """Return a gap that no centre from this place in a ranking on is below."""
    return first_lane(reinterpret(load(ranks, place, 1) & -(1 << RANK_BITS))) * DOWN


@kernel(inline=True)
def _ranked_words(words: Array, ranks: Array, place: int) -> tuple[Array, ...]:
    last = len(words) - 1
    return (
        words[ranked(ranks, place)],
        words[ranked(ranks, min(place + 1, last))],
        words[ranked(ranks, min(place + 2, last))],
        words[ranked(ranks, min(place + 3, last))],
        words[ranked(ranks, min(place + 4, last))],
        words[ranked(ranks, min(place + 5, last))],
    )


@kernel(inline=True)
def _score_panel(
    rows: Panels, panel: int, centres: Centres, ranks: Array, lowers: Array
) -> tuple[Vector, Vector, Vector, int]:
    """Return the likeliest labels, a bound above for them, one below for the rest, and a count.

    Centres are scored in the order of their gaps from one near the rows, until the triangle
    inequality rules the others out. The count is of those scored.
    """
    first, n_centres, seen = panel * PANEL_ROWS, len(centres.words), 0
    gaps = load(rows.gaps, first, PANEL_ROWS)
    best = second = upper = to_first = repeat(np.float32(np.inf), PANEL_ROWS)
    labels = repeat(np.int32(0), PANEL_ROWS)
    while seen < n_centres:
        totals = rows.scorer.totals(
            rows.panels, panel, _ranked_words(centres.words, ranks, seen), 0
        )
        for offset in range(TILE_QUERIES):
            if seen + offset < n_centres:
                centre = ranked(ranks, seen + offset)
                lower = rows.scorer.scores(totals[offset], first, centres.factors[centre])
                lower = lower + centres.lows[centre]
                store(lowers, (seen + offset) * PANEL_ROWS, lower)
                upper = min(lower + centres.spans[centre], upper)
                second, labels = min(max(lower, best), second), where(lower < best, centre, labels)
                best = min(lower, best)
        seen = min(seen + TILE_QUERIES, n_centres)
        if seen < len(ranks):
            if seen == TILE_QUERIES:
                total = load(lowers, 0, PANEL_ROWS) + gaps + centres.spans[ranked(ranks, 0)]
                to_first = math.sqrt(total * rows.growth) * UP
            beyond = max(rank_gap(ranks, seen) - to_first, 0)
            if not set_lanes(~(beyond * beyond * DOWN > max(second, (upper + gaps) * rows.growth))):
                break
    return labels, (upper + gaps) * rows.growth, second / rows.growth, seen


@kernel(inline=True)
def _nearest_passing(
    x: Array, centres: Array, ranks: Array, lowers: Array, lane: int, limit: float
) -> int:
    least, label = np.inf, len(centres) - 1
    for place in range(len(lowers)):
        if not lowers[place, lane] > limit:
            centre = as_index(ranked(ranks, place))
            total = squared_distance(x, centres[centre])
            if total < least or (total == least and centre < label):
                least, label = total, centre
    return label


@kernel
def label_rows(
    rows: Panels,
    records: Array,
    chosen: Array,
    span: tuple[int, int],
    centres: Centres,
    rankings: Array,
    bounds: Bounds,
    space: Workspace,
) -> int:
    """Label a span of rows and bound their distances. Return how many centres the panels met.

    With ``records`` the span is of the chosen rows, which are gathered into the one panel of
    ``rows``, a view of the workspace. With ``rankings`` too, they are sorted by label.
    """
    scored, outcome, (first, stop) = 0, space.outcome, span
    while first < stop:
        start = chosen[first] if len(records) else first
        count, ranks = min(stop - first, PANEL_ROWS), rankings[0]
        if rankings.size:  # a panel of one cluster's rows needs only the centres near that one
            label, ranks = bounds.labels[start], rankings[bounds.labels[start]]
            while bounds.labels[chosen[first + count - 1]] != label:
                count -= 1
        own, panel = chosen[first : first + count], 0 if len(records) else start // PANEL_ROWS
        if len(records):
            _gather_records(records, chosen[first:], count, space.gathered)
        labels, upper, lower, seen = _score_panel(rows, panel, centres, ranks, space.lowers)
        scored, first = scored + seen, first + count
        target, at = (outcome, 0) if len(records) else (bounds, start)
        store(target.labels, at, labels)
        store(target.uppers, at, math.sqrt(upper) * UP)
        store(target.lowers, at, math.sqrt(min(max(lower, 0), FAR)) * DOWN)
        doubted = set_lanes(~(lower > upper)) & ~np.uint64(0) >> np.uint64(64 - count)
        while doubted:
            lane, doubted = take_lane(doubted)
            x = rows.values[own[lane] if len(records) else start + lane]
            limit = target.uppers[at + lane] ** 2 * rows.growth
            label = _nearest_passing(x, centres.values, ranks, space.lowers[:seen], lane, limit)
            target.labels[at + lane], target.lowers[at + lane] = label, 0
        for lane in range(count if len(records) else 0):
            row = np.uint64(own[lane])
            bounds.labels[row], bounds.uppers[row] = outcome.labels[lane], outcome.uppers[lane]
            bounds.lowers[row] = outcome.lowers[lane]
    return scored
