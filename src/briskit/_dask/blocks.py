"""Features, targets and weights, cut alike into blocks of whole rows.

X and y often have tasks in common, and some, such as a shuffle, order the rows anew at each run.
Dask's optimisers would give each its own copy of those tasks, and so pair rows with wrong targets.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import dask
import dask.array as da
import numpy as np
from dask.task_spec import TaskRef
from scipy import sparse

from briskit._contract.inputs import check_weights
from briskit._contract.lazy_inputs import CURE, is_lazy
from briskit._dask.graph import Graph
from briskit._runtime.arrays import Array

Part = TypeVar("Part")


class Block(NamedTuple):
    """Some consecutive rows, at least one."""

    X: Any
    y: Any
    weights: Array | None
    """Checked, but they may all be 0."""
    number: int


class _Misaligned(ValueError):
    """Blocks of unknown heights have turned out not to pair up."""


class Blocks:
    """The rows of X, with y and weights. At least one is in Dask, and the first such sets the cuts.

    The others may be cut anyhow, or be in memory.
    """

    def __init__(self, X: Any, y: Any = None, weights: Any = None) -> None:
        self._inputs = [_whole_rows(value) for value in (X, y, weights)]
        self._leader = next(filter(is_lazy, self._inputs))
        self.heights = _heights(self._leader)
        """The number of rows in each block, or NaN."""
        self._is_measured = False
        if all(map(self._pairs_up, self._inputs)):
            self._split()
        else:
            self._align()

    def __len__(self) -> int:
        return len(self.heights)

    def merge(self, step: Callable[[Block], Part | None], merge: Callable[..., Any]) -> Part:
        """Make one pass. Both functions run on the workers; a step returns None to be left out."""
        graph = Graph(self.sources)
        shared = self.share(graph, step)
        parts = [graph.apply(shared, *self.arguments(number)) for number in range(len(self))]
        try:
            merged = graph.compute(graph.merge(graph.share(merge), parts))
        except _Misaligned:
            if self._is_measured:
                raise
            self._align()
            return self.merge(step, merge)
        if merged is None:
            raise ValueError("The input has no rows, or every sample_weight is zero.")
        return merged

    def share(self, graph: Graph, step: Callable[..., Any]) -> TaskRef:
        """Return a function of :meth:`arguments`, and of any more, that hands the step a block."""
        return graph.share(partial(_visit, step, _layout(self._inputs[0])))

    def arguments(self, number: int) -> tuple[Any, ...]:
        """Return what stands for one block in a graph."""
        return number, *(parts[number] for parts in self._parts)

    def example(self) -> Any:
        """Return a made-up row of X, which has its columns and types."""
        X = self._inputs[0]
        if not isinstance(X, da.Array):
            from dask.dataframe.utils import meta_nonempty  # slow to import, unless X has done so

            return meta_nonempty(X._meta).iloc[:1]
        row = np.zeros((1, *X.shape[1:]), X.dtype)
        meta = _as_scipy(X._meta)
        return type(meta)(row) if sparse.issparse(meta) else row

    def first_row(self) -> Any:
        """Return the first row of X, reading no more blocks than it takes."""
        for number in range(len(self)):
            graph = Graph(self.sources)
            row = graph.compute(graph.apply(self.share(graph, _head), *self.arguments(number)))
            if row is not None:
                return row
        raise ValueError("The input has no rows.")

    def _pairs_up(self, value: Any) -> bool:
        if not is_lazy(value):
            return np.ndim(value) == 0
        heights = _heights(value)
        return len(heights) == len(self) and all(
            mine == theirs or math.isnan(mine + theirs)
            for mine, theirs in zip(self.heights, heights, strict=True)
        )

    def _align(self) -> None:
        """Count the leader's rows, at the price of a pass if need be, and cut the others alike."""
        self.heights = _counted_heights(self._leader)
        self._inputs = [
            value if value is self._leader else _cut(value, self.heights) for value in self._inputs
        ]
        self._is_measured = True
        self._split()

    def _split(self) -> None:
        self.sources: list[Any] = []
        self._parts: list[Sequence[Any]] = []
        for value in self._inputs:
            if is_lazy(value):
                parts = _delayed_blocks(value)
                self.sources.append(parts[0])  # each holds the whole graph
                self._parts.append([TaskRef(part.key) for part in parts])
            else:
                self._parts.append([value] * len(self))


