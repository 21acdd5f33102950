"""The search for a node's best split, over a random choice of columns."""

from typing import Any

from briskit._engines.trees.entries import has_no_entries, prepare_entries
from briskit._engines.trees.gains import choose, counts_rows
from briskit._engines.trees.keys import load_keys
from briskit._engines.trees.problem import MEDIANS
from briskit._engines.trees.screen import (
    MOST_SCREENED_ROWS,
    SPENT,
    screen_trial,
    take_window,
)
from briskit._engines.trees.sweep import compare_pairs, list_terms, sweep_window
from briskit._engines.trees.workspace import BATCH_TRIALS, TIE, TINY_ROWS
from briskit._primitives.random import child_seed, random_below
from briskit._runtime.compiler import as_index, kernel

_FEW_LISTED = 8
_ROWS_PER_LISTED = 24  # passing over so many rows costs as much as sorting one
_KEPT_STRIDE = 1 << 13


@kernel(inline=True)
def find_split(work: Any) -> None:
    """Leave the best split in ``best``, or a negative gain if there is none."""
    node, cursor, best, targets = work.node, work.cursor, work.best, work.targets
    is_medians = targets.criterion == MEDIANS
    node.n_terms = 1 + (3 if is_medians else node.n_lines) + counts_rows(work)
    is_sparse = work.columns.is_sparse
    # Pairs of rows repay their cost sooner where most rows can be cut at.
    is_small = node.size <= (TINY_ROWS // 2 if is_sparse or work.rules.is_random else TINY_ROWS)
    node.is_tiny = is_small and not is_medians and not len(work.rules.directions)
    node.is_screened = targets.is_screened and node.size < MOST_SCREENED_ROWS
    node.n_buckets = 0
    if node.is_tiny:
        list_terms(work)
    if is_sparse:
        prepare_entries(work)
    cursor.n_drawn = cursor.n_varying = cursor.variant = cursor.n_variants = 0
    best.gain = -1
    # Any column parts two rows perfectly, and no later one can beat a perfect split.
    while best.gain < 1 - TIE and _wants_trial(work):
        n_trials = _load_batch(work, 1 if node.size == 2 else BATCH_TRIALS)
        if node.is_tiny:
            compare_pairs(work, n_trials)
        if cursor.n_candidates:
            choose(work)
        if node.n_buckets:
            _refine(work, n_trials)
    order, swaps = work.column_order, work.swaps
    for n in range(cursor.n_drawn - 1, -1, -1):
        order[n], order[swaps[n]] = order[swaps[n]], order[n]


@kernel(inline=True)
def _wants_trial(work: Any) -> bool:
    """Constant columns count among those drawn, but the draw goes on until one varies."""
    cursor = work.cursor
    wants_column = cursor.n_drawn < work.rules.max_columns or cursor.n_varying == 0
    has_column = cursor.n_drawn < work.sample.columns.shape[1]
    return cursor.variant < cursor.n_variants or (wants_column and has_column)


@kernel(inline=True)
def _load_batch(work: Any, most_trials: int) -> int:
    """Load the next trials, screen or sweep each, and return their number."""
    node, cursor, spans = work.node, work.cursor, work.constant_spans
    may_list = as_index(not node.is_tiny and work.targets.criterion != MEDIANS)
    n_trials, work.best.trial = as_index(0), -1
    while n_trials < most_trials and _wants_trial(work):
        if cursor.variant >= cursor.n_variants and not _draw_column(work):
            continue
        trial, column = work.trials[n_trials], cursor.column
        trial.column, trial.variant = column, cursor.variant
        trial.order = cursor.n_drawn << 32 | cursor.variant
        trial.offset = _room_for_keys(work, n_trials)
        load_keys(work, trial, may_list)
        cursor.variant, cursor.n_variants = cursor.variant + 1, trial.n_variants
        if trial.n_variants == 0:
            spans[2 * column], spans[2 * column + 1] = node.stamp, node.stamp + node.size
            continue
        cursor.n_varying += 1
        if _repays_screening(work, trial):
            screen_trial(work, n_trials)
            trial.bound = min(trial.bound, 2.0)
        elif not node.is_tiny:
            trial.bound = SPENT
            sweep_window(work, n_trials, trial.low, trial.high)
        n_trials += 1
    return n_trials


@kernel(inline=True)
def _repays_screening(work: Any, trial: Any) -> bool:
    """Return False if two keys or a few entries leave so few cuts that they are as soon rated."""
    node, directions = work.node, work.rules.directions
    has_few_cuts = trial.high - trial.low == 1 or 0 < trial.n_listed <= _FEW_LISTED
    is_monotonic = len(directions) > 0 and directions[trial.column] != 0
    return node.is_screened and not (node.is_tiny or has_few_cuts or is_monotonic)


@kernel(inline=True)
def _draw_column(work: Any) -> bool:
    """Draw a column. Return whether it is this thread's, and not known to be constant."""
    node, cursor, order, spans = work.node, work.cursor, work.column_order, work.constant_spans
    n, job = cursor.n_drawn, work.job
    other = n + random_below(
        child_seed(node.seed, as_index(-1)), n, work.sample.columns.shape[1] - n
    )
    column = order[other]
    order[other], order[n], work.swaps[n] = order[n], column, other
    cursor.n_drawn, cursor.column, cursor.variant, cursor.n_variants = n + 1, column, 0, 0
    if job.n_shares and n % job.n_shares != job.share:
        cursor.n_varying += 1
        return False
    if has_no_entries(work, column):
        return False
    return not (spans[2 * column] <= node.stamp and node.stamp + node.size <= spans[2 * column + 1])


@kernel(inline=True)
def _room_for_keys(work: Any, number: int) -> int:
    """Return where a trial's keys go. Those with no room of their own take turns at the start."""
    stride = work.node.stride
    if stride <= _KEPT_STRIDE and (number + 2) * stride <= len(work.keys):
        return (number + 1) * stride
    work.cursor.overflow = number
    return 0


@kernel(inline=True)
def restore_keys(work: Any, number: int) -> None:
    """Load a trial's keys again, if they were only listed or another's have taken their place."""
    trial, cursor = work.trials[number], work.cursor
    if trial.n_listed or (trial.offset == 0 and cursor.overflow != number):
        cursor.overflow = cursor.overflow if trial.offset else number
        load_keys(work, trial, as_index(False))


@kernel(inline=True)
def _refine(work: Any, n_trials: int) -> None:
    """Sweep windows, the most promising first, until no bound beats the best gain."""
    trials, scales = work.trials, work.scales
    while n_trials:
        number = as_index(0)
        for other in range(1, n_trials):
            number = other if trials[other].bound > trials[number].bound else number
        trial, floor = trials[number], max(work.best.gain - TIE, 0.0)
        if trial.bound < floor:
            break
        if trial.bound < scales.guess:  # the guess broke a rule
            scales.guess = trial.bound * 0.7
        if 0 < trial.n_listed * _ROWS_PER_LISTED < work.node.size:
            load_keys(work, trial, as_index(True))
            low, high, trial.bound = trial.low, trial.high, SPENT
        else:
            low, high = take_window(work, number, max(floor, scales.guess))
            restore_keys(work, number)
        sweep_window(work, number, low, high)
        choose(work)
