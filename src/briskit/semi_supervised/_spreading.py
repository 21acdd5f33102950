"""Label spreading."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from briskit._contract.estimator import Estimator
from briskit._contract.inputs import Accept, check_features, check_matrix
from briskit._contract.notices import warn
from briskit._contract.params import CALLABLE, N_JOBS, Rule, integer, one_of, real
from briskit._contract.scoring import Classifier
from briskit._contract.single_labels import encode_single_labels
from briskit._engines.graphs.spreading import spread_labels
from briskit._engines.spatial.index import NeighborIndex
from briskit._runtime.arrays import Array
from briskit._runtime.threads import limit_threads
from briskit.semi_supervised._kernels import CalledGraph, NeighborGraph, RadialGraph

_ROWS = Accept(sparse=("csr",))
_NO_LABEL = -1


class LabelSpreading(Classifier, Estimator):
    """Classify partly labelled rows, by spreading the labels along a graph of their similarities.

    A row that no label reaches takes the classes of the nearest row that one does. The model
    refers to the array that it was fitted on, so pass a copy if you will change that array.

    Parameters
    ----------
    kernel : {"rbf", "knn"} or callable, default="rbf"
        Join all pairs by ``exp(-gamma * squared distance)``, in quadratic time but with at most
        1 GB for the weights; join each row to its nearest; or call ``kernel(X, Y)`` for the
        weights between two sets of rows.
    gamma : float, default=20
        The coefficient of "rbf".
    n_neighbors : int, default=7
        How many nearest rows "knn" joins each to, counting itself.
    alpha : float, default=0.2
        The share of a row's classes that comes from its neighbours, between 0 and 1.
    max_iter : int, default=30
        The most iterations.
    tol : float, default=1e-3
        Stop once the changes of an iteration add up to less than this.
    n_jobs : int, default=None
        The most threads to use. None means every allowed core.

    Attributes
    ----------
    X_ : {ndarray, sparse matrix} of shape (n_samples, n_features)
        The training rows.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    label_distributions_ : ndarray of shape (n_samples, n_classes)
        Each training row's share of each class.
    transduction_ : ndarray of shape (n_samples,)
        Each training row's likeliest class.
    n_iter_ : int
        The iterations made.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.semi_supervised import LabelSpreading
    >>> LabelSpreading(gamma=1).fit([[0], [1], [2], [6], [7]], [5, -1, -1, -1, 8]).transduction_
    array([5, 5, 5, 8, 8])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "kernel": one_of("rbf", "knn") | CALLABLE,
        "gamma": real(0, ends="[)"),
        "n_neighbors": integer(1),
        "alpha": real(0, 1, "()"),
        "max_iter": integer(1),
        "tol": real(0, ends="[)"),
        "n_jobs": N_JOBS,
    }
    _derived = ("_graph",)

    def __init__(
        self,
        kernel: Any = "rbf",
        *,
        gamma: float = 20,
        n_neighbors: int = 7,
        alpha: float = 0.2,
        max_iter: int = 30,
        tol: float = 1e-3,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.n_neighbors = n_neighbors
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Spread the labels.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            All the rows, with a label or without.
        y : array-like of shape (n_samples,)
            The labels, and -1 where there is none. Strings mix with -1 in an array of objects.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        with limit_threads(self.n_jobs):
            self.X_ = check_features(self, X, _ROWS, reset=True)
            self.classes_, seeds = self._encode(y)
            self._graph = self._make_graph()
            found = spread_labels(self._graph.product(), seeds, self.alpha, self.max_iter, self.tol)
            self.label_distributions_ = _to_shares(self._fill_gaps(found.amounts.T.copy()))
        if not found.has_converged:
            message = f"The labels had not settled by max_iter={self.max_iter}. Raise max_iter."
            warn(message, ConvergenceWarning)
        self.transduction_ = self.classes_[self.label_distributions_.argmax(axis=1)]
        self.n_iter_ = found.n_iterations
        return self

    def predict(self, X: Any) -> Array:
        """Return the likeliest class of each row of X."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_proba(self, X: Any) -> Array:
        """Return, for each row of X, the mean of the training rows' shares under the kernel."""
        self._check_fitted()
        with limit_threads(self.n_jobs):
            X = check_features(self, X, _ROWS, reset=False)
            return _to_shares(self._graph.sums(X, self.label_distributions_))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def nn_fit(self) -> Any:
        """The :class:`~briskit.neighbors.NearestNeighbors` of a fit with ``kernel="knn"``."""
        return self._graph.index  # type: ignore[union-attr]

    def _encode(self, y: Any) -> tuple[Array, Array]:
        """Return the classes, and for each a row that is 1 where it is the label."""
        labels = np.asarray(y)
        is_labelled = np.asarray(labels != _NO_LABEL)
        if not is_labelled.any() and labels.size:
            raise ValueError("Every label in y is -1, which means none. Label at least one row.")
        if not is_labelled.all():
            y = np.where(is_labelled, labels, labels[is_labelled][:1])
        classes, codes = encode_single_labels(self, y, self.X_.shape[0])
        seeds = (codes == np.arange(len(classes))[:, None]) & is_labelled.ravel()
        return classes, seeds.astype(np.float64)

    def _make_graph(self) -> RadialGraph | NeighborGraph | CalledGraph:
        if callable(self.kernel):
            return CalledGraph(self.X_, self.kernel)
        if self.kernel == "knn":
            return NeighborGraph(self.X_, self.n_neighbors)
        return RadialGraph(self.X_, float(self.gamma))

    def _fill_gaps(self, amounts: Array) -> Array:
        is_reached = amounts.any(axis=1)
        if is_reached.all():
            return amounts
        if callable(self.kernel):  # it alone knows what near means
            warn(f"No label reached {np.sum(~is_reached)} rows. Lower tol, or widen the kernel.")
            return amounts
        index = NeighborIndex(self.X_[is_reached], "euclidean", {}, "auto")
        nearest = index.nearest(self.X_[~is_reached], 1).indices[:, 0]
        amounts[~is_reached] = amounts[is_reached][nearest]
        return amounts

    def _restore(self) -> None:
        self.X_, shares = check_matrix(self.X_, _ROWS), self.label_distributions_
        shapes = (len(shares), self.n_features_in_), (len(self.classes_),)
        self._check_loaded((self.X_.shape, shares.shape[1:]) == shapes, "its arrays disagree")
        self._graph = self._make_graph()


def _to_shares(amounts: Array) -> Array:
    """Return rows that sum to 1. A row of zeros favours no class."""
    amounts[~amounts.any(axis=1)] = 1
    return amounts / amounts.sum(axis=1, keepdims=True)
