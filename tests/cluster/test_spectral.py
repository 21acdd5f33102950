import numpy as np
import pytest
from scipy import linalg, sparse
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.datasets import make_blobs, make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.neighbors import kneighbors_graph

from briskit._engines.graphs.embedding import embed_graph
from briskit._engines.graphs.products import multiply_symmetric
from briskit.cluster import SpectralClustering

ASSIGNMENTS = ["kmeans", "discretize", "cluster_qr"]


def blobs(n_rows, n_columns, spread=1.0):
    return make_blobs(n_rows, n_columns, centers=4, cluster_std=spread, random_state=3)


def rbf(X, gamma):
    return np.exp(-gamma * cdist(X, X, "sqeuclidean"))


def neighbor_graph(X):
    edges = kneighbors_graph(X, 8)
    return edges + edges.T


def path(weights):
    return sparse.diags_array([weights, weights], offsets=[1, -1], format="csr")


def weak_chain():
    """Thirty pieces, whose eigenvalues are too close to 1 for any polynomial to tell apart."""
    weights = np.ones(599)
    weights[19::20] = np.geomspace(1e-6, 1e-4, 29)
    return path(weights)


GRAPHS = {
    "tiny": lambda: rbf(blobs(30, 2)[0], 0.1),
    "dense": lambda: rbf(blobs(701, 5, 3)[0], 0.02),
    "dense, tiny gaps": lambda: weak_chain().toarray(),
    "dense, low rank": lambda: rbf(blobs(9, 2)[0].repeat(50, axis=0), 0.05),
    "dense, in parts": lambda: linalg.block_diag(*(rbf(blobs(n, 3)[0], 0.1) for n in (90, 300))),
    "dense, signed": lambda: rbf(blobs(400, 3)[0], 0.1) - 0.02,
    "sparse": lambda: neighbor_graph(blobs(700, 9, 9)[0]),
    "sparse, tiny": lambda: neighbor_graph(blobs(50, 9, 9)[0]),
    "sparse, tiny gaps": weak_chain,
    "sparse, bipartite": lambda: path(np.ones(499)),
    "sparse, in parts": lambda: neighbor_graph(blobs(800, 3)[0]),
    "sparse, repeated": lambda: sparse.kronsum(*[path(np.ones(24))] * 2, format="csr"),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_embedding_spans_the_leading_eigenvectors(name):
    weights = GRAPHS[name]()
    found = embed_graph(weights, 6, 1e-7, 0)
    W = weights.toarray() if sparse.issparse(weights) else weights.copy()
    np.fill_diagonal(W, 0)
    wanted = linalg.eigh(W, np.diag(W.sum(axis=1)))[1][:, -6:]
    assert found.is_converged
    assert linalg.subspace_angles(found.coordinates, wanted).max() < 1e-5
    gram = found.coordinates.T * W.sum(axis=1) @ found.coordinates
    np.testing.assert_allclose(gram / gram[0, 0], np.eye(6), atol=1e-6)


@pytest.mark.parametrize("n", [1, 3, 13, 97, 1030])
def test_product_reads_only_the_upper_triangle(n):
    rng = np.random.default_rng(n)
    matrix, vectors = rng.random((n, n)), rng.random((3, n))
    wanted = vectors @ (np.triu(matrix, 1) + np.triu(matrix, 1).T)
    for strips in matrix.__getitem__, lambda rows: matrix[rows, rows.start :]:
        np.testing.assert_allclose(multiply_symmetric(strips, vectors), wanted, 1e-13)


@pytest.mark.parametrize("assign_labels", ASSIGNMENTS)
@pytest.mark.parametrize("affinity", ["rbf", "nearest_neighbors"])
def test_same_partition_as_scikit_learn(assign_labels, affinity):
    X, options = blobs(500, 5, 2.5)[0], {"assign_labels": assign_labels, "affinity": affinity}
    ours, theirs = (
        model(4, gamma=0.05, random_state=0, **options).fit(X)
        for model in (SpectralClustering, cluster.SpectralClustering)
    )
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    assert abs(ours.affinity_matrix_ - theirs.affinity_matrix_).max() < 1e-13


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("kernel", "degree"),
    [(k, 3) for k in ("rbf", "laplacian", "linear", "cosine", "poly", "sigmoid", "chi2")]
    + [("polynomial", 1.5)],
)
def test_kernel_values(kernel, degree, form):
    X = sparse.random_array((203, 70), density=0.1, rng=0).toarray()
    options = {"gamma": 0.3, "degree": degree, "coef0": 0.2}
    model = SpectralClustering(2, affinity=kernel, **options).fit(form(X))
    wanted = pairwise_kernels(X, metric=kernel, filter_params=True, **options)
    np.testing.assert_allclose(model.affinity_matrix_, wanted, 1e-12)


