"""The words of each topic: their updates, and the bound on the likelihood."""

from itertools import pairwise

import numpy as np
from scipy import special

from briskit._engines.sparse_lines import Lines
from briskit._engines.topics.documents import (
    LANES,
    LEAST_LOG_ODDS,
    Batch,
    Inference,
    Posterior,
    infer,
    logs_to_odds,
    padded_rows,
)
from briskit._primitives.digamma import digamma
from briskit._primitives.vectors import load, multiply_add, store
from briskit._runtime.arrays import Array, aligned_empty, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks, thread_count

_VALUES_PER_TASK = 1 << 15
_LEAST_SCALE = 1e-8


class Topics:
    """The parameters of each topic's Dirichlet distribution over words.

    They are held as ``scale * stored + offset``, with a row for each word. An online step fades
    every word, yet need only visit those of its batch.
    """

    def __init__(self, components: Array, prior: float) -> None:
        self._n_topics, self._prior = len(components), prior
        self._stored, self._scale, self._offset = padded_rows(components.T), 1.0, 0.0
        self._totals = np.einsum("wt->t", self._stored)

    def components(self) -> Array:
        """Return the parameters, with a row for each topic."""
        values = self._stored[:, : self._n_topics] * self._scale
        values += self._offset
        return values.T

    def geometric_means(self) -> Array:
        """Return the exponential of each expected log probability, with a row for each topic."""
        odds, peaks = self.word_odds(frozen(np.arange(len(self._stored))))
        return (odds[:, : self._n_topics] * np.exp(peaks)[:, None]).T

    def word_odds(self, words: Array) -> tuple[Array, Array]:
        """Return some words' odds, and the logarithm of the factor that each row has lost."""
        odds, peaks = aligned_empty((len(words), len(self._totals)), float), np.empty(len(words))
        stored, form = frozen(self._stored), (self._scale, self._offset, self._n_topics)
        run_tasks(
            lambda part: _word_odds(
                stored, form, self._totals, words[part], odds[part], peaks[part]
            ),
            blocks(len(words), _VALUES_PER_TASK // odds.shape[1]),
            seconds=2e-9 * odds.size,
        )
        return odds, peaks

    def learn(
        self, batch: Batch, start: Array, inference: Inference, rate: float, n_documents: float
    ) -> None:
        """Move a share ``rate`` of the way to the topics of so many documents like the batch's."""
        odds = self.word_odds(batch.words)[0]
        found = infer(batch, odds, start, inference)
        self._scale *= 1 - rate
        self._offset = (1 - rate) * self._offset + rate * self._prior
        if self._scale < _LEAST_SCALE:
            self._stored *= self._scale
            self._scale = 1.0
        weight = rate * n_documents / batch.n_documents
        self._totals *= 1 - rate
        self._totals += rate * self._prior * len(self._stored)
        self._totals += weight * np.einsum("dt->t", found.word_counts)
        # A thread owns a range of words, so the cut does not affect the order of any sum.
        seconds, cuts = 4e-10 * len(found.overlaps) * odds.shape[1], [0, len(batch.words)]
        if seconds > 1e-3:
            sample = np.sort(batch.lines.positions[:: 1 + len(found.overlaps) // 2000])
            cuts[1:1] = sample[:: -(-len(sample) // thread_count())][1:].tolist()
        factor = weight / self._scale
        run_tasks(
            lambda span: _add_counts(
                batch.lines, batch.words, span, odds, found, factor, self._stored
            ),
            list(pairwise(cuts)),
            seconds=seconds,
        )

    def bound(self, batch: Batch, inference: Inference, repeats: float = 1.0) -> float:
        """Return the lower bound on the log likelihood of so many repeats of the batch."""
        odds, peaks = self.word_odds(batch.words)
        found = infer(batch, odds, np.ones((batch.n_documents, self._n_topics)), inference)
        weights, (starts, positions, counts) = found.weights[:, : self._n_topics], batch.lines
        own_peaks = _digamma(weights.max(axis=1)) - _digamma(weights.sum(axis=1))
        logs = np.log(found.overlaps) + peaks[positions] + own_peaks.repeat(np.diff(starts))
        of_documents = (counts * logs).sum() - _divergence(weights, inference.prior)
        return float(repeats * of_documents - _divergence(self.components(), self._prior))


def odds_of_means(means: Array) -> Array | None:
    """Return the odds of some words' rows of geometric means, or None if one has underflowed."""
    peaks, info = means.max(axis=1, keepdims=True), np.finfo(means.dtype)
    if not (peaks > info.tiny / info.eps).all():
        return None
    return padded_rows(np.maximum(means / peaks, np.exp(LEAST_LOG_ODDS), dtype=float))


def _digamma(x: Array) -> Array:
    return special.digamma(np.maximum(x, 1e-100))


def _divergence(weights: Array, prior: float) -> float:
    """Return the summed Kullback-Leibler divergences of rows of Dirichlets from the prior."""
    n_rows, n_columns = weights.shape
    totals, values = weights.sum(axis=1), weights.ravel("K")

    def sum_terms(part: slice) -> float:
        x = values[part][values[part] != prior]  # most are at the prior, and add nothing
        return ((x - prior) * _digamma(x) - special.gammaln(x) + special.gammaln(prior)).sum()

    if prior == 0:
        return np.inf
    terms = run_tasks(sum_terms, blocks(len(values), _VALUES_PER_TASK), seconds=2e-8 * len(values))
    of_totals = special.gammaln(totals) - (totals - n_columns * prior) * _digamma(totals)
    return sum(terms) + of_totals.sum() - n_rows * special.gammaln(n_columns * prior)


@kernel
def _word_odds(
    stored: Array,
    form: tuple[float, float, int],
    totals: Array,
    words: Array,
    odds: Array,
    peaks: Array,
) -> None:
    scale, offset, n_topics = form
    for t in range(0, len(totals), LANES):
        of_total = digamma(load(totals, t, LANES))
        for j in range(len(words)):
            weights = multiply_add(load(stored[words[j]], t, LANES), scale, offset)
            store(odds[j], t, digamma(weights) - of_total)
    for j in range(len(words)):
        peaks[j] = logs_to_odds(odds[j], n_topics)


@kernel
def _add_counts(
    lines: Lines,
    words: Array,
    span: tuple[int, int],
    word_odds: Array,
    found: Posterior,
    factor: float,
    stored: Array,
) -> None:
    for document in range(len(lines.starts) - 1):
        odds = found.odds[document]
        for entry in range(lines.starts[document], lines.starts[document + 1]):
            j = lines.positions[entry]
            if span[0] <= j < span[1]:
                row, count = stored[words[j]], factor * lines.values[entry]
                reciprocal = 1 / found.overlaps[entry]
                for t in range(0, len(odds), LANES):
                    shares = load(odds, t, LANES) * load(word_odds[j], t, LANES) * reciprocal
                    store(row, t, multiply_add(shares, count, load(row, t, LANES)))
