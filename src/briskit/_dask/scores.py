"""Scores of predictions, a block of rows at a time."""

from typing import Any, NamedTuple

import numpy as np

from briskit._contract import scoring
from briskit._dask.blocks import Block, Blocks
from briskit._dask.rows import join_moments, weights_of
from briskit._engines.moments import ColumnMoments, column_moments
from briskit._engines.residuals import ROOT_MEAN_SQUARE, TRUTH_DEVIATION
from briskit._runtime.arrays import Array


class _Residuals(NamedTuple):
    table: Array
    truth: ColumnMoments
    n_rows: int


def accuracy(y_true: Any, y_pred: Any, sample_weight: Any, normalize: bool) -> float:
    """Do as :func:`scoring.accuracy`."""
    right, total = Blocks(y_true, y_pred, sample_weight).merge(_count_matches, sum)
    return float(right / total if normalize else right)


def residual_table(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[Array, int]:
    """Do as :func:`scoring.residual_table`."""
    table, _, n_rows = Blocks(y_true, y_pred, sample_weight).merge(_measure, _join)
    return table, n_rows


def _count_matches(block: Block) -> Any:
    if not (total := weights_of(block).sum()):
        return None
    return np.array([scoring.accuracy(*block[:3], normalize=False), total])


def _measure(block: Block) -> _Residuals | None:
    if not weights_of(block).any():
        return None
    table, n_rows = scoring.residual_table(*block[:3])
    truth = np.asarray(block.X, np.float64).reshape(len(block.X), -1)
    return _Residuals(table, column_moments(truth, block.weights), n_rows)


def _join(parts: list[_Residuals]) -> _Residuals:
    truth = join_moments([part.truth for part in parts])
    tables = np.array([part.table for part in parts])
    shares = np.array([part.truth.weight / truth.weight for part in parts])
    table = (tables * shares[:, None]).sum(axis=0)
    table[ROOT_MEAN_SQUARE] = np.hypot.reduce(tables[:, ROOT_MEAN_SQUARE] * np.sqrt(shares))
    table[TRUTH_DEVIATION] = truth.deviation
    return _Residuals(table, truth, sum(part.n_rows for part in parts))
