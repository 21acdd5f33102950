"""The tasks of one pass, as Dask takes them."""

from collections.abc import Callable, Sequence
from typing import Any
from uuid import uuid4

from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef

from briskit._contract.cluster import Parcel

_FAN_IN = 8


class Graph:
    """Tasks on top of the graphs of some Dask objects. A result of None stands for no rows."""

    def __init__(self, sources: Sequence[Any]) -> None:
        self._sources, self._token = sources, uuid4().hex
        self._tasks: dict[Any, Task | DataNode] = {}

    def share(self, function: Callable[..., Any]) -> TaskRef:
        """Return a function as it is now, to be sent once to each worker."""
        key = f"briskit-parcel-{self._token}", len(self._tasks)
        self._tasks[key] = DataNode(key, Parcel.of(function))
        return TaskRef(key)

    def apply(self, function: TaskRef, *arguments: Any) -> TaskRef:
        """Return the result of a shared function."""
        return self._add("step", _apply, function, *arguments)

    def merge(self, merge: TaskRef, parts: Sequence[TaskRef]) -> TaskRef:
        """Return the parts merged in order, on the workers, in a tree that their number fixes."""
        while len(parts) > 1:
            groups = (parts[first : first + _FAN_IN] for first in range(0, len(parts), _FAN_IN))
            parts = [self._add("merge", _merge, merge, *group) for group in groups]
        return parts[0]

    def delay(self, results: Sequence[TaskRef]) -> list[Delayed]:
        """Return some results as objects that Dask can compute or build on."""
        layer = f"briskit-{self._token}"
        graph = HighLevelGraph.from_collections(layer, dict(self._tasks), self._sources)
        return [Delayed(result.key, graph, layer=layer) for result in results]

    def compute(self, result: TaskRef) -> Any:
        """Return a result, from whichever scheduler is active."""
        return self.delay([result])[0].compute()

    def _add(self, kind: str, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        key = f"briskit-{kind}-{self._token}", len(self._tasks)
        self._tasks[key] = Task(key, function, *arguments)
        return TaskRef(key)


def _apply(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def _merge(merge: Callable[[list[Any]], Any], *parts: Any) -> Any:
    present = [part for part in parts if part is not None]
    return merge(present) if len(present) > 1 else next(iter(present), None)
