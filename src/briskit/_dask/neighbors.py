"""Neighbours among training rows that stay in Dask: the best k of each block, merged.

The neighbours' targets travel with them, so y is not gathered either.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor

from briskit._contract.distances import accepted_by
from briskit._contract.inputs import check_features, check_matrix
from briskit._contract.lazy_inputs import CURE, RemoteRows, is_lazy
from briskit._contract.params import check_parameters, integer
from briskit._contract.targets import check_numeric_targets, encode_labels
from briskit._dask.answers import Question, assemble
from briskit._dask.blocks import Block, Blocks
from briskit._dask.graph import Graph
from briskit._dask.rows import join_classes
from briskit._engines.spatial.index import NeighborIndex, without_selves
from briskit._engines.spatial.reducers import Nearest
from briskit._runtime.arrays import Array

_OF_ALL_THE_ROWS = {
    "precomputed": (),
    "adjusted_cosine": (),
    "seuclidean": ("V",),
    "mahalanobis": ("V", "VI"),
}
"""Metrics that one block cannot measure alone, unless one of these options is given."""


class _TrainingRows(RemoteRows):
    def __init__(self, blocks: Blocks, starts: list[int]) -> None:
        self.blocks, self.starts = blocks, starts


class _Survey(NamedTuple):
    heights: dict[int, int]
    classes: list[Array]
    """Of each output, for a classifier."""
    target: Any
    """That of one row, which shows the shape of all."""


class _Found(NamedTuple):
    """For each query, a row of neighbours."""

    distances: Array
    indices: Array
    targets: Array
    """With one more axis, for the outputs. A class is its position in ``classes_``."""


class _Recital(NamedTuple):
    """Stands in for an index, with the answer ready."""

    found: Nearest

    def nearest(self, X: Any, k: int) -> Nearest:
        return self.found


def fit(model: Any, blocks: Blocks) -> None:
    """Check and count the rows, and leave them where they are."""
    check_features(model, blocks.example(), accepted_by(model.metric), reset=True)
    metric, options = model.effective_metric_, model.effective_metric_params_ = (
        model._resolve_metric()
    )
    cures = _OF_ALL_THE_ROWS.get(metric)
    if cures is not None and not any(options.get(name) is not None for name in cures):
        cure = f"Give {cures[0]} in metric_params. " if cures else ""
        raise TypeError(f"metric={metric!r} needs all the rows at once. {cure}{CURE}")
    heights, classes, target = blocks.merge(partial(_survey, clone(model)), _join_surveys)
    starts = np.cumsum([0, *(heights.get(number, 0) for number in range(len(blocks)))]).tolist()
    model._rows, model.n_samples_fit_ = _TrainingRows(blocks, starts), starts[-1]
    for name in ("_index", "_labels", "_targets"):
        vars(model).pop(name, None)
    if classes:
        model.outputs_2d_ = len(classes) > 1
        model.classes_ = classes if model.outputs_2d_ else classes[0]
    elif target is not None:
        model._targets = target


def answer(model: Any, question: Question, X: Any) -> Any:
    """Answer from each query's neighbours: at once for queries in memory, and else lazily."""
    if question.name.startswith("radius"):
        raise TypeError(f"{question.name} needs the training rows in memory. {CURE}")
    training, k = model._rows, question.options.get("n_neighbors")
    k = model.n_neighbors if k is None else k
    check_parameters(type(model).__name__, {"n_neighbors": integer(1)}, {"n_neighbors": k})
    queries = training.blocks if X is None else Blocks(X) if is_lazy(X) else None
    example = X if queries is None else queries.example()
    model._check_enough_rows(model._check_queries(example), k, X is None)

    state = {name: value for name, value in vars(model).items() if name != "_rows"}
    conclude = partial(_conclude, type(model), state, question)
    graph = Graph(training.blocks.sources + (queries.sources if queries else []))
    count = int(k) + (X is None)
    search = training.blocks.share(graph, partial(_search, state, count))
    merge = graph.share(partial(_keep_nearest, count))

    def find(rows: Any) -> Any:
        parts = [
            graph.apply(search, *training.blocks.arguments(number), start, rows)
            for number, start in enumerate(training.starts[:-1])
        ]
        return graph.merge(merge, parts)

    if queries is None:
        rows = graph.apply(graph.share(partial(check_matrix, X, accepted_by(model.metric))))
        return conclude(X, graph.compute(find(rows)))
    read, finish = queries.share(graph, _queries), graph.share(conclude)
    answers = []
    for number in range(len(queries)):
        rows = graph.apply(read, *queries.arguments(number))
        start = training.starts[number] if X is None else None
        answers.append(graph.apply(finish, rows, find(rows), start))
    n_outputs = len(_classes(state)) or np.size(state.get("_targets", ()))
    nobody = _Found(np.ones((1, k)), np.arange(k)[None], np.zeros((1, k, n_outputs), np.int64))
    heights = tuple(np.diff(training.starts).tolist()) if X is None else queries.heights
    return assemble(graph, answers, heights, conclude(example, nobody))


