"""Orthonormal bases of the columns of tall arrays."""

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from briskit._engines.finite import all_finite
from briskit._engines.linear.cholesky import ScaledCholesky
from briskit._engines.svd.dense_products import Tall
from briskit._runtime.arrays import Array

_HARMLESS_CONDITION, _WORST_CONDITION = 1e3, 1e13
_MOST_DRAWS = 4


def orthonormalise(vectors: Array) -> tuple[Array, Array]:
    """Return Q and R of a tall array, by Cholesky factors where they are accurate."""
    triangle = np.eye(vectors.shape[1])
    for _ in range(2 if vectors.size > 2000 else 0):
        gram = Tall(vectors).gram()
        factor = ScaledCholesky(gram, 0.0) if all_finite(gram) else None
        if factor is None or factor.condition > _WORST_CONDITION:
            break
        upper = factor.unscaled()
        vectors, triangle = Tall(vectors).expand(lapack.dtrtri(upper)[0]), upper @ triangle
        if factor.condition < _HARMLESS_CONDITION:
            return vectors, triangle
    vectors, upper = linalg.qr(vectors, mode="economic", check_finite=False)
    return vectors, upper @ triangle


def without(vectors: Array, basis: Array) -> Array:
    """Return what is left of the vectors beside an orthonormal basis."""
    known = Tall(basis)
    return vectors - known.expand(known.contract(vectors))


def extend(basis: Array, vectors: Array) -> Array:
    """Return as many orthonormal vectors, beside the basis, that span all that these add to it."""
    rng = None
    for _ in range(_MOST_DRAWS):
        vectors = orthonormalise(without(vectors, basis))[0]
        vectors, triangle = orthonormalise(without(vectors, basis))
        is_lost = np.abs(triangle.diagonal()) < 0.5
        if not is_lost.any():
            break
        # The basis may hold an earlier draw, so neither a call nor a round repeats one.
        rng = rng or np.random.default_rng(basis.shape)
        vectors[:, is_lost] = rng.normal(size=(len(vectors), is_lost.sum()))
    return vectors
