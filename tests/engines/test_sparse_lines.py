import numpy as np
import pytest
from scipy import sparse

from briskit._engines.sparse_lines import CANONICAL, DAMAGED, UNTIDY, survey_indices


@pytest.mark.parametrize("dtype", ["i4", "i8"])
def test_survey_agrees_with_a_look_at_each_row(dtype):
    rng, seen = np.random.default_rng(0), set()
    for _ in range(300):
        rows = [np.sort(rng.integers(-1, 60, rng.integers(4))) for _ in range(5)]
        rows[2] = rng.permutation(rows[2])
        matrix, positions = sparse.csr_array((5, 59)), np.concatenate(rows)
        matrix.indices, matrix.data = positions.astype(dtype), np.ones(len(positions))
        matrix.indptr = np.cumsum([0, *map(len, rows)], dtype=dtype)
        wanted = CANONICAL if all((np.diff(row) > 0).all() for row in rows) else UNTIDY
        wanted = DAMAGED if {-1, 59} & set(positions) else wanted
        assert survey_indices(matrix) == wanted
        seen.add(wanted)
    assert len(seen) == 3
