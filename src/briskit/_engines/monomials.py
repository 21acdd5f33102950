"""Products of columns, by degree and then in lexicographic order.

Each product is an earlier one, its prefix, times a last column. Those with one prefix are
neighbours and take consecutive last columns, so they are one vector operation.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.layout import BLOCK_VALUES, float_type
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks

_MOST_CACHED_TERMS = 1 << 16
_SHORTEST_RUN = 12  # below this, starting a vector loop costs more than it saves
_GROUP_VALUES = 2048
_TILE_ROWS = 1024


class Terms(NamedTuple):
    """Which products to form."""

    n_columns: int
    degrees: range
    """From 1 up; the constant term is ``bias``."""
    distinct: bool
    """No column appears twice in a product."""
    bias: bool
    size: int
    full_size: int
    """The size with the lower degrees, which a dense expansion forms on its way."""


def choose_terms(n_columns: int, lowest: int, highest: int, distinct: bool, bias: bool) -> Terms:
    """Return the products whose degree is from ``lowest`` to ``highest``."""
    degrees = range(max(lowest, 1), (min(highest, n_columns) if distinct else highest) + 1)
    degrees = degrees or range(1, 1)
    sizes = [
        math.comb(n_columns if distinct else n_columns + d - 1, d) for d in range(degrees.stop)
    ]
    size = bias + sum(sizes[degrees.start :])
    return Terms(n_columns, degrees, distinct, bias, size, bias + sum(sizes[1:]))


def expand(X: Array, terms: Terms, by_column: bool) -> Array:
    """Return the products of a dense matrix, in Fortran order if ``by_column``."""
    dtype, n_terms, n_full = float_type(X), terms.size, terms.full_size
    prefixes, lasts = (_cached_plan if n_full <= _MOST_CACHED_TERMS else _plan)(terms)
    order: Any = "F" if by_column else "C"

    def fill(source: Array, start: int, target: Array) -> None:
        if by_column:
            _fill_columns(frozen(source.T, dtype), prefixes, lasts, terms.bias, start, target.T)
        else:
            _fill_rows(frozen(source, dtype), prefixes, lasts, terms.bias, start, target)

    def fill_block(rows: slice) -> None:
        if n_full == n_terms:
            return fill(X[rows], rows.start, out)
        every = np.empty((rows.stop - rows.start, n_full), dtype, order)
        fill(X[rows], 0, every)
        out[rows, : terms.bias] = 1
        out[rows, terms.bias :] = every[:, n_full - n_terms + terms.bias :]

    out = np.empty((len(X), n_terms), dtype, order)
    if not n_terms:
        return out
    if n_full == n_terms and out.size <= BLOCK_VALUES:
        fill(X, 0, out)
    else:
        height = max(BLOCK_VALUES // n_full, _TILE_ROWS if by_column and n_full == n_terms else 1)
        run_tasks(fill_block, blocks(len(X), height), seconds=len(X) * n_full * 5e-10)
    return out


def list_powers(terms: Terms) -> Array:
    """Return the exponent of each column in each product."""
    prefixes, lasts = (array.astype(np.intp) for array in _plan(terms))
    first_plain, first_product = int(terms.bias), terms.bias + terms.n_columns
    powers = np.zeros((terms.size, terms.n_columns), np.int64)
    rows = np.arange(first_plain, terms.size)
    factors = rows + (terms.full_size - terms.size)
    while len(rows):  # take off one last column at a time
        powers[rows, lasts[factors]] += 1
        has_prefix = factors >= first_product
        rows, factors = rows[has_prefix], prefixes[factors[has_prefix]]
    return powers


def _plan(terms: Terms) -> tuple[Array, Array]:
    """Return each product's prefix, by position, and last column, with the lower degrees."""
    p = terms.n_columns
    prefixes = [np.zeros(terms.bias + (p if terms.degrees else 0), np.intp)]
    lasts = [np.r_[np.zeros(int(terms.bias), np.intp), np.arange(p if terms.degrees else 0)]]
    level, start = lasts[0][int(terms.bias) :], int(terms.bias)
    for _ in range(2, terms.degrees.stop):
        lengths = p - level - terms.distinct
        prefixes.append(np.repeat(np.arange(start, start + len(level)), lengths))
        start += len(level)
        level = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - p, lengths)
        lasts.append(level)
    return frozen(np.concatenate(prefixes), np.uintp), frozen(np.concatenate(lasts), np.uintp)


_cached_plan = lru_cache(maxsize=16)(_plan)


