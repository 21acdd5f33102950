"""Mean shift, and the estimate of its bandwidth."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils import check_random_state

from briskit._contract.estimator import Estimator
from briskit._contract.inputs import Accept, check_features, check_matrix
from briskit._contract.notices import warn
from briskit._contract.params import (
    ARRAY,
    BOOLEAN,
    N_JOBS,
    NONE,
    Rule,
    check_parameters,
    integer,
    real,
)
from briskit._contract.randomness import RANDOM_STATE
from briskit._engines.modes.bandwidth import kth_distances
from briskit._engines.modes.climb import find_modes, grid_seeds
from briskit._runtime.arrays import Array
from briskit._runtime.threads import limit_threads
from briskit.cluster._assignment import label_rows
from briskit.cluster._centres import check_loaded_centres, mean_variance

_BANDWIDTH_RULES = {
    "quantile": real(0, 1),
    "n_samples": integer(1) | NONE,
    "random_state": RANDOM_STATE,
    "n_jobs": N_JOBS,
}


def estimate_bandwidth(
    X: Any,
    *,
    quantile: float = 0.3,
    n_samples: int | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> float:
    """Return the mean radius that a ball around a row needs to hold a share of the rows.

    Memory is linear, but time is quadratic in the rows used.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The rows.
    quantile : float, default=0.3
        The share, from 0 to 1. A row counts as its own nearest.
    n_samples : int, default=None
        Use only this many rows, drawn at random.
    random_state : int, RandomState or None, default=0
        The seed of that draw.
    n_jobs : int, default=None
        The most threads to use. None means every allowed core.

    Returns
    -------
    float
        A bandwidth for :class:`MeanShift`.

    Examples
    --------
    >>> from briskit.cluster import estimate_bandwidth
    >>> float(estimate_bandwidth([[0], [1], [10], [13]], quantile=0.5))
    2.0
    """
    check_parameters("estimate_bandwidth", _BANDWIDTH_RULES, locals())
    with limit_threads(n_jobs):
        X = check_matrix(X, Accept())
        if n_samples is not None:
            X = X[check_random_state(random_state).permutation(len(X))[:n_samples]]
        return kth_distances(X, max(1, int(len(X) * quantile))).mean()


class MeanShift(ClusterMixin, Estimator):
    """Find the peaks of the rows' density, by moving seeds to the mean of the rows around them.

    A seed stops once its step is a thousandth of the bandwidth. Of peaks that are within the
    bandwidth of each other, the one with the most rows around it stays.

    Parameters
    ----------
    bandwidth : float, default=None
        The radius of the window. None means :func:`estimate_bandwidth` of X.
    seeds : array-like of shape (n_seeds, n_features), default=None
        Where to start. None means at every row, or as ``bin_seeding`` says.
    bin_seeding : bool, default=False
        Start from the rows rounded to a grid as wide as the bandwidth, which makes fewer seeds.
    min_bin_freq : int, default=1
        The fewest rows that make a point of that grid a seed.
    cluster_all : bool, default=True
        If False, training rows beyond the bandwidth of every centre get the label -1.
    n_jobs : int, default=None
        The most threads to use. None means every allowed core.
    max_iter : int, default=300
        The most steps of a seed, after its first.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The peaks, from the densest down.
    labels_ : ndarray of shape (n_samples,)
        Each training row's nearest centre.
    n_iter_ : int
        The most steps that a seed took, after its first.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.cluster import MeanShift
    >>> model = MeanShift(bandwidth=3).fit([[0], [1], [2], [10], [12]])
    >>> model.cluster_centers_.ravel(), model.labels_
    (array([ 1., 11.]), array([0, 0, 0, 1, 1]))
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "bandwidth": real(0, ends="()") | NONE,
        "seeds": ARRAY | NONE,
        "bin_seeding": BOOLEAN,
        "min_bin_freq": integer(1),
        "cluster_all": BOOLEAN,
        "n_jobs": N_JOBS,
        "max_iter": integer(0),
    }

    def __init__(
        self,
        *,
        bandwidth: float | None = None,
        seeds: Any = None,
        bin_seeding: bool = False,
        min_bin_freq: int = 1,
        cluster_all: bool = True,
        n_jobs: int | None = None,
        max_iter: int = 300,
    ) -> None:
        self.bandwidth = bandwidth
        self.seeds = seeds
        self.bin_seeding = bin_seeding
        self.min_bin_freq = min_bin_freq
        self.cluster_all = cluster_all
        self.n_jobs = n_jobs
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the peaks.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to cluster.
        y : None
            Not used.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        with limit_threads(self.n_jobs):
            X = check_features(self, X, Accept(), reset=True)
            mean_variance(self, X)
            bandwidth = float(self.bandwidth or estimate_bandwidth(X))
            modes = find_modes(X, self._choose_seeds(X, bandwidth), bandwidth, int(self.max_iter))
            if not len(modes.centres):
                raise ValueError(
                    f"No point was within bandwidth={bandwidth:g} of any seed. Raise the "
                    "bandwidth, or seed otherwise."
                )
            centres = modes.centres.astype(X.dtype)
            labels = label_rows(X, centres)
        if not self.cluster_all:
            gaps = np.subtract(X, centres[labels], dtype=np.float64)
            labels[np.linalg.norm(gaps, axis=1) > bandwidth] = -1
        self.cluster_centers_, self.labels_, self.n_iter_ = centres, labels, modes.n_iterations
        return self

    def predict(self, X: Any) -> Array:
        """Return the label of the nearest centre for each row of X."""
        self._check_fitted()
        with limit_threads(self.n_jobs):
            return label_rows(check_features(self, X, Accept(), reset=False), self.cluster_centers_)

    def _choose_seeds(self, X: Array, bandwidth: float) -> Array | None:
        if self.seeds is not None:
            seeds = check_matrix(self.seeds, Accept(), "seeds")
            if seeds.shape[1] != X.shape[1]:
                raise ValueError(f"seeds has {seeds.shape[1]} columns, and X has {X.shape[1]}.")
            return seeds
        if not (self.bin_seeding and bandwidth):
            return None
        seeds = grid_seeds(X, bandwidth, self.min_bin_freq)
        if not len(seeds):
            raise ValueError(
                f"No bin as wide as bandwidth={bandwidth:g} holds min_bin_freq={self.min_bin_freq} "
                "rows. Lower min_bin_freq, or raise the bandwidth."
            )
        if len(seeds) < len(X):
            return seeds
        warn(
            f"At bandwidth={bandwidth:g} every row has a bin of its own, so the rows are the seeds."
        )
        return None

    def _restore(self) -> None:
        check_loaded_centres(self)
