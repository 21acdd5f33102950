import numpy as np
import pytest
from sklearn import decomposition as theirs
from sklearn.utils import estimator_checks

from briskit.decomposition import DictionaryLearning, SparseCoder
from tests.decomposition.needs import CHECKS_BY_WIDTH

METHODS = ["omp", "lars", "lasso_lars", "lasso_cd", "threshold"]


def planted(n_signals=40, n_columns=20, n_atoms=30, n_used=3, noise=0.05):
    rng = np.random.default_rng(0)
    atoms = rng.normal(size=(n_atoms, n_columns))
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    is_used = rng.random((n_signals, n_atoms)).argsort(axis=1) < n_used
    codes = is_used * rng.uniform(1, 2, is_used.shape) * rng.choice([-1, 1], is_used.shape)
    return codes @ atoms + rng.normal(0, noise, (n_signals, n_columns)), atoms, codes


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("settings", [{}, {"transform_n_nonzero_coefs": 3, "transform_alpha": 0.1}])
def test_codes_are_scikit_learns(method, settings):
    X, atoms, _ = planted()
    settings = {"transform_algorithm": method, "split_sign": bool(settings), **settings}
    settings["positive_code"] = settings["split_sign"] and method in ("lasso_cd", "threshold")
    got, wanted = SparseCoder(atoms, **settings), theirs.SparseCoder(atoms, **settings)
    codes = got.transform(X)
    np.testing.assert_allclose(codes, wanted.transform(X), atol=1e-6)
    np.testing.assert_allclose(
        got.inverse_transform(codes), wanted.inverse_transform(codes), atol=1e-12
    )
    assert len(got.fit(X).get_feature_names_out()) == codes.shape[1]


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("alpha", [1e-3, 0.3])
def test_lasso_codes_are_optimal_with_repeated_and_empty_atoms(alpha, positive):
    X, atoms, _ = planted(400)
    atoms = np.r_[atoms, atoms[:3], np.zeros((1, 20))]
    settings = {"transform_alpha": alpha, "positive_code": positive}
    codes = SparseCoder(atoms, transform_algorithm="lasso_cd", **settings).transform(X)
    pulls = (X - codes @ atoms) @ atoms.T
    assert (pulls if positive else abs(pulls)).max() < alpha + 1e-9
    np.testing.assert_allclose(pulls[codes != 0], alpha * np.sign(codes[codes != 0]), atol=1e-9)
    assert not positive or codes.min() == 0


@pytest.mark.parametrize("method", ["omp", "lars"])
@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_planted_codes_are_found_at_any_scale_with_no_spare_atom(method, scale):
    X, atoms, codes = planted(n_columns=100, n_atoms=120, noise=0)
    X[0] = codes[0] = 0
    got = SparseCoder(atoms, transform_algorithm=method).transform(X * scale) / scale
    np.testing.assert_allclose(got, codes, atol=1e-12)
    assert method == "lars" or np.array_equal(got != 0, codes != 0)


@pytest.mark.parametrize(
    "settings",
    [
        {"n_components": 8},
        {"n_components": 25, "alpha": 0.5},
        {"n_components": 6, "positive_dict": True, "positive_code": True, "fit_algorithm": "cd"},
        {"n_components": 3, "tol": 1e-2},
        {"n_components": 3, "max_iter": 0},
    ],
    ids=str,
)
def test_learning_follows_scikit_learn(settings):
    X, settings = planted()[0], {"max_iter": 5, "random_state": 0, **settings}
    got, wanted = DictionaryLearning(**settings), theirs.DictionaryLearning(**settings)
    np.testing.assert_allclose(got.fit_transform(X), wanted.fit_transform(X), atol=1e-5)
    np.testing.assert_allclose(got.components_, wanted.components_, atol=1e-5)
    np.testing.assert_allclose(got.error_, wanted.error_, rtol=1e-6)


def test_planted_atoms_are_found():
    X, atoms, _ = planted(1000, n_atoms=24, n_used=2)
    model = DictionaryLearning(30, alpha=0.4, max_iter=60, random_state=0).fit(X)
    assert abs(atoms @ model.components_.T).max(axis=1).min() > 0.98
    assert (np.diff(model.error_) <= 0).all()


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_given_atoms_are_used_and_left_alone_at_any_scale(scale):
    X, atoms, _ = planted(200, n_atoms=10, noise=1e-7)
    start, steps = atoms.copy(), []
    model = DictionaryLearning(10, alpha=1e-7 * scale, dict_init=start, max_iter=6, tol=0)
    codes = model.set_params(callback=lambda now: steps.append(now["ii"])).fit_transform(X * scale)
    np.testing.assert_allclose(model.components_, atoms, atol=1e-6)
    residuals = X * scale - codes @ model.components_
    cost = (residuals**2).sum() / 2 + model.alpha * abs(codes).sum()
    assert model.error_[-1] == pytest.approx(cost, rel=1e-11, abs=0)
    assert np.array_equal(start, atoms)
    assert steps[0] == 0


def test_what_cannot_be_coded_is_refused():
    X, atoms, _ = planted()
    for call, wording in [
        (lambda: SparseCoder(atoms.T).transform(X), "one atom in each row"),
        (lambda: SparseCoder(atoms * np.nan).transform(X), "dictionary contains NaN"),
        (lambda: SparseCoder(atoms, positive_code=True).transform(X), "positive_code"),
        (lambda: SparseCoder(atoms, transform_alpha=-1).transform(X), "transform_alpha"),
        (lambda: SparseCoder(atoms).inverse_transform(X), "a code has 30"),
        (lambda: SparseCoder(atoms).transform(X * 1e200), "too large"),
        (lambda: DictionaryLearning(3).fit(X * 1e200), "too large"),
        (lambda: DictionaryLearning(3, dict_init=atoms.T).fit(X), "dict_init"),
        (lambda: DictionaryLearning(3, code_init=atoms).fit(X), "code_init"),
    ]:
        with pytest.raises(ValueError, match=wording):
            call()


@pytest.mark.parametrize("width", CHECKS_BY_WIDTH)
def test_scikit_learns_checks_that_need_another_width(width):
    for name in CHECKS_BY_WIDTH[width].split():
        coder = SparseCoder(planted(n_columns=width, n_atoms=4)[1])
        getattr(estimator_checks, f"check_{name}")("SparseCoder", coder)
