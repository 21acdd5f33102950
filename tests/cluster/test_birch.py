import pickle

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import adjusted_rand_score

from briskit.cluster import Birch, KMeans


def blobs(n_rows, n_columns):
    return make_blobs(n_rows, n_columns, centers=6, random_state=n_rows)[0]


def assert_same_rows(got, wanted):
    """In scikit-learn, rounding decides which half of a split node comes first."""
    np.testing.assert_allclose(got[got[:, 0].argsort()], wanted[wanted[:, 0].argsort()], atol=1e-10)


def assert_same_node(ours, theirs):
    assert ours.is_leaf == theirs.is_leaf
    assert_same_rows(ours.centroids_, theirs.centroids_)
    assert_same_rows(ours.squared_norm_[:, None], theirs.squared_norm_[:, None])
    ordered = (sorted(node.subclusters_, key=lambda s: s.centroid_[0]) for node in (ours, theirs))
    for mine, other in zip(*ordered, strict=True):
        for name in "n_samples_", "linear_sum_", "squared_sum_", "radius":
            np.testing.assert_allclose(getattr(mine, name), getattr(other, name), atol=1e-6)
        assert (mine.child_ is None) == (other.child_ is None)
        if mine.child_:
            assert_same_node(mine.child_, other.child_)


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "threshold", "branching"),
    [(2500, 2, 0.15, 50), (300, 1, 0.05, 2), (700, 20, 3, 16), (900, 3, 0.6, 15)],
)
def test_same_tree_as_scikit_learn(n_rows, n_columns, threshold, branching):
    X, options = blobs(n_rows, n_columns), {"threshold": threshold, "branching_factor": branching}
    ours, theirs = Birch(**options).fit(X), cluster.Birch(**options).fit(X)
    assert_same_node(ours.root_, theirs.root_)
    assert_same_rows(ours.subcluster_centers_, theirs.subcluster_centers_)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    np.testing.assert_allclose(ours.transform(X[:9]), cdist(X[:9], ours.subcluster_centers_))


def test_leaves_link_up_and_hold_every_row_within_the_threshold():
    X = blobs(2000, 3)
    model = Birch(threshold=0.7, branching_factor=5).fit(X)
    leaf, subclusters = model.dummy_leaf_, []
    assert (leaf.subclusters_, leaf.prev_leaf_, model.root_.next_leaf_) == ([], None, None)
    while leaf.next_leaf_:
        assert leaf.next_leaf_.prev_leaf_ == leaf
        leaf = leaf.next_leaf_
        subclusters += leaf.subclusters_
    assert np.array_equal([s.centroid_ for s in subclusters], model.subcluster_centers_)
    np.testing.assert_allclose(sum(s.linear_sum_ for s in subclusters), X.sum(axis=0))
    assert 0.69 < max(s.radius for s in subclusters) <= 0.7


def test_batches_with_saving_between_them_build_the_same_tree():
    X, model = blobs(1500, 4), Birch(n_clusters=None, branching_factor=7)
    for batch in np.split(X, [1, 40, 900]):
        model = pickle.loads(pickle.dumps(model.partial_fit(batch)))
    whole = Birch(n_clusters=4, branching_factor=7).fit(X)
    np.testing.assert_allclose(model.subcluster_centers_, whole.subcluster_centers_, atol=1e-12)
    assert len(model.labels_) == 600
    assert (model.set_params(n_clusters=4).partial_fit().predict(X) == whole.labels_).all()
    with pytest.raises(NotFittedError):
        Birch().partial_fit()


def test_failed_batch_leaves_the_tree_as_it_was():
    model = Birch().fit(blobs(200, 2))
    with pytest.raises(ValueError, match="n_clusters=9999"):
        model.set_params(n_clusters=KMeans(9999)).partial_fit(blobs(300, 2))
    assert sum(subcluster.n_samples_ for subcluster in model.root_.subclusters_) == 200


@pytest.mark.parametrize(("scale", "offset"), [(1, 2.0**34), (2.0**-50, 0)])
def test_units_and_offset_do_not_matter(scale, offset):
    X = np.round(blobs(1000, 3) * 2**16) / 2**16
    plain, moved = Birch().fit(X), Birch(threshold=scale / 2).fit(X * scale + offset)
    centres = (moved.subcluster_centers_ - offset) / scale
    np.testing.assert_allclose(centres, plain.subcluster_centers_, atol=2.0**-18)
    assert (moved.labels_ == plain.labels_).all()


def test_copies_make_one_subcluster():
    X = np.tile([[0.1, 0.7], [1e9 + 0.3, -3]], (500, 1))
    with pytest.warns(ConvergenceWarning, match="only 2 subclusters"):
        assert Birch(threshold=1e-30).fit_predict(X).tolist() == [0, 1] * 500
    assert Birch(n_clusters=1).fit_predict(X[::2]).tolist() == [0] * 500


@pytest.mark.parametrize(
    ("name", "value"), [("children", 0), ("sizes", 99), ("next_leaves", 999), ("header", 9999)]
)
def test_broken_tree_is_refused_on_loading(name, value):
    model = Birch(branching_factor=4).fit(blobs(100, 2))
    model._tree_arrays[name][1] = value
    with pytest.raises(ValueError, match="damaged"):
        pickle.loads(pickle.dumps(model))
