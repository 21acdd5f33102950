"""Reference rows under one metric, in whichever storage they came."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from briskit._engines.spatial.dense_blocks import DenseBlocks
from briskit._engines.spatial.foreign import FOREIGN, callable_measure, foreign_measure
from briskit._engines.spatial.metrics import ALIASES, COMPILED, Metric, as_dense
from briskit._engines.spatial.rows import Rows
from briskit._engines.spatial.sparse_blocks import SparseBlocks
from briskit._engines.spatial.sparse_rows import SparseRows
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.threads import blocks

METRIC_NAMES = tuple(sorted({*COMPILED, *ALIASES, *FOREIGN, "precomputed", "pyfunc"}))

# From this share of stored values on, tiles beat the inverted index.
_DENSE_FROM = 0.1
_BATCH_VALUES = 1 << 23


class Space(Protocol):
    """Reference rows that can give whole rows of distances."""

    n_rows: int
    takes_sparse: bool
    """False if sparse queries are made dense, and so should come a batch at a time."""

    @property
    def seconds_per_query(self) -> float:
        """A rough time for one row of distances, or 0 if that must not be computed on threads."""
        ...

    def prepare(self, X: Any) -> Any:
        """Return queries in the form that ``fill`` takes."""
        ...

    def fill(self, queries: Any, block: slice, out: Array) -> None:
        """Write the distances from a block of queries to every reference row."""
        ...


class DenseSpace:
    """Dense rows under a compiled metric."""

    takes_sparse = False

    def __init__(self, X: Any, metric: Metric) -> None:
        self.metric = metric
        self.rows = metric.dense_rows(as_dense(X))
        self.n_rows, self.n_columns = self.rows.values.shape
        self.seconds_per_query = self.n_rows * (self.n_columns + 20) * metric.formula.cost * 4e-11

    @cached_property
    def blocks(self) -> DenseBlocks:
        """The rows in panels."""
        return DenseBlocks(self.metric.formula, self.rows)

    def prepare(self, X: Any) -> Rows:
        """Return queries in the form that ``fill`` and the routes take."""
        return self.metric.dense_rows(frozen(as_dense(X), np.float64))

    def fill(self, queries: Rows, block: slice, out: Array, first_row: int = 0) -> None:
        """Write the distances from a block of queries, at least to the rows from a first on."""
        self.blocks.fill(queries.take(block), out, first_row)


class SparseSpace:
    """Sparse rows under a compiled metric."""

    takes_sparse = True

    def __init__(self, X: Any, formula: Any, sparse_rows: Callable[[Any], SparseRows]) -> None:
        self.n_rows, self._sparse_rows = X.shape[0], sparse_rows
        self._blocks = SparseBlocks(formula, sparse_rows(X), X.shape[1])
        work = self._blocks.work_per_query() + self.n_rows
        self.seconds_per_query = work * formula.cost * 1e-9

    def prepare(self, X: Any) -> SparseRows:
        """Return queries in the form that ``fill`` takes."""
        return self._sparse_rows(X if sparse.issparse(X) else sparse.csr_array(X))

    def fill(self, queries: SparseRows, block: slice, out: Array) -> None:
        """Write the distances from a block of queries to every reference row."""
        self._blocks.fill(queries, block, out)


class ForeignSpace:
    """Rows under a metric that is not compiled."""

    def __init__(self, X: Any, metric: Any, options: dict[str, Any]) -> None:
        self.n_rows = X.shape[0]
        self._convert: Callable[[Any], Any]
        self.takes_sparse = callable(metric) and sparse.issparse(X)
        if callable(metric):
            # A user's function holds the GIL, and may not be safe to call from two threads.
            self._measure, self.seconds_per_query = callable_measure(metric, options), 0.0
            self._convert = type(X) if self.takes_sparse else np.asarray
        else:
            self._measure, self._convert = foreign_measure(metric, options)
            self.seconds_per_query = X.shape[0] * X.shape[1] * 1e-9
        self._rows = self.prepare(X)

    def prepare(self, X: Any) -> Any:
        """Return queries in the form that ``fill`` takes."""
        return self._convert(X if self.takes_sparse else as_dense(X))

    def fill(self, queries: Any, block: slice, out: Array, first_row: int = 0) -> None:
        """Write the distances from a block of queries to the reference rows from a first on."""
        out[:, first_row:] = self._measure(queries[block], self._rows[first_row:])


class PrecomputedSpace:
    """Queries that are their own distances. A pair that a sparse one lacks is no neighbour."""

    takes_sparse = True

    def __init__(self, n_rows: int) -> None:
        self.n_rows, self.seconds_per_query = n_rows, n_rows * 5e-10

    def prepare(self, X: Any) -> Any:
        """Return the distances as they are."""
        return X

    def fill(self, queries: Any, block: slice, out: Array) -> None:
        """Write the distances from a block of dense queries to every reference row."""
        out[:] = queries[block]


def make_space(X: Any, metric: Any, options: Mapping[str, Any]) -> Space:
    """Return the space of checked rows, for a name in ``METRIC_NAMES`` or a callable."""
    if isinstance(metric, str):
        metric = ALIASES.get(metric, metric)
    if metric == "pyfunc":
        options = dict(options)
        if not callable(metric := options.pop("func", None)):
            raise ValueError("The metric 'pyfunc' needs a function of two rows as its option func.")
    if callable(metric) or metric in FOREIGN:
        return ForeignSpace(X, metric, dict(options))
    if metric == "precomputed":
        return PrecomputedSpace(X.shape[0])
    if options and (unknown := options.keys() - _option_names(metric)):
        raise ValueError(f"The metric {metric!r} has no option {min(unknown)!r}; leave it out.")
    compiled = COMPILED[metric](X, **options)
    if compiled.sparse_rows and is_mostly_zeros(X):
        return SparseSpace(X, compiled.formula, compiled.sparse_rows)
    return DenseSpace(X, compiled)


def is_mostly_zeros(X: Any) -> bool:
    """Return whether X is a sparse matrix that is quicker to work on as it is than made dense."""
    return sparse.issparse(X) and X.nnz < _DENSE_FROM * X.shape[0] * X.shape[1]


def query_batches(space: Space, X: Any) -> Iterable[Any]:
    """Cut queries so that no converted copy of a batch is large."""
    n_queries, n_columns = X.shape[0], math.prod(X.shape[1:])
    if (space.takes_sparse and sparse.issparse(X)) or n_queries * n_columns <= _BATCH_VALUES:
        return (X,)
    return (X[batch] for batch in blocks(n_queries, _BATCH_VALUES // n_columns))


@cache
def _option_names(metric: str) -> list[str]:
    return list(inspect.signature(COMPILED[metric]).parameters)[1:]
