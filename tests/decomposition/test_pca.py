"""PCA and TruncatedSVD against planted spectra, LAPACK and scikit-learn."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn import decomposition, model_selection
from sklearn.datasets import load_digits, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from briskit._engines.svd import ascent
from briskit._engines.svd.lanczos import lanczos_axes
from briskit._engines.svd.matrix import Table
from briskit.decomposition import PCA, TruncatedSVD
from briskit.model_selection import GridSearchCV

pytestmark = pytest.mark.usefixtures("quick_references")

SOLVERS = ["auto", "covariance_eigh", "full", "arpack", "randomized", "gradient_ascent"]
ATTRIBUTES = ["components_", "explained_variance_", "explained_variance_ratio_", "singular_values_"]


def planted(shape, values, seed=0):
    """Return centred rows with these singular values, and their axes."""
    rng = np.random.default_rng(seed)
    left, right = (rng.normal(size=(size, len(values))) for size in shape)
    left, right = np.linalg.qr(left - left.mean(axis=0))[0], np.linalg.qr(right)[0]
    return left * values @ right.T, right.T


def documents(shape, per_row=12):
    rng = np.random.default_rng(0)
    columns = (shape[1] ** rng.random((shape[0], per_row))).astype(int).ravel()
    rows = np.arange(shape[0]).repeat(per_row)
    return sparse.csr_array((rng.random(len(rows)), (rows, columns)), shape)


def assert_same_fit(ours, theirs, names=ATTRIBUTES, tolerance=1e-8):
    for name in names:
        assert_allclose(
            getattr(ours, name), getattr(theirs, name), tolerance, tolerance, err_msg=name
        )


@pytest.mark.parametrize("solver", SOLVERS)
def test_standardised_iris_gives_the_textbook_figures(solver):
    model = PCA(4, svd_solver=solver).fit(stats.zscore(load_iris().data))
    assert_allclose(model.explained_variance_, [2.938085, 0.920165, 0.147742, 0.020854], atol=1e-6)
    assert_allclose(model.explained_variance_ratio_[:2], [0.729624, 0.228508], atol=1e-6)
    assert_allclose(model.components_[0], [0.521066, -0.269347, 0.580413, 0.564857], atol=1e-6)


@pytest.mark.parametrize("solver", SOLVERS)
def test_float32_positions_in_one_town_keep_their_variances(solver):
    spread = np.random.default_rng(0).normal(size=(2000, 2)) @ [[0.02, 0.01], [-0.002, 0.004]]
    X = (spread + np.array([48.1, 11.6])).astype(np.float32)
    wanted = np.linalg.eigvalsh(np.cov(X.astype(float).T))[::-1]
    model = PCA(2, svd_solver=solver).fit(X)
    assert_allclose(model.explained_variance_, wanted, rtol=1e-6)
    assert_allclose(model.transform(X).astype(float).mean(axis=0), 0, atol=1e-8)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("shape", [(500, 12), (600, 400), (400, 600)])
def test_solvers_agree_with_scikit_learn_in_value_and_sign(solver, shape):
    X = planted(shape, 10 * 0.6 ** np.arange(min(30, *shape)))[0] + 3
    ours = PCA(5, svd_solver=solver, whiten=True, random_state=0)
    theirs = decomposition.PCA(5, svd_solver="full", whiten=True).fit(X)
    assert_allclose(ours.fit_transform(X), theirs.transform(X), atol=1e-7)
    assert_same_fit(ours, theirs, [*ATTRIBUTES, "mean_", "noise_variance_"])
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-7)
    assert_allclose(ours.inverse_transform(X[:, :5]), theirs.inverse_transform(X[:, :5]), atol=1e-8)


@pytest.mark.parametrize("shape", [(300, 13), (300, 100), (100, 300)])
def test_tiny_directions_cost_no_digits(shape):
    values = 10.0 ** -np.arange(12)
    X, axes = planted(shape, values)
    model = PCA().fit(X)
    assert_allclose(model.singular_values_[:12], values, rtol=1e-9, atol=1e-15)
    assert_allclose(np.abs(model.components_[:12] @ axes.T), np.eye(12), atol=1e-4)
    assert_allclose(model.components_ @ model.components_.T, np.eye(min(shape)), atol=1e-9)
    noise = PCA(7).fit(X).noise_variance_ * (shape[0] - 1) * (min(shape) - 7)
    assert_allclose(noise, values[7:] @ values[7:], rtol=1e-7)


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 2, 1, 0], [2, 0, 3, 1]])
def test_columns_from_timestamps_to_nanometres_are_all_whitened(order):
    rng = np.random.default_rng(0)
    plain = rng.normal(size=(400, 4)) @ rng.normal(size=(4, 4))
    X = (plain * [1e7, 1, 1e-4, 1e-9] + [1.7e9, 0, 0, 0])[:, order]
    model = PCA(whiten=True).fit(X)
    assert_allclose(np.cov(model.transform(X).T), np.eye(4), atol=1e-8)
    wanted = np.linalg.det(np.cov(plain.T)) * 1e-12
    assert_allclose(model.explained_variance_.prod(), wanted, rtol=1e-8)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("shape", [(600, 6), (600, 400), (400, 600)])
def test_offset_changes_nothing(solver, form, shape):
    X = np.round(planted(shape, [900, 500, 200, 30])[0] * 1024) / 1024
    model, wanted = PCA(3, svd_solver=solver, random_state=0), PCA(3, svd_solver="full").fit(X)
    if solver == "full" and form is not np.array:
        with pytest.raises(TypeError, match="dense"):
            model.fit(form(X))
        return
    assert_same_fit(model.fit(form(X + 2.0**31)), wanted)
    assert_allclose(model.transform(form(X + 2.0**31)), wanted.transform(X), atol=1e-5)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("shape", [(40, 6), (6, 40), (1, 3)])
def test_directions_without_variance_whiten_to_zero(solver, shape):
    count = min(shape)
    for rank in {0, min(2, count - 1)}:
        X = planted(shape, np.ones(rank))[0] + np.eye(shape[1])[0]
        model = PCA(count, whiten=True, svd_solver=solver, random_state=0)
        scores = model.fit_transform(X)
        assert_allclose(model.components_ @ model.components_.T, np.eye(count), atol=1e-10)
        assert_allclose((scores**2).sum(axis=0), (np.arange(count) < rank) * (len(X) - 1.0))
        assert_allclose(model.inverse_transform(scores), X, atol=1e-12)


@pytest.mark.parametrize("wanted", [0, 0.5, 0.95, "mle", None])
@pytest.mark.parametrize("seed", range(3))
def test_counts_are_scikit_learns(wanted, seed):
    X = planted((80, 14), 12 * 0.7 ** np.arange(6), seed)[0]
    X += np.random.default_rng(seed).normal(0, 0.3, X.shape)
    ours, theirs = PCA(wanted).fit(X), decomposition.PCA(wanted).fit(X)
    assert_same_fit(ours, theirs, [*ATTRIBUTES, "n_components_", "noise_variance_"])
    assert_allclose(ours.score_samples(X), theirs.score_samples(X))
    assert_allclose(ours.get_covariance(), theirs.get_covariance(), atol=1e-12)
    assert_allclose(ours.get_precision(), theirs.get_precision(), atol=1e-9)
    assert PCA(wanted).fit(X * 1e-12).n_components_ == ours.n_components_


def test_whitening_does_not_change_the_likelihood():
    X = load_iris().data
    model = PCA(2, whiten=True).fit(X)
    gaussian = stats.multivariate_normal(model.mean_, PCA(2).fit(X).get_covariance())
    assert_allclose(model.score_samples(X), gaussian.logpdf(X))
    assert_allclose(model.score_samples(sparse.csr_array(X)), gaussian.logpdf(X))


@pytest.mark.parametrize(("spread", "rtol"), [(0.98, 1e-5), (0.5, 1e-6)])
def test_float32_products_are_trusted_only_for_large_variances(spread, rtol):
    X = (planted((2000, 170), 50 * spread ** np.arange(100))[0] + 0.01).astype(np.float32)
    wanted = PCA(14, svd_solver="full").fit(X)
    assert_allclose(PCA(14).fit(X).explained_variance_, wanted.explained_variance_, rtol)


@pytest.mark.parametrize("shape", [(3000, 900), (900, 3000)])
@pytest.mark.parametrize("centre", [True, False])
def test_lanczos_matches_arpack_on_documents(shape, centre):
    X = documents(shape)
    theirs = decomposition.PCA(12) if centre else decomposition.TruncatedSVD(12, algorithm="arpack")
    axes = lanczos_axes(Table(X, centre=centre), 12, 0.0, seed=0)
    assert_allclose(axes.values, theirs.fit(X).singular_values_, rtol=1e-12)
    assert_allclose(axes.vectors, theirs.components_, atol=1e-8)


@pytest.mark.parametrize("values", [[5] * 11 + [4, 3, 2] + [1] * 1986, [3, 2] + [0] * 1998])
def test_lanczos_finds_repeated_and_zero_values(values):
    axes = lanczos_axes(
        Table(sparse.diags_array(values, dtype=float).tocsr(), centre=False), 13, 0, 0
    )
    assert_allclose(axes.values, values[:13], atol=1e-12)
    assert_allclose(axes.vectors @ axes.vectors.T, np.eye(13), atol=1e-12)


@pytest.mark.parametrize("shape", [(700, 600), (600, 700)])
@pytest.mark.parametrize("units", [[1e7], [1e11], [1e12, 1e6]])
def test_columns_in_huge_units_do_not_blur_the_rest_of_a_sparse_table(shape, units):
    rng = np.random.default_rng(0)
    X = rng.random(shape) * (rng.random(shape) < 0.05)
    X[:, : len(units)] = rng.random((shape[0], len(units))) * units
    expected = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)[:5]
    model = PCA(5, svd_solver="arpack", random_state=0).fit(sparse.csr_array(X))
    assert_allclose(model.singular_values_, expected, rtol=1e-6)


def test_fraction_of_a_wide_table_and_constant_columns_of_a_tall_one():
    digits = load_digits().data
    for X, wanted in (digits[:40], 0.9), (digits, 0.9), (digits, 5), (digits, None):
        ours, theirs = PCA(wanted).fit(X), decomposition.PCA(wanted, svd_solver="full").fit(X)
        assert_same_fit(ours, theirs, [*ATTRIBUTES[1:], "noise_variance_"])
        assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-7)


@pytest.mark.parametrize("shape", [(2000, 9000), (9000, 2000)])
def test_randomized_svd_captures_more_than_scikit_learns(shape):
    X = documents(shape)
    ours, theirs = (cls(20, random_state=0) for cls in (TruncatedSVD, decomposition.TruncatedSVD))
    scores = ours.fit_transform(X)
    assert (scores**2).sum() >= (theirs.fit_transform(X) ** 2).sum()
    assert_allclose(scores, X @ ours.components_.T, atol=1e-12)
    assert_allclose(scores.T @ scores, np.diag(ours.singular_values_**2), atol=1e-9)
    assert_allclose(ours.components_ @ ours.components_.T, np.eye(20), atol=1e-12)
    assert_allclose(ours.explained_variance_ratio_, theirs.explained_variance_ratio_, rtol=0.02)


@pytest.mark.parametrize("form", [np.array, sparse.csc_array])
def test_truncated_svd_of_digits_is_scikit_learns(form):
    X = form(load_digits().data)
    ours, theirs = TruncatedSVD(9).fit(X), decomposition.TruncatedSVD(9, algorithm="arpack").fit(X)
    assert_same_fit(ours, theirs)
    scores = ours.transform(X)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-8)


@pytest.mark.parametrize("model", [PCA(3), PCA(3, svd_solver="randomized"), TruncatedSVD(3)])
def test_sparse_input_is_never_made_dense(model):
    X = documents((10_000, 50_000), per_row=3)
    model.fit_transform(X[:2000])  # compiles
    tracemalloc.start()
    model.fit(X).transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


def test_search_decomposes_once_in_each_fold(monkeypatch):
    X, y = load_digits(return_X_y=True)
    grid = {"pca__n_components": [2, 7, 0.8, 30], "pca__whiten": [False, True]}
    plain = model_selection.GridSearchCV(make_pipeline(PCA(), GaussianNB()), grid, cv=3).fit(X, y)
    calls, solve = [], PCA._solve
    monkeypatch.setattr(PCA, "_solve", lambda *arguments: calls.append(1) or solve(*arguments))
    shared = GridSearchCV(make_pipeline(PCA(), GaussianNB()), grid, cv=3, refit=False).fit(X, y)
    assert_allclose(shared.cv_results_["mean_test_score"], plain.cv_results_["mean_test_score"])
    assert len(calls) == 3


def test_randomized_candidates_answer_as_if_fitted_alone():
    X = np.random.default_rng(0).normal(size=(200, 60))
    candidates = [PCA(count, svd_solver="randomized", random_state=0) for count in (2, 9, 2)]
    assert sorted(PCA.__briskit_fit_candidates__(candidates, X, None)) == [0, 1, 2]
    for candidate in candidates:
        assert_same_fit(candidate, PCA(**candidate.get_params()).fit(X), tolerance=0)


def test_ascent_that_gives_up_says_so(monkeypatch):
    monkeypatch.setattr(ascent, "_MOST_STEPS", 2)
    with pytest.warns(ConvergenceWarning, match="tol"):
        PCA(2, svd_solver="gradient_ascent").fit(load_digits().data)


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (PCA(4), np.eye(3), "between 0 and"),
        (PCA("mle"), np.eye(3, 4), "n_samples >= n_features"),
        (PCA(0.5, svd_solver="randomized"), np.eye(3), "every variance"),
        (PCA(), np.eye(3) * 1e200, "overflow"),
        (PCA(), np.eye(3, 90) * 1e200, "overflow"),
        (PCA(), np.full((3, 90), np.nan), "NaN"),
        (TruncatedSVD(4), np.eye(3), "at most n_features"),
        (TruncatedSVD(), np.full((3, 3), 1e200), "overflow"),
    ],
)
def test_impossible_requests_are_explained(model, X, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X)


@pytest.mark.parametrize("cls", [PCA, TruncatedSVD])
@pytest.mark.parametrize("scale", [1e30, 1e-30])
def test_variances_beyond_float32_are_kept_in_float64(cls, scale):
    X = np.random.default_rng(0).random((50, 4), np.float32)
    got, wanted = (cls(2).fit(X * s).explained_variance_ for s in (scale, 1))
    np.testing.assert_allclose(got / scale**2, wanted, rtol=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_row_too_far_to_square_has_no_likelihood(form):
    X = np.random.default_rng(0).random((50, 4))
    assert (PCA(2).fit(X * 1e-20).score_samples(form(X * 1e300)) == -np.inf).all()


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("whiten", [False, True])
def test_a_few_rows_are_projected_as_many_are(form, whiten):
    X = sparse.random_array((700, 600), density=0.02, rng=0).toarray()
    X[0] = 0
    model = PCA(300, whiten=whiten).fit(X)
    for n_rows in 1, 2, 9:
        np.testing.assert_allclose(
            model.transform(form(X[:n_rows])), model.transform(X)[:n_rows], atol=1e-11
        )
