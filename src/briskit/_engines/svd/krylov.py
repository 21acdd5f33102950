"""Block Lanczos with thick restarts, for the leading eigenvectors of any symmetric operator.

It is the method of ARPACK, taken several vectors at a time: a product with a block reads the matrix
once, and costs little more than a product with one vector. Vectors are columns.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from briskit._engines.svd.bases import extend, orthonormalise, without
from briskit._engines.svd.dense_products import Tall
from briskit._engines.svd.direct import leading_eigenpairs
from briskit._runtime.arrays import Array
from briskit._runtime.memory import require_memory
from briskit._runtime.threads import check_cancelled


class Search(NamedTuple):
    """How many eigenvectors to return, and when to stop."""

    n_vectors: int
    allowed: Callable[[Array], Array]
    """From the falling eigenvalues to the greatest residuals of the first few."""
    capacity: int
    """The most vectors that the basis holds."""
    most_restarts: int
    steps_per_check: int


def find_eigenpairs(
    multiply: Callable[[Array], Array], start: Array, known: Array, search: Search
) -> tuple[Array, Array, bool]:
    """Return falling eigenvalues, vectors beside the known ones, and whether they converged."""
    (size, block), n_known, (count, _, capacity, *_) = start.shape, known.shape[1], search
    require_memory(16 * size * capacity, "The Lanczos basis", "Ask for fewer components.")
    whole, projected = np.empty((size, n_known + capacity), order="F"), np.zeros((capacity,) * 2)
    whole[:, :n_known], basis = known, whole[:, n_known:]
    vectors = _next_block(known, start) if n_known else orthonormalise(start)[0]
    n_kept = restarts = 0
    while True:
        coupled = 0  # the first vector to which the newest block's image is not orthogonal
        next_check = search.steps_per_check
        for step, end in enumerate(range(n_kept + block, capacity + 1, block), 1):
            check_cancelled()
            newest = slice(end - block, end)
            basis[:, newest] = vectors
            image, near = multiply(vectors), Tall(basis[:, coupled:end])
            projected[coupled:end, newest] = overlaps = near.contract(image)
            projected[newest, coupled:end] = overlaps.T
            image -= near.expand(overlaps)
            vectors, coupled = _next_block(whole[:, : n_known + end], image), end - block
            is_full = end + block > capacity
            if not is_full and (end < count or step < next_check):
                continue
            next_check = step + max(search.steps_per_check, step // 4)
            values, turn = leading_eigenpairs(projected[:end, :end], end)
            allowed = search.allowed(values)
            residuals = np.linalg.norm(vectors.T @ image @ turn[newest, : len(allowed)], axis=0)
            converged = bool((residuals <= allowed).all())
            if converged or (is_full and restarts == search.most_restarts):
                return values[:count], Tall(basis[:, :end]).expand(turn[:, :count]), converged
        n_kept, restarts = count + count // 4 + 2 * block, restarts + 1
        basis[:, :n_kept] = Tall(basis[:, :end]).expand(turn[:, :n_kept])
        projected[:] = 0
        np.fill_diagonal(projected[:n_kept, :n_kept], values[:n_kept])


def _next_block(basis: Array, remainder: Array) -> Array:
    """Orthonormalise vectors that only rounding ties to the basis, unless they have vanished."""
    vectors, triangle = orthonormalise(without(orthonormalise(remainder)[0], basis))
    return vectors if np.abs(triangle.diagonal()).min() > 0.5 else extend(basis, vectors)
