import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from briskit.preprocessing import Normalizer


@pytest.mark.parametrize(("norm", "size"), [("l1", 7), ("l2", 5), ("max", 4)])
@pytest.mark.parametrize("container", [np.array, np.asfortranarray, sparse.csc_matrix])
@pytest.mark.parametrize(
    "units",
    [np.array([1, 0, 5e-324, 1e-170, 1e-18, 1e170, 4e307]), np.float32([1, 0, 2**-149, 2**125])],
)
def test_rows_of_any_magnitude(norm, size, container, units):
    row = np.array([3, 0, -4], units.dtype)
    got = Normalizer(norm).transform(container(np.outer(units, row)))
    want = np.outer(units > 0, row / size)
    tolerance = 2 * np.finfo(units.dtype).eps
    assert_allclose(got.toarray() if sparse.issparse(got) else got, want, tolerance, strict=True)


def test_sparse_matrix_without_entries():
    assert Normalizer().transform(sparse.csr_array((3, 2))).nnz == 0


def test_bad_norm_is_refused_without_a_fit():
    with pytest.raises(ValueError, match="norm='l3'"):
        Normalizer("l3").transform([[1]])
