import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn import semi_supervised
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning

from briskit._engines.graphs import spreading
from briskit.semi_supervised import LabelSpreading

X, TRUTH = make_blobs(450, 4, centers=3, cluster_std=2.5, random_state=0)
X /= 5
Y = np.where(np.arange(450) % 4 == 0, TRUTH, -1)
QUERIES = X[::9] + 0.1


def gaussian(rows, others, gamma=2):
    return np.exp(-gamma * cdist(rows, others, "sqeuclidean"))


@pytest.mark.parametrize("most_kept", [0, 80_000, 1 << 27])
def test_limit_is_the_closed_form_however_many_weights_are_kept(most_kept, monkeypatch):
    monkeypatch.setattr(spreading, "_MOST_KEPT_VALUES", most_kept)
    W = gaussian(X, X) - np.eye(len(X))
    W /= np.sqrt(np.outer(W.sum(axis=0), W.sum(axis=0)))
    wanted = np.linalg.solve(np.eye(len(X)) - 0.6 * W, Y[:, None] == range(3))
    model = LabelSpreading(gamma=2, alpha=0.6, tol=1e-12, max_iter=99).fit(X, Y)
    np.testing.assert_allclose(model.label_distributions_, wanted / wanted.sum(1)[:, None], 1e-9)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"gamma": 0.5, "alpha": 0.5},
        {"kernel": "knn"},
        {"kernel": lambda rows, others: gaussian(rows, others + 0.1)},
        {"kernel": lambda rows, others: sparse.csr_matrix(gaussian(rows, others).round(2))},
    ],
)
def test_same_answer_as_scikit_learn(options):
    ours, theirs = (
        m(**options).fit(X, Y) for m in (LabelSpreading, semi_supervised.LabelSpreading)
    )
    np.testing.assert_allclose(ours.label_distributions_, theirs.label_distributions_, 1e-9)
    np.testing.assert_allclose(ours.predict_proba(QUERIES), theirs.predict_proba(QUERIES), 1e-9)
    assert (ours.transduction_ == theirs.transduction_).all()
    assert ours.n_iter_ == theirs.n_iter_


def test_offset_does_not_matter():
    rows = np.round(X * 1024) / 1024
    plain, moved = LabelSpreading().fit(rows, Y), LabelSpreading().fit(rows + 2.0**40, Y)
    np.testing.assert_allclose(moved.predict_proba(rows + 2.0**40), plain.predict_proba(rows), 1e-9)


def test_query_too_far_for_any_weight_gets_its_true_shares():
    model, far = LabelSpreading().fit(X, Y), np.r_[QUERIES * 9, QUERIES + 50]
    wanted = softmax(-20 * cdist(far, X, "sqeuclidean"), axis=1) @ model.label_distributions_
    np.testing.assert_allclose(model.predict_proba(far), wanted, 1e-8, 1e-20)


@pytest.mark.parametrize("kernel", ["rbf", "knn"])
def test_row_that_no_label_reaches_follows_its_nearest(kernel):
    rows = np.r_[np.arange(100), np.arange(300, 400)][:, None] * 100.0
    labels = np.array(["left", *[-1] * 198, "right"], object)
    model = LabelSpreading(kernel).fit(rows, labels)
    assert model.transduction_.tolist() == ["left"] * 100 + ["right"] * 100


def test_warnings_and_refusals():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        assert LabelSpreading(max_iter=2).fit(X, Y).n_iter_ == 2
    with pytest.warns(UserWarning, match="No label reached 337 rows"):
        LabelSpreading(lambda rows, _: np.eye(len(rows))).fit(X, Y)
    with pytest.raises(ValueError, match="Every label in y is -1"):
        LabelSpreading().fit(X, np.full(450, -1))
    with pytest.raises(ValueError, match=r"kernel\(X, Y\) has shape"):
        LabelSpreading(lambda rows, _: rows).fit(X, Y)
