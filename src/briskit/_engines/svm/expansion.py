"""Prediction: weighted sums of kernel values, each value computed once for all pairs of classes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.svm.space import Kernel, Space
from briskit._engines.svm.values import KernelColumns, KernelForm, KernelRows, fill_values
from briskit._primitives.tiles import TILE_QUERIES
from briskit._primitives.vectors import load, multiply_add, repeat, sum_lanes
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks

_LANES = 8
_BLOCK_ROWS = 32 * TILE_QUERIES
_BLOCK_NANOSECONDS = 3e5, 5e7  # the least that is worth a task, and the most before Ctrl-C waits
_COUNTING = np.arange(1 << 12)

Finish = Callable[[Array], Array]


class KernelTerms(NamedTuple):
    """The weights of the support rows, which come in one segment for each class."""

    weights: Array
    starts: Array
    outputs: Array
    """For each segment and each line of weights, the output that it adds to."""
    intercepts: Array


class Expansion:
    """Decision values as sums over support rows.

    Parameters
    ----------
    space : Space
        Holds the support rows, at ``ids``, ``counts[c]`` of them for each class in turn.
    weights, intercepts : ndarray
        In the one-against-one layout. With one count, there is one output. Several machines
        may be stacked, and their outputs then stand side by side.
    """

    def __init__(
        self,
        space: Space,
        function: Kernel,
        ids: Array,
        counts: Array,
        weights: Array,
        intercepts: Array,
    ) -> None:
        if len(counts) <= 2:
            counts = np.array([len(ids)])
        lengths = -(-counts // _LANES) * _LANES
        starts = np.concatenate([[0], lengths.cumsum()])
        places = np.arange(len(ids)) + np.repeat(starts[:-1] - (counts.cumsum() - counts), counts)
        padded_ids = np.full(starts[-1], ids[0] if len(ids) else 0)
        padded_ids[places] = ids
        padded = np.zeros((len(weights), starts[-1]))
        padded[:, places] = weights
        self._space, self._form = space, space.form_of(function)
        self._columns = space.columns(padded_ids)
        pairs = pair_table(len(counts))
        firsts = range(0, len(intercepts), pairs.max() + 1)
        outputs = np.concatenate([pairs + first for first in firsts], axis=1)
        self._terms = KernelTerms(padded, starts, outputs, np.array(intercepts))
        self._row_cost = 50 + len(ids) * (space.value_cost(self._form) + 0.05 * len(weights))

    def decide(self, X: Any, finish: Finish | None = None) -> Array:
        """Return the decision values of the rows, or what ``finish`` makes of them, by blocks."""
        n_rows, (least, most) = X.shape[0], _BLOCK_NANOSECONDS
        if n_rows <= TILE_QUERIES:
            return self._decide_block(X, finish)
        height = max(least / self._row_cost, min(_BLOCK_ROWS, most / self._row_cost, n_rows / 4))
        height = min(-(-int(height + 1) // TILE_QUERIES) * TILE_QUERIES, len(_COUNTING))
        parts = run_tasks(
            lambda rows: self._decide_block(X[rows], finish),
            blocks(n_rows, height),
            seconds=n_rows * self._row_cost * 1e-9,
        )
        return np.concatenate(parts)

    def _decide_block(self, X: Any, finish: Finish | None) -> Array:
        space, terms = self._space, self._terms
        out, scratch = np.empty((X.shape[0], len(terms.intercepts))), space.borrow_scratch()
        _expand(self._form, space.prepare(X), _COUNTING, self._columns, terms, scratch, out)
        space.return_scratch(scratch)
        return out if finish is None else finish(out)


class LinearExpansion:
    """Decision values under a linear kernel, where the support rows add up to one per output."""

    def __init__(self, coefficients: Any, intercepts: Array) -> None:
        is_small = (
            not isinstance(coefficients, np.ndarray) and np.prod(coefficients.shape) < 1 << 22
        )
        self._columns = (coefficients.toarray() if is_small else coefficients).T
        self._intercepts = intercepts

    def decide(self, X: Any, finish: Finish | None = None) -> Array:
        """Return the decision values of the rows, or what ``finish`` makes of them."""
        products = X @ self._columns
        out = np.ascontiguousarray(products if type(products) is np.ndarray else products.toarray())
        out += self._intercepts
        return out if finish is None else finish(out)


def pair_table(n_classes: int) -> Array:
    """Return, for each class, the number of its pair with each other class in turn."""
    if n_classes == 1:
        return np.zeros((1, 1), np.int64)
    own, line = np.arange(n_classes)[:, None], np.arange(n_classes - 1)
    first, second = np.minimum(own, line), np.maximum(own, line + 1)
    return first * (2 * n_classes - first - 3) // 2 + second - 1


@kernel
def _expand(
    form: KernelForm,
    queries: KernelRows,
    counting: Array,
    columns: KernelColumns,
    terms: KernelTerms,
    scratch: tuple[Array, Array],
    out: Array,
) -> None:
    tile, strip = scratch
    for query in range(len(out)):
        for output in range(out.shape[1]):
            out[query, output] = terms.intercepts[output]
    for start in range(0, len(columns.ids), strip.shape[1]):
        stop = min(start + strip.shape[1], len(columns.ids))
        for group in range(0, len(out), TILE_QUERIES):
            picks = counting[group : min(group + TILE_QUERIES, len(out))]
            fill_values(form, queries, picks, columns, (start, stop), tile, strip)
            for segment in range(len(terms.outputs)):
                first, last = (
                    max(start, terms.starts[segment]),
                    min(stop, terms.starts[segment + 1]),
                )
                for line in range(len(terms.weights) if first < last else 0):
                    sums = _weigh(terms.weights[line, first:last], strip, first - start, len(picks))
                    for pick in range(len(picks)):
                        out[group + pick, terms.outputs[segment, line]] += sums[pick]


@kernel(inline=True)
def _weigh(weights: Array, strip: Array, offset: int, n_lines: int) -> tuple[float, ...]:
    """Return the products of the weights with six lines of the strip, or with the only one."""
    s0 = s1 = s2 = s3 = s4 = s5 = repeat(0.0, _LANES)
    width = strip.shape[1]
    for at in range(offset, offset + len(weights), _LANES):
        weight = load(weights, at - offset, _LANES)
        s0 = multiply_add(weight, load(strip, at, _LANES), s0)
        if n_lines > 1:
            s1 = multiply_add(weight, load(strip, width + at, _LANES), s1)
            s2 = multiply_add(weight, load(strip, 2 * width + at, _LANES), s2)
            s3 = multiply_add(weight, load(strip, 3 * width + at, _LANES), s3)
            s4 = multiply_add(weight, load(strip, 4 * width + at, _LANES), s4)
            s5 = multiply_add(weight, load(strip, 5 * width + at, _LANES), s5)
    return sum_lanes(s0), sum_lanes(s1), sum_lanes(s2), sum_lanes(s3), sum_lanes(s4), sum_lanes(s5)


@kernel
def tally(decisions: Array, breaks_ties: bool, scores: Array) -> None:
    """Count each class's wins; to break ties, add less than a third of a win for its margins."""
    n_classes = scores.shape[1]
    for row in range(len(scores)):
        for own in range(n_classes):
            wins, margin, pair = 0, 0.0, own - 1
            for earlier in range(own):
                wins, margin = wins + (decisions[row, pair] <= 0), margin - decisions[row, pair]
                pair += n_classes - earlier - 2
            for later in range(pair + 1, pair + n_classes - own):
                wins, margin = wins + (decisions[row, later] > 0), margin + decisions[row, later]
            scores[row, own] = wins + (margin / (3 * (abs(margin) + 1)) if breaks_ties else 0.0)