def _whole_rows(value: Any) -> Any:
    if not is_lazy(value):
        return value
    if isinstance(value, da.Array) and value.ndim:
        return value.rechunk(dict.fromkeys(range(1, value.ndim), -1))
    if hasattr(type(value), "to_dask_array"):
        # Simplifying reads only the columns in use. More would join partitions by their size.
        return value.simplify() if _keeps_order(value) else value
    raise TypeError(
        f"Of Dask's objects, briskit takes arrays, data frames and series, not {value!r}. {CURE}"
    )


def _keeps_order(frame: Any) -> bool:
    """Return whether every step from the source on works within a partition."""
    from dask.dataframe.dask_expr._expr import Blockwise

    return all(isinstance(step, Blockwise) or not step.dependencies() for step in frame.expr.walk())


def _heights(value: Any) -> tuple[Any, ...]:
    if isinstance(value, da.Array):
        return value.chunks[0]
    return (math.nan,) * len(value.__dask_keys__())


def _counted_heights(value: Any) -> tuple[int, ...]:
    if math.isnan(sum(heights := _heights(value))):
        return dask.compute(*map(dask.delayed(_height), _delayed_blocks(value)))
    return heights


def _height(block: Any) -> int:
    return block.shape[0]


def _delayed_blocks(value: Any) -> list[Any]:
    parts = value.to_delayed(optimize_graph=False)
    return parts if isinstance(parts, list) else parts.ravel().tolist()


def _cut(value: Any, heights: tuple[int, ...]) -> Any:
    if not is_lazy(value):
        if np.ndim(value) == 0:
            return value
        value = da.from_array(np.asarray(value), -1, name=False)
    own = _counted_heights(value)
    if sum(own) != sum(heights):
        raise ValueError(
            f"The inputs have inconsistent numbers of samples: {sum(heights)} and {sum(own)}. Give "
            "one target, prediction or weight for each row."
        )
    if own == heights:
        return value
    if isinstance(value, da.Array):
        return da.Array(value.dask, value.name, (own, *value.chunks[1:]), meta=value).rechunk(
            {0: heights}
        )
    return _cut_frame(value, own, heights)


def _cut_frame(frame: Any, own: tuple[int, ...], heights: tuple[int, ...]) -> Any:
    """Cut a frame or series anew. Its ``to_dask_array`` would optimise it, and lose its types."""
    import dask.dataframe as dd

    parts, starts = _delayed_blocks(frame), np.cumsum([0, *own[:-1]])
    blocks = []
    for first, end in pairwise(np.cumsum([0, *heights])):
        low = starts.searchsorted(first, "right") - 1
        high = max(low + 1, starts.searchsorted(end))
        rows = slice(first - starts[low], end - starts[low])
        blocks.append(dask.delayed(_rows_among)(parts[low:high], rows))
    return dd.from_delayed(blocks, frame._meta, verify_meta=False)


def _rows_among(partitions: list[Any], rows: slice) -> Any:
    import pandas as pd

    return pd.concat(partitions).iloc[rows]


def _layout(X: Any) -> Any:
    """Return the names of the columns, or else their number."""
    if X.ndim == 1:
        return ()
    return list(X.columns) if hasattr(X, "columns") else X.shape[1:]


def _as_scipy(X: Any) -> Any:
    return X.tocsr() if hasattr(X, "tocsr") and X.ndim == 2 else X


def _visit(
    step: Callable[..., Any], layout: Any, number: int, X: Any, y: Any, weights: Any, *more: Any
) -> Any:
    n_rows = X.shape[0]
    if any(getattr(value, "ndim", 0) and value.shape[0] != n_rows for value in (y, weights)):
        raise _Misaligned(f"In block {number}, the inputs have inconsistent numbers of samples.")
    if not n_rows:
        return None
    if _layout(X) != layout:
        raise ValueError(
            f"Block {number} has the columns {_layout(X)}, but Dask was told to expect {layout}. "
            "Correct the meta or the chunks of the step that makes the blocks."
        )
    if weights is not None:
        weights = (
            check_weights(weights, n_rows) if np.any(np.asarray(weights)) else np.zeros(n_rows)
        )
    return step(Block(_as_scipy(X), y, weights, number), *more)


def _head(block: Block) -> Any:
    return block.X.iloc[:1] if hasattr(block.X, "iloc") else block.X[:1]
