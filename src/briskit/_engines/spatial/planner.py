"""The choice of route for dense rows. All give the same answer, so only time is at stake.

How well a tree prunes, and how many bits a screen needs, depend on the data far more than on its
shape. So each is tried on a sample, once the queries asked so far would repay the trial. Trials
count work instead of timing it, which keeps the choice repeatable.
"""

import math
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from briskit._engines.spatial.codes import Frame, find_frame
from briskit._engines.spatial.codings import FloatCoding, IntegerCoding
from briskit._engines.spatial.reducers import Collector
from briskit._engines.spatial.rows import Rows
from briskit._engines.spatial.scan import scan_all
from briskit._engines.spatial.screen import Screen
from briskit._engines.spatial.select import select_from_blocks
from briskit._engines.spatial.spaces import DenseSpace
from briskit._engines.spatial.tree_build import LEAF_ROWS
from briskit._engines.spatial.tree_search import Tree
from briskit._primitives.host import REGISTER_BYTES
from briskit._primitives.integer_dot import HAS_BYTE_DOT, HAS_NARROW_DOT
from briskit._primitives.tiles import PANEL_BYTES, TILE_QUERIES
from briskit._runtime.threads import blocks, run_tasks

_NANOSECOND = 1e-9
_CALL_SECONDS = 30e-6  # what a screen or a tree costs in Python, for each call
_TRIAL_SECONDS = 200e-6
_TRIAL_ROWS = 2048
_MOST_TILED_VALUES = 1 << 21  # the tiles need a float64 copy of the rows
_TRIAL_QUERIES = 2 * TILE_QUERIES
_BYTES_FROM_COLUMNS = 48
_LARGEST_SCREENED_P = 64  # higher powers leave float32's range at once
_ALWAYS_TREE_COLUMNS = 4


class _Plan(NamedTuple):
    search: Callable[[Rows, Collector, float], int]
    seconds_per_query: float
    holds_until: float
    """The number of queries asked in all at which to plan again."""


