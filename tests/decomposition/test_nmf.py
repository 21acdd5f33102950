import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn import decomposition as theirs
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning

from briskit.decomposition import NMF

for_each_form = pytest.mark.parametrize("form", [np.array, sparse.csr_array], ids=["dense", "csr"])


def planted(n_rows=70, n_columns=40, count=4, noise=0.05):
    rng = np.random.default_rng(0)
    W, H = (rng.random(s) * (rng.random(s) < 0.5) for s in ((n_rows, count), (count, n_columns)))
    X = W @ H * rng.uniform(1 - noise, 1 + noise, (n_rows, n_columns))
    return X, H


@for_each_form
@pytest.mark.parametrize("shape", [(70, 40), (20, 90)])
@pytest.mark.parametrize("settings", [{}, {"alpha_W": 0.003, "alpha_H": 0.001, "shuffle": True}])
def test_descent_ends_where_the_gradient_allows_no_move(form, shape, settings):
    X = planted(*shape)[0]
    model = NMF(4, tol=1e-11, max_iter=5000, l1_ratio=0.3, random_state=0, **settings)
    W, H = model.fit_transform(form(X)), model.components_
    residuals = W @ H - X
    of_w, of_h = shape[1] * model.alpha_W, shape[0] * settings.get("alpha_H", 0)
    for factor, slope, alpha in (W, residuals @ H.T, of_w), (H, W.T @ residuals, of_h):
        slope = slope + alpha * (0.3 + 0.7 * factor)
        assert abs(np.minimum(factor, slope)).max() < 1e-7
    assert model.reconstruction_err_ == pytest.approx(np.linalg.norm(residuals))


@pytest.mark.parametrize("shape", [(2000, 140), (140, 2000)])
def test_planted_parts_are_found_to_more_digits_than_float32_has(shape):
    X, parts = planted(*shape, noise=0)
    model = NMF(4, tol=1e-11, random_state=0)
    W, H = model.fit_transform(X), model.components_
    cosines = parts @ H.T / np.outer(np.linalg.norm(parts, axis=1), np.linalg.norm(H, axis=1))
    assert cosines.max(axis=1).min() > 1 - 1e-12
    assert model.reconstruction_err_ == pytest.approx(np.linalg.norm(X - W @ H), rel=1e-3, abs=0)
    assert model.reconstruction_err_ < 1e-7


@pytest.mark.parametrize("init", ["nndsvd", "nndsvda", "nndsvdar", "random"])
def test_descent_gets_further_than_scikit_learns(init):
    X, settings = (
        load_digits().data[:400],
        {"init": init, "max_iter": 20, "tol": 0, "random_state": 0},
    )
    got, wanted = NMF(12, **settings).fit(X), theirs.NMF(12, **settings).fit(X)
    assert got.reconstruction_err_ < wanted.reconstruction_err_


@for_each_form
@pytest.mark.parametrize("beta", [-0.5, 0, 0.5, 1, 1.5, 2, 3])
@pytest.mark.parametrize("alpha", [0, 0.002])
def test_multiplicative_updates_are_scikit_learns(form, beta, alpha):
    X, rng = planted(300, 130)[0], np.random.default_rng(1)
    X = form(X + 0.1 if beta <= 0 else np.where(rng.random(X.shape) < 0.9, X + 0.1, 0))
    W, H = rng.random((300, 3)), rng.random((3, 130))
    settings = {"solver": "mu", "init": "custom", "beta_loss": beta, "alpha_W": alpha, "tol": 0.1}
    got, wanted = (cls(l1_ratio=0.4, **settings) for cls in (NMF, theirs.NMF))
    np.testing.assert_allclose(
        got.fit_transform(X, W=W, H=H), wanted.fit_transform(X, W=W, H=H), 1e-7, 1e-12
    )
    if not (beta == 1 and alpha):  # there its penalty grows at each iteration
        np.testing.assert_allclose(got.transform(X), wanted.transform(X), 1e-7, 1e-12)
    assert got.reconstruction_err_ == pytest.approx(wanted.reconstruction_err_)
    assert got.n_iter_ == wanted.n_iter_