def test_given_affinities_and_distances():
    X, truth = make_circles(200, factor=0.3, noise=0.04, random_state=0)
    W = rbf(X, 30)
    for data, options in [
        (W, {"affinity": "precomputed"}),
        (sparse.coo_array(W * (W > 1e-4)), {"affinity": "precomputed", "eigen_solver": "amg"}),
        (cdist(X, X), {"affinity": "precomputed_nearest_neighbors"}),
        (X, {"affinity": lambda x, y, g: g ** np.sum((x - y) ** 2), "kernel_params": {"g": 1e-13}}),
    ]:
        assert adjusted_rand_score(SpectralClustering(2, **options).fit_predict(data), truth) == 1
    with pytest.warns(UserWarning, match="not symmetric"):
        labels = SpectralClustering(2, affinity="precomputed").fit_predict(np.tril(W))
    assert adjusted_rand_score(labels, truth) == 1


@pytest.mark.parametrize("assign_labels", ASSIGNMENTS)
@pytest.mark.parametrize("n_rows", [60, 600])
def test_outlier_joins_its_nearest_cluster(assign_labels, n_rows):
    X, truth = make_blobs(n_rows, centers=[[0, 0], [4, 0]], cluster_std=0.4, random_state=0)
    X, truth = np.r_[[[-15, 0], [22, 0]], X], np.r_[0, 1, truth]
    labels = SpectralClustering(2, assign_labels=assign_labels, random_state=0).fit_predict(X)
    assert adjusted_rand_score(labels, truth) == 1


def test_clusters_far_from_the_origin_and_from_each_other():
    X, truth = blobs(400, 20)
    X += 1.7e9 + 1e9 * (truth[:, None] == 0)
    model = SpectralClustering(4, gamma=0.02, random_state=0).fit(X)
    assert adjusted_rand_score(model.labels_, truth) == 1
    np.testing.assert_allclose(model.affinity_matrix_, rbf(X, 0.02), 1e-10)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("assign_labels", ASSIGNMENTS)
def test_surplus_parts_stay_whole(assign_labels):
    X, truth = blobs(200, 2)
    model = SpectralClustering(3, gamma=0.1, assign_labels=assign_labels)
    with pytest.warns(UserWarning, match="4 parts"):
        labels = model.fit_predict(X + 1000 * truth[:, None])
    assert (len({*zip(labels, truth, strict=True)}), len(set(labels))) == (4, 3)
    with pytest.warns(UserWarning, match="200 parts"):
        model.fit(X * 1e9)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_more_clusters_than_distinct_rows(form):
    with pytest.warns(ConvergenceWarning, match="only 3 distinct rows"):
        labels = SpectralClustering().fit_predict(form(np.tile(np.eye(3), (50, 1))))
    assert labels.tolist() == [0, 1, 2] * 50


@pytest.mark.parametrize(
    ("X", "options", "error", "message"),
    [
        (np.zeros((2_000_000, 1)), {}, MemoryError, r"32,000\.0 GB.*nearest_neighbors"),
        (np.eye(3), {}, ValueError, "n_clusters=8"),
        (np.eye(9), {"affinity": "additive_chi2"}, ValueError, "negative"),
        (-np.eye(9), {"affinity": "chi2"}, ValueError, "histograms"),
        (np.eye(9, 10), {"affinity": "precomputed"}, ValueError, "square"),
    ],
)
def test_refusals(X, options, error, message):
    with pytest.raises(error, match=message):
        SpectralClustering(**options).fit(X)
