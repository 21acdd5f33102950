"""Lazy answers of a fitted estimator, a block of rows at a time."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import dask.array as da
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias, TaskRef
from scipy import sparse

from briskit._dask.blocks import Block, Blocks
from briskit._dask.graph import Graph


class Question(NamedTuple):
    """A call that awaits its rows."""

    generation: int
    """Which of the model's ancestors has the method. A subclass's own may already be under way."""
    name: str
    options: Mapping[str, Any]

    def ask(self, model: Any, X: Any) -> Any:
        """Return the answer for rows that are in memory."""
        return getattr(type(model).__mro__[self.generation], self.name)(model, X, **self.options)


def answer_lazily(model: Any, question: Question, X: Any) -> Any:
    """Return the answer as Dask objects. The model and the columns are checked at once."""
    blocks = Blocks(X)
    try:
        example = question.ask(model, blocks.example())
    except ValueError:  # perhaps only the made-up values are at fault, as unknown categories
        example = question.ask(model, blocks.first_row())
    graph = Graph(blocks.sources)
    step = blocks.share(graph, partial(_answer_block, model, question))
    answers = [graph.apply(step, *blocks.arguments(number)) for number in range(len(blocks))]
    return assemble(graph, answers, blocks.heights, example, getattr(X, "divisions", None))


def assemble(
    graph: Graph,
    answers: Sequence[TaskRef],
    heights: tuple[Any, ...],
    example: Any,
    divisions: tuple[Any, ...] | None = None,
) -> Any:
    """Return Dask objects in the form of ``example``, which is the answer for one row."""

    def build(position: int | None) -> Any:
        part = example if position is None else example[position]
        if part.shape[0] != 1:  # not one for each row, as where each tree's nodes start
            return part
        empty = part.iloc[:0] if hasattr(part, "iloc") else part[:0]
        pick = graph.share(partial(_pick, position, empty))
        parts = graph.delay([graph.apply(pick, answer) for answer in answers])
        if hasattr(part, "iloc"):
            return _as_frame(parts, empty, divisions)
        if not (hasattr(part, "__array_function__") or sparse.issparse(part)):
            raise TypeError("Dask has no polars frames. Use set_output(transform='pandas').")
        return _as_array(parts, empty, heights)

    if isinstance(example, (tuple, list)):
        return type(example)(map(build, range(len(example))))
    return build(None)


def _answer_block(model: Any, question: Question, block: Block) -> Any:
    may_overwrite = not getattr(model, "copy", True) or question.options.get("copy") is False
    # Dask may keep the block, or hand it to other tasks.
    return question.ask(model, block.X.copy() if may_overwrite else block.X)


def _pick(position: int | None, empty: Any, answer: Any) -> Any:
    if answer is None:
        return empty
    return answer if position is None else answer[position]


def _as_array(parts: Sequence[Any], empty: Any, heights: tuple[Any, ...]) -> da.Array:
    name, widths = "{}-{}".format(*parts[0].key), empty.shape[1:]
    keys = [(name, number, *(0 for _ in widths)) for number in range(len(parts))]
    layer = {key: Alias(key, part.key) for key, part in zip(keys, parts, strict=True)}
    graph = HighLevelGraph.from_collections(name, layer, parts[:1])
    return da.Array(graph, name, (heights, *((width,) for width in widths)), meta=empty)


def _as_frame(parts: Sequence[Any], empty: Any, divisions: tuple[Any, ...] | None) -> Any:
    import dask.dataframe as dd  # slow to import, and of no use to arrays

    divisions = divisions if divisions and len(divisions) == len(parts) + 1 else None
    return dd.from_delayed(parts, empty, divisions, verify_meta=False)
