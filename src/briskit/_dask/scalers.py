"""Transformers that need one pass, or none."""

from functools import partial
from typing import Any

import numpy as np

from briskit._contract.inputs import Accept, check_features, check_matrix
from briskit._dask.blocks import Block, Blocks
from briskit._dask.rows import TRUSTED, join_moments, weights_of
from briskit._engines.moments import ColumnMoments
from briskit._runtime.arrays import Array
from briskit.preprocessing import MinMaxScaler, StandardScaler


def fit_columns(model: Any, blocks: Blocks) -> None:
    """Fit a transformer that learns nothing from the values."""
    own: Any = next(cls for cls in type(model).__mro__ if cls.__module__.startswith("briskit."))
    own.fit(model, blocks.example())


def fit_standard(model: StandardScaler, blocks: Blocks) -> None:
    """Merge the blocks' moments."""
    check_features(model, blocks.example(), TRUSTED, reset=True)
    model._publish(blocks.merge(partial(_moments, model.with_mean), join_moments))


def fit_min_max(model: MinMaxScaler, blocks: Blocks) -> None:
    """Merge the blocks' extremes."""
    extremes, n_rows = blocks.merge(_extremes, _join_extremes)
    model._forget()
    model._learn(extremes)
    check_features(model, blocks.example(), TRUSTED, reset=True)
    model.n_samples_seen_ = n_rows


def _moments(with_mean: bool, block: Block) -> ColumnMoments | None:
    if not weights_of(block).any():
        check_matrix(block.X, Accept(sparse=("csr",), nan=True))
        return None
    scaler: Any = StandardScaler(with_mean=with_mean).fit(block.X, None, block.weights)
    return ColumnMoments(*scaler._moments)


def _extremes(block: Block) -> tuple[Array, int]:
    scaler = MinMaxScaler().fit(block.X)
    return np.array([scaler.data_min_, scaler.data_max_]), scaler.n_samples_seen_


def _join_extremes(parts: list[tuple[Array, int]]) -> tuple[Array, int]:
    tables, counts = zip(*parts, strict=True)
    values = np.concatenate(tables)
    return np.array([np.fmin.reduce(values), np.fmax.reduce(values)]), sum(counts)