def _survey(blank: Any, block: Block) -> _Survey:
    n_rows = check_matrix(block.X, accepted_by(blank.metric)).shape[0]
    classes = encode_labels(blank, block.y, n_rows)[0] if is_classifier(blank) else []
    target = check_numeric_targets(blank, block.y, n_rows)[:1] if is_regressor(blank) else None
    return _Survey({block.number: n_rows}, classes, target)


def _join_surveys(parts: list[_Survey]) -> _Survey:
    heights = {number: height for part in parts for number, height in part.heights.items()}
    each_output = zip(*(part.classes for part in parts), strict=True)
    return _Survey(heights, list(map(join_classes, each_output)), parts[0].target)


def _classes(state: dict[str, Any]) -> list[Array]:
    if "classes_" not in state:
        return []
    return state["classes_"] if state["outputs_2d_"] else [state["classes_"]]


def _queries(block: Block) -> Any:
    return block.X


def _search(state: dict[str, Any], k: int, block: Block, start: int, queries: Any) -> _Found | None:
    if queries is None:
        return None
    metric, options = state["effective_metric_"], state["effective_metric_params_"]
    rows, queries = (check_matrix(X, accepted_by(metric)) for X in (block.X, queries))
    index = NeighborIndex(rows, metric, options, state["algorithm"])
    distances, indices = index.nearest(queries, min(k, rows.shape[0]))
    y = np.empty((rows.shape[0], 0)) if block.y is None else np.asarray(block.y)
    targets = y.reshape(rows.shape[0], y.size // rows.shape[0])[indices]
    if classes := _classes(state):
        targets = np.stack([own.searchsorted(targets[..., n]) for n, own in enumerate(classes)], -1)
    return _Found(distances, indices + start, targets)


def _keep_nearest(k: int, parts: list[_Found]) -> _Found:
    found = _Found(*(np.concatenate(arrays, axis=1) for arrays in zip(*parts, strict=True)))
    # The parts are in the order of their rows, so a stable sort gives ties to the lowest index.
    order = found.distances.argsort(axis=1, kind="stable")[:, :k]
    return _Found(*(array[np.arange(len(order))[:, None], order] for array in found))


def _conclude(
    cls: type,
    state: dict[str, Any],
    question: Question,
    X: Any,
    found: _Found | None,
    first_self: int | None = None,
) -> Any:
    """Ask a model in memory whose only training rows are the neighbours that were found."""
    if found is None:
        return None
    if first_self is not None:
        is_kept = without_selves(found.indices, first_self)
        shape = len(is_kept), is_kept.shape[1] - 1
        found = _Found(*(array[is_kept].reshape(shape + array.shape[2:]) for array in found))
    model: Any = object.__new__(cls)
    distances, indices, targets = found
    vars(model).update(state)
    if question.name.startswith("predict"):
        model.n_samples_fit_, indices = indices.size, np.arange(indices.size).reshape(indices.shape)
        if "classes_" in state:
            model._labels = np.ascontiguousarray(targets.reshape(indices.size, -1).T, np.int64)
        else:
            model._targets = targets.reshape(-1, *state["_targets"].shape[1:]).astype(np.float64)
    model._index = _Recital(Nearest(distances.copy(), indices.copy()))
    return question.ask(model, X)
