"""Principal components from the merged Gram matrix, whose small eigenvalues take another pass."""

from functools import partial

from briskit._contract.inputs import check_features, check_matrix
from briskit._contract.linear import naming_bad_values
from briskit._dask.blocks import Block, Blocks
from briskit._dask.least_squares import Products, join_products
from briskit._dask.rows import FINITE, TRUSTED, outline
from briskit._engines.linear.gram import gram_moments
from briskit._engines.svd.dense_products import Tall
from briskit._engines.svd.direct import all_axes
from briskit._engines.svd.matrix import Table
from briskit._runtime.arrays import Array
from briskit.decomposition import PCA


def fit(model: PCA, blocks: Blocks) -> None:
    """Find the exact components, whichever solver is named."""
    row = check_features(model, blocks.example(), FINITE, reset=True)
    with naming_bad_values(row):
        moments, n_rows, _ = blocks.merge(_multiply_out, join_products)
    table = Table(outline(n_rows, row), centre=True)
    remainder = (moments.origin - moments.mean) + moments.drift
    columns = moments.mean, remainder, moments.scatter.diagonal() / n_rows
    table.tell(*columns)

    def gram_along(vectors: Array) -> Array:
        return blocks.merge(partial(_project, columns, vectors), sum)

    _, count = model._plan(table.X)
    model._keep(table, all_axes(moments.scatter, count, min(table.X.shape), gram_along))


def _multiply_out(block: Block) -> Products:
    rows = check_matrix(block.X, FINITE)
    return Products(gram_moments(rows), rows.shape[0])


def _project(columns: tuple[Array, Array, Array], vectors: Array, block: Block) -> Array:
    table = Table(check_matrix(block.X, TRUSTED), centre=True)
    table.tell(*columns)
    return Tall(table.matrix().times(vectors)).gram()
