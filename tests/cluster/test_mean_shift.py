import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.datasets import load_iris, make_blobs

from briskit._engines.copies import first_copies
from briskit.cluster import MeanShift, estimate_bandwidth


def blobs(n_rows, n_columns, centres=4):
    return make_blobs(n_rows, n_columns, centers=centres, random_state=n_rows)[0]


def textbook_modes(X, bandwidth, max_iter=300):
    peaks = set()
    for position in X:
        for _ in range(max_iter + 1):
            window = X[cdist([position], X)[0] <= bandwidth]
            position, previous = window.mean(axis=0), position
            if np.linalg.norm(position - previous) <= bandwidth / 1000:
                break
        peaks.add((len(window), *position))
    kept = []
    for _, *peak in sorted(peaks, reverse=True):
        if not kept or cdist([peak], kept).min() > bandwidth:
            kept.append(peak)
    return np.array(kept)


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "bandwidth", "max_iter"),
    [(1, 2, 1, 9), (900, 1, 0.3, 300), (1200, 2, 0.15, 300), (700, 3, 4, 0), (400, 40, 8, 2)],
)
def test_centres_are_those_of_the_textbook(n_rows, n_columns, bandwidth, max_iter):
    X = blobs(n_rows, n_columns)
    model = MeanShift(bandwidth=bandwidth, max_iter=max_iter).fit(X)
    np.testing.assert_allclose(model.cluster_centers_, textbook_modes(X, bandwidth, max_iter))
    assert (model.labels_ == cdist(X, model.cluster_centers_).argmin(axis=1)).all()
    assert (model.predict(X) == model.labels_).all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bandwidth": 0.55, "cluster_all": False},
        {"bin_seeding": True},
        {"bin_seeding": True, "min_bin_freq": 4, "bandwidth": 0.83},
        {"seeds": [[5, 3, 1, 0], [6, 3, 5, 2], [90, 0, 0, 0]]},
    ],
    ids=str,
)
def test_same_answer_as_scikit_learn(options):
    X = load_iris().data
    ours, theirs = MeanShift(**options).fit(X), cluster.MeanShift(**options).fit(X)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)
    assert (ours.labels_.tolist(), ours.n_iter_) == (theirs.labels_.tolist(), theirs.n_iter_)


def test_window_includes_its_edge_and_counts_every_copy():
    X = np.random.default_rng(0).integers(0, 7, (600, 2)).astype(float) ** 2
    X[:200] = 9
    np.testing.assert_allclose(MeanShift(bandwidth=5).fit(X).cluster_centers_, textbook_modes(X, 5))


@pytest.mark.parametrize(("scale", "offset"), [(1, 2.0**40), (1, -1.7e9), (2.0**-40, 0)])
def test_units_and_offset_do_not_matter(scale, offset):
    X = np.round(blobs(500, 20) * 1024) / 1024
    plain, moved = MeanShift().fit(X), MeanShift().fit(X * scale + offset)
    assert (moved.labels_ == plain.labels_).all()
    centres = (moved.cluster_centers_ - offset) / scale
    np.testing.assert_allclose(centres, plain.cluster_centers_, atol=2.0**-12)


def test_bins_far_from_the_origin_keep_their_place():
    X, truth = make_blobs(300, centers=[[0, 0], [9, 9]], random_state=0)
    labels = MeanShift(bandwidth=3, bin_seeding=True).fit_predict(X + 1.7e9)
    assert len({*zip(labels, truth, strict=True)}) == len(set(labels)) == 2


@pytest.mark.parametrize("bin_seeding", [False, True])
def test_bandwidth_of_zero_makes_each_distinct_row_a_centre(bin_seeding):
    X = np.repeat([[0.1, 0.7], [0.7, -0.3], [-5.3, 0.1]], [47, 43, 41], axis=0)
    model = MeanShift(bin_seeding=bin_seeding, cluster_all=False).fit(X)
    assert model.cluster_centers_[model.labels_].tolist() == X.tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": [[1e200, 0]]}, "No point was within"),
        ({"seeds": [[0, 0, 0]]}, "seeds has 3 columns"),
        ({"bin_seeding": True, "min_bin_freq": 99}, "min_bin_freq=99"),
    ],
)
def test_useless_seeds_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        MeanShift(**options).fit(blobs(50, 2))


@pytest.mark.parametrize("quantile", [0, 0.005, 0.3, 1])
def test_bandwidth_is_the_mean_distance_at_the_quantile(quantile):
    X = blobs(700, 3) + 1e9
    wanted = np.sort(cdist(X, X))[:, max(int(700 * quantile), 1) - 1].mean()
    assert estimate_bandwidth(X, quantile=quantile) == pytest.approx(wanted, 1e-13)


def test_bandwidth_of_a_sample_uses_scikit_learns_rows():
    X, options = blobs(500, 3), {"n_samples": 90, "random_state": 3}
    wanted = cluster.estimate_bandwidth(X, **options)
    assert estimate_bandwidth(X, **options) == pytest.approx(wanted, 1e-13)


def test_first_copies():
    X = np.random.default_rng(0).integers(-4, 4, (3000, 3)) * np.tile([[1.0], [-1.0]], (1500, 1))
    assert (first_copies(X) == cdist(X, X).argmin(axis=1)).all()
