"""Least squares from the merged Gram matrix, with more passes only if that is ill-conditioned."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.base import clone

from briskit._contract.inputs import Accept, check_features
from briskit._contract.linear import naming_bad_values
from briskit._contract.targets import check_numeric_targets
from briskit._dask.blocks import Block, Blocks
from briskit._dask.rows import FINITE, TRUSTED, counted_rows, outline
from briskit._engines.linear.gram import GramMoments, merge_grams
from briskit._engines.linear.lazy import lazy
from briskit._engines.linear.regression import Regression
from briskit._runtime.arrays import Array
from briskit._runtime.blas import serial_blas
from briskit.linear_model import LinearRegression
from briskit.linear_model._base import Training

Part = TypeVar("Part")


class Products(NamedTuple):
    """What the first pass finds."""

    moments: GramMoments
    n_rows: int
    is_vector: bool = False


def join_products(parts: list[Products]) -> Products:
    """Return those of all the parts' rows, or raise FloatingPointError if they are not finite."""
    with np.errstate(over="raise", invalid="raise"):
        moments = merge_grams([part.moments for part in parts])
    return parts[0]._replace(moments=moments, n_rows=sum(part.n_rows for part in parts))


def fit(model: Any, blocks: Blocks) -> None:
    """Hand the model's own solvers a regression whose rows are in blocks."""
    row, blank = check_features(model, blocks.example(), FINITE, reset=True), clone(model)
    with naming_bad_values(row):
        products = blocks.merge(partial(_multiply_out, blank), join_products)
        training = Training(_WholeRegression(blank, blocks, products, row), products.is_vector)
        if isinstance(model, LinearRegression):
            model._solve(training)
        else:
            with serial_blas:
                next(model._fit_path([model], training))


class _WholeRegression(Regression):
    """All the rows, known by their moments and through passes. X and y are only outlines."""

    is_in_memory = False

    def __init__(self, blank: Any, blocks: Blocks, products: Products, row: Any) -> None:
        self._blank, self._blocks, self.moments = blank, blocks, products.moments
        self.fit_intercept, self.is_dense = bool(blank.fit_intercept), True
        self.n_rows, self.n_columns = products.n_rows, row.shape[1]
        self.total_weight = self.moments.weight
        self.X = outline(self.n_rows, row)
        self.y = outline(self.n_rows, self.moments.drift[None, self.n_columns :])

    def merge_blocks(self, step: Callable[[Regression], Part], merge: Callable[..., Any]) -> Part:
        centre = self.moments.origin, self.moments.drift
        return self._blocks.merge(partial(_revisit, self._blank, centre, step), merge)


class _BlockRegression(Regression):
    """One block, which is centred by the means of all the rows instead of its own."""

    def __init__(self, block: Block, origin: Array, drift: Array) -> None:
        super().__init__(block.X, block.y, block.weights, True)
        size = self.n_columns
        self._shift = (self.design.origin - origin[:size]) - drift[:size]
        self._y_mean = origin[size:], drift[size:]

    @lazy
    def centred_y(self) -> Array:
        return (self.y - self._y_mean[0]) - self._y_mean[1]

    def fitted(self, coef: Array) -> Array:
        return self.design.multiply(np.column_stack((coef.T, self._shift @ coef)))

    def pull(self, residuals: Array) -> Array:
        return super().pull(residuals) + np.outer(self._shift, self.weigh(residuals).sum(axis=0))

    def dense_block(self, cut: slice) -> Array:
        return super().dense_block(cut) + self._shift


def _read(blank: Any, block: Block, accept: Accept) -> Block | None:
    targets = check_numeric_targets(blank, block.y, block.X.shape[0])
    table = np.asarray(targets.reshape(len(targets), -1), np.float64, order="C")
    return counted_rows(block._replace(y=table), accept)


def _multiply_out(blank: Any, block: Block) -> Products | None:
    if (rows := _read(blank, block, FINITE)) is None:
        return None
    moments = Regression(rows.X, rows.y, rows.weights, True).moments
    return Products(moments, len(rows.y), np.ndim(block.y) == 1)


def _revisit(
    blank: Any, centre: tuple[Array, Array], step: Callable[[Regression], Part], block: Block
) -> Part | None:
    if (rows := _read(blank, block, TRUSTED)) is None:
        return None
    if blank.fit_intercept:
        return step(_BlockRegression(rows, *centre))
    return step(Regression(rows.X, rows.y, rows.weights, False))
