import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import ConvergenceWarning

from briskit._engines.exemplars.median import matrix_median
from briskit._engines.exemplars.messages import Messages
from briskit._runtime.arrays import frozen
from briskit.cluster import AffinityPropagation


def blobs(n_rows, n_columns):
    return make_blobs(n_rows, n_columns, centers=5, random_state=n_rows)[0]


def textbook_exemplars(S, damping):
    R, A, rows = np.zeros(S.shape), np.zeros(S.shape), np.arange(len(S))
    while True:
        second, best = np.sort(A + S)[:, -2:].T[:, :, None]
        R = damping * R + (1 - damping) * (S - np.where(best == A + S, second, best))
        votes = R.clip(0) * (rows != rows[:, None])
        fresh = np.minimum(R.diagonal() + votes.sum(axis=0) - votes, 0)
        fresh[rows, rows] = votes.sum(axis=0)
        A = damping * A + (1 - damping) * fresh
        yield np.flatnonzero((A + R).diagonal() > 0)


@pytest.mark.parametrize(
    ("n_rows", "damping", "preference"),
    [(2, 0.5, -9), (3, 0.5, -90), (90, 0.5, -3), (200, 0.8, -5000), (600, 0.6, -60)],
)
def test_every_iterate_is_that_of_the_dense_method(n_rows, damping, preference):
    rng, X = np.random.default_rng(0), blobs(n_rows, 3)
    S = 7 + rng.random((n_rows, n_rows)) - cdist(X, X, "sqeuclidean")
    preferences = preference + rng.random(n_rows)
    messages = Messages(frozen(S.copy()), preferences, damping)
    np.fill_diagonal(S, preferences)
    for _, wanted in zip(range(40), textbook_exemplars(S, damping), strict=False):
        messages.step()
        assert messages.exemplars.tolist() == wanted.tolist()


def test_few_pairs_are_stored():
    X = load_digits().data[:600]
    S = frozen(-cdist(X, X, "sqeuclidean"))
    messages = Messages(S, np.full(600, np.median(S)), 0.5)
    for _ in range(40):
        messages.step()
    assert messages.n_tracked < S.size / 10


@pytest.mark.parametrize(
    "options",
    [{}, {"damping": 0.9}, {"preference": -900, "damping": 0.8}, {"convergence_iter": 4}],
    ids=str,
)
def test_same_answer_as_scikit_learn(options):
    X = blobs(300, 6)
    ours, theirs = (m(**options).fit(X) for m in (AffinityPropagation, cluster.AffinityPropagation))
    assert ours.cluster_centers_indices_.tolist() == theirs.cluster_centers_indices_.tolist()
    assert (ours.labels_.tolist(), ours.n_iter_) == (theirs.labels_.tolist(), theirs.n_iter_)
    np.testing.assert_allclose(ours.affinity_matrix_, theirs.affinity_matrix_, 1e-9)
    assert (ours.predict(X) == ours.labels_).all()


@pytest.mark.parametrize("copy", [True, False])
def test_precomputed_similarities_are_left_alone(copy):
    X = blobs(100, 4)
    S, model = -cdist(X, X, "sqeuclidean"), AffinityPropagation(random_state=0, copy=copy)
    wanted = model.fit_predict(X)
    assert (model.set_params(affinity="precomputed").fit_predict(S) == wanted).all()
    assert not S.diagonal().any()
    with pytest.raises(ValueError, match="precomputed"):
        model.predict(S)


@pytest.mark.parametrize(("scale", "offset"), [(1, 2.0**40), (2.0**-60, 0), (2.0**90, 0)])
def test_units_and_offset_do_not_matter(scale, offset):
    X, model = np.round(blobs(150, 20) * 1024) / 1024, AffinityPropagation(random_state=0)
    assert (model.fit_predict(X * scale + offset) == model.fit_predict(X)).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("copies", [2, 5, 40])
def test_copies_of_distant_points_make_one_cluster_each(seed, copies):
    X = np.repeat([[0, 0], [10, 1], [3, 12], [-8, 9]], copies, axis=0)
    model = AffinityPropagation(preference=-20, random_state=seed).fit(X)
    assert model.labels_.tolist() == np.arange(4).repeat(copies).tolist()


@pytest.mark.parametrize(("preference", "wanted"), [(-3, [0, 0, 0]), (-1, [0, 1, 2])])
def test_equal_similarities(preference, wanted):
    with pytest.warns(UserWarning, match="mutually equal"):
        assert AffinityPropagation(preference=preference).fit_predict(np.eye(3)).tolist() == wanted


def test_stopping_before_any_exemplar_emerges():
    X = blobs(50, 2)
    with pytest.warns(ConvergenceWarning, match="every label is -1"):
        model = AffinityPropagation(max_iter=1).fit(X)
    with pytest.warns(ConvergenceWarning, match="no exemplar"):
        assert model.predict(X).tolist() == model.labels_.tolist() == [-1] * 50


def test_job_too_large_and_bad_preferences_are_refused():
    with pytest.raises(MemoryError, match=r"32,000\.0 GB.*KMeans"):
        AffinityPropagation().fit(np.zeros((2_000_000, 1)))
    for preference in [1, 2], [np.nan] * 9:
        with pytest.raises(ValueError, match="preference"):
            AffinityPropagation(preference=preference).fit(blobs(9, 2))


@pytest.mark.parametrize("n", [5, 300, 301])
def test_median_is_exact(n):
    values = np.random.default_rng(n).normal(size=(n, n))
    for matrix in values, values.round(), np.sign(values), np.zeros((n, n)):
        assert matrix_median(matrix) == np.median(matrix)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_oscillation_does_not_end_on_a_swarm_of_exemplars():
    X = make_blobs(900, 2, random_state=1)[0]
    fits = [AffinityPropagation(random_state=seed).fit(X) for seed in range(7)]
    assert np.median([len(fit.cluster_centers_) for fit in fits]) < 20
