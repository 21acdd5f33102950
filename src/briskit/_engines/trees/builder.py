"""Drives the grower: over the trees of a forest or, within one tree, over columns and subtrees."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.trees.forest import N_NODE_ARRAYS, Forest, link_forest, take_nodes
from briskit._engines.trees.grow import grow
from briskit._engines.trees.problem import UNLIMITED, Rules, Targets
from briskit._engines.trees.ranking import RankedColumns
from briskit._engines.trees.workspace import MOST_TREES, TIE, Sample, Work, new_work
from briskit._runtime.arrays import Array
from briskit._runtime.threads import check_cancelled, run_tasks, thread_count

# Work is counted in keys read, and each takes about this long if it is screened.
_SECONDS_PER_KEY = 2e-9
_UNSCREENED_COST = 8
_KEYS_PER_CALL = 1 << 25
_KEYS_WORTH_SHARING = 1 << 18
_KEYS_WORTH_A_TASK = 1 << 12
_SUBTREES_PER_THREAD = 4
_SECONDS_PER_SAMPLE = 2e-3


class _Chunk(NamedTuple):
    """The nodes of one call: Forest's arrays up to the members, and the nodes' places."""

    arrays: list[Array]
    places: Array


class Builder:
    """Grows any number of trees for one problem, from any threads."""

    def __init__(self, columns: RankedColumns, targets: Targets, rules: Rules) -> None:
        self._problem = columns, targets, rules
        self._rules, self._is_categorical = rules, columns.is_categorical
        self._cost = 1 if targets.is_screened else _UNSCREENED_COST * targets.n_outputs
        self._idle: list[Work] = []
        self._stamps = count(1 << 32, 1 << 32)

    def __reduce__(self) -> tuple[Any, ...]:
        return Builder, self._problem

    def seconds(self, n_rows: int) -> float:
        """Return a rough time for one tree on one thread."""
        depth = min(self._rules.max_depth, n_rows.bit_length())
        return n_rows * depth * (self._rules.max_columns + 3) * self._cost * _SECONDS_PER_KEY

    def trees_per_sample(self, n_rows: int) -> int:
        """Return how many trees to grow at once, so that small ones spend little time in Python."""
        if self._rules.max_leaves < UNLIMITED:
            return 1
        seconds = self.seconds(n_rows) + self._problem[0].n_rows * _SECONDS_PER_KEY
        return max(1, min(MOST_TREES, int(_SECONDS_PER_SAMPLE / seconds)))

    def grow(self, sample: Sample, seeds: Sequence[int]) -> Forest:
        """Grow the trees of a sample, whose rows it reorders."""
        sample = sample._replace(stamp=next(self._stamps))
        spans = enumerate(zip(sample.roots.tolist(), seeds, strict=True))
        roots = [(tree, *root[:2], 0, seed, -np.inf, np.inf) for tree, (root, seed) in spans]
        with self._workspace(sample) as work:
            aside = self._sizes_to_set_aside(_size(roots[0])) if len(roots) == 1 else None
            chunks, subtrees = self._grow_from(work, roots, aside)
            held = work.waiting_parents[: work.job["n_waiting"]].copy()
            if len(chunks) == 1 and not subtrees and self._rules.max_leaves == UNLIMITED:
                return link_forest(chunks[0].arrays, self._is_categorical)
        if self._rules.max_leaves < UNLIMITED:
            return self._join_best_first(chunks, held)
        subtrees.sort(key=_size, reverse=True)
        for more in run_tasks(lambda top: self._grow_subtree(sample, top), subtrees, seconds=1.0):
            chunks += more
        chunks.sort(key=lambda chunk: chunk.places[0])
        return self._join(chunks)

    @contextmanager
    def _workspace(self, sample: Sample) -> Iterator[Work]:
        try:
            work = self._idle.pop()._replace(sample=sample)
        except IndexError:
            work = new_work(*self._problem, sample)
        yield work
        self._idle.append(work)

    def _rows_for(self, n_keys: int) -> int:
        return n_keys // (self._rules.max_columns * self._cost)

    def _sizes_to_set_aside(self, size: int) -> tuple[int, int] | None:
        """Return the sizes of the subtrees to share out, or None if one thread grows the tree."""
        if self.seconds(size) < 2e-3 or (n_threads := thread_count()) == 1:
            return None
        if self._rules.max_leaves < UNLIMITED:
            return 0, 0
        return self._rows_for(_KEYS_WORTH_A_TASK), size // (_SUBTREES_PER_THREAD * n_threads)

    def _grow_subtree(self, sample: Sample, top: tuple[Any, ...]) -> list[_Chunk]:
        with self._workspace(sample) as work:
            return self._grow_from(work, [top], None)[0]

    def _grow_from(
        self, work: Work, tops: list[tuple[Any, ...]], aside: tuple[int, int] | None
    ) -> tuple[list[_Chunk], list[tuple[Any, ...]]]:
        """Return the chunks that were grown below nodes, and the subtrees that were set aside."""
        job, chunks, subtrees = work.job, [], []
        low, high = aside or (0, 0)
        widest = max(1, self._rows_for(_KEYS_WORTH_SHARING if aside else _KEYS_PER_CALL))
        budget = _KEYS_PER_CALL // self._cost
        job.setfield((len(tops), 0, 0, 0, 0, 1, budget, widest, low, high, 0, 0, 0), job.dtype)
        work.pending[: len(tops)] = tops[::-1]
        while job["n_pending"]:
            check_cancelled()
            pending = work.pending[job["n_pending"] - 1].item()
            size = _size(pending)
            if low < size <= high:
                subtrees.append(pending)
                job["n_pending"] -= 1
                continue
            if size > widest:
                self._search_in_shares(work, pending)
            grow(work)
            chunks.append(_copy_chunk(work))
        return chunks, subtrees

    def _search_in_shares(self, work: Work, pending: tuple[Any, ...]) -> None:
        """Decide the next node's split in several calls, each for a share of its columns."""

        def search(share: int) -> Any:
            if share == 0:
                return _search_share(work, share, n_shares)
            with self._workspace(work.sample) as helper:
                helper.pending[0], helper.job["n_pending"], helper.job["is_decided"] = pending, 1, 0
                return _search_share(helper, share, n_shares)

        n_keys = _size(pending) * self._rules.max_columns * self._cost
        n_threads = thread_count()
        n_shares = min(
            self._rules.max_columns, n_threads * -(-n_keys // (_KEYS_PER_CALL * n_threads))
        )
        choices = run_tasks(search, range(n_shares), seconds=n_keys * _SECONDS_PER_KEY)
        top = max(choice["gain"] for choice in choices)
        if top >= 0:  # or else every drawn column may be constant, and the draw must go on
            tied = (choice for choice in choices if choice["gain"] >= top - TIE)
            work.best.setfield(min(tied, key=lambda choice: choice["order"]), work.best.dtype)
            work.best["trial"], work.job["is_decided"] = -1, 1

    def _join(self, chunks: list[_Chunk]) -> Forest:
        return link_forest(_concatenate(chunks), self._is_categorical)

    def _join_best_first(self, chunks: list[_Chunk], held: Array) -> Forest:
        """Put the nodes in depth-first order, with the splits that were never released undone."""
        places = np.concatenate([chunk.places for chunk in chunks])
        unordered = Forest._make([*_concatenate(chunks), places, places, self._is_categorical])
        is_split = np.ones(len(places), bool)
        is_split[held] = False
        return take_nodes(unordered, places.argsort(), is_split)


def _size(pending: tuple[Any, ...]) -> int:
    return pending[2] - pending[1]


def _search_share(work: Work, share: int, n_shares: int) -> Any:
    work.job["share"], work.job["n_shares"] = share, n_shares
    grow(work)
    work.job["n_shares"] = 0
    return work.best.copy()


def _copy_chunk(work: Work) -> _Chunk:
    n_nodes, grown = work.job["n_nodes"], work.grown
    nodes = grown.nodes[:n_nodes].view(np.uint8).copy().view(grown.nodes.dtype)
    arrays = [nodes, *(array[:n_nodes].copy() for array in grown[1:N_NODE_ARRAYS])]
    n_places = n_nodes if len(work.waiting) else 1
    return _Chunk(
        [*arrays, grown.members[: work.job["n_members"]].copy()], work.places[:n_places].copy()
    )


def _concatenate(chunks: list[_Chunk]) -> list[Array]:
    """Join the chunks' arrays, freeing each kind before the next is joined."""
    joined = []
    while chunks[0].arrays:
        parts = [chunk.arrays.pop(0) for chunk in chunks]
        joined.append(np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype))
    return joined
