"""Factor analysis against planted loadings, the Gaussian density and scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import datasets, decomposition
from sklearn.exceptions import ConvergenceWarning

from briskit.decomposition import FactorAnalysis

pytestmark = pytest.mark.usefixtures("quick_references")


def planted(n_rows, n_columns, n_factors=3):
    """Return rows in which each column loads on one factor, the loadings and the noise."""
    rng = np.random.default_rng(0)
    loadings = np.eye(n_factors)[:, np.arange(n_columns) % n_factors] * rng.uniform(1, 2, n_columns)
    noise = rng.uniform(0.3, 1.5, n_columns)
    X = rng.normal(size=(n_rows, n_factors)) @ loadings
    return X + rng.normal(size=X.shape) * np.sqrt(noise), loadings, noise


@pytest.mark.parametrize("rotation", ["varimax", "quartimax"])
@pytest.mark.parametrize("n_columns", [12, 90])
def test_planted_loadings_and_noise_are_recovered(rotation, n_columns):
    X, loadings, noise = planted(8000, n_columns)
    model = FactorAnalysis(3, rotation=rotation).fit(X)
    found = np.abs(model.components_)
    assert_allclose(found[found[:, :3].argmax(axis=0)], loadings, atol=0.1)
    assert_allclose(model.noise_variance_, noise, atol=0.1)


@pytest.mark.parametrize("method", ["randomized", "lapack"])
@pytest.mark.parametrize(
    "X",
    [
        planted(300, 10)[0],
        planted(200, 80)[0],
        planted(70, 200)[0],
        datasets.load_iris().data,
        datasets.load_wine().data,
        datasets.load_digits().data[:200],
    ],
    ids=lambda X: str(X.shape),
)
def test_likelihood_is_true_and_at_least_scikit_learns(X, method):
    ours = FactorAnalysis(3, svd_method=method).fit(X)
    theirs = decomposition.FactorAnalysis(3, svd_method=method).fit(X)
    assert ours.score(X) >= theirs.score(X) - 1e-6
    assert_allclose(ours.loglike_[-1], ours.score_samples(X).sum(), rtol=1e-7)
    assert (np.diff(ours.loglike_) > 0).all()


def test_answers_are_those_of_the_gaussian():
    X = planted(300, 9)[0]
    model = FactorAnalysis(3, rotation="varimax").fit(X)
    covariance = model.components_.T @ model.components_ + np.diag(model.noise_variance_)
    assert_allclose(model.get_covariance(), covariance)
    assert_allclose(model.get_precision() @ covariance, np.eye(9), atol=1e-12)
    gaussian = stats.multivariate_normal(X.mean(axis=0), covariance)
    assert_allclose(model.score_samples(X), gaussian.logpdf(X))
    expected = (X - X.mean(axis=0)) @ np.linalg.solve(covariance, model.components_.T)
    assert_allclose(model.transform(X), expected, atol=1e-12)


@pytest.mark.parametrize("shape", [(300, 9), (30, 90)])
def test_units_and_offsets_change_nothing(shape):
    X = np.round(planted(*shape)[0] * 1024) / 1024
    moved = (X + np.resize([0, 2.0**31], shape[1])) * np.resize([2.0**-30, 1, 2.0**20], shape[1])
    wanted = FactorAnalysis(3).fit_transform(X)
    assert_allclose(FactorAnalysis(3).fit_transform(moved), wanted, atol=1e-6)


@pytest.mark.parametrize("count", [0, 2, None, 99])
@pytest.mark.parametrize("X", [np.ones((5, 4)), np.eye(3, 7), np.arange(12.0).reshape(4, 3)])
def test_degenerate_tables_give_finite_answers(X, count):
    model = FactorAnalysis(count, rotation="varimax").fit(X)
    assert model.transform(X).shape == (len(X), min(*X.shape, 99 if count is None else count))
    assert np.isfinite(model.transform(X)).all()
    assert_allclose(model.score(X) * len(X), model.loglike_[-1], rtol=1e-6)


def test_start_is_used_and_checked():
    X = planted(300, 9)[0]
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = FactorAnalysis(3, max_iter=1, noise_variance_init=[0.5] * 9).fit(X)
    assert_allclose(model.noise_variance_, 0.5)
    model = FactorAnalysis(3, noise_variance_init=[1e6] * 9).fit(X)
    assert_allclose(model.score(X), FactorAnalysis(3).fit(X).score(X), rtol=1e-5)
    for start in [1] * 8, [-1] * 9:
        with pytest.raises(ValueError, match="noise_variance_init"):
            FactorAnalysis(noise_variance_init=start).fit(X)
