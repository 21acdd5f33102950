"""Many dense rows: scored in few bits, and skipped while their bounds settle their labels."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from briskit._engines.kmeans import tiles
from briskit._engines.kmeans.dense import DensePoints, squared_distance
from briskit._engines.kmeans.tiles import DOWN, FAR, RANK_BITS, UP, Bounds, rank_gap, ranked
from briskit._engines.spatial.codes import PANEL_ROWS, encode, find_frame, words_by_row
from briskit._engines.spatial.codings import FloatCoding, FloatScores, IntegerCoding, ShortScores
from briskit._engines.spatial.pairwise import distance_matrix
from briskit._engines.spatial.rows import plain_rows
from briskit._engines.spatial.spaces import make_space
from briskit._primitives.distances import FusedEuclidean
from briskit._primitives.tiles import TILE_QUERIES
from briskit._runtime.arrays import Array, aligned_empty, frozen
from briskit._runtime.compiler import as_index, kernel
from briskit._runtime.threads import blocks, run_tasks, thread_count

_INTEGERS_FROM_COLUMNS = 12
_NEAR_CENTRES = 2 * TILE_QUERIES
_BOUNDING_SECONDS = 2.5e-9  # for one row; cheaper scoring is not worth skipping
_LONGEST_TASK_SECONDS = 0.2
_UNRANKED = frozen(np.empty((1, 0), np.int32))


class ScreenedPoints(DensePoints):
    """Dense rows, encoded. The labels are those of :class:`DensePoints`."""

    estimate_type: Any = np.float32

    def __init__(self, X: Array) -> None:
        super().__init__(X)
        rows, n_columns = plain_rows(self.values), X.shape[1]
        self.frame = find_frame(rows, by_direction=False)
        self._coding = (
            IntegerCoding(16, n_columns)
            if n_columns >= _INTEGERS_FROM_COLUMNS
            else FloatCoding(FusedEuclidean(2.0), n_columns)
        )
        codes = encode(rows, self.frame, self._coding.bits)
        scorer, gaps = self._coding.scorer(codes)
        growth = np.float32(self._coding.growth) * UP
        self.encoded = tiles.Panels(scorer, frozen(codes.panels), gaps, growth, self.values)

    def estimator(self, centres: Array) -> Callable[[slice, Array], None]:
        """Return a function that writes a block's columns of a table of squared distances."""
        encoded = self.encode_centres(centres)

        def estimate(block: slice, out: Array) -> None:
            panels = block.start // PANEL_ROWS, -(-block.stop // PANEL_ROWS)
            tiles.estimate_distances(self.encoded, *panels, encoded, self.frame.scale, out)

        return estimate

    def labeller(self) -> Callable[[Array], Array]:
        """Return a function from centres to each row's nearest. It is quick if they move little."""
        return _BoundedLabeller(self)

    def encode_centres(self, centres: Array) -> tiles.Centres:
        """Return the centres as the kernels take them."""
        codes = encode(plain_rows(centres), self.frame, self._coding.bits)
        words, factors, low, high = self._coding.margins(codes, words_by_row(codes))
        lows, spans = np.empty((2, len(centres)), np.float32)
        _round_margins(words[: len(centres)], factors, low, high, lows, spans)
        return tiles.Centres(*map(frozen, (words[: len(centres)], factors, lows, spans, centres)))

    @cached_property
    def records(self) -> Array:
        """Each row's words side by side, and after them what else its scorer needs."""
        scorer, panels, gaps, *_ = self.encoded
        extras = (scorer.bases, scorer.steps, gaps) if isinstance(scorer, ShortScores) else ()
        n_panels, n_words, _ = panels.shape
        records = np.empty((n_panels, PANEL_ROWS, n_words + len(extras)), panels.dtype)

        def transpose(block: slice) -> None:
            records[block, :, :n_words] = panels[block].transpose(0, 2, 1)
            for word, extra in enumerate(extras, n_words):
                records[block, :, word] = extra.view(panels.dtype).reshape(n_panels, -1)[block]

        run_tasks(transpose, blocks(n_panels, 2048 // n_words), seconds=records.size * 1e-9)
        return frozen(records.reshape(n_panels * PANEL_ROWS, -1))

    def workspace(self, n_centres: int) -> tuple[tiles.Workspace, tiles.Panels]:
        """Return a task's workspace, and its gathered records seen as one panel."""
        scorer, panels, *_ = self.encoded
        n_words = panels.shape[1]
        gathered = aligned_empty((n_words + 4, PANEL_ROWS), panels.dtype)
        gathered[n_words:] = 0
        floats = aligned_empty((n_centres + 3, PANEL_ROWS), np.float32)
        outcome = Bounds(floats[0].view(np.int32), floats[1], floats[2])
        view = frozen(gathered)
        bases, steps, gaps, zeros = view[n_words:].view(np.float32)
        if isinstance(scorer, ShortScores):
            scorer = ShortScores(bases, steps, zeros.view(np.int32).reshape(1, 1, -1))
        else:
            scorer = FloatScores(scorer.norm, zeros)
        panel = self.encoded._replace(scorer=scorer, panels=view[None, :n_words], gaps=gaps)
        return tiles.Workspace(gathered, floats[3:], outcome), panel


class _BoundedLabeller:
    """Hamerly's bounds, sharpened where many centres are far apart by ranking their gaps."""

    def __init__(self, points: ScreenedPoints) -> None:
        self._points = points
        labels, uppers, lowers = aligned_empty((3, len(points.encoded.gaps)), np.float32)
        self._bounds = Bounds(labels.view(np.int32), uppers, lowers)
        self._previous: Array | None = None
        self._ranking_pays = True

    def __call__(self, centres: Array) -> Array:
        points, n_rows = self._points, self._points.n_rows
        encoded, n_words = points.encode_centres(centres), points.encoded.panels.shape[1]
        # Seconds for one row: to score it against every centre, and to gather it for that.
        scoring, gathering = (len(centres) + 3) * (n_words + 12) * 8e-12, (n_words + 12) * 3e-10
        rankings, chosen = _UNRANKED, None
        if self._previous is not None and scoring > _BOUNDING_SECONDS:
            rankings = self._rank(centres, n_rows * scoring)
            chosen = self._unsettled(self._previous, encoded.values, rankings)
            if not rankings.size and len(chosen) * (scoring + gathering) > n_rows * scoring:
                chosen = None
        self._previous = frozen(centres.copy())

        records, listed = frozen(encoded.words[:0]), frozen(np.empty(0, np.int64))
        n_chosen, seconds = n_rows, n_rows * scoring
        if chosen is not None:
            n_chosen, seconds = len(chosen), len(chosen) * (scoring + gathering)
            records, listed = points.records if n_chosen else records, frozen(chosen)

        def label_block(block: slice) -> int:
            space, gathered = points.workspace(len(centres))
            rows, span = gathered if len(records) else points.encoded, (block.start, block.stop)
            return tiles.label_rows(
                rows, records, listed, span, encoded, rankings, self._bounds, space
            )

        met = sum(run_tasks(label_block, _cut(n_chosen, seconds), seconds=seconds))
        if rankings.size and met * PANEL_ROWS > n_chosen * len(centres):
            self._ranking_pays = False
        return self._bounds.labels[:n_rows]

    def _unsettled(self, before: Array, after: Array, rankings: Array) -> Array:
        """Allow for the centres' drifts, and return the rows whose labels may have changed."""
        drifts, n_rows = np.empty((len(after), 4), np.float32), self._points.n_rows
        _bound_drifts(before, after, self._points.frame.scale, rankings, drifts)

        def loosen(block: slice) -> Array:
            rows = np.empty(block.stop - block.start, np.int64)
            return rows[: _loosen_bounds(self._bounds, block.start, drifts, rows)]

        seconds = n_rows * _BOUNDING_SECONDS / 2
        rows = np.concatenate(run_tasks(loosen, _cut(n_rows, seconds), seconds=seconds))
        if not rankings.size:
            return rows
        return rows[self._bounds.labels[rows].astype(np.int16).argsort(kind="stable")]

    def _rank(self, centres: Array, all_pairs: float) -> Array:
        """Return, for each centre, the ranks of all in ascending order, if that will save time."""
        n_centres, n_columns = centres.shape
        seconds = n_centres**2 * (1.5 + n_columns / 80) * 1e-9 + 1e-4
        is_many = 2 * _NEAR_CENTRES < n_centres <= 1 << RANK_BITS
        if not (is_many and self._ranking_pays and 2 * seconds < all_pairs):
            return _UNRANKED
        scaled = centres * self._points.frame.scale
        space = make_space(scaled, "euclidean", {})
        gaps = distance_matrix(space, scaled, np.float64, is_reference=True)
        ranks = np.empty(gaps.shape, np.int32)

        def sort(block: slice) -> None:
            _pack_ranks(frozen(gaps[block]), ranks[block].view(np.float32), ranks[block])
            ranks[block].sort()

        run_tasks(sort, blocks(n_centres, (1 << 18) // n_centres), seconds=ranks.size * 2e-9)
        return frozen(ranks)


def _cut(n_rows: int, seconds: float) -> list[slice]:
    """Return blocks of whole panels: one for a small job, and else a few for each thread."""
    n_blocks = 1
    if seconds > 3e-4:
        each = max(min(seconds / 3e-3, 4), seconds / _LONGEST_TASK_SECONDS)
        n_blocks = thread_count() * math.ceil(each)
    return blocks(n_rows, -(-n_rows // (n_blocks * PANEL_ROWS)) * PANEL_ROWS)


@kernel
def _pack_ranks(gaps: Array, as_floats: Array, ranks: Array) -> None:
    for centre in range(len(gaps)):
        for other in range(len(gaps[centre])):
            as_floats[centre, other] = min(gaps[centre, other], FAR)
        for other in range(len(gaps[centre])):
            ranks[centre, other] = ranks[centre, other] & (-1 << RANK_BITS) | other


@kernel
def _round_margins(
    words: Array, factors: Array, low: Array, high: Array, lows: Array, spans: Array
) -> None:
    for centre in range(len(words)):
        rounding = (abs(low[centre]) + abs(high[centre])) * 2.0**-22
        lows[centre] = low[centre] - rounding
        spans[centre] = high[centre] - low[centre] + 2 * rounding
        if not spans[centre] < FAR:  # too far to encode: it passes for every row
            lows[centre], spans[centre], factors[centre] = -FAR, np.inf, 0
            words[centre] = 0


@kernel
def _bound_drifts(before: Array, after: Array, scale: float, rankings: Array, out: Array) -> None:
    """Write each centre's drift, the most of those near it, and its gaps to the far and nearest."""
    most = second = np.float32(0)
    for centre in range(len(after)):
        drift = math.sqrt(squared_distance(after[centre], before[centre])) * scale * UP
        out[centre, 0] = drift
        most, second = max(most, out[centre, 0]), max(second, min(most, out[centre, 0]))
    for centre in range(len(after)):
        near, far, nearest = second if out[centre, 0] == most else most, FAR, np.float32(0)
        if rankings.size:
            ranks, near = rankings[centre], np.float32(0)
            for place in range(_NEAR_CENTRES):
                other = ranked(ranks, place)
                near = max(near, out[other, 0]) if other != centre else near
            far, nearest = rank_gap(ranks, _NEAR_CENTRES), rank_gap(ranks, 1)
        out[centre, 1], out[centre, 2], out[centre, 3] = near, far, nearest


@kernel
def _loosen_bounds(bounds: Bounds, start: int, drifts: Array, unsettled: Array) -> int:
    count = np.uint64(0)
    for row in range(np.uint64(start), np.uint64(start + len(unsettled))):
        drift = drifts[np.uint32(bounds.labels[row])]
        upper = (bounds.uppers[row] + drift[0]) * UP
        lower = max(min(bounds.lowers[row] - drift[1], drift[2] - upper), drift[3] - upper) * DOWN
        bounds.uppers[row], bounds.lowers[row] = upper, lower
        unsettled[count] = row
        count += np.uint64(not upper < lower)
    return as_index(count)
