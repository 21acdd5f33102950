"""Naive Bayes, from each block's statistics for the classes that it holds."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from briskit._contract.single_labels import encode_single_labels
from briskit._dask.blocks import Block, Blocks
from briskit._dask.rows import FINITE, among, counted_rows, join_classes, join_moments
from briskit._engines.moments import ColumnMoments
from briskit.naive_bayes import CategoricalNB

Statistics = dict[str, Any]
"""Attributes of a model. For rows without weight there are only the classes and their counts."""


def fit(model: Any, blocks: Blocks) -> None:
    """Merge the blocks' statistics, and smooth them."""
    model._read(blocks.example(), reset=True)
    statistics = blocks.merge(partial(_gather, clone(model)), _join)
    if not statistics["class_count_"].any():
        raise ValueError("Every sample_weight is zero; at least one row needs a positive weight.")
    vars(model).update(statistics, _prepared=[])
    model._smooth()


def _gather(blank: Any, block: Block) -> Statistics:
    model = clone(blank)
    rows = model._read(block.X, reset=True)
    model.classes_, labels = encode_single_labels(model, block.y, rows.shape[0])
    model.class_count_ = np.bincount(labels, block.weights).astype(np.float64)
    names = ["classes_", "class_count_"]
    if model.class_count_.any():
        model._gather(rows, labels, block.weights, True)
        names += model._statistics
    else:
        counted_rows(block, FINITE)
    return {name: getattr(model, name) for name in names}


def _join(parts: list[Statistics]) -> Statistics:
    classes = join_classes([part["classes_"] for part in parts])

    def by_class(name: str) -> list[Any]:
        return [among(classes, part["classes_"], part[name]) for part in parts]

    joined: Statistics = {"classes_": classes, "class_count_": sum(by_class("class_count_"))}
    parts = [part for part in parts if part["class_count_"].any()]
    if not parts:
        return joined
    if "feature_count_" in parts[0]:
        joined["feature_count_"] = sum(by_class("feature_count_"))
    elif "_moments" in parts[0]:
        each_class = zip(*by_class("_moments"), strict=True)
        joined["_moments"] = np.array(
            [join_moments([ColumnMoments(*table) for table in tables]) for tables in each_class]
        )
        extremes = np.concatenate([part["_extremes"] for part in parts])
        joined["_extremes"] = np.array([extremes.min(axis=0), extremes.max(axis=0)])
    else:
        for name in ("_n_seen", "_n_met"):
            joined[name] = np.max([part[name] for part in parts], axis=0)
        joined["_counts"] = sum(
            CategoricalNB._widen(counts, part["_n_seen"], joined["_n_seen"])
            for counts, part in zip(by_class("_counts"), parts, strict=True)
        )
    return joined
