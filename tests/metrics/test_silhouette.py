import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.datasets import make_blobs

from briskit.cluster import KMeans
from briskit.metrics import silhouette_samples, silhouette_score


def by_definition(distances, labels):
    np.fill_diagonal(distances, 0)
    is_member = labels[:, None] == np.unique(labels)
    sums, sizes = distances @ is_member, is_member.sum(axis=0)
    a = (sums / np.maximum(sizes - 1, 1))[is_member]
    b = np.where(is_member, np.inf, sums / sizes).min(axis=1)
    return np.where(is_member @ sizes > 1, (b - a) / np.maximum(a, b).clip(1e-300), 0)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine", "jaccard", "canberra"])
@pytest.mark.parametrize(("n_rows", "n_clusters"), [(20, 3), (1700, 2), (1700, 60), (900, 700)])
def test_values_follow_the_definition(metric, n_rows, n_clusters):
    rng = np.random.default_rng(n_clusters)
    X = rng.random((n_rows, 40)) * (rng.random((n_rows, 40)) < 0.08)
    X[np.arange(n_rows), np.arange(n_rows) % 40] = 1
    labels = rng.zipf(1.2, n_rows) % n_clusters
    distances = cdist(X, X, metric)
    wanted = by_definition(distances, labels)
    for given, name in (X, metric), (sparse.csr_array(X), metric), (distances, "precomputed"):
        np.testing.assert_allclose(
            silhouette_samples(given, labels, metric=name), wanted, atol=1e-12
        )


def test_offset_costs_no_digits_and_copies_score_zero():
    X, labels = make_blobs(300, 2, random_state=0)
    X += 1.7e9
    np.testing.assert_allclose(silhouette_samples(X, labels), by_definition(cdist(X, X), labels))
    assert silhouette_score(np.ones((40, 2)), np.arange(40) % 2) == 0


def test_worked_example_and_sampling():
    X = make_blobs(1000, 2, centers=4, random_state=8)[0]
    labels = [KMeans(k, n_init=10, random_state=24).fit_predict(X) for k in (3, 4)]
    scores = [silhouette_score(X, each) for each in labels]
    assert scores == pytest.approx([0.671471, 0.787605], abs=1e-6)
    options = {"sample_size": 99, "random_state": 3, "metric": "minkowski", "p": 1, "n_jobs": 1}
    wanted = metrics.silhouette_score(X, labels[0], **options)
    assert silhouette_score(X, labels[0], **options) == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("labels", "metric", "words"),
    [
        ([0, 0, 0], "euclidean", "has 1"),
        ([0, 1, 2], "euclidean", "has 3"),
        ([0, 1], "euclidean", "one label"),
        ([0, 1, 1], "precomputed", "diagonal"),
        ([0, 1, 1], lambda a, b: np.nan, "NaN"),
    ],
)
def test_refusals(labels, metric, words):
    with pytest.raises(ValueError, match=words):
        silhouette_score(np.eye(3), labels, metric=metric)
