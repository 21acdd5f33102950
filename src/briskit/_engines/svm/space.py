"""Rows made ready for a kernel: centred where that changes nothing, and in the quickest storage."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from briskit._engines.either_rows import NO_LINES, square_lengths
from briskit._engines.sparse_lines import lines_of
from briskit._engines.svm import values as v
from briskit._engines.svm.values import KernelColumns, KernelForm, KernelRows
from briskit._primitives.tiles import TILE_QUERIES
from briskit._runtime.arrays import Array, aligned_empty, frozen
from briskit._runtime.compiler import kernel

_NO_VALUES = frozen(np.empty((0, 0)))
# With more of its cells stored, a matrix is quicker dense, and at most a few times as large.
_MOST_DENSITY = 0.15
# A distance taken from a product is off by about this many roundings, in the exponent.
_MOST_CANCELLATION = 1e3
_LINKS = {"linear": v.IDENTITY, "precomputed": v.IDENTITY, "poly": v.POWER, "sigmoid": v.TANH}
_MOST_SPREAD_FEATURES = 1 << 15  # past this, features that no row uses are given no scratch
_STRIP_VALUES = 1 << 14  # the panels of a strip stay in the second-level cache
_LONGEST_STRIP = 256


class Kernel(NamedTuple):
    """A kernel function, by its public name and parameters."""

    name: str
    gamma: float
    coef0: float
    degree: int


class Space:
    """The rows of a matrix under one kind of kernel.

    Parameters
    ----------
    X : ndarray or canonical CSR matrix
        Finite rows, or with "precomputed" their kernel values.
    name : str
        The kernel's name.
    """

    def __init__(self, X: Any, name: str) -> None:
        X = quickest_storage(X)
        self.storage = v.DENSE if isinstance(X, np.ndarray) else v.SPARSE
        self.centre: Array | None = None
        self._features: Array | None = None
        self.n_features = X.shape[1]
        if name == "precomputed":
            self.storage = v.TABLE
        elif self.storage == v.SPARSE:
            if X.shape[1] > _MOST_SPREAD_FEATURES:
                self._features = np.unique(X.indices)
                self.n_features = 2 * len(self._features) + 1
        elif name in ("rbf", "linear") and len(X):
            # Coefficients sum to zero, so for a linear kernel too a shift moves only the intercept.
            self.centre = middle_row(X)
        self.rows = self.prepare(X)
        self.width = {v.DENSE: X.shape[1], v.TABLE: 20}.get(self.storage) or (
            8 + 4 * X.nnz // max(1, X.shape[0])
        )
        """The price of a total, as the number of dense features that cost as much."""
        self.is_table = self.storage == v.TABLE
        self._spare_scratch: list[tuple[Array, Array]] = []

    def form_of(self, function: Kernel) -> KernelForm:
        """Return how to compute, on these rows, a kernel of the same name."""
        name, gamma, coef0, degree = function
        fold, link = v.PRODUCT, _LINKS.get(name, v.DECAY_FROM_PRODUCT)
        if name == "laplacian":
            fold, link = v.ABSOLUTE_GAP, v.DECAY
        elif name == "rbf" and not gamma * self.rows.sizes.max(initial=0) <= _MOST_CANCELLATION:
            fold, link = v.SQUARED_GAP, v.DECAY
        return KernelForm(self.storage, fold, link, float(gamma), float(coef0), int(degree))

    def prepare(self, X: Any) -> KernelRows:
        """Return other rows, dense or sparse, in the terms of this space."""
        if self.storage == v.SPARSE:
            return self._sparse_rows(
                sparse.csr_array(X) if isinstance(X, np.ndarray) else X.tocsr()
            )
        if not isinstance(X, np.ndarray):
            X = X.toarray()
        sizes = np.zeros(len(X))
        if self.centre is not None:
            X = np.subtract(X, self.centre, order="C")
        X = frozen(X, np.float64)
        if self.storage == v.DENSE:
            square_lengths(X, NO_LINES, sizes)
        return KernelRows(X, NO_LINES, sizes)

    def diagonal(self, form: KernelForm, ids: Array) -> Array:
        """Return each row's kernel value with itself."""
        if form.link in (v.DECAY, v.DECAY_FROM_PRODUCT):
            return np.ones(len(ids))
        totals = self.rows.values[ids, ids] if self.storage == v.TABLE else self.rows.sizes[ids]
        if form.link == v.IDENTITY:
            return totals
        with np.errstate(over="ignore", invalid="ignore"):
            inner = form.gamma * totals + form.coef0
            return np.tanh(inner) if form.link == v.TANH else inner**form.degree

    def columns(self, ids: Array) -> KernelColumns:
        """Return the given rows as columns."""
        columns = self.blank_columns(len(ids))
        columns.ids[: len(ids)] = ids
        columns.ids[len(ids) :] = ids[-1:]
        v.lay_out(self.rows, columns.ids, columns.sizes, columns.panels)
        return columns

    def blank_columns(self, count: int) -> KernelColumns:
        """Return room for ``count`` columns."""
        length = -(-count // v.RUN) * v.RUN
        depth = self.n_features if self.storage == v.DENSE else 0
        panels = aligned_empty((length // v.PANEL_ROWS, depth, v.PANEL_ROWS), np.float64)
        return KernelColumns(np.empty(length, np.int64), np.empty(length), panels, self.rows.lines)

    def return_scratch(self, scratch: tuple[Array, Array]) -> None:
        """Keep borrowed scratch for the next thread that asks."""
        self._spare_scratch.append(scratch)

    def borrow_scratch(self) -> tuple[Array, Array]:
        """Return what one thread needs for ``fill_values``: its scratch, and a strip of output."""
        try:
            return self._spare_scratch.pop()
        except IndexError:
            return self._new_scratch()

    def _new_scratch(self) -> tuple[Array, Array]:
        if self.storage == v.SPARSE:
            spread = aligned_empty((self.n_features * v.SPREAD_LANES,), float)
            spread[:] = 0
            return spread, aligned_empty((TILE_QUERIES, 4 * _LONGEST_STRIP), float)
        length = min(_LONGEST_STRIP, max(1, _STRIP_VALUES // self.width // v.RUN) * v.RUN)
        tile = aligned_empty((TILE_QUERIES * v.PANEL_ROWS,), float)
        return tile, aligned_empty((TILE_QUERIES, length), float)

    def total_cost(self) -> float:
        """Return roughly how many nanoseconds a product of two rows takes."""
        return 0.022 * self.width

    def value_cost(self, form: KernelForm) -> float:
        """Return roughly how many nanoseconds a kernel value takes."""
        merges = self.storage == v.SPARSE and form.fold != v.PRODUCT
        return (0.1 if form.link == v.IDENTITY else 0.5) + self.total_cost() * (20 if merges else 1)

    def with_table(self, totals: Array, ids: Array) -> "Space":
        """Return the space of the given rows, whose totals are known."""
        space = Space(totals, "precomputed")
        space.rows.sizes[: len(ids)] = self.rows.sizes[ids]
        return space

    def _sparse_rows(self, X: Any) -> KernelRows:
        lines, known = lines_of(X), self._features
        if known is not None:
            # Features in use get odd numbers, and others the even ones between, so order is kept.
            indices = known.searchsorted(X.indices) + known.searchsorted(X.indices, "right")
            lines = lines._replace(positions=frozen(indices, np.uint32))
        sizes = np.empty(X.shape[0])
        square_lengths(_NO_VALUES, lines, sizes)
        return KernelRows(_NO_VALUES, lines, sizes)


def quickest_storage(X: Any) -> Any:
    """Return X, or a dense copy if it is sparse only in name."""
    is_full = not isinstance(X, np.ndarray) and X.nnz > _MOST_DENSITY * X.shape[0] * X.shape[1]
    return X.toarray() if is_full else X


def variance(X: Any) -> float:
    """Return the variance of all the cells of a float64 matrix."""
    stored = X if isinstance(X, np.ndarray) else X.data
    return _variance(frozen(stored).reshape(-1), X.shape[0] * X.shape[1])


@kernel(reorder=True)
def _variance(stored: Array, n_cells: int) -> float:
    origin = stored[0] if len(stored) == n_cells else 0.0  # so that equal cells give exactly 0
    drift = spread = 0.0
    for at in range(len(stored)):
        drift += stored[at] - origin
    mean = origin + drift / n_cells
    for at in range(len(stored)):
        spread += (stored[at] - mean) * (stored[at] - mean)
    if len(stored) < n_cells:
        spread += (n_cells - len(stored)) * mean * mean
    return spread / n_cells


def middle_row(X: Array) -> Array:
    """Return a point amid the rows: the median of a few, which no outlier can drag away."""
    sample = np.sort(X[:: max(1, len(X) // 15)], axis=0)
    return sample[len(sample) // 2].astype(np.float64)
