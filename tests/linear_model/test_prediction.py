import numpy as np
import pytest
from scipy import sparse

from briskit.linear_model import LinearRegression

FORMS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "CSR": sparse.csr_array,
}


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(9001, 3), (2051, 8), (70_003, 17), (7, 2403)])
def test_every_cell_counts_once_and_is_checked(shape, form, dtype):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape).astype(dtype)
    model = LinearRegression().fit(X[:5], np.arange(5))
    model.coef_ = rng.normal(size=shape[1])
    wanted = X.astype(float) @ model.coef_ + model.intercept_
    np.testing.assert_allclose(model.predict(FORMS[form](X)), wanted, rtol=0, atol=1e-11)
    for row, column in (0, 0), (shape[0] - 1, shape[1] - 1):
        spoilt, model.coef_[column] = X.copy(), 0
        spoilt[row, column] = np.inf
        with pytest.raises(ValueError, match=f"infinity in column {column}"):
            model.predict(FORMS[form](spoilt))
