"""Regression by the mean of the nearest neighbours."""

from typing import Any

import numpy as np

from briskit._contract.scoring import Regressor
from briskit._contract.targets import check_numeric_targets
from briskit._engines.spatial.votes import average_targets
from briskit._runtime.arrays import Array, frozen
from briskit.neighbors._voting import _Voting


class KNeighborsRegressor(Regressor, _Voting):
    """Predict the mean target of the k nearest training rows.

    Among equally near rows the lowest index is taken. The model refers to the array that it was
    fitted on, so pass a copy if you will change that.

    Parameters
    ----------
    n_neighbors : int, default=5
        How many neighbours vote.
    weights : {"uniform", "distance"} or callable, default="uniform"
        Votes are equal, or worth the inverse of the distance, with exact matches taking the whole
        vote. A function maps an array of distances to an array of weights.
    algorithm : {"auto", "brute", "kd_tree", "ball_tree"}, default="auto"
        The route to the neighbours. All give the same answer, and "auto" takes the fastest.
    leaf_size : int, default=30
        Has no effect: a leaf is sized to the processor's vectors.
    p : float, default=2
        The power of the Minkowski metric, from above 0 to infinity.
    metric : str or callable, default="minkowski"
        Any metric of :class:`NearestNeighbors`.
    metric_params : dict, default=None
        The metric's options, such as the column weights ``w``.
    n_jobs : int, default=None
        The most threads to use. None means every allowed core.

    Attributes
    ----------
    effective_metric_ : str or callable
        The metric, with Minkowski's special cases under their own names.
    effective_metric_params_ : dict
        Its options.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.
    n_samples_fit_ : int
        The number of training rows.

    Examples
    --------
    >>> from briskit.neighbors import KNeighborsRegressor
    >>> KNeighborsRegressor(2).fit([[0], [1], [2], [8]], [0, 10, 20, 80]).predict([[1.4]])
    array([15.])
    """

    def predict(self, X: Any) -> Array:
        """Return the weighted mean of each query's neighbours' targets.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features), or None
            The queries. None predicts each training row from the others.

        Returns
        -------
        ndarray of shape (n_queries,) or (n_queries, n_outputs)
            The predictions, in float64.
        """
        ballots = self._cast_ballots(X)
        targets = frozen(self._targets.reshape(self.n_samples_fit_, -1))
        means = np.zeros((len(ballots.indices), targets.shape[1]))
        average_targets(ballots, targets, means)
        return means if self._targets.ndim == 2 else means.ravel()

    def _fit_targets(self, y: Any) -> None:
        targets = check_numeric_targets(self, y, self.n_samples_fit_)
        self._targets = np.array(targets, np.float64, order="C")

    def _restore(self) -> None:
        super()._restore()
        self._check_loaded(len(self._targets) == self.n_samples_fit_, "it lacks some targets")
        self._fit_targets(self._targets)
