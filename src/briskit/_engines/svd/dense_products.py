"""Products with a tall array, in blocks of rows on our threads. The caller holds BLAS to one."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from briskit._engines.linear.design import cut_rows, sum_over_rows
from briskit._engines.svd.block_products import multiply
from briskit._runtime.arrays import Array
from briskit._runtime.threads import blocks, run_tasks

_BLOCK_VALUES = 1 << 15
_FEWEST_ROWS, _PRODUCT_ROWS, _GRAM_ROWS = 128, 512, 2048
_SHORTEST_RUN = 256
_SMALL_PRODUCT = 1 << 21


class Tall:
    """An array less an origin, which is subtracted from one block at a time, in cache.

    Parameters
    ----------
    values : ndarray
        In any order.
    origin : ndarray, optional
        One row or one column, to be broadcast.
    dtype : dtype
        That of the arithmetic. Sums over blocks are in float64.
    """

    def __init__(self, values: Array, origin: Array | None = None, dtype: Any = np.float64) -> None:
        self.values, self.origin, self.dtype = values, origin, np.dtype(dtype)
        self.length, self.width = values.shape

    @np.errstate(all="ignore")
    def expand(self, right: Array, shift: Array | None = None) -> Array:
        """Return ``self @ right - shift``, where ``shift`` is one row."""
        # BLAS has quick routes for small operands in C order, and repacks large ones anyway.
        right = right.astype(self.dtype, "C" if right.size < _BLOCK_VALUES else "K", copy=False)
        if shift is None and self._is_small(right.shape[1]):
            return multiply(self.values, right)
        out = np.empty((self.length, right.shape[1]), self.dtype)

        def fill(cut: slice) -> None:
            for rows, block in self._blocks(cut, self._block_rows(right.shape[1])):
                multiply(block, right, out[rows])
                if shift is not None:
                    _subtract(out[rows], shift.astype(self.dtype)[None], out[rows])

        self._run(fill, right.shape[1])
        return out

    @np.errstate(all="ignore")
    def contract(self, right: Array) -> Array:
        """Return ``self.T @ right``."""
        right, count = right.astype(self.dtype, copy=False), right.shape[1]
        if self._is_small(count):
            return _contract(self.values, right).astype(np.float64, copy=False)
        rows = self._block_rows(count)
        return self._sum(lambda cut, block: _contract(block, right[cut]), count, count, rows)

    def there_and_back(self, right: Array) -> Array:
        """Return ``self.T @ (self @ right)``, reading the array once."""
        right, count = right.astype(self.dtype, order="C", copy=False), right.shape[1]
        rows = self._block_rows(count)
        return self._sum(
            lambda _, block: _contract(block, multiply(block, right)), count, 2 * count, rows
        )

    @np.errstate(all="ignore")
    def gram(self) -> Array:
        """Return ``self.T @ self``."""
        if self._is_small(self.width):
            return (self.values.T @ self.values).astype(np.float64, copy=False)
        rows = max(self._block_rows(0), min(6 * self.width, _GRAM_ROWS))
        return self._sum(lambda _, block: block.T @ block, self.width, self.width / 2, rows)

    def written_out(self, dtype: Any) -> "Tall":
        """Return the same matrix in an array of its own, with the origin taken off."""
        out = np.empty_like(self.values, dtype)

        def fill(cut: slice) -> None:
            for rows, block in self._blocks(cut, self._block_rows(0)):
                out[rows] = block

        self._run(fill, 0)
        return Tall(out, None, dtype)

    def _is_small(self, n_vectors: int) -> bool:
        """Return whether BLAS can take the array as it is, in less time than cutting it takes."""
        values = self.values
        is_ready = self.origin is None and values.dtype == self.dtype and values.flags.forc
        return is_ready and values.size * max(n_vectors, 8) < _SMALL_PRODUCT

    def _block_rows(self, n_vectors: int) -> int:
        """Return few enough rows to stay in cache, yet enough to repay packing the vectors."""
        fewest = _PRODUCT_ROWS if n_vectors > 16 else _FEWEST_ROWS
        return max(_BLOCK_VALUES // max(1, self.width), fewest)

    def _seconds(self, n_vectors: float) -> float:
        per_row = (
            0.3 * (self.width + n_vectors) + self.width * n_vectors * self.dtype.itemsize / 400
        )
        return 1e-9 * self.length * per_row

    def _run(self, task: Callable[[slice], None], n_vectors: int) -> None:
        def quietly(cut: slice) -> None:
            with np.errstate(all="ignore"):  # callers find what is not finite in the result
                task(cut)

        seconds = self._seconds(n_vectors)
        run_tasks(
            quietly, cut_rows(self.length, seconds, self.width * n_vectors // 16), seconds=seconds
        )

    def _sum(
        self, term: Callable[[slice, Array], Array], count: int, n_vectors: float, block_rows: int
    ) -> Array:
        def add_up(cut: slice) -> Array:
            with np.errstate(all="ignore"):
                terms = (term(*piece) for piece in self._blocks(cut, block_rows))
                total = next(terms).astype(np.float64, copy=False)
                for part in terms:
                    total += part
            return total

        return sum_over_rows(add_up, self.length, self._seconds(n_vectors), count * self.width // 4)

    def _blocks(self, cut: slice, block_rows: int) -> Iterator[tuple[slice, Array]]:
        origin, buffer = self.origin, None
        for piece in blocks(cut.stop - cut.start, block_rows):
            rows = slice(cut.start + piece.start, cut.start + piece.stop)
            block = self.values[rows]
            if origin is None and block.dtype == self.dtype and block.itemsize in block.strides:
                yield rows, block
                continue
            if buffer is None:
                buffer = np.empty_like(block, self.dtype)
            staged = buffer[: len(block)]
            if origin is None:
                staged[:] = block
            else:
                _subtract(block, origin if len(origin) == 1 else origin[rows], staged)
            yield rows, staged


def _contract(block: Array, right: Array) -> Array:
    """Return ``block.T @ right``, reading the block along its lines."""
    is_by_columns = block.strides[0] == block.itemsize
    return multiply(block.T, right) if is_by_columns else multiply(right.T, block).T


def _subtract(block: Array, origin: Array, out: Array) -> None:
    """Broadcast a subtraction. NumPy is slow over short rows, so several are taken as one."""
    group = _SHORTEST_RUN // max(1, block.shape[1])
    is_flat = len(origin) == 1 and block.flags.c_contiguous and out.flags.c_contiguous
    if is_flat and group > 1 and len(block) > 16 * group and block.size:
        end, run = len(block) // group * group, group * block.shape[1]
        runs = block[:end].reshape(-1, run)
        np.subtract(runs, origin.repeat(group, 0).ravel(), out=out[:end].reshape(-1, run))
        block, out = block[end:], out[end:]
    np.subtract(block, origin, out=out)
