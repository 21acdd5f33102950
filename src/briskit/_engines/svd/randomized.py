"""The randomized SVD, by shifted power iterations.

Subtracting up to half of the block's least eigenvalue from the Gram matrix keeps the order of the
wanted ones, and about doubles their lead over the rest (Feng and others' dashSVD).
"""

import numpy as np
from scipy import linalg

from briskit._engines.svd.axes import Axes
from briskit._engines.svd.bases import orthonormalise
from briskit._engines.svd.direct import axes_within, gram_axes
from briskit._engines.svd.matrix import Table
from briskit._runtime.blas import serial_blas

# The widest range of eigenvalues in which float32 can steer the early iterations.
_FLOAT32_RANGE = 1e7
_LEAST_FLOAT32_VALUES = 1 << 18


def randomized_axes(table: Table, count: int, n_oversamples: int, n_iter: int, seed: int) -> Axes:
    """Return ``count`` axes, at most as many as the short side, after ``n_iter`` iterations."""
    width = count + n_oversamples
    if width >= min(table.X.shape):
        return gram_axes(table, count)
    matrix = table.matrix()
    # A tall matrix's axes lie on its short side, and a wide one's are half an iteration further.
    n_steps = n_iter + matrix.is_tall
    basis = np.random.default_rng(seed).random((matrix.short, width))
    basis -= 0.5
    with serial_blas:
        is_quick = n_steps > 2 and table.suits_float32 and table.X.size > _LEAST_FLOAT32_VALUES
        steering, shift = matrix.in_float32() if is_quick else matrix, 0.0
        for step in range(n_steps):
            if step == n_steps - 1 and table.X.dtype != np.float32:
                steering = matrix
            image = steering.normal(basis)
            if shift:
                image -= shift * basis
            basis, triangle = orthonormalise(image)
            if 0 < step < n_steps - 1:  # the random start is not orthonormal
                values = linalg.svdvals(triangle, check_finite=False)
                if values[0] > _FLOAT32_RANGE * values[-1]:
                    steering = matrix
                else:
                    shift = max(shift, (shift + values[-1]) / 2)
        del steering
        return axes_within(matrix, basis, count)
