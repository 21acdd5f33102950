"""Leading axes to full accuracy, by block Lanczos."""

from collections.abc import Callable
from functools import partial

import numpy as np

from briskit._engines.svd.axes import Axes
from briskit._engines.svd.bases import extend, without
from briskit._engines.svd.direct import axes_within, gram_axes
from briskit._engines.svd.krylov import Search, find_eigenpairs
from briskit._engines.svd.matrix import Table
from briskit._runtime.arrays import Array
from briskit._runtime.blas import serial_blas

FINEST_TOLERANCE, ROUNDING = 1e-11, 1e-15
_BLOCK = 8
_MOST_RESTARTS = 1000
# Shares of the largest eigenvalue: one run blurs those below the first, and settles those above
# the second.
_BLURRED, _SETTLED = 1e-10, 1e-6


def lanczos_axes(table: Table, count: int, tol: float, seed: int) -> Axes:
    """Return axes whose residuals are within ``tol`` of their eigenvalues."""
    matrix, rng, block = table.matrix(), np.random.default_rng(seed), _BLOCK
    while 3 * _capacity(count, block) < matrix.short:
        start = rng.standard_normal((matrix.short, block))
        with serial_blas:
            squares, basis, converged = _in_stages(matrix.normal, start, count, tol)
            if not _may_hide_more(squares, block):
                return axes_within(matrix, basis, count)._replace(converged=converged)
        block *= 4
    return gram_axes(table, count)


def _capacity(count: int, block: int) -> int:
    return 2 * count + 12 * block


def _may_hide_more(squares: Array, block: int) -> bool:
    """Return whether an eigenvalue above the last came as often as a block can find one."""
    first, last = squares[: 1 - block], squares[block - 1 :]
    margin = 1e-7 * first + ROUNDING * squares[0]
    return bool(((first - last < margin) & (last - squares[-1] > margin)).any())


def _in_stages(
    multiply: Callable[[Array], Array], start: Array, count: int, tol: float
) -> tuple[Array, Array, bool]:
    """Iterate, and again beside the largest axes for as long as their rounding blurs the rest."""
    squares, basis, converged = _iterate(multiply, start, count, tol)
    n_known, noise = 0, 0.0
    while squares[n_known] > noise and squares[-1] < _BLURRED * squares[n_known]:
        n_known += int(np.count_nonzero(squares[n_known:] > _SETTLED * squares[n_known]))
        known = basis[:, :n_known].copy()
        deflated, probes = partial(_beside, multiply, known), without(start, known)
        # The probes' entries are near 1, so their rounding bounds that of any unit vector.
        noise = float(np.linalg.norm(deflated(3 * probes) / 3 - deflated(probes)))
        squares[n_known:], rest, is_done = _iterate(deflated, probes, count - n_known, tol, noise)
        basis[:, n_known:], converged = extend(known, rest), converged and is_done
    return squares, basis, converged


def _beside(multiply: Callable[[Array], Array], known: Array, vectors: Array) -> Array:
    return without(without(multiply(without(vectors, known)), known), known)


def _iterate(
    multiply: Callable[[Array], Array], start: Array, count: int, tol: float, noise: float = 0.0
) -> tuple[Array, Array, bool]:
    def allowed(squares: Array) -> Array:
        return max(tol, FINEST_TOLERANCE) * squares[:count] + ROUNDING * squares[0] + noise

    search = Search(count, allowed, _capacity(count, start.shape[1]), _MOST_RESTARTS, 4)
    return find_eigenpairs(multiply, start, start[:, :0], search)
