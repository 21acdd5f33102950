"""Data for the tests, in memory and cut awkwardly."""

import dask.array as da
import numpy as np
from scipy import sparse

HEIGHTS = (0, 150, 1, 0, 37, 212, 60, 3, 90, 47, 0)
"""More blocks than one merge takes."""


def table(n_rows=600, n_columns=6, seed=0):
    """Return X, numbers, and three labels in sorted order, so that most blocks lack two of them."""
    rng = np.random.default_rng(seed)
    labels = np.sort(rng.integers(3, size=n_rows))
    X = rng.normal(size=(n_rows, n_columns)) + 0.8 * rng.normal(size=(3, n_columns))[labels]
    return X, X @ rng.normal(size=n_columns) + rng.normal(size=n_rows), labels


def some_weights(n_rows=600):
    """Return weights of which some are 0, as are all those of the fifth block."""
    weights = np.random.default_rng(1).integers(4, size=n_rows) / 2
    weights[151:188] = 0
    return weights


def cut(values, heights=HEIGHTS):
    return da.from_array(values, (heights, *((width,) for width in values.shape[1:])))


def cut_sparse(values, heights=HEIGHTS):
    return cut(values, heights).map_blocks(sparse.csr_array)


def watched(values, reads, heights=HEIGHTS):
    """Return blocks that add their heights to a list whenever they are read."""

    def read(block):
        reads.append(len(block))
        return block

    return cut(values, heights).map_blocks(read, meta=values[:0], name=f"read-{id(reads)}")


def dense(values):
    return values.toarray() if sparse.issparse(values) else np.asarray(values)


def assert_same_fit(got, wanted, tolerance=1e-11, apart_from=()):
    """Compare every public fitted attribute, against the largest of its values."""
    names = [name for name in vars(wanted) if name.endswith("_") and not name.startswith("_")]
    for name in set(names) - set(apart_from):
        mine, theirs = np.asarray(getattr(got, name)), np.asarray(getattr(wanted, name))
        assert (mine.shape, mine.dtype) == (theirs.shape, theirs.dtype), name
        if theirs.dtype.kind == "f":
            largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
            np.testing.assert_allclose(mine, theirs, 0, tolerance * largest, err_msg=name)
        else:
            np.testing.assert_array_equal(mine, theirs, name)
