"""The topics of each document, given the words of each topic.

A word is shared among the topics in proportion to the product of two *odds*, its own and the
document's. Only their ratios matter, so each row of odds is scaled to a greatest value of 1. No
word is then too rare to count, and no sum needs an epsilon.
"""

from typing import Any, NamedTuple

import numpy as np

from briskit._engines.sparse_lines import Lines, lines_of
from briskit._primitives.digamma import digamma
from briskit._primitives.elementary import exp
from briskit._primitives.vectors import (
    Vector,
    lane_numbers,
    largest_lane,
    load,
    multiply_add,
    repeat,
    smallest_lane,
    store,
    sum_lanes,
    where,
)
from briskit._runtime.arrays import Array, aligned_empty, frozen
from briskit._runtime.compiler import as_index, kernel
from briskit._runtime.threads import blocks, run_tasks

LANES = 8
LEAST_LOG_ODDS = -300.0
"""So that the product of two odds is still a normal number."""
_SPAN = 4 * LANES
# A topic with fainter odds is lost in the rounding of any overlap above the second number.
_FAINT_ODDS, _SAFE_OVERLAP = 1e-30, 1e-12
_SECONDS_PER_PRODUCT = 3e-9
_SECONDS_PER_TASK = 2e-3


class Batch(NamedTuple):
    """Some documents, whose positions index a list of the words that they use."""

    lines: Lines
    words: Array
    longest: int

    @property
    def n_documents(self) -> int:
        """The number of rows."""
        return len(self.lines.starts) - 1


class Inference(NamedTuple):
    """A document's prior, and when its updates end."""

    prior: float
    max_updates: int
    mean_change: float


class Posterior(NamedTuple):
    """What is inferred of a batch. Rows are padded to whole vectors."""

    weights: Array
    """The parameters of each document's Dirichlet distribution."""
    odds: Array
    word_counts: Array
    """How many of each document's words go to each topic."""
    overlaps: Array
    """For each entry of the batch, the product of the word's odds and the document's."""


