"""Dictionary learning: exact Lasso codes and a pass over the atoms, in turn (Mairal and others)."""

from collections.abc import Iterator

import numpy as np

from briskit._engines.coding.codes import Coding, encode
from briskit._engines.svd.dense_products import Tall
from briskit._engines.svd.direct import gram_axes
from briskit._engines.svd.matrix import Matrix, Table, project
from briskit._runtime.arrays import Array
from briskit._runtime.blas import serial_blas

# Below this share of the squares of X, an error found from products has lost too many digits.
_CANCELLED = 1e-4


def singular_start(X: Array, count: int) -> tuple[Array, Array]:
    """Return codes and atoms from the SVD: no more than ``count``, and scaled by their values."""
    axes = gram_axes(Table(X, centre=False), min(count, *X.shape))
    codes = project(X, None, axes.vectors)
    signs = np.where(codes.max(axis=0) >= -codes.min(axis=0), 1.0, -1.0)
    codes *= signs / np.where(axes.values > 0, axes.values, np.inf)
    return codes, axes.vectors * (signs * axes.values)[:, None]


def improve(
    X: Array, atoms: Array, coding: Coding, generator: np.random.RandomState, *, positive: bool
) -> Iterator[tuple[Array, float]]:
    """Update the atoms in place, again and again, and yield the codes and the cost each time."""
    squares, signals = np.einsum("ij,ij->", X, X), Matrix(X)
    while True:
        with serial_blas:
            codes = encode(X, atoms, coding)
            gram, cross = Tall(codes).gram(), signals.transposed_times(codes).T
            for k, atom in enumerate(atoms):
                if gram[k, k] > 0:
                    atom += (cross[k] - gram[k] @ atoms) / gram[k, k]
                else:
                    signal = X[generator.randint(len(X))]
                    atom[:] = generator.normal(signal, 0.01 * (signal.std() or 1))
                if positive:
                    np.maximum(atom, 0, out=atom)
                atom /= max(1.0, np.sqrt(atom @ atom))
            error = squares + np.vdot(gram @ atoms - 2 * cross, atoms)
            if error < _CANCELLED * squares:
                residuals = Tall(codes).expand(atoms)
                residuals -= X
                error = np.vdot(residuals, residuals)
        yield codes, float(error / 2 + coding.alpha * np.abs(codes).sum())