@pytest.mark.parametrize("beta", [1, 2])
@pytest.mark.parametrize(("shape", "count"), [((37, 50), 5), ((1100, 250), 9)])
def test_multiplicative_updates_of_float32_follow_those_of_float64(beta, shape, count):
    X = np.asfortranarray(planted(*shape)[0] + 0.1, np.float32)
    settings = {"solver": "mu", "beta_loss": beta, "init": "random", "tol": 0, "max_iter": 13}
    got, wanted = (cls(count, random_state=0, **settings) for cls in (NMF, theirs.NMF))
    np.testing.assert_allclose(got.fit_transform(X), wanted.fit_transform(X.astype(float)), 1e-4)
    np.testing.assert_allclose(got.transform(X[:3]), wanted.transform(X[:3].astype(float)), 1e-4)
    assert got.reconstruction_err_ == pytest.approx(wanted.reconstruction_err_, 1e-5)


@pytest.mark.parametrize("beta", [1, 2])
def test_an_offset_does_not_spoil_the_start(beta):
    X = (planted()[0] + 1000).astype(np.float32)
    model = NMF(4, solver="mu", beta_loss=beta, tol=0, max_iter=50, random_state=0)
    error = np.linalg.norm(X - model.fit_transform(X) @ model.components_)
    assert error < np.linalg.norm(X - X.mean(axis=0))


def test_a_seed_gives_scikit_learns_random_start():
    X, settings = planted()[0], {"init": "random", "solver": "mu", "tol": 0.1, "random_state": 3}
    got, wanted = (cls(4, **settings).fit(X).components_ for cls in (NMF, theirs.NMF))
    np.testing.assert_allclose(got, wanted, atol=1e-9)


def test_penalised_kullback_leibler_transform_reaches_its_minimum():
    X = planted()[0] + 0.1
    model = NMF(1, solver="mu", beta_loss=1, alpha_W=0.01, l1_ratio=1).fit(X)
    wanted = X.sum(axis=1) / (model.components_.sum() + 40 * 0.01)
    np.testing.assert_allclose(model.transform(X).ravel(), wanted)


@for_each_form
def test_transform_is_each_rows_own_least_squares(form):
    X = planted()[0]
    model = NMF(4, random_state=0).fit(X)
    np.testing.assert_allclose(model.transform(form(X))[:3], model.transform(form(X[:3])), 0, 1e-13)
    wanted = [optimize.nnls(model.components_.T, row)[0] for row in X]
    np.testing.assert_allclose(model.set_params(tol=1e-12).transform(form(X)), wanted, atol=1e-9)


@pytest.mark.parametrize("beta", [None, 2, 1, 0])
@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_units_only_scale_the_factors(beta, scale):
    X = planted()[0] + 0.01
    settings = {} if beta is None else {"solver": "mu", "beta_loss": beta}
    model = NMF(4, max_iter=20, tol=0, random_state=0, **settings)
    wanted = model.fit_transform(X)
    np.testing.assert_allclose(model.fit_transform(X * scale) / scale**0.5, wanted, atol=1e-8)


@for_each_form
@pytest.mark.parametrize("settings", [{}, {"solver": "mu"}, {"solver": "mu", "beta_loss": 1}])
def test_empty_rows_and_spare_components_are_harmless(form, settings):
    for X in np.zeros((4, 3)), np.outer([1.0, 0, 2, 3], [1, 0, 2]):
        model = NMF(3, tol=0, random_state=0, **settings)
        np.testing.assert_allclose(
            model.inverse_transform(model.fit_transform(form(X))), X, atol=0.02
        )


def test_doubtful_settings_are_named():
    X, H = planted()
    for model, given, wording in [
        (NMF(beta_loss=1), {}, "solver='mu'"),
        (NMF(solver="mu", beta_loss=0), {}, "contains zeros"),
        (NMF(41, init="nndsvd"), {}, "at most 40"),
        (NMF(init="custom"), {"H": H}, "needs W"),
        (NMF(init="custom"), {"W": X, "H": H}, "shapes"),
        (NMF(init="custom"), {"W": -X[:, :4], "H": H}, "negative"),
    ]:
        with pytest.raises(ValueError, match=wording):
            model.fit(X, **given)
    with pytest.raises(ValueError, match="Rescale"):
        NMF(2).fit(X * 1e200)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        NMF(4, max_iter=2).fit(X)
    with pytest.warns(RuntimeWarning, match="ignored"):
        NMF(4).fit(X, H=H)
