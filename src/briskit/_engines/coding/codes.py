"""Codes from one Gram matrix of the atoms, by the linear models' least-angle solver.

Its table holds each atom's product with the least-squares residual of the active ones, which is
also all that orthogonal matching pursuit needs.
"""

import math
from typing import NamedTuple

import numpy as np

from briskit._engines.linear import least_angle as lars
from briskit._engines.linear.least_angle import Course
from briskit._engines.svd.block_products import multiply
from briskit._engines.svd.dense_products import Tall
from briskit._runtime.arrays import Array, aligned_empty, frozen
from briskit._runtime.blas import serial_blas
from briskit._runtime.compiler import as_index, kernel
from briskit._runtime.memory import require_memory
from briskit._runtime.threads import blocks, run_tasks

_VALUES_PER_TASK = 1 << 15
_SECONDS_PER_TASK = 0.02
_FEWEST_TASKS = 8


class Coding(NamedTuple):
    """How signals are coded."""

    method: str
    """One of "omp", "lars", "lasso" and "threshold"."""
    alpha: float = 0.0
    max_steps: float = math.inf
    positive: bool = False


def encode(X: Array, atoms: Array, coding: Coding) -> Array:
    """Return a row of coefficients for each row of X, in its type.

    Raises FloatingPointError if the squares of either array are not finite.
    """
    (n_signals, n_columns), size = X.shape, len(atoms)
    require_memory(X.itemsize * n_signals * size, "The codes", "Transform fewer rows at a time.")
    codes, atoms = np.empty((n_signals, size), X.dtype), atoms.astype(np.float64, copy=False)
    with serial_blas:
        if coding.method == "threshold":
            _threshold(X, atoms.T.astype(X.dtype, order="C"), coding, codes)
            return codes
        require_memory(24 * size**2, f"The products of {size:,} atoms", "Use fewer atoms.")
        gram = frozen(Tall(atoms.T).gram())
        n_steps = int(min(coding.max_steps, 30 * size + 100))
        is_lasso, rank = coding.method == "lasso", min(size, n_columns, n_steps)
        n_steps = n_steps if is_lasso else rank
        course = Course(n_steps, rank, float(coding.alpha), is_lasso, bool(coding.positive))
        norms = frozen(np.sqrt(gram.diagonal()))

        def encode_rows(rows: slice) -> None:
            signals = X[rows].astype(np.float64, copy=False)
            with np.errstate(all="ignore"):
                lengths = np.sqrt(np.vecdot(signals, signals))
                if not math.isfinite(lengths.max() * norms.max()):
                    raise FloatingPointError("The squares of the values are not finite.")
            block = multiply(signals, atoms.T, codes[rows] if X.dtype == float else None)
            table = aligned_empty((lars.FACTOR + rank, size + 2), np.float64)
            room = aligned_empty((rank + 10,), np.int64), aligned_empty((n_steps + 9,), np.float64)
            _encode(gram, norms, lengths, course, coding.method == "omp", table, *room, block)
            if X.dtype != float:
                codes[rows] = block

        each = 1e-9 * (size + 50) * (n_columns / 30 + min(rank, 30) * (2 + rank / 20))
        n_rows = min(_VALUES_PER_TASK // size + 16, int(_SECONDS_PER_TASK / each))
        n_rows = min(n_rows, max(n_signals // _FEWEST_TASKS, int(2e-4 / each)))
        run_tasks(encode_rows, blocks(n_signals, n_rows), seconds=each * n_signals)
    return codes


def _threshold(X: Array, columns: Array, coding: Coding, codes: Array) -> None:
    def shrink(rows: slice) -> None:
        block = multiply(X[rows], columns, codes[rows])
        block -= block.clip(-np.inf if coding.positive else -coding.alpha, coding.alpha)

    cuts = blocks(len(X), 8 * _VALUES_PER_TASK // codes.shape[1] + 64)
    run_tasks(shrink, cuts, seconds=1e-9 * codes.size * (1 + X.shape[1] / 30))


@kernel
def _encode(
    gram: Array,
    norms: Array,
    lengths: Array,
    course: Course,
    is_greedy: bool,
    table: Array,
    integers: Array,
    levels: Array,
    codes: Array,
) -> None:
    """Replace each signal's products with the atoms by its code."""
    counts, active = integers[:2], integers[2:]
    for i in range(len(codes)):
        for row in range(lars.FACTOR):
            for j in range(table.shape[1]):
                table[row, j] = 0.0
        for j in range(len(norms)):
            table[lars.REST, j] = codes[i, j]
            table[lars.UNEXPLAINED, j] = norms[j] * norms[j]
            table[lars.FLOOR, j] = course.collinear * norms[j] * norms[j]
            table[lars.NOISE, j] = 4e-15 * norms[j] * lengths[i]
        if is_greedy:
            _pursue(gram, table, active[: course.max_active], codes[i])
            continue
        counts[lars.N_ACTIVE] = counts[lars.N_STEPS] = 0
        held, status = as_index(lars.ALL_LINES), lars.PAUSED
        while status != lars.DONE:
            status = lars.follow_path(
                gram, held, course, table, active, counts, levels, codes[i : i + 1]
            )


@kernel(inner=True)
def _pursue(gram: Array, table: Array, active: Array, code: Array) -> None:
    """Keep adding the atom that has the largest product with the residual."""
    n_active = as_index(0)
    while n_active < len(active):
        largest, atom = 0.0, as_index(-1)
        for j in range(len(code)):
            size = abs(table[lars.REST, j])
            if size > largest and size > table[lars.NOISE, j] and _is_independent(table, j):
                largest, atom = size, j
        if atom < 0:
            break
        lars.enter_column(table, n_active, atom, gram[atom])
        active[n_active] = atom
        n_active += 1
    lars.solve_active(table, active[:n_active])
    for j in range(len(code)):
        code[j] = table[lars.FIT, j]


@kernel(inline=True)
def _is_independent(table: Array, j: int) -> bool:
    return table[lars.SIGN, j] == 0 and table[lars.UNEXPLAINED, j] > table[lars.FLOOR, j]
