"""FastICA against planted sources and scikit-learn's iterates."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning

from briskit.decomposition import FastICA

each_algorithm = pytest.mark.parametrize("algorithm", ["parallel", "deflation"])


def mixture(n_rows=3000, n_columns=3):
    rng, time = np.random.default_rng(0), np.arange(n_rows)
    sources = np.c_[np.sin(time / 7), np.sign(np.sin(time / 23)), rng.laplace(size=n_rows)]
    return sources @ rng.normal(size=(3, n_columns)) + 5, sources


def assert_recovers(found, sources):
    likeness = np.abs(np.corrcoef(found.T, sources.T)[:3, 3:])
    assert likeness.max(axis=0).min() > 0.995


def fifth_power(x, scale):
    return scale * x**5, (5 * scale * x**4).mean(axis=-1)


@each_algorithm
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"fun_args": {"alpha": 1.5}, "whiten": "arbitrary-variance"},
        {"fun": "exp"},
        {"fun": "cube"},
        {"fun": fifth_power, "fun_args": {"scale": 2}},
    ],
)
def test_sources_are_recovered_by_scikit_learns_steps(algorithm, settings):
    X, sources = mixture(n_columns=5)
    ours = FastICA(3, algorithm=algorithm, random_state=0, **settings)
    theirs = decomposition.FastICA(**ours.get_params())
    found = ours.fit_transform(X)
    assert_recovers(found, sources)
    assert_allclose(found, theirs.fit_transform(X), atol=1e-8)
    for name in "components_", "mixing_", "whitening_", "mean_", "n_iter_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-8, err_msg=name)
    assert_allclose(ours.inverse_transform(found), X, atol=1e-10)


@pytest.mark.parametrize("n_rows", [256, 70_001])
def test_rows_that_are_white_already(n_rows):
    X = mixture(n_rows)[0]
    white = np.linalg.qr(X - X.mean(axis=0))[0] * np.sqrt(n_rows)
    ours = FastICA(random_state=0).fit(X).set_params(whiten=False).fit(white)
    theirs = decomposition.FastICA(whiten=False, random_state=0).fit(white)
    assert_allclose(ours.transform(white), theirs.transform(white), atol=1e-8)
    assert not hasattr(ours, "mean_")


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_units_and_offsets_do_not_hide_the_sources(dtype):
    X, sources = mixture()
    found = FastICA(random_state=0).fit_transform(
        (X * [1e6, 1, 1e-9] + [1.7e9, 0, 0]).astype(dtype)
    )
    assert_recovers(found, sources)
    assert found.dtype == dtype
    assert_allclose(np.cov(found.T, ddof=0), np.eye(3), atol=1e-5)


@each_algorithm
def test_constant_and_repeated_columns_give_empty_sources(algorithm):
    X, sources = mixture()
    X, model = np.c_[np.ones(len(X)), X, X[:, 0]], FastICA(algorithm=algorithm, random_state=0)
    with pytest.warns(UserWarning, match="only 3 directions"):
        found = model.fit_transform(X)
    assert_recovers(found[:, :3], sources)
    assert not found[:, 3:].any()
    assert_allclose(model.inverse_transform(found), X, atol=1e-10)


@each_algorithm
def test_singular_start_still_unmixes(algorithm):
    X, sources = mixture()
    assert_recovers(FastICA(algorithm=algorithm, w_init=np.zeros((3, 3))).fit_transform(X), sources)


@each_algorithm
def test_stopping_early_warns(algorithm):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        FastICA(algorithm=algorithm, max_iter=1, random_state=0).fit(mixture()[0])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"w_init": np.eye(2)}, "w_init"),
        ({"fun_args": {"alpha": 3}}, "alpha"),
        ({"fun": lambda x: (x[:, 1:], 1.0)}, "fun must return"),
        ({"fun": lambda x: (x * np.nan, x)}, "NaN"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        FastICA(**settings).fit(mixture()[0])


def test_many_sources_take_scikit_learns_steps():
    X = np.random.default_rng(0).laplace(size=(3000, 30))
    got, wanted = (
        cls(random_state=0).fit(X).components_ for cls in (FastICA, decomposition.FastICA)
    )
    assert_allclose(got, wanted, atol=1e-6)
