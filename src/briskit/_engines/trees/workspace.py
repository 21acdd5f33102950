"""All that one thread needs to grow a tree. Kernels hold it by reference, as ``work``."""

from typing import Any, NamedTuple

import numpy as np

from briskit._engines.trees.forest import Forest, empty_forest
from briskit._engines.trees.problem import MEDIANS, UNLIMITED, Rules, Targets
from briskit._engines.trees.ranking import RankedColumns
from briskit._primitives.host import REGISTER_BYTES
from briskit._runtime.arrays import Array, aligned_empty

LANES = max(8, REGISTER_BYTES // 4)
"""Of 32-bit values. Arrays over a node's rows are padded to a whole number of these."""
WIDE_LANES = 8
"""Of 64-bit values."""
TINY_ROWS = 32
BATCH_TRIALS = 32
MOST_BUCKETS = 1024
MOST_TREES = 64
"""In one sample."""
TABLE_WIDTH = BATCH_TRIALS * TINY_ROWS + WIDE_LANES
RADIX_BITS = 11
NO_KEY = -2
TIE = 2.0**-36
"""Gains that differ by less than this share of the node's loss differ only by rounding."""

_KEPT_KEYS = 1 << 16
_CHUNK_VALUES = 1 << 19


def _record(integers: str, floats: str = "") -> np.dtype[Any]:
    fields = [(name, "i8") for name in integers.split()] + [(name, "f8") for name in floats.split()]
    return np.dtype(fields, align=True)


# A node that is yet to be grown: its stretch of the tree's rows, and the bounds on its value.
PENDING = _record("tree start stop depth seed", "lower upper")
# A split. ``order`` ranks those that tie, and ``pivot`` is midway between its sides' values.
CHOICE = _record("column variant order key trial", "gain pivot")
# One way to order a node's rows by one column, as keys from ``low`` to ``high``. With ``n_listed``,
# the keys are yet to be written: so many are listed as words, and the others are the zero's code.
# A ``common`` key, which most rows have, gets a bucket of its own in the screen.
TRIAL = _record(
    "column variant n_variants order offset low high missing_key scale shift n_buckets is_exact "
    "n_listed common common_bucket",
    "threshold bound",
)
# A tree's stretch of the rows, and the unit and sum of its weights.
ROOT = _record("start stop is_unweighted", "unit total_weight")
# The node in hand. Its targets are ``n_lines`` lines: one for each class that is present or else,
# with two classes or none, lines of ``amounts``. ``factor`` turns a gain into a share of ``loss``.
SUMMARY = _record(
    "size stride stamp seed by_class n_lines n_terms n_buckets is_tiny is_screened "
    "is_chained is_unweighted",
    "total_weight weight least_weight loss factor offset highest lowest spread lower upper",
)
# The scales of the screen's whole numbers for the node in hand.
SCALES = _record("total has_cell_loads", "slack least per_rise per_fall per_most unit guess")
# Progress through the node's columns.
CURSOR = _record(
    "n_drawn n_varying column variant n_variants overflow n_categories n_candidates first_link "
    "n_links"
)
# What the driver asks of a call, and what it is told. See ``grow``.
JOB = _record(
    "n_pending n_nodes n_members n_grown n_waiting n_leaves budget widest aside_low aside_high "
    "share n_shares is_decided"
)


class Sample(NamedTuple):
    """The rows and columns of a few trees. Threads that share it work on different rows."""

    roots: Array
    rows: Array
    weights: Array
    """Of every row of X, for one tree after another, divided by that tree's unit."""
    columns: Array
    """A row for each tree."""
    stamp: int
    """Added to a position among the rows, this tells it from any other sample's."""


class Work(NamedTuple):
    """The problem, the nodes grown in this call, and scratch."""

    columns: RankedColumns
    targets: Targets
    rules: Rules
    sample: Sample
    grown: Forest
    places: Array
    """For each grown node, its first row above its depth: sorted, they are in depth-first order."""
    neighbours: Array
    """For each grown node, the row and code on either side of its threshold."""
    job: Any
    pending: Array
    waiting: Array
    """In best-first growth, pairs of children whose parent may yet remain a leaf."""
    waiting_gains: Array
    waiting_parents: Array
    node: Any
    scales: Any
    cursor: Any
    best: Any
    trials: Array
    column_order: Array
    swaps: Array
    constant_spans: Array
    """For each column, a stretch of rows over which it was last found constant."""
    rows: Array
    positions: Array
    """Where each row of X is among ``rows``, if X is sparse."""
    chain_heads: Array
    """For each sparse column, its first link. Links are counted on from node to node."""
    chain_links: Array
    """For each of the node's entries, a word as ``keys`` lists it, and the next in its column."""
    weights: Array
    amounts: Array
    slots: Array
    line_slots: Array
    totals: Array
    centres: Array
    sums: Array
    keys: Array
    cells: Array
    loads: Array
    buckets: Array
    histogram: Array
    cell_loads: Array
    carries: Array
    bounds: Array
    words: Array
    digit_counts: Array
    terms: Array
    table: Array
    table_keys: Array
    table_trials: Array
    gains: Array
    pivots: Array
    category_sums: Array
    category_keys: Array
    categories: Array
    links: Array
    median_table: Array


def new_work(columns: RankedColumns, targets: Targets, rules: Rules, sample: Sample) -> Work:
    """Return a workspace for any sample whose trees have room for as many rows as these."""
    n_trees, n_columns = len(sample.roots), len(columns.layout)
    n_rows = len(sample.rows) // n_trees + 2 * LANES
    n_outputs, n_slots = targets.n_outputs, targets.n_slots
    n_categories = (
        int(columns.layout["missing_code"].max(initial=0, where=columns.is_categorical)) + 1
    )
    n_waiting = 0 if rules.max_leaves == UNLIMITED else min(rules.max_leaves, n_rows) + 1
    n_nodes = min(2 * n_rows * n_trees, max(64, _CHUNK_VALUES // (n_slots + 6)))
    n_medians = n_rows if targets.criterion == MEDIANS else 0
    n_members = (n_categories - 1) * 2 + n_nodes
    return Work(
        columns,
        targets,
        rules,
        sample,
        grown=empty_forest(n_nodes, n_slots, n_members, columns.is_categorical),
        places=np.empty(n_nodes, np.int64),
        neighbours=np.empty(4 * n_nodes, np.int32),
        job=np.zeros(1, JOB)[0],
        pending=np.empty(min(n_rows, rules.max_depth + 2) + MOST_TREES, PENDING),
        waiting=np.empty(4 * n_waiting, PENDING),
        waiting_gains=np.empty(n_waiting),
        waiting_parents=np.empty(n_waiting, np.int64),
        node=np.zeros(1, SUMMARY)[0],
        scales=np.zeros(1, SCALES)[0],
        cursor=np.zeros(1, CURSOR)[0],
        best=np.zeros(1, CHOICE)[0],
        trials=np.zeros(BATCH_TRIALS, TRIAL),
        column_order=np.empty(n_columns, np.int64),
        swaps=np.empty(n_columns, np.int64),
        constant_spans=np.zeros(2 * n_columns, np.int64),
        rows=np.empty(n_rows, np.uint32),
        positions=np.zeros(columns.n_rows * columns.is_sparse, np.uint32),
        chain_heads=np.zeros(n_columns * columns.is_sparse, np.int64),
        chain_links=np.empty(2 * len(columns.entry_rows), np.int64),
        weights=np.empty(n_rows),
        amounts=np.empty(n_rows * (1 if targets.is_classification else n_outputs)),
        slots=np.empty(n_rows * n_outputs * targets.is_classification, np.int32),
        line_slots=np.empty(n_slots, np.int64),
        totals=np.empty(n_slots),
        centres=np.empty(n_slots),
        sums=np.empty(4 * n_slots),
        keys=np.empty(n_rows + min(_KEPT_KEYS, n_rows * BATCH_TRIALS) + TABLE_WIDTH, np.int32),
        cells=np.empty(n_rows, np.int32),
        loads=np.empty(n_rows, np.int64),
        buckets=np.empty(n_rows, np.int32),
        histogram=np.zeros(max(2, n_slots) * min(MOST_BUCKETS, n_rows), np.int64),
        cell_loads=np.empty(max(2, n_slots), np.int64),
        carries=np.empty(n_slots, np.int32),
        bounds=np.empty(BATCH_TRIALS * MOST_BUCKETS, np.float32),
        words=np.empty(2 * n_rows, np.int64),
        digit_counts=np.empty(1 << RADIX_BITS, np.int32),
        terms=np.zeros((n_slots + 3) * TINY_ROWS),
        table=aligned_empty(((n_slots + 5) * TABLE_WIDTH,), np.float64),
        table_keys=aligned_empty((TABLE_WIDTH,), np.float64),
        table_trials=np.empty(TABLE_WIDTH, np.int32),
        gains=aligned_empty((TABLE_WIDTH,), np.float64),
        pivots=np.zeros(TABLE_WIDTH),
        category_sums=np.zeros(2 * n_categories),
        category_keys=np.empty(n_categories, np.int32),
        categories=np.empty(n_categories + 1, np.int64),
        links=np.empty((2 + n_outputs) * n_medians, np.int32),
        median_table=np.empty((3 + 2 * n_outputs) * n_medians),
    )
