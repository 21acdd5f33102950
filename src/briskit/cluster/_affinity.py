"""Affinity propagation."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClusterMixin
from sklearn.exceptions import ConvergenceWarning

from briskit._contract.estimator import Estimator
from briskit._contract.inputs import Accept, check_features, check_matrix
from briskit._contract.notices import warn
from briskit._contract.params import ARRAY, BOOLEAN, NONE, VERBOSE, Rule, integer, one_of, real
from briskit._contract.randomness import RANDOM_STATE, draw_seed
from briskit._engines.exemplars.election import (
    Election,
    Schedule,
    assign_exemplars,
    elect_exemplars,
)
from briskit._engines.exemplars.median import matrix_median
from briskit._engines.spatial.pairwise import distance_matrix
from briskit._engines.spatial.spaces import make_space
from briskit._runtime.arrays import Array
from briskit._runtime.memory import require_memory
from briskit._runtime.progress import progress_bar
from briskit.cluster._assignment import label_rows
from briskit.cluster._centres import CSR, mean_variance

_CURE = "Raise damping or max_iter."


class AffinityPropagation(ClusterMixin, Estimator):
    """Choose some rows as exemplars for the others, by passing messages between pairs.

    The similarities take memory quadratic in the rows. Messages are stored only for the pairs
    that can affect the result, which are few unless ``preference`` is very low. If duplicate rows
    keep the messages from settling, they are passed again with each set of copies as one row.

    Parameters
    ----------
    damping : float, default=0.5
        The share of its old value that a message keeps, from 0.5 to below 1.
    max_iter : int, default=200
        The most iterations.
    convergence_iter : int, default=15
        Stop once this many iterations have ended with the same exemplars.
    copy : bool, default=True
        If False, ``affinity_matrix_`` may be a precomputed X itself. X is never changed.
    preference : float or array-like of shape (n_samples,), default=None
        A row's similarity to itself: the higher, the more clusters. None means the median of
        all similarities.
    affinity : {"euclidean", "precomputed"}, default="euclidean"
        The similarity is minus the squared distance, or X holds it.
    verbose : bool, default=False
        Show a progress bar over the iterations.
    random_state : int, RandomState or None, default=None
        The seed that breaks ties.

    Attributes
    ----------
    cluster_centers_indices_ : ndarray of shape (n_clusters,)
        The exemplars' positions among the training rows.
    cluster_centers_ : {ndarray, sparse matrix} of shape (n_clusters, n_features)
        The exemplars, unless the similarities were precomputed.
    labels_ : ndarray of shape (n_samples,)
        Each training row's cluster, or -1 if no exemplar emerged.
    affinity_matrix_ : ndarray of shape (n_samples, n_samples)
        The similarities, with the preferences on the diagonal unless it is X itself.
    n_iter_ : int
        The iterations made.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.cluster import AffinityPropagation
    >>> model = AffinityPropagation().fit([[0], [1], [3], [20], [22], [23]])
    >>> model.cluster_centers_indices_, model.labels_
    (array([1, 4]), array([0, 0, 0, 1, 1, 1]))
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "damping": real(0.5, 1, "[)"),
        "max_iter": integer(1),
        "convergence_iter": integer(1),
        "copy": BOOLEAN,
        "preference": real(ends="()") | ARRAY | NONE,
        "affinity": one_of("euclidean", "precomputed"),
        "verbose": VERBOSE,
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        *,
        damping: float = 0.5,
        max_iter: int = 200,
        convergence_iter: int = 15,
        copy: bool = True,
        preference: Any = None,
        affinity: str = "euclidean",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.damping = damping
        self.max_iter = max_iter
        self.convergence_iter = convergence_iter
        self.copy = copy
        self.preference = preference
        self.affinity = affinity
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the exemplars.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to cluster, or with "precomputed" the dense square of their similarities.
        y : None
            Not used.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        is_precomputed = self.affinity == "precomputed"
        X = check_features(self, X, Accept() if is_precomputed else CSR, reset=True)
        similarities = self._similarities(X)
        preferences = self._preferences(similarities)
        if not np.may_share_memory(similarities, X if is_precomputed else ()):
            np.fill_diagonal(similarities, preferences)
        found = self._elect(similarities, preferences)
        self.affinity_matrix_, self.n_iter_ = similarities, found.n_iterations
        self.cluster_centers_indices_ = found.exemplars
        self.labels_ = assign_exemplars(similarities, found.exemplars)
        self.__dict__.pop("cluster_centers_", None)
        if not is_precomputed:
            self.cluster_centers_ = X[found.exemplars]
        return self

    def fit_predict(self, X: Any, y: Any = None) -> Array:
        """Fit to X, ignoring y, and return the labels."""
        return self.fit(X).labels_

    def predict(self, X: Any) -> Array:
        """Return the label of the nearest exemplar for each row of X."""
        self._check_fitted()
        X = check_features(self, X, CSR, reset=False)
        if not hasattr(self, "cluster_centers_"):
            raise ValueError("There is no predict with affinity='precomputed'; use labels_.")
        if self.cluster_centers_.shape[0]:
            return label_rows(X, self.cluster_centers_)
        warn(f"The fit found no exemplar, so every label is -1. {_CURE}", ConvergenceWarning)
        return np.full(X.shape[0], -1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.affinity == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def _similarities(self, X: Any) -> Array:
        n_rows = X.shape[0]
        require_memory(
            8 * n_rows * n_rows,
            f"Affinity propagation on {n_rows:,} rows",
            "Cluster a sample and predict the rest, or use KMeans or Birch.",
        )
        if self.affinity == "euclidean":
            mean_variance(self, X)
            space = make_space(X, "sqeuclidean", {})
            squares = distance_matrix(space, X, np.float64, is_reference=True)
            return np.negative(squares, out=squares)
        if X.shape[1] != n_rows:
            raise ValueError(
                f"With affinity='precomputed', X must be a square array; it has shape {X.shape}."
            )
        return np.array(X, np.float64, order="C", copy=True if self.copy else None)

    def _preferences(self, similarities: Array) -> Array:
        n_rows = len(similarities)
        given = matrix_median(similarities) if self.preference is None else self.preference
        preferences = check_matrix(np.reshape(given, (-1, 1)), Accept(), "preference").ravel()
        if len(preferences) not in (1, n_rows):
            raise ValueError(
                f"preference has {len(preferences)} values; give one, or one for each of "
                f"{n_rows} rows."
            )
        return np.full(n_rows, preferences, np.float64)

    def _elect(self, similarities: Array, preferences: Array) -> Election:
        n_rows, corner = len(similarities), similarities[0, -1]
        if (preferences == preferences[0]).all() and all(
            (np.delete(line, row) == corner).all() for row, line in enumerate(similarities)
        ):
            warn("All rows have mutually equal similarities, so the exemplars are arbitrary.")
            return Election(np.arange(n_rows if preferences[0] > corner else 1), 0, True)
        damping, seed = float(self.damping), draw_seed(self.random_state)
        with progress_bar(self.max_iter, "iterations", show=bool(self.verbose)) as advance:
            schedule = Schedule(damping, self.max_iter, self.convergence_iter, seed, advance)
            found = elect_exemplars(similarities, preferences, schedule)
        if not found.has_converged:
            harm = "its clusters may be poor" if len(found.exemplars) else "every label is -1"
            warn(
                f"Affinity propagation did not converge in max_iter={self.max_iter} iterations, "
                f"so {harm}. {_CURE}",
                ConvergenceWarning,
            )
        return found

    def _restore(self) -> None:
        if (centres := getattr(self, "cluster_centers_", None)) is not None:
            values = centres.data if sparse.issparse(centres) else centres
            shape = len(self.cluster_centers_indices_), self.n_features_in_
            is_sound = centres.shape == shape and np.isfinite(values).all()
            self._check_loaded(is_sound, "it lacks some exemplars")
