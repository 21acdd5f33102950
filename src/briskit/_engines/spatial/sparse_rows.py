"""Sparse rows as the compiled distances take them."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from briskit._engines.sparse_lines import Lines, lines_of
from briskit._engines.spatial.rows import GREATEST_SIZE, LEAST_SIZE
from briskit._primitives.vectors import first_lane, load, repeat
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel


class SparseRows(NamedTuple):
    """Row i stands for its stored values less ``shifts[i] * centre``, so centring keeps it sparse.

    Without centring, ``centre`` is empty.
    """

    lines: Lines
    sizes: Array
    shifts: Array
    projections: Array
    """The dot product of each row's stored values with the centre."""
    centre: Array
    centre_size: float


def norm_sparse_rows(X: Any, formula: Any) -> SparseRows:
    """Return the rows, with each one's total against the origin as its size."""
    lines, sizes = lines_of(X), np.empty(X.shape[0])
    _measure_sparse_rows(formula, lines, sizes)
    return _uncentred(lines, sizes)


def set_sparse_rows(X: Any) -> SparseRows:
    """Return the non-zero positions of each row, with their number as its size."""
    lines = lines_of(X if X.data.all() else X != 0)
    return _uncentred(lines, np.diff(lines.starts).astype(np.float64))


def direction_sparse_rows(X: Any) -> SparseRows:
    """Return the rows with their squared lengths, rescaling any too long or short to square."""
    X = _within_range(X)
    return _uncentred(lines_of(X), _row_sums(X, X.data**2))


def row_centred_sparse_rows(X: Any) -> SparseRows:
    """Return the direction of each row once its own mean is subtracted."""
    X = _within_range(X)
    # Only a mostly full row can be close to its mean. Centring those outright averts cancellation.
    is_full = np.diff(X.indptr) * 2 > X.shape[1]
    if is_full.any():
        full = X[is_full].toarray()
        full -= full[:, :1].copy()
        full -= full.mean(axis=1, keepdims=True)
        back_in_order = np.argsort(np.argsort(is_full, kind="stable"))
        X = sparse.vstack([X[~is_full], sparse.csr_array(full)], "csr")[back_in_order]
    means = np.where(is_full, 0, _row_sums(X, X.data) / X.shape[1])
    return _centred(X, means, np.ones(X.shape[1]))


def column_centred_sparse_rows(X: Any, origin: Array, means: Array, is_full: Array) -> SparseRows:
    """Return the directions of rows less ``origin + means``; full columns are centred outright."""
    X = sparse.csr_array(X, dtype=np.float64)
    full = X[:, is_full].toarray() - origin[is_full] - means[is_full]
    X = sparse.hstack([X[:, ~is_full], sparse.csr_array(full)], "csr")
    centre = np.r_[means[~is_full], np.zeros(full.shape[1])]
    # Each row, and the centre, is brought to about unit size so that it can be squared.
    centre_peak = np.abs(centre).max()
    centre_exponent = np.frexp(centre_peak)[1]
    exponents = np.frexp(_row_peaks(X).clip(centre_peak))[1]
    shifts = np.ldexp(float(centre_peak > 0), centre_exponent - exponents)
    return _centred(_halve_rows(X, exponents), shifts, np.ldexp(centre, -centre_exponent))


def _uncentred(lines: Lines, sizes: Array) -> SparseRows:
    zeros = frozen(np.zeros(len(sizes)))
    return SparseRows(lines, frozen(sizes), zeros, zeros, zeros[:0], 0.0)


def _centred(X: Any, shifts: Array, centre: Array) -> SparseRows:
    stored_centre, centre_size = centre[X.indices], float(np.square(centre).sum())
    stored = X.data - np.repeat(shifts, np.diff(X.indptr)) * stored_centre
    unstored = (centre_size - _row_sums(X, stored_centre**2)).clip(0)
    sizes = _row_sums(X, stored**2) + shifts**2 * unstored
    projections = _row_sums(X, X.data * stored_centre)
    sizes, shifts, projections, centre = map(frozen, (sizes, shifts, projections, centre))
    return SparseRows(lines_of(X), sizes, shifts, projections, centre, centre_size)


def _within_range(X: Any) -> Any:
    X = sparse.csr_array(X, dtype=np.float64)
    with np.errstate(over="ignore"):
        lengths = _row_sums(X, np.abs(X.data))
    is_extreme = (lengths > GREATEST_SIZE**0.5) | ((lengths < LEAST_SIZE**0.5) & (lengths > 0))
    if not is_extreme.any():
        return X
    return _halve_rows(X, np.frexp(_row_peaks(X))[1] * is_extreme)


def _row_peaks(X: Any) -> Array:
    return abs(X).max(axis=1).toarray().ravel()


def _halve_rows(X: Any, times: Array) -> Any:
    values = np.ldexp(X.data, -np.repeat(times, np.diff(X.indptr)))
    return sparse.csr_array((values, X.indices, X.indptr), shape=X.shape)


def _row_sums(X: Any, values: Array) -> Array:
    sums, is_filled = np.zeros(X.shape[0]), X.indptr[1:] > X.indptr[:-1]
    sums[is_filled] = np.add.reduceat(values, X.indptr[:-1][is_filled])
    return sums


@kernel
def _measure_sparse_rows(formula: Any, lines: Lines, sizes: Array) -> None:
    zero = repeat(0.0, 1)
    for row in range(len(sizes)):
        total = zero
        for entry in range(lines.starts[row], lines.starts[row + 1]):
            total = formula.fold(total, load(lines.values, entry, 1), zero)
        sizes[row] = first_lane(total)
