"""The stored entries of a sparse column that lie in a node's rows.

A large node looks through each column that it draws. A small one goes through its own rows once,
and chains their entries by column, which also shows that most columns have none.
"""

from typing import Any

import numpy as np

from briskit._engines.trees.ranking import read_code
from briskit._engines.trees.sorting import POSITION
from briskit._runtime.compiler import kernel

# Costs, in entries looked through.
_SEARCH_COST, _LINK_COST, _LOOP_COST = 12, 3, 10


@kernel(inline=True)
def prepare_entries(work: Any) -> None:
    """Chain the node's entries, or else note its rows' positions, whichever costs less."""
    node, columns = work.node, work.columns
    n_entries = len(columns.entry_rows)
    by_row = node.size * (_LINK_COST * n_entries / columns.n_rows + _LOOP_COST)
    by_column = work.rules.max_columns * (n_entries / len(columns.layout) + _LOOP_COST)
    node.is_chained = by_row < by_column
    if node.is_chained:
        _chain_entries(work)
        return
    positions, rows = work.positions, work.rows
    for i in range(node.size):
        positions[rows[i]] = i


@kernel(inline=True)
def _chain_entries(work: Any) -> None:
    heads, links, cursor, rows = work.chain_heads, work.chain_links, work.cursor, work.rows
    starts, entries = work.columns.row_starts, work.columns.row_entries
    first = cursor.first_link = cursor.first_link + cursor.n_links + 1
    count = 0
    for position in range(work.node.size - 1, -1, -1):
        row = rows[np.uint64(position)]
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            column = np.uint32(entries[entry])
            links[np.uint64(2 * count)] = entries[entry] - column + position
            links[np.uint64(2 * count + 1)], heads[column] = heads[column] - first, first + count
            count += 1
    cursor.n_links = count


@kernel(inline=True)
def has_no_entries(work: Any, column: int) -> bool:
    """Return whether the chains show that a column is all zeros in this node."""
    return work.node.is_chained and work.chain_heads[column] < work.cursor.first_link


@kernel(inline=True)
def list_entries(work: Any, trial: Any) -> None:
    """List as words the codes of a trial's column in the node's rows, each above its position."""
    columns, words, links, n_found = work.columns, work.words, work.chain_links, 0
    if work.node.is_chained:
        link = work.chain_heads[trial.column] - work.cursor.first_link
        while link >= 0:
            words[n_found], link = links[2 * link], links[2 * link + 1]
            n_found += 1
    else:
        column = columns.layout[trial.column]
        n_found = _find_entries(work, column.first_entry, column.n_entries)
        for n in range(n_found):
            words[n] = read_code(columns.codes, column, words[n] >> 32) << 32 | words[n] & POSITION
    has_zeros = n_found < work.node.size
    low, high = (columns.zero_code, columns.zero_code) if has_zeros else (2**31 - 1, 0)
    for n in range(n_found):
        low, high = min(low, words[n] >> 32), max(high, words[n] >> 32)
    trial.low, trial.high, trial.n_listed = low, high, n_found


@kernel(inline=True)
def _find_entries(work: Any, first: int, n_entries: int) -> int:
    """List as words the entries of a column in the node's rows, each above its position."""
    rows, words, size = work.rows, work.words, work.node.size
    entry_rows, positions = work.columns.entry_rows[first:], work.positions
    n_found = entry = 0
    if n_entries <= _SEARCH_COST * size:
        for entry in range(n_entries):
            row = entry_rows[entry]
            position = min(positions[row], np.uint32(size - 1))
            words[np.uint64(n_found)] = entry << 32 | position
            n_found += rows[position] == row
        return n_found
    for position in range(size):
        remaining = n_entries - entry
        while remaining > 1:
            half = remaining >> 1
            entry += half * (entry_rows[entry + half] <= rows[position])
            remaining -= half
        words[n_found] = entry << 32 | position
        n_found += entry_rows[entry] == rows[position]
    return n_found
