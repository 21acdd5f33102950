import numpy as np
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn import cluster
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

from briskit.cluster import AgglomerativeClustering, DivisiveClustering

for_each_linkage = pytest.mark.parametrize("linkage", ["ward", "single", "complete", "average"])


def blobs(n_rows, n_columns):
    return make_blobs(n_rows, n_columns, centers=6, random_state=n_rows)[0]


@for_each_linkage
@pytest.mark.parametrize("shape", [(2, 3), (200, 4), (1100, 1), (3000, 3), (1500, 40)], ids=str)
def test_tree_is_scipys(linkage, shape):
    X = blobs(*shape)
    model = AgglomerativeClustering(linkage=linkage).fit(X)
    np.testing.assert_allclose(model.linkage_matrix_, hierarchy.linkage(X, linkage), 1e-10, 1e-13)


@pytest.mark.parametrize("linkage", ["ward", "complete", "average"])
@pytest.mark.parametrize(
    "cut", [{"n_clusters": 7}, {"n_clusters": None, "distance_threshold": 1.5}]
)
def test_labels_are_scikit_learns_despite_ties(linkage, cut):
    X = load_iris().data
    ours = AgglomerativeClustering(linkage=linkage, **cut).fit(X)
    theirs = cluster.AgglomerativeClustering(linkage=linkage, **cut).fit(X)
    assert (ours.labels_.tolist(), ours.n_clusters_) == (
        theirs.labels_.tolist(),
        theirs.n_clusters_,
    )


@pytest.mark.parametrize("linkage", ["single", "average"])
@pytest.mark.parametrize("metric", ["cityblock", "cosine", "canberra", "precomputed"])
def test_other_metrics(linkage, metric):
    X = blobs(1100, 5)
    distances = pdist(X, "euclidean" if metric == "precomputed" else metric)
    given = np.triu(squareform(distances)) if metric == "precomputed" else X
    model = AgglomerativeClustering(linkage=linkage, metric=metric).fit(given)
    wanted = hierarchy.linkage(distances, linkage)
    np.testing.assert_allclose(model.linkage_matrix_, wanted, atol=1e-12)


@pytest.mark.parametrize("linkage", ["single", "complete", "average"])
@pytest.mark.parametrize(("n_rows", "is_connected"), [(60, False), (60, True), (1100, False)])
def test_given_distances_may_be_negative(linkage, n_rows, is_connected):
    distances = pdist(blobs(n_rows, 5))
    graph = np.ones((n_rows, n_rows)) if is_connected else None
    model = AgglomerativeClustering(linkage=linkage, metric="precomputed", connectivity=graph)
    model.fit(squareform(distances) - 5)
    wanted = hierarchy.linkage(distances, linkage)[:, 2] - 5
    assert wanted.min() < -1
    np.testing.assert_allclose(model.distances_, wanted, atol=1e-12)


AWKWARD = {
    "copies": np.random.default_rng(0).integers(0, 3, (1300, 3)).astype(float),
    "all equal": np.ones((1300, 2)),
    "grid": np.indices((36, 36)).reshape(2, -1).T.astype(float),
    "widening gaps": np.arange(1300.0)[:, None] ** 1.5,
    "star": np.r_[np.zeros((1, 1100)), np.diag(np.linspace(1, 1.1, 1100))],
}


@pytest.mark.parametrize("X", AWKWARD.values(), ids=AWKWARD)
def test_every_ward_merge_is_a_cheapest_one(X):
    tree = AgglomerativeClustering().fit(X).linkage_matrix_
    assert hierarchy.is_valid_linkage(tree)
    centroids, sizes = dict(enumerate(X)), dict.fromkeys(range(len(X)), 1)
    for step, (a, b, height, size) in enumerate(tree):
        if step % 200 == 0:
            points, inverses = np.array([*centroids.values()]), 1 / np.array([*sizes.values()])
            slack = squareform(inverses + inverses[:, None], checks=False)
            assert height == pytest.approx((pdist(points) * np.sqrt(2 / slack)).min(), 1e-10, 1e-12)
        (x, m), (y, n) = ((centroids.pop(node), sizes.pop(node)) for node in (a, b))
        assert height == pytest.approx(
            np.linalg.norm(x - y) * (2 * m * n / size) ** 0.5, 1e-10, 1e-12
        )
        centroids[len(X) + step], sizes[len(X) + step] = (m * x + n * y) / size, size


@pytest.mark.parametrize("X", AWKWARD.values(), ids=AWKWARD)
def test_single_linkage_with_ties(X):
    tree = AgglomerativeClustering(linkage="single").fit(X).linkage_matrix_
    np.testing.assert_allclose(*map(hierarchy.cophenet, (tree, hierarchy.linkage(X, "single"))))


