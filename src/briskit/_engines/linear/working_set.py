"""The few columns that may have a coefficient, copied out for coordinate descent."""

from typing import Any

import numpy as np
from scipy import sparse

from briskit._engines.linear.coordinates import DenseQuadratic, Quadratic, SparseQuadratic
from briskit._engines.linear.design import Design
from briskit._engines.sparse_lines import lines_of
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel

_FEWEST_NEWCOMERS = 64


def choose_columns(
    design: Design, is_active: Array, violation: Array, *, with_near_misses: bool = False
) -> Array:
    """Return the active columns, and as many again of those that most want to join them."""
    newcomers = np.flatnonzero(~is_active if with_near_misses else (violation > 0) & ~is_active)
    room = int(np.count_nonzero(is_active))
    # A sparse column costs little beside the pass that finds it.
    room = max(room, _FEWEST_NEWCOMERS, 0 if design.is_dense else design.n_columns // 40)
    if len(newcomers) > room:
        newcomers = newcomers[np.argpartition(-violation[newcomers], room)[:room]]
    chosen = is_active.copy()
    chosen[newcomers] = True
    return np.flatnonzero(chosen)


class WorkingSet:
    """Some columns of a design. If the constant one is among them, it is the last.

    ``lines`` holds each column as a row of an array or of a CSR matrix.
    """

    def __init__(self, design: Design, columns: Array) -> None:
        self.columns = columns
        has_constant = len(columns) > 0 and columns[-1] == design.n_columns
        copy = _copy_dense if design.is_dense else _copy_sparse
        self.lines = copy(design, columns[: len(columns) - has_constant], has_constant)

    def quadratic(self, weights: Array | None, *, centre: bool) -> tuple[Quadratic, Array]:
        """Return the quadratic of the weighted columns, and the means taken from them."""
        lines, (count, n_rows) = self.lines, self.lines.shape
        is_weighted, weights = weights is not None, np.ones(n_rows) if weights is None else weights
        total, roots = float(weights.sum()), np.sqrt(weights)
        means = lines @ weights / total if centre and total > 0 else np.zeros(count)
        if isinstance(lines, np.ndarray):
            lines = lines - means[:, None]
            lines *= roots
            diagonal = np.vecdot(lines, lines)
            return Quadratic(DenseQuadratic(lines, False), diagonal, n_rows, lines.size), means
        starts, positions, values = lines_of(lines)
        weighted, squares = np.empty(len(values) * is_weighted), np.empty(count)
        _weigh(starts, positions, values, roots, weighted, squares)
        diagonal = np.maximum(squares - total * means * means, 1e-13 * squares)
        form = SparseQuadratic(
            starts, positions, frozen(weighted) if is_weighted else values, means, total
        )
        return Quadratic(form, diagonal, n_rows + 1, len(values)), means


def _copy_dense(design: Design, columns: Array, has_constant: bool) -> Array:
    lines = np.empty((len(columns) + has_constant, design.n_rows))
    part = design.take_columns(columns)
    np.subtract(part.T, design.origin[columns, None], out=lines[: len(columns)])
    lines[len(columns) :] = design.constant
    return lines


def _copy_sparse(design: Design, columns: Array, has_constant: bool) -> Any:
    part = design.take_columns(columns)
    lines = part.T.astype(np.float64, copy=bool(design.origin.any()))
    if design.origin.any():
        lines.data -= np.repeat(design.origin[columns], np.diff(lines.indptr))
    if has_constant:
        constant = sparse.csr_array(np.full((1, design.n_rows), design.constant))
        return sparse.vstack((lines, constant), "csr")
    return lines


@kernel
def _weigh(
    starts: Array, positions: Array, values: Array, roots: Array, weighted: Array, squares: Array
) -> None:
    for j in range(len(squares)):
        total = 0.0
        for at in range(np.uintp(starts[j]), np.uintp(starts[j + 1])):
            value = values[at]
            if len(weighted):
                value = weighted[at] = value * roots[positions[at]]
            total += value * value
        squares[j] = total