class Planner:
    """Builds the routes of one space as they come to pay, and sends queries down the best.

    Threads may share a planner: at worst, two of them build the same route.
    """

    def __init__(self, space: DenseSpace, algorithm: str) -> None:
        self._space, self._algorithm = space, algorithm
        self._formula = space.metric.formula
        self._norm = self._formula.embedding()
        self._asked = 0
        self._plans: dict[int, _Plan] = {}
        self._screens: dict[int, Screen] = {}
        self._tried_bits: dict[int, tuple[int, float]] = {}
        self._scan_seconds = (
            space.n_rows * (2 + space.n_columns / 5) * self._formula.cost * _NANOSECOND
        )

    def search(self, queries: Rows, collector: Collector) -> None:
        """Offer each query its neighbours."""
        n_queries = len(queries.sizes)
        if self._algorithm in ("auto", "brute") and n_queries * self._scan_seconds < _CALL_SECONDS:
            self._scan(queries, collector, self._scan_seconds)
            return
        self._asked += n_queries
        plan = self._plans.get(collector.k)
        if plan is None or self._asked >= plan.holds_until:
            plan = self._plans[collector.k] = self._plan(queries, collector)
        plan.search(queries, collector, plan.seconds_per_query)

    def every_route(self) -> list[Callable[[Rows, Collector, float], int]]:
        """Return each route that a plan could take, built."""
        screens = (self._screen(self._space.rows, bits) for bits in self._ladder())
        return [self._scan, self._tile, self._tree.search, *(screen.search for screen in screens)]

    def _plan(self, queries: Rows, collector: Collector) -> _Plan:
        picks = slice(None, None, -(-len(queries.sizes) // _TRIAL_QUERIES))
        trial = _Trial(queries.take(picks), lambda: collector.subset(picks), collector.k)
        # Among many columns a tree can be ten times slower, so one that is asked for is tried too.
        is_narrow = self._space.n_columns <= 2 * _ALWAYS_TREE_COLUMNS
        if self._algorithm in ("kd_tree", "ball_tree") and is_narrow:
            return self._tree_plan(trial)
        brute = self._brute_plan(trial)
        if self._algorithm == "brute" or not self._tree_may_pay(trial, brute):
            return brute
        tree = self._tree_plan(trial)
        return tree if tree.seconds_per_query < brute.seconds_per_query else brute

    def _brute_plan(self, trial: "_Trial") -> _Plan:
        n_rows, n_columns = self._space.n_rows, self._space.n_columns
        again = 4 * self._asked
        encoding_seconds = _TRIAL_SECONDS + (n_rows / 2 + 300) * (n_columns + 4) * _NANOSECOND
        exact, setup_seconds = self._exact_plan(trial, again)
        exact_seconds = setup_seconds + self._asked * exact.seconds_per_query
        screening = encoding_seconds + self._asked * self._screen_seconds(8, trial.k)
        if exact_seconds < screening or self._norm.p > _LARGEST_SCREENED_P:
            return exact
        bits, wasted = self._tried_bits.get(trial.k, (self._ladder()[-1], 0.0))
        if trial.k not in self._tried_bits and self._norm.p == 2:
            bits = 16
            if self._asked * self._screen_seconds(bits, trial.k) > 12 * _TRIAL_SECONDS:
                bits, wasted = self._tried_bits[trial.k] = self._fewest_bits(trial)
        seconds = self._screen_seconds(bits, trial.k) + wasted
        if exact.seconds_per_query < seconds:
            return exact
        if bits not in self._screens:
            self._screens[bits] = self._screen(self._space.rows, bits)
        return _Plan(self._screens[bits].search, seconds, again)

    def _exact_plan(self, trial: "_Trial", holds_until: float) -> tuple[_Plan, float]:
        """Return the quicker way to measure every pair, and the time that it takes to set up."""
        space, k = self._space, trial.k
        n_values = space.n_rows * space.n_columns
        keeping = k * (1 + math.log(space.n_rows / max(k, 1))) * min(15 + k / 12, 30) * _NANOSECOND
        by_scan = self._scan_seconds + keeping
        by_tiles = 0.7 * space.seconds_per_query + 250 * _NANOSECOND + keeping
        setup_seconds = _CALL_SECONDS + n_values * 0.3 * _NANOSECOND
        suits_tiles = n_values <= _MOST_TILED_VALUES and len(trial.queries.sizes) >= TILE_QUERIES
        if suits_tiles and setup_seconds < self._asked * (by_scan - by_tiles):
            return _Plan(self._tile, by_tiles, holds_until), setup_seconds
        return _Plan(self._scan, by_scan, holds_until), 0.0

    def _ladder(self) -> list[int]:
        if self._norm.p != 2:
            return [32]
        if HAS_NARROW_DOT and self._space.n_columns >= _BYTES_FROM_COLUMNS:
            return [8 if HAS_BYTE_DOT else 7, 16, 32]
        return [16, 32]

    def _fewest_bits(self, trial: "_Trial") -> tuple[int, float]:
        """Return the first coding that is sharp enough, and the time that it wastes on a query."""
        n_sampled = len(self._sample.sizes)
        for bits, more_bits in pairwise([*self._ladder(), 32]):
            measured = trial.run(self._screen(self._sample, bits).search)
            wasted = 2 * self._scan_seconds * max(measured - trial.found, 0) / n_sampled
            if wasted < self._screen_seconds(more_bits, 0) - self._screen_seconds(bits, 0):
                break
        if trial.k == 0:  # what lies within a radius is measured too
            wasted += 4 * self._scan_seconds * trial.found / n_sampled
        return bits, wasted

    def _screen(self, rows: Rows, bits: int) -> Screen:
        n_columns = self._space.n_columns
        coding = (
            FloatCoding(self._norm, n_columns) if bits == 32 else IntegerCoding(bits, n_columns)
        )
        return Screen(self._formula, rows, self._frame, coding)

    def _screen_seconds(self, bits: int, k: int) -> float:
        n_rows, n_columns = self._space.n_rows, self._space.n_columns
        per_column = 4 * self._norm.cost if bits == 32 else bits / 16
        per_row = (n_columns * per_column + 12) * 1.2 / PANEL_BYTES
        return (n_rows * per_row + 400 + k * (100 + n_columns / 3)) * _NANOSECOND

    def _tree_may_pay(self, trial: "_Trial", brute: _Plan) -> bool:
        if "_tree" in vars(self):
            return True
        n_rows, n_columns = self._space.n_rows, self._space.n_columns
        growing = _TRIAL_SECONDS + n_rows * (2 * math.log2(n_rows) + 3 * n_columns) * _NANOSECOND
        at_stake = self._asked * brute.seconds_per_query - growing
        if n_columns <= _ALWAYS_TREE_COLUMNS or at_stake <= 0:
            return at_stake > 0
        n_sampled = len(self._sample.sizes)
        if at_stake < 10 * (_TRIAL_SECONDS + n_sampled * n_columns * 5 * _NANOSECOND):
            return n_columns <= 2 * _ALWAYS_TREE_COLUMNS and at_stake > growing
        sample_tree = Tree(
            self._formula, self._sample, self._space.metric.by_direction, balls=False
        )
        visits = trial.run(sample_tree.search)
        # A tree that visits a share s of a sample's leaves visits about n^s as the rows grow.
        share = min(visits * LEAF_ROWS / 2 / n_sampled, 1)
        visits *= (n_rows / n_sampled) ** share
        return self._asked * self._tree_seconds(visits, trial.k) < at_stake

    def _tree_plan(self, trial: "_Trial") -> _Plan:
        visits = trial.run(self._tree.search)
        return _Plan(self._tree.search, self._tree_seconds(visits, trial.k), 4 * self._asked)

    def _tree_seconds(self, visits: float, k: int) -> float:
        per_column = 2 + 128 / REGISTER_BYTES * self._norm.cost
        per_visit = 20 + self._space.n_columns * per_column
        return (visits * per_visit + 30 * k) * _NANOSECOND

    def _scan(self, queries: Rows, collector: Collector, seconds_per_query: float) -> int:
        def scan(block: slice) -> int:
            own, rows = queries.take(block), self._space.rows
            return collector.collect(block, lambda kept: scan_all(self._formula, rows, own, kept))

        n_queries = len(queries.sizes)
        cuts = blocks(n_queries, int(_TRIAL_SECONDS / seconds_per_query))
        return sum(run_tasks(scan, cuts, seconds=n_queries * seconds_per_query))

    def _tile(self, queries: Rows, collector: Collector, seconds_per_query: float) -> int:
        _ = self._space.blocks  # laid out once, before the threads ask
        select_from_blocks(self._space, queries, len(queries.sizes), collector)
        return len(queries.sizes) * self._space.n_rows

    @cached_property
    def _sample(self) -> Rows:
        n_rows = self._space.n_rows
        return self._space.rows.take(
            slice(None, None, max(n_rows // (_TRIAL_ROWS + n_rows // 64), 1))
        )

    @cached_property
    def _frame(self) -> Frame:
        return find_frame(self._space.rows, self._space.metric.by_direction)

    @cached_property
    def _tree(self) -> Tree:
        by_direction, balls = self._space.metric.by_direction, self._algorithm == "ball_tree"
        return Tree(self._formula, self._space.rows, by_direction, balls=balls)


class _Trial:
    """A few of the queries at hand, whose answers are thrown away."""

    def __init__(self, queries: Rows, make_collector: Callable[[], Collector], k: int) -> None:
        self.queries, self._make_collector, self.k = queries, make_collector, k
        self.found = 0.0

    def run(self, search: Callable[[Rows, Collector, float], int]) -> float:
        """Return the work for each query."""
        collector = self._make_collector()
        work = search(self.queries, collector, _NANOSECOND)
        self.found = collector.n_found / len(self.queries.sizes)
        return work / len(self.queries.sizes)
