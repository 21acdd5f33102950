"""Singular vectors from the eigenvectors of a Gram matrix, with the small ones measured again.

A Gram matrix holds each eigenvalue only to a rounding of the largest. So those far below it are
not believed: the data is projected on their vectors, and the Gram matrix of that is decomposed in
turn. The result is as accurate as LAPACK's SVD, and for most data costs one pass.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from briskit._engines.linear.gram import gram_moments
from briskit._engines.svd.axes import Axes, oriented
from briskit._engines.svd.bases import extend, orthonormalise
from briskit._engines.svd.dense_products import Tall
from briskit._engines.svd.matrix import Matrix, Table
from briskit._runtime.arrays import Array
from briskit._runtime.blas import serial_blas
from briskit._runtime.memory import require_memory

# The least eigenvalue that is believed, as a share of the largest.
_BELIEVED, _BELIEVED_IN_FLOAT32 = 1e-6, 1e-4
_LEAST_UNMEASURED = 1e-4
_GRAM_ERROR, _ROUNDING_SQUARED = 1e-14, 1e-29
_WIDEST_FUSED_PASS, _NARROWEST_FLOAT32 = 1024, 160
# Below this, the spinning of idle BLAS threads afterwards costs more than they save.
_LEAST_THREADED_SIDE = 1200


def leading_eigenpairs(gram: Array, count: int) -> tuple[Array, Array]:
    """Return falling eigenvalues and their vectors as columns: ``count`` of them, or all."""
    size = len(gram)
    if 0 < count <= size // 8:
        values, vectors, found, _, failure = lapack.dsyevr(
            gram.T, range="I", il=size - count + 1, iu=size, lwork=70 * size
        )
        if not failure and found == count:
            return values[:count][::-1], vectors[:, ::-1]
    values, vectors, failure = lapack.dsyevd(gram.T)
    if failure:
        raise np.linalg.LinAlgError("The eigenvalues did not converge.")
    return values[::-1], vectors[:, ::-1]


def gram_axes(table: Table, count: int, share: float | None = None) -> Axes:
    """Return the leading axes, by the Gram matrix of the short side.

    With ``share``, they may stop short of ``count``, once they hold more than that of the squares.
    """
    X, short = table.X, min(table.X.shape)
    if X.dtype == np.float32 and _NARROWEST_FLOAT32 < short > 2 * count and table.suits_float32:
        with serial_blas:
            gram = table.matrix(np.float32, near=0).gram()
        squares, basis = _eigenpairs(gram, count)
        if squares[count - 1] > _BELIEVED_IN_FLOAT32 * squares[0]:
            with serial_blas:
                return _finish(table.matrix(), squares[:count], basis[:, :count], count)
    with serial_blas:
        gram = short_gram(table)
    squares, basis = _eigenpairs(gram, count)
    n_believed = _count_believed(squares)
    if share is not None:  # with one to spare, in case rounding moves the caller's count
        count = min(count, 2 + int(np.count_nonzero(squares.cumsum() <= share * gram.trace())))
    n_varying = int(np.count_nonzero(gram.diagonal()))
    if X.shape[0] >= X.shape[1] and n_believed >= min(count, n_varying):
        return oriented(Axes(np.sqrt(squares[:count]), basis[:, :count].T.copy()))
    matrix = table.matrix()
    if n_believed < count and len(squares) < short:
        squares, basis = _eigenpairs(gram, short)
    with serial_blas:
        if n_believed < count:
            gram_along = partial(_gram_along, matrix)
            squares, basis = _measure_small(gram_along, gram, squares, basis, count)
        return _finish(matrix, squares[:count], basis[:, :count], n_believed)


def all_axes(gram: Array, count: int, most: int, gram_along: Callable[[Array], Array]) -> Axes:
    """Return ``most`` axes of rows that are out of reach, from the products of their columns.

    The first ``count`` are accurate, and so is the sum of squares along the others.
    ``gram_along`` returns the Gram matrix of the rows' projections on some vectors.
    """
    squares, basis = _eigenpairs(gram, len(gram))
    needed = min(count + 1, most, int(np.count_nonzero(gram.diagonal())))
    with serial_blas:
        squares, basis = _measure_small(gram_along, gram, squares, basis, needed)
    return oriented(Axes(np.sqrt(squares[:most]), basis[:, :most].T.copy()))


def axes_within(matrix: Matrix, basis: Array, count: int) -> Axes:
    """Return the best axes that an orthonormal basis of the short side leads to."""
    if not matrix.is_tall:
        if axes := _axes_from_short_side(matrix, basis, count):
            return axes
        basis = orthonormalise(matrix.transposed_times(basis))[0]
    scores = matrix.times(basis)
    gram = Tall(scores).gram()
    squares, turn = leading_eigenpairs(gram, len(gram))
    if _count_believed(squares) < count:
        squares, turn = _measure_small(
            partial(_gram_along, Matrix(scores)), gram, squares, turn, count
        )
    turn = turn[:, :count]
    vectors = Tall(basis).expand(turn).T
    return oriented(Axes(np.sqrt(squares[:count]), vectors, Tall(scores).expand(turn)))


def _axes_from_short_side(matrix: Matrix, basis: Array, count: int) -> Axes | None:
    """Spare a wide matrix all long vectors but the answer, unless that would cost digits."""
    image = Tall(matrix.normal(basis))
    lengths, turn = leading_eigenpairs(image.contract(basis), basis.shape[1])
    if lengths[-1] <= _LEAST_UNMEASURED * abs(lengths[0]):
        return None
    scores = Tall(image.expand(turn / np.sqrt(lengths)))
    squares, last_turn = leading_eigenpairs(scores.gram(), count)
    last_turn = last_turn[:, :count]
    vectors = matrix.transposed_times(Tall(basis).expand(turn / np.sqrt(lengths) @ last_turn))
    return oriented(Axes(np.sqrt(squares[:count]), vectors.T, scores.expand(last_turn)))


def lapack_axes(table: Table, count: int) -> Axes:
    """Return the leading axes of a dense table, by LAPACK's SVD of a centred copy."""
    require_memory(24 * table.X.size, "A full SVD", "Use svd_solver='auto'.")
    mean, is_tall = table.mean, table.X.shape[0] >= table.X.shape[1]
    rows = np.subtract(table.X, mean, order="F" if is_tall else "C")
    rows -= table.remainder
    with _blas_for(min(rows.shape)):
        if is_tall:  # the left vectors are not needed
            upper = linalg.qr(rows, overwrite_a=True, mode="raw", check_finite=False)[1]
            _, values, vectors = linalg.svd(upper, check_finite=False)
        else:
            left, values, _ = linalg.svd(rows.T, False, overwrite_a=True, check_finite=False)
            vectors = left.T
    return oriented(Axes(values[:count], vectors[:count].copy()))


