"""The totals of all pairs of rows, each computed once, for fits that would ask for them often."""

import numpy as np

from briskit._engines.svm.space import Space
from briskit._engines.svm.values import (
    IDENTITY,
    RUN,
    KernelColumns,
    KernelForm,
    KernelRows,
    fill_values,
)
from briskit._primitives.tiles import TILE_QUERIES
from briskit._runtime.arrays import Array, aligned_empty
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks

_BAND_ROWS = 3 * max(RUN, 32)
_MOST_CACHE_SHARE = 0.8
_USUAL_FETCHES = 0.9  # of each row of a problem, counting their lower speed
_ENTRY_COST, _LOOK_UP_COST = 1.0, 0.5


def table_pays(space: Space, counts: Array, n_kernels: int, cache_values: int) -> bool:
    """Return whether to tabulate rows with these class counts, for that many kernels."""
    n_entries = float(counts.sum()) ** 2
    if space.is_table or n_entries > _MOST_CACHE_SHARE * cache_values:
        return False
    n_wanted = (
        n_kernels * _USUAL_FETCHES * (n_entries + max(0, len(counts) - 2) * (counts @ counts))
    )
    cost = space.total_cost()
    return bool(n_wanted * (cost - _LOOK_UP_COST) > n_entries * (cost / 2 + _ENTRY_COST))


def tabulate(space: Space, form: KernelForm, ids: Array) -> Array:
    """Return the totals between the given rows, in lines that are padded to whole runs."""
    columns, plain = space.columns(ids), form._replace(link=IDENTITY)
    totals = aligned_empty((len(columns.ids), len(columns.ids)), np.float64)

    def fill(band: slice) -> None:
        scratch = space.borrow_scratch()
        _fill_band(plain, space.rows, columns, band.start, band.stop, scratch, totals)
        space.return_scratch(scratch)

    seconds = totals.size * (space.total_cost() / 2 + _ENTRY_COST) * 1e-9
    run_tasks(fill, blocks(len(totals), _BAND_ROWS), seconds=seconds)
    return totals


@kernel
def _fill_band(
    form: KernelForm,
    rows: KernelRows,
    columns: KernelColumns,
    first: int,
    last: int,
    scratch: tuple[Array, Array],
    totals: Array,
) -> None:
    """Fill some rows from the diagonal on, and mirror them below it."""
    tile, strip = scratch
    for start in range(first, len(totals), strip.shape[1]):
        stop = min(start + strip.shape[1], len(totals))
        for group in range(first, last, TILE_QUERIES):
            picks = columns.ids[group : min(group + TILE_QUERIES, last)]
            fill_values(form, rows, picks, columns, (start, stop), tile, strip)
            for line in range(len(picks)):
                target = totals[group + line, start:stop]
                for at in range(len(target)):
                    target[at] = strip[line, at]
        for column in range(max(start, last), stop):
            target, source = totals[column, first:last], totals[first:last, column]
            for at in range(len(target)):
                target[at] = source[at]
