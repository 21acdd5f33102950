"""The screened route: score every pair in few bits, and measure only those that could matter.

Measuring is put off for as long as possible. Until then the k-th least *upper* bound stands in for
the k-th distance, so a query ends up measuring little more than its k neighbours.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.spatial.codes import PANEL_ROWS, Frame, encode, words_by_row
from briskit._engines.spatial.codings import FloatCoding, IntegerCoding, Margins
from briskit._engines.spatial.reducers import Collector
from briskit._engines.spatial.rows import Rows
from briskit._engines.spatial.scan import BATCH, offer_rows
from briskit._primitives.ranking import VALUE_LANES, insert_value
from briskit._primitives.tiles import PANEL_BYTES, TILE_QUERIES
from briskit._primitives.vectors import (
    load,
    repeat,
    set_lanes,
    store,
    take_lane,
)
from briskit._runtime.arrays import Array, aligned_empty, frozen
from briskit._runtime.compiler import as_index, kernel
from briskit._runtime.threads import blocks, run_tasks, thread_count

_SEGMENT_BYTES = 1 << 25
_QUERY_BLOCK_BYTES = 1 << 18
_STRIP_BYTES = 1 << 17  # stays in the second-level cache while a block's queries pass over it
_LONGEST_TASK_SECONDS = 0.1
_MOST_BLOCK_QUERIES = 32 * TILE_QUERIES


class _Segment(NamedTuple):
    """Consecutive rows, encoded."""

    scorer: Any
    panels: Array
    gaps: Array
    first_row: int
    n_rows: int


class _Bounds(NamedTuple):
    """The terms that turn distances and upper bounds into limits on the score."""

    low: Array
    high: Array
    growth: float
    scale: float
    """The factor by which the frame multiplies a total."""


class _Shortlists(NamedTuple):
    """For each query of a block, the rows that have passed the screen and await measuring."""

    k: int
    limits: Array
    uppers: Array
    counts: Array
    scores: Array
    rows: Array
    batch: Array


class Screen:
    """Reference rows behind one coding.

    A large set is encoded a segment at a time, and kept only once it is queried again, so a single
    query takes little memory beyond the rows themselves.
    """

    def __init__(
        self, formula: Any, rows: Rows, frame: Frame, coding: FloatCoding | IntegerCoding
    ) -> None:
        self._formula, self._rows, self._frame, self._coding = formula, rows, frame, coding
        self._row_bytes = rows.values.shape[1] * max(coding.bits // 8, 1) + 24
        self._spans = blocks(len(rows.sizes), max(_SEGMENT_BYTES // self._row_bytes, PANEL_ROWS))
        self._kept: dict[int, _Segment] = {}
        self._keeps = len(self._spans) == 1

    def search(self, queries: Rows, collector: Collector, seconds_per_query: float) -> int:
        """Offer each query its neighbours, and return the number of pairs measured."""
        n_queries = len(queries.sizes)
        margins = self._encode_queries(queries)
        cuts = blocks(n_queries, self._block_length(n_queries, collector.k, seconds_per_query))
        seconds = seconds_per_query * n_queries / len(self._spans)
        measured = 0
        for span in self._spans:
            segment = self._segment(span)

            def search_block(block: slice, segment: _Segment = segment) -> int:
                own = Margins(*(frozen(array[block]) for array in margins))
                return collector.collect(
                    block,
                    lambda reducer: self._visit(
                        segment, queries.take(block), own, collector.k, reducer
                    ),
                )

            measured += sum(run_tasks(search_block, cuts, seconds=seconds))
        self._keeps = True
        return measured

    def _segment(self, span: slice) -> _Segment:
        segment = self._kept.get(span.start)
        if segment is None:
            codes = encode(self._rows.take(span), self._frame, self._coding.bits)
            scorer, gaps = self._coding.scorer(codes)
            n_rows = span.stop - span.start
            segment = _Segment(scorer, frozen(codes.panels), gaps, span.start, n_rows)
            if self._keeps:
                self._kept[span.start] = segment
        return segment

    def _encode_queries(self, queries: Rows) -> Margins:
        codes = encode(queries, self._frame, self._coding.bits)
        margins = self._coding.margins(codes, words_by_row(codes))
        # A cosine is only known to within its noise, which can reorder pairs that the embedding
        # tells apart.
        margins.high[:] += 8 * self._formula.noise * self._total_scale()
        return margins

    def _total_scale(self) -> float:
        exponent = math.log2(self._frame.scale) * self._formula.embedding().p
        # Out of range, an infinite factor lets every pair pass.
        return 2.0**exponent if abs(exponent) < 1000 else math.inf

    def _block_length(self, n_queries: int, k: int, seconds_per_query: float) -> int:
        most = min(_MOST_BLOCK_QUERIES, _QUERY_BLOCK_BYTES // max(self._row_bytes, 8 * k))
        most = min(most, int(_LONGEST_TASK_SECONDS * len(self._spans) / seconds_per_query))
        n_threads = thread_count() if n_queries * seconds_per_query > 2e-4 else 1
        n_blocks = -(-n_queries // (max(most, 1) * n_threads)) * n_threads
        return -(-n_queries // (n_blocks * TILE_QUERIES)) * TILE_QUERIES

    def _visit(self, segment: _Segment, queries: Rows, own: Margins, k: int, reducer: Any) -> int:
        # The wider the rows, the more it pays to put off measuring.
        n_queries, capacity = len(queries.sizes), 4 * (k + PANEL_ROWS) + min(self._row_bytes, 1024)
        shortlists = _Shortlists(
            k,
            np.empty(n_queries, np.float32),
            np.full((n_queries, -(-k // VALUE_LANES) * VALUE_LANES), np.inf, np.float32),
            np.zeros(n_queries, np.int64),
            np.empty((n_queries, capacity), np.float32),
            np.empty((n_queries, capacity), np.int32),
            np.zeros(BATCH, np.int64),
        )
        bounds = _Bounds(own.low, own.high, self._coding.growth, self._total_scale())
        tile = aligned_empty((TILE_QUERIES, PANEL_ROWS), np.float32)
        problem = _Problem(self._formula, self._rows, queries, bounds)
        return _screen_block(problem, segment, own, shortlists, tile, reducer)


class _Problem(NamedTuple):
    formula: Any
    rows: Rows
    queries: Rows
    bounds: _Bounds


@kernel(inline=True)
def _lower_limit(shortlists: _Shortlists, query: int, limit: float) -> None:
    # Raised, so that rounding to float32 cannot lower it. NaN leaves the limit as it was.
    raised, old = np.float32(limit + abs(limit) * 2.0**-22), shortlists.limits[query]
    shortlists.limits[query] = raised if raised < old else old


@kernel(inline=True)
def _limit_by_distance(
    problem: _Problem, shortlists: _Shortlists, query: int, reducer: Any
) -> None:
    bounds = problem.bounds
    total = problem.formula.reach(reducer.bound(query)) * bounds.scale
    _lower_limit(shortlists, query, total * bounds.growth - bounds.low[query])


@kernel(inline=True)
def _shortlist(
    passed: int,
    tile_scores: Array,
    segment: _Segment,
    first: int,
    bounds: _Bounds,
    shortlists: _Shortlists,
    query: int,
) -> None:
    count = shortlists.counts[query]
    while passed:
        lane, passed = take_lane(passed)
        if first + lane >= segment.n_rows:
            break
        shortlists.scores[query, count] = tile_scores[lane]
        shortlists.rows[query, count] = first + lane
        count += 1
        insert_value(shortlists.uppers, query, tile_scores[lane] + segment.gaps[first + lane])
    shortlists.counts[query] = count
    if shortlists.k:
        upper = np.float64(shortlists.uppers[query, shortlists.k - 1]) + bounds.high[query]
        _lower_limit(shortlists, query, upper * bounds.growth**2 - bounds.low[query])


@kernel(inline=True)
def _keep_passing(scores: Array, rows: Array, count: int, limit: Any) -> int:
    """Move the entries that do not exceed the limit to the front, and return their number."""
    kept = 0
    for entry in range(count):
        score, row = scores[entry], rows[entry]
        scores[entry], rows[entry] = scores[kept], rows[kept]
        scores[kept], rows[kept] = score, row
        kept += not score > limit
    return kept


@kernel(inner=True)
def _thin_shortlist(
    problem: _Problem, first_row: int, shortlists: _Shortlists, query: int, room: int, reducer: Any
) -> int:
    """Drop entries that no longer pass, and measure others, until at most ``room`` remain."""
    scores, rows, batch = shortlists.scores[query], shortlists.rows[query], shortlists.batch
    count, measured = shortlists.counts[query], 0
    while True:
        count = _keep_passing(scores, rows, count, shortlists.limits[query])
        if count <= room:
            shortlists.counts[query] = count
            return measured
        # The likeliest come first and alone, since their distances rule most of the rest out.
        stop = count
        if measured == 0 and 0 < shortlists.k < count - BATCH:
            stop = _move_likeliest_first(scores, rows, count, shortlists.k)
        filled = as_index(0)
        for entry in range(stop):
            batch[filled] = row = first_row + rows[entry]
            filled += reducer.wants(query, row)
            if filled == BATCH or (filled and entry == stop - 1):
                chosen = load(batch, 0, BATCH)
                offer_rows(
                    problem.formula, problem.rows, chosen, filled, problem.queries, query, reducer
                )
                filled = as_index(0)
        _limit_by_distance(problem, shortlists, query, reducer)
        measured, count = measured + stop, count - stop
        for entry in range(min(stop, count)):
            source = max(stop, count) + entry
            scores[entry], rows[entry] = scores[source], rows[source]


@kernel(inner=True)
def _move_likeliest_first(scores: Array, rows: Array, count: int, k: int) -> int:
    """Bring the k least scores, and a few more, to the front. Return their number."""
    while count > k + BATCH // 2:
        mean = np.float32(0)
        for entry in range(count):
            mean += scores[entry] / np.float32(count)
        fewer = _keep_passing(scores, rows, count, mean)
        if fewer == count or fewer < k:
            break
        count = fewer
    return count


@kernel(inline=True)
def _next_passing_panel(
    segment: _Segment, span: range, margins: Margins, limits: Array, group: int, tile: Array
) -> int:
    """Score a group of queries against panels until some pair passes; leave its scores in tile."""
    scorer, last = segment.scorer, len(limits) - 1
    for panel in span:
        totals = scorer.totals(segment.panels, panel, margins.words, group)
        all_fail = repeat(np.float32(0), PANEL_ROWS) == 0
        for offset in range(TILE_QUERIES):
            query = np.uint64(min(group + offset, last))
            scores = scorer.scores(totals[offset], panel * PANEL_ROWS, margins.factors[query])
            store(tile, offset * PANEL_ROWS, scores)
            all_fail = all_fail & (scores > limits[query])
        if set_lanes(~all_fail):
            return panel
    return span.stop


@kernel(inline=True)
def _shortlist_tile(
    problem: _Problem,
    segment: _Segment,
    panel: int,
    shortlists: _Shortlists,
    group: int,
    tile: Array,
    reducer: Any,
) -> int:
    measured, capacity, first = 0, shortlists.scores.shape[1], panel * PANEL_ROWS
    for query in range(group, min(group + TILE_QUERIES, len(shortlists.limits))):
        scores = tile[query - group]
        passed = set_lanes(~(load(scores, 0, PANEL_ROWS) > shortlists.limits[query]))
        if passed:
            _shortlist(passed, scores, segment, first, problem.bounds, shortlists, query)
            if shortlists.counts[query] > capacity - PANEL_ROWS:
                measured += _thin_shortlist(
                    problem, segment.first_row, shortlists, query, capacity // 2, reducer
                )
    return measured


@kernel
def _screen_block(
    problem: _Problem,
    segment: _Segment,
    margins: Margins,
    shortlists: _Shortlists,
    tile: Array,
    reducer: Any,
) -> int:
    limits, n_panels, measured = shortlists.limits, len(segment.panels), 0
    for query in range(len(limits)):
        limits[query] = np.inf
        _limit_by_distance(problem, shortlists, query, reducer)
    strip_length = max(1, _STRIP_BYTES // (PANEL_BYTES * (segment.panels.shape[1] + 3)))
    for strip in range(0, n_panels, strip_length):
        stop = min(strip + strip_length, n_panels)
        for group in range(0, len(limits), TILE_QUERIES):
            panel = strip - 1
            while True:
                span = range(panel + 1, stop)
                panel = _next_passing_panel(segment, span, margins, limits, group, tile)
                if panel == stop:
                    break
                measured += _shortlist_tile(
                    problem, segment, panel, shortlists, group, tile, reducer
                )
    for query in range(len(limits)):
        measured += _thin_shortlist(
            problem, segment.first_row, shortlists, query, as_index(0), reducer
        )
    return measured
