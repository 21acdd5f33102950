"""K-means."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from briskit._contract.estimator import Estimator
from briskit._contract.inputs import Accept, check_features, check_matrix, check_weights
from briskit._contract.notices import warn
from briskit._contract.params import ARRAY, BOOLEAN, CALLABLE, VERBOSE, Rule, integer, one_of, real
from briskit._contract.randomness import RANDOM_STATE, draw_seed
from briskit._engines.kmeans.lloyd import Clustering, run_lloyd
from briskit._engines.kmeans.points import Points, make_points, measure_rows, nearest_centres
from briskit._engines.kmeans.seeding import draw_centres
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.progress import progress_bar
from briskit.cluster._assignment import checked_centres
from briskit.cluster._centres import CSR, check_loaded_centres, distances_to, mean_variance

_ROUNDING = 2.0**-40


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """Find the centres that make the sum of squared distances from the rows small.

    The result is that of Lloyd's method in float64. A row goes to the first of equally near
    centres, and no cluster is empty unless there are too few distinct rows.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of centres.
    init : {"k-means++", "random"}, array-like or callable, default="k-means++"
        The first centres: rows drawn to lie far apart, rows drawn by weight alone, an array of
        shape (n_clusters, n_features), or a function of ``(X, n_clusters, random_state)``.
    n_init : int or "auto", default="auto"
        How many starts to try. "auto" is 1 for "k-means++" or an array, and otherwise 10.
    max_iter : int, default=300
        The most iterations from one start.
    tol : float, default=1e-4
        Stop once the centres' squared moves sum to this share of the columns' mean variance.
    verbose : int, default=0
        Show a progress bar over the starts.
    random_state : int, RandomState or None, default=None
        The seed of the starts.
    copy_x : bool, default=True
        Has no effect: X is never changed.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Has no effect: both have the same result, and distance bounds are always used.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centres.
    labels_ : ndarray of shape (n_samples,)
        Each training row's nearest centre.
    inertia_ : float
        The weighted sum of the squared distances to those centres.
    n_iter_ : int
        The iterations from the best start.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.cluster import KMeans
    >>> model = KMeans(2, init=[[0], [5]]).fit([[0], [2], [10], [12]])
    >>> model.cluster_centers_.ravel(), model.inertia_
    (array([ 1., 11.]), 4.0)
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "n_clusters": integer(1),
        "init": one_of("k-means++", "random") | CALLABLE | ARRAY,
        "n_init": integer(1) | one_of("auto"),
        "max_iter": integer(1),
        "tol": real(0, ends="[)"),
        "verbose": VERBOSE,
        "random_state": RANDOM_STATE,
        "copy_x": BOOLEAN,
        "algorithm": one_of("lloyd", "elkan"),
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: Any = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to cluster.
        y : None
            Not used.
        sample_weight : array-like of shape (n_samples,), default=None
            How many rows each one counts for.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        X = check_features(self, X, CSR, reset=True)
        self._check_enough_rows(X.shape[0])
        weights = check_weights(sample_weight, X.shape[0])
        if weights is None or weights.all():
            best = self._best_clustering(X, weights)
        else:
            best = self._best_clustering(X[weights > 0], weights[weights > 0])
            best = best._replace(labels=nearest_centres(X, frozen(best.centres, np.float64)))
        self.cluster_centers_, self.labels_ = best.centres, best.labels
        self.inertia_, self.n_iter_ = best.inertia, best.n_iterations
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit to X with its sample_weight, ignoring y, and return the labels."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit to X with its sample_weight, ignoring y, and return the distances to the centres."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def predict(self, X: Any) -> Array:
        """Return the label of the nearest centre for each row of X."""
        return nearest_centres(*self._rows_and_centres(X))

    def transform(self, X: Any) -> Array:
        """Return the distance from each row of X to each centre."""
        X, centres = self._rows_and_centres(X)
        return distances_to(centres, X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia of X under its sample_weight, ignoring y."""
        X, centres = self._rows_and_centres(X)
        distances, weights = measure_rows(X, centres), check_weights(sample_weight, X.shape[0])
        return -float((distances if weights is None else distances * weights).sum())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _rows_and_centres(self, X: Any) -> tuple[Any, Array]:
        self._check_fitted()
        X = check_features(self, X, CSR, reset=False)
        return X, checked_centres(np.asarray(self.cluster_centers_), X)

    def _check_enough_rows(self, n_rows: int) -> None:
        if n_rows < self.n_clusters:
            raise ValueError(
                f"n_clusters={self.n_clusters} is more than the rows of X (n_samples={n_rows}). "
                "Lower n_clusters."
            )

    def _best_clustering(self, X: Any, weights: Array | None) -> Clustering:
        least_shift = self.tol * mean_variance(self, X, weights)
        heaviest = 1.0 if weights is None else float(weights.max())
        shares = np.ones(X.shape[0]) if weights is None else weights / heaviest
        points, n_starts = make_points(X, self.n_clusters), self._count_starts()
        runs = (
            run_lloyd(points, shares, centres, self.max_iter, least_shift, X.dtype)
            for centres in self._starts(X, points, shares, n_starts)
        )
        best = self._best_of(runs, n_starts)
        return best._replace(inertia=best.inertia * heaviest)

    def _best_of(self, runs: Iterable[Clustering], n_starts: int) -> Clustering:
        best = None
        with progress_bar(n_starts, "starts", show=self.verbose > 0) as advance:
            for found in runs:
                if best is None or found.inertia < best.inertia * (1 - _ROUNDING):
                    best = found
                advance(1)
        assert best is not None
        if best.n_filled < self.n_clusters:
            warn(
                f"X has only {best.n_filled} distinct rows, so some of the n_clusters="
                f"{self.n_clusters} clusters are empty. Lower n_clusters.",
                ConvergenceWarning,
            )
        return best

    def _count_starts(self) -> int:
        if isinstance(self.init, str) or callable(self.init):
            usual = 1 if self.init == "k-means++" else 10
            return usual if self.n_init == "auto" else self.n_init
        if self.n_init not in ("auto", 1):
            warn(f"init is an array, so n_init={self.n_init} makes one start.", RuntimeWarning)
        return 1

    def _starts(self, X: Any, points: Points, shares: Array, n_starts: int) -> Iterator[Array]:
        n_rows, k = len(shares), int(self.n_clusters)
        if isinstance(self.init, str):
            generator = np.random.default_rng(draw_seed(self.random_state))
            for seed in generator.integers(2**63, size=n_starts).tolist():
                if self.init == "k-means++":
                    yield points.take(draw_centres(points, shares, k, seed))
                else:
                    odds = shares / shares.sum()
                    yield points.take(generator.choice(n_rows, k, replace=n_rows < k, p=odds))
            return
        state = check_random_state(self.random_state) if callable(self.init) else None
        for _ in range(n_starts):
            given = self.init if state is None else self.init(X, k, random_state=state)
            centres = check_matrix(given, Accept(), "init")
            if centres.shape != (k, X.shape[1]):
                raise ValueError(
                    f"init has shape {centres.shape}; it needs one row for each of {k} clusters, "
                    f"and the {X.shape[1]} columns of X."
                )
            yield centres

    def _restore(self) -> None:
        check_loaded_centres(self)