def short_gram(table: Table) -> Array:
    """Return the Gram matrix of the table's short side, in one pass if that is narrow."""
    X = table.X
    if X.shape[1] > min(X.shape[0], _WIDEST_FUSED_PASS):
        return table.matrix(near=2 if isinstance(X, np.ndarray) else 8).gram()
    moments = gram_moments(X)
    mean = moments.mean
    remainder = (moments.origin - mean) + moments.drift
    table.tell(mean, remainder, moments.scatter.diagonal() / moments.weight)
    if table.centre:
        return moments.scatter
    with np.errstate(over="raise"):
        return moments.about_zero()


def _blas_for(side: int) -> AbstractContextManager[None]:
    """Let LAPACK use its own threads only for a matrix that repays them."""
    return serial_blas if side < _LEAST_THREADED_SIDE else nullcontext()


def _eigenpairs(gram: Array, count: int) -> tuple[Array, Array]:
    """Do as :func:`leading_eigenpairs`, giving each empty row its own exact vector."""
    is_used = gram.diagonal() > 0
    n_used = int(np.count_nonzero(is_used))
    with _blas_for(len(gram)):
        if n_used == len(gram):
            return leading_eigenpairs(gram, count)
        squares, basis = np.zeros(len(gram)), np.zeros_like(gram)
        basis[~is_used, np.arange(n_used, len(gram))] = 1
        if not n_used:
            return squares, basis
        values, vectors = leading_eigenpairs(gram[is_used][:, is_used], count)
    squares[: len(values)], basis[is_used, : len(values)] = values, vectors
    end = len(values) if len(values) < n_used else len(gram)
    return squares[:end], basis[:, :end]


def _count_believed(squares: Array) -> int:
    return int(np.count_nonzero(squares > _BELIEVED * max(squares[0], 0)))


def _measure_small(
    gram_along: Callable[[Array], Array], gram: Array, squares: Array, basis: Array, count: int
) -> tuple[Array, Array]:
    """Return all the eigenpairs of the matrix's Gram matrix, the first ``count`` made accurate."""
    squares, basis = np.maximum(squares, 0), basis.copy()
    start, diagonal = _count_believed(squares), np.maximum(gram.diagonal(), 0)
    while 0 < start < count:
        known, rest = basis[:, :start], basis[:, start:]
        # Where columns differ in units, the Gram matrix knows better than its eigenvectors do.
        overlaps, reach = known.T @ (gram @ rest), np.sqrt(diagonal) @ np.abs(basis)
        overlaps[np.abs(overlaps) < _GRAM_ERROR * np.outer(reach[:start], reach[start:])] = 0
        rest -= known @ (overlaps / squares[:start, None])
        small, turn = leading_eigenpairs(gram_along(rest), rest.shape[1])
        squares[start:], basis[:, start:] = np.maximum(small, 0), rest @ turn
        if small[0] <= _ROUNDING_SQUARED * (diagonal @ basis[:, start] ** 2):
            break
        start += max(1, _count_believed(small))
    order = np.argsort(-squares, kind="stable")
    return squares[order], basis[:, order]


def _gram_along(matrix: Matrix, vectors: Array) -> Array:
    """Return the Gram matrix of the projections, which are held a bounded number at a time."""
    X, step = matrix.X, max(1 << 12, (1 << 22) // vectors.shape[1])
    if not matrix.is_tall or matrix.n_rows <= step:
        return Tall(matrix.expand(vectors)).gram()
    X, origin = (X, matrix.origin) if matrix.is_dense else (X.tocsr(), None)
    parts = (Matrix(X[i : i + step], origin, matrix.drift) for i in range(0, matrix.n_rows, step))
    return np.sum([Tall(part.times(vectors)).gram() for part in parts], axis=0)


def _finish(matrix: Matrix, squares: Array, basis: Array, n_believed: int) -> Axes:
    """Turn eigenvectors of the short side into axes."""
    values = np.sqrt(np.maximum(squares, 0))
    if matrix.is_tall:
        return oriented(Axes(values, basis.T.copy()))
    scales = np.where(np.arange(len(values)) < n_believed, values, 1.0)
    vectors = matrix.transposed_times(basis / scales)
    if n_believed < len(values):
        vectors[:, n_believed:] = extend(vectors[:, :n_believed], vectors[:, n_believed:])
    return oriented(Axes(values, vectors.T))