@kernel
def _fill_rows(X: Array, prefixes: Array, lasts: Array, bias: bool, start: int, out: Array) -> None:
    p, n_terms = X.shape[1], out.shape[1]
    n_plain = min(bias + p, n_terms)
    # Short runs go down a few rows at a time, while those stay in the nearest cache.
    height = max(1, _GROUP_VALUES // n_terms)
    for top in range(0, len(X), height):
        rows, products = X[top : top + height], out[start + top :]
        for i in range(len(rows)):
            products[i, 0] = 1
            for j in range(n_plain - bias):
                products[i, np.uintp(bias + j)] = rows[i, j]
        k = n_plain
        while k < n_terms:
            at, prefix, first = np.uintp(k), prefixes[k], lasts[k]
            length = p - np.intp(first)
            if length < _SHORTEST_RUN:
                length = np.intp(1)
                for i in range(len(rows)):
                    products[i, at] = products[i, prefix] * rows[i, first]
            else:
                for i in range(len(rows)):
                    factor = products[i, prefix]
                    for j in range(length):
                        products[i, at + np.uintp(j)] = factor * rows[i, first + np.uintp(j)]
            k += length


@kernel
def _fill_columns(
    columns: Array, prefixes: Array, lasts: Array, bias: bool, start: int, out: Array
) -> None:
    height = columns.shape[1]
    for k in range(len(out)):
        values, product = columns[lasts[k]], out[k, start : start + height]
        if k < bias + len(columns):
            for i in range(height):
                product[i] = 1 if k < bias else values[i]
        else:
            prefix = out[prefixes[k], start : start + height]
            for i in range(height):
                product[i] = prefix[i] * values[i]


def count_entries(matrix: Any, terms: Terms) -> Array:
    """Return how many products each row of a CSR matrix stores."""
    lengths = np.diff(matrix.indptr)
    counts = _count_table(terms._replace(n_columns=int(lengths.max())))
    return (counts[terms.degrees.start :].sum(axis=0) + terms.bias)[lengths]


def expand_sparse(matrix: Any, terms: Terms, lengths: Array) -> tuple[Array, Array, Array]:
    """Return the CSR arrays of the products of a canonical CSR matrix, given count_entries."""
    n_entries = int(lengths.sum())
    is_long = max(n_entries, terms.size, len(lengths)) > np.iinfo(np.int32).max
    starts = np.zeros(len(lengths) + 1, np.int64 if is_long else np.int32)
    np.cumsum(lengths, out=starts[1:])
    data, indices = np.empty(n_entries, matrix.dtype), np.empty(n_entries, starts.dtype)
    source = frozen(matrix.data), frozen(matrix.indices), frozen(matrix.indptr)
    counts, form = frozen(_count_table(terms)), (terms.degrees.start, terms.distinct, terms.bias)

    def fill_block(rows: slice) -> None:
        at, cursors = int(starts[rows.start]), np.empty(len(counts), np.intp)
        _fill_entries(*source, rows.start, rows.stop, counts, *form, cursors, at, data, indices)

    height = BLOCK_VALUES * len(lengths) // max(n_entries, 1)
    run_tasks(fill_block, blocks(len(lengths), height), seconds=n_entries * 2e-9)
    return data, indices, starts


def _count_table(terms: Terms) -> Array:
    """Return, at [d, m], the number of products of degree d that m columns have."""
    counts = np.zeros((terms.degrees.stop, terms.n_columns + 1), np.int64)
    counts[0] = 1
    for degree in range(1, len(counts)):
        shorter = counts[degree - 1]
        np.cumsum(shorter[:-1] if terms.distinct else shorter[1:], out=counts[degree, 1:])
    return counts


@kernel
def _fill_entries(
    values: Array,
    columns: Array,
    starts: Array,
    first_row: int,
    stop_row: int,
    counts: Array,
    lowest: int,
    distinct: bool,
    bias: bool,
    cursors: Array,
    at: int,
    data: Array,
    indices: Array,
) -> None:
    """Walk each row's prefixes like an odometer, whose ``cursors`` point at stored entries.

    A product's position is the end of its degree, less the number of products after it. For each
    factor, those are the products that agree up to it and take only later columns from there on.
    """
    last_column = counts.shape[1] - 2
    for row in range(first_row, stop_row):
        start, stop = int(starts[row]), int(starts[row + 1])
        if bias:
            data[at], indices[at] = 1, 0
            at += 1
        end = bias - 1
        for degree in range(lowest, len(counts)):
            end += counts[degree, last_column + 1]
            for k in range(degree):
                cursors[k] = start + k * distinct
            is_valid = cursors[degree - 1] < stop
            while is_valid:
                prefix, base = values.dtype.type(1), end - last_column
                for k in range(degree - 1):
                    prefix *= values[cursors[k]]
                    base -= counts[degree - k, last_column - columns[cursors[k]]]
                first = cursors[degree - 1]
                for j in range(stop - first):
                    data[np.uintp(at + j)] = prefix * values[np.uintp(first + j)]
                    indices[np.uintp(at + j)] = base + columns[np.uintp(first + j)]
                at += stop - first
                is_valid = _advance(cursors, degree, stop, distinct)


@kernel(inline=True)
def _advance(cursors: Array, degree: int, stop: int, distinct: bool) -> bool:
    """Move to the next prefix, and put the last cursor on its first partner, if there is one."""
    for k in range(degree - 2, -1, -1):
        if cursors[k] + 1 + (degree - 1 - k) * distinct < stop:
            cursors[k] += 1
            for later in range(k + 1, degree):
                cursors[later] = cursors[later - 1] + distinct
            return True
    return False