def padded_rows(matrix: Array) -> Array:
    """Return a float64 copy with zeros up to whole vectors."""
    n_rows, n_columns = matrix.shape
    copy = aligned_empty((n_rows, -(-n_columns // LANES) * LANES), np.float64)
    copy[:, :n_columns], copy[:, n_columns:] = matrix, 0
    return copy


def cut_batches(X: Any, size: int) -> list[Batch]:
    """Cut a CSR matrix into batches of consecutive rows."""
    (starts, positions, counts), batches = lines_of(X), []
    places = np.empty(X.shape[1], np.uint32)
    for rows in blocks(X.shape[0], size):
        own = starts[rows.start : rows.stop + 1]
        entries, is_used = slice(own[0], own[-1]), np.zeros(X.shape[1], bool)
        is_used[positions[entries]] = True
        words = np.flatnonzero(is_used)
        places[words] = np.arange(len(words))
        lines = Lines(frozen(own - own[0]), frozen(places[positions[entries]]), counts[entries])
        batches.append(Batch(lines, frozen(words), int((own[1:] - own[:-1]).max())))
    return batches


def infer(batch: Batch, word_odds: Array, start: Array, inference: Inference) -> Posterior:
    """Update each document's weights from ``start``; ``word_odds`` has a row for each word."""
    weights, word_odds, (n_documents, k) = padded_rows(start), frozen(word_odds), start.shape
    n_entries, longest = len(batch.lines.values), batch.longest + _SPAN
    found = Posterior(weights, np.empty_like(weights), np.empty_like(weights), np.empty(n_entries))

    def infer_rows(rows: slice) -> None:
        width = weights.shape[1]
        scratch = aligned_empty(((k + 2) * longest + (2 + LANES) * width,), np.float64)
        scratch[: 2 * width] = 0
        _infer(batch.lines, rows.start, rows.stop, word_odds, k, inference, scratch, found)

    seconds = _SECONDS_PER_PRODUCT * k * (n_entries + 50 * n_documents)
    n_tasks = min(max(8, int(seconds / _SECONDS_PER_TASK)), 1 + int(seconds / 1e-4))
    run_tasks(infer_rows, blocks(n_documents, -(-n_documents // n_tasks)), seconds=seconds)
    return found


@kernel(inner=True)
def logs_to_odds(row: Array, n_topics: int) -> float:
    """Turn logarithms into odds, with 0 for padding, and return the greatest logarithm."""
    peaks = repeat(-np.inf, LANES)
    for t in range(0, len(row), LANES):
        peaks = max(peaks, where(lane_numbers(LANES) + t < n_topics, load(row, t, LANES), -np.inf))
    peak = largest_lane(peaks)
    for t in range(0, len(row), LANES):
        odds = exp(max(load(row, t, LANES) - peak, LEAST_LOG_ODDS))
        store(row, t, where(lane_numbers(LANES) + t < n_topics, odds, 0.0))
    return peak


@kernel
def _infer(
    lines: Lines,
    first: int,
    stop: int,
    word_odds: Array,
    n_topics: int,
    inference: Inference,
    scratch: Array,
    found: Posterior,
) -> None:
    width = word_odds.shape[1]
    odds, pulls = scratch[:width], scratch[width : 2 * width]
    sums, room = scratch[2 * width : (2 + LANES) * width], scratch[(2 + LANES) * width :]
    span_size = (n_topics + 2) * _SPAN
    for document in range(first, stop):
        start, end = lines.starts[document], lines.starts[document + 1]
        tile = room[: (end - start + _SPAN - 1) // _SPAN * span_size]
        _stage(lines.positions[start:end], lines.values[start:end], word_odds, n_topics, tile)
        weights, n_updates, change = found.weights[document], as_index(0), np.inf
        while True:
            for t in range(0, width, LANES):
                store(odds, t, digamma(load(weights, t, LANES)))
            logs_to_odds(odds, n_topics)
            for faint in _FAINT_ODDS, 0.0:
                if _share_words(tile, odds[:n_topics], faint, sums, pulls):
                    break
            if n_updates == inference.max_updates or change < inference.mean_change * n_topics:
                break
            changes = repeat(0.0, LANES)
            for t in range(0, width, LANES):
                new = multiply_add(load(odds, t, LANES), load(pulls, t, LANES), inference.prior)
                new = where(lane_numbers(LANES) + t < n_topics, new, 0.0)
                changes = changes + abs(new - load(weights, t, LANES))
                store(weights, t, new)
            n_updates, change = n_updates + 1, sum_lanes(changes)
        for t in range(width):
            found.odds[document, t], found.word_counts[document, t] = odds[t], odds[t] * pulls[t]
        for j in range(end - start):
            found.overlaps[start + j] = tile[(j // _SPAN + 1) * span_size - _SPAN + j % _SPAN]


@kernel(inner=True)
def _stage(words: Array, counts: Array, word_odds: Array, n_topics: int, tile: Array) -> None:
    """For each span of words, lay out lines for the topics, the counts and the overlaps."""
    span_size = (n_topics + 2) * _SPAN
    for t in range(n_topics + 1 if len(words) else 0):
        store(tile, len(tile) - span_size + t * _SPAN, repeat(1.0 if t < n_topics else 0.0, _SPAN))
    for j in range(len(words)):
        row, at = word_odds[words[j]], j // _SPAN * span_size + j % _SPAN
        for t in range(n_topics):
            tile[np.uintp(at + t * _SPAN)] = row[t]
        tile[at + n_topics * _SPAN] = counts[j]


@kernel(inner=True)
def _share_words(tile: Array, odds: Array, faint: float, sums: Array, pulls: Array) -> bool:
    """Sum each topic's lines, weighted by count over overlap, passing over the faint topics.

    Return whether that was safe.
    """
    n_topics, least = len(odds), repeat(np.inf, _SPAN)
    for t in range(n_topics):
        store(sums, t * LANES, repeat(0.0, LANES))
    for span in range(0, len(tile), (n_topics + 2) * _SPAN):
        overlap, counts = repeat(0.0, _SPAN), span + n_topics * _SPAN
        for t in range(n_topics):
            if odds[t] > faint:
                overlap = multiply_add(load(tile, span + t * _SPAN, _SPAN), odds[t], overlap)
        store(tile, counts + _SPAN, overlap)
        least = min(least, overlap)
        r0, r1 = _ratios(tile, counts), _ratios(tile, counts + LANES)
        r2, r3 = _ratios(tile, counts + 2 * LANES), _ratios(tile, counts + 3 * LANES)
        for t in range(n_topics):
            if odds[t] > faint:
                at = span + t * _SPAN
                total = multiply_add(load(tile, at, LANES), r0, load(sums, t * LANES, LANES))
                total = multiply_add(load(tile, at + LANES, LANES), r1, total)
                total = multiply_add(load(tile, at + 2 * LANES, LANES), r2, total)
                store(sums, t * LANES, multiply_add(load(tile, at + 3 * LANES, LANES), r3, total))
    n_faint = 0
    for t in range(n_topics):
        pulls[t] = sum_lanes(load(sums, t * LANES, LANES)) if odds[t] > faint else 0.0
        n_faint += odds[t] <= faint
    return n_faint == 0 or smallest_lane(least) > _SAFE_OVERLAP


@kernel(inline=True)
def _ratios(tile: Array, counts: int) -> Vector:
    return load(tile, counts, LANES) / load(tile, counts + _SPAN, LANES)
