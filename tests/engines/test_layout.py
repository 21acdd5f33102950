import numpy as np
import pytest

from briskit._engines.layout import by_rows


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8"])
def test_columns_are_turned_into_rows(dtype):
    X = np.arange(40_000, dtype=dtype).reshape(-1, 2000).T
    for part in X, X[3:1900], X[::-1, 1:]:
        rows = by_rows(part, np.float64)
        assert rows.flags.c_contiguous
        np.testing.assert_array_equal(rows, part.astype(np.float64), strict=True)