@for_each_linkage
def test_offset_changes_nothing(linkage):
    X = blobs(1200, 3) + 1.7e9
    far, near = (AgglomerativeClustering(linkage=linkage).fit(rows) for rows in (X, X - 1.7e9))
    np.testing.assert_allclose(far.linkage_matrix_, near.linkage_matrix_, rtol=1e-9)


@for_each_linkage
@pytest.mark.parametrize("n_neighbors", [2, 90])
@pytest.mark.filterwarnings("ignore:.*components")
def test_connectivity(linkage, n_neighbors):
    X = blobs(300, 3)
    graph = kneighbors_graph(X, n_neighbors)
    settings = {"linkage": linkage, "connectivity": graph, "compute_distances": True}
    ours = AgglomerativeClustering(9, **settings).fit(X)
    theirs = cluster.AgglomerativeClustering(9, **settings).fit(X)
    assert ours.n_connected_components_ == theirs.n_connected_components_
    np.testing.assert_allclose(ours.distances_, theirs.distances_)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1


def test_connectivity_warns_of_components_and_may_stop_early(tmp_path):
    settings = {"compute_full_tree": False, "memory": str(tmp_path), "linkage": "average"}
    model = AgglomerativeClustering(3, connectivity=lambda X: sparse.eye(len(X)), **settings)
    with pytest.warns(UserWarning, match="5 components"):
        model.set_params(metric=lambda a, b: abs(a - b).sum(), memory=None).fit(
            np.c_[[0, 1, 5, 7, 20]]
        )
    assert (model.children_.tolist(), len(model.linkage_matrix_)) == ([[0, 1], [2, 3]], 4)
    AgglomerativeClustering(**settings).fit(np.eye(3))
    assert list(tmp_path.rglob("output.pkl"))


def test_matrix_that_cannot_fit_is_refused_with_an_alternative():
    with pytest.raises(MemoryError, match=r"32,000\.0 GB.*'ward'"):
        AgglomerativeClustering(linkage="average").fit(np.zeros((2_000_000, 1)))


def textbook_divisive(distances, n_clusters):
    clusters, diameters = [np.arange(len(distances))], []
    while len(clusters) < n_clusters:
        widest = np.argmax([distances[np.ix_(c, c)].max() for c in clusters])
        members = clusters.pop(widest)
        own = distances[np.ix_(members, members)]
        first, second = np.unravel_index(own.argmax(), own.shape)
        clusters += [members[own[first] <= own[second]], members[own[first] > own[second]]]
        diameters.append(own.max())
    return {frozenset(members) for members in clusters}, diameters[::-1]


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine", "canberra", "precomputed"])
@pytest.mark.parametrize("shape", [(60, 2), (1300, 2), (900, 30)], ids=str)
def test_divisive_is_the_textbooks(metric, shape):
    X = blobs(*shape)
    distances = cdist(X, X, "euclidean" if metric == "precomputed" else metric)
    model = DivisiveClustering(12, metric=metric).fit(distances if metric == "precomputed" else X)
    clusters, diameters = textbook_divisive(distances, 12)
    assert {frozenset(np.flatnonzero(model.labels_ == c)) for c in range(12)} == clusters
    np.testing.assert_allclose(model.distances_[-11:], diameters)
    assert hierarchy.is_valid_linkage(model.linkage_matrix_)


@pytest.mark.parametrize("name", ["copies", "all equal", "grid"])
def test_divisive_threshold_bounds_the_diameters(name):
    X = AWKWARD[name]
    model = DivisiveClustering(None, distance_threshold=2).fit(X)
    assert hierarchy.is_valid_linkage(model.linkage_matrix_)
    assert max(pdist(X[model.labels_ == c]).max(initial=0) for c in range(model.n_clusters_)) < 2
    assert model.distances_[-1] == pdist(X).max()
    assert (hierarchy.cophenet(model.linkage_matrix_) >= pdist(X)).all()


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (AgglomerativeClustering(distance_threshold=1), "exactly one"),
        (DivisiveClustering(4), "too few rows"),
        (AgglomerativeClustering(metric="cosine"), "Euclidean"),
        (AgglomerativeClustering(connectivity=np.eye(2)), "connectivity has shape"),
        (DivisiveClustering(metric=lambda a, b: np.nan), "NaN"),
    ],
)
def test_refusals(model, words):
    with pytest.raises(ValueError, match=words):
        model.fit(np.eye(3))
