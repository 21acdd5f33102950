"""The local outlier factor."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OutlierMixin
from sklearn.utils.metaestimators import available_if

from briskit._contract.notices import warn
from briskit._contract.params import BOOLEAN, Rule, integer, one_of, real
from briskit._engines.outliers import mean_reaches, outlier_factors, without_zeros
from briskit._runtime.arrays import Array
from briskit.neighbors._base import _Neighbors

_USUAL_OFFSET = -1.5


def _scores_new_rows(model: "LocalOutlierFactor") -> bool:
    if not model.novelty:
        raise AttributeError(
            "This method is not available when novelty=False. Pass novelty=True to judge new "
            "rows, or use fit_predict and negative_outlier_factor_ for the training rows."
        )
    return True


def _scores_training_rows(model: "LocalOutlierFactor") -> bool:
    if model.novelty:
        raise AttributeError("fit_predict is not available when novelty=True; use predict.")
    return True


class LocalOutlierFactor(OutlierMixin, _Neighbors):
    """Find the rows around which the data is much sparser than around their neighbours.

    The model refers to the array that it was fitted on, so pass a copy if you will change that.

    Parameters
    ----------
    n_neighbors : int, default=20
        How many neighbours a density is taken from. It should exceed the copies of any row.
    algorithm : {"auto", "brute", "kd_tree", "ball_tree"}, default="auto"
        The route to the neighbours, which are the same by each.
    leaf_size : int, default=30
        Has no effect: a leaf is sized to the processor's vectors.
    metric : str or callable, default="minkowski"
        Any metric of :class:`NearestNeighbors`.
    p : float, default=2
        The power of the Minkowski metric.
    metric_params : dict, default=None
        The metric's options.
    contamination : float or "auto", default="auto"
        The share of the training rows that are outliers, up to 0.5. "auto" takes those whose
        factor is above 1.5.
    novelty : bool, default=False
        Whether to judge new rows, with ``predict``, instead of the training rows, with
        ``fit_predict``.
    n_jobs : int, default=None
        The most threads to use. None means every allowed core.

    Attributes
    ----------
    negative_outlier_factor_ : ndarray of shape (n_samples,)
        Minus each training row's factor: about -1 for an inlier, and lower for an outlier.
    n_neighbors_ : int
        The number of neighbours used, which is less than the number of rows.
    offset_ : float
        The score below which a row is an outlier.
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
    >>> from briskit.neighbors import LocalOutlierFactor
    >>> LocalOutlierFactor(2).fit_predict([[0], [1], [2], [3], [50]])
    array([ 1,  1,  1,  1, -1])
    """

    n_neighbors: int
    radius = None  # as in scikit-learn

    _rules: ClassVar[Mapping[str, Rule]] = {
        **_Neighbors._rules,
        "n_neighbors": integer(1),
        "contamination": real(0, 0.5, "(]") | one_of("auto"),
        "novelty": BOOLEAN,
    }

    def __init__(
        self,
        n_neighbors: int = 20,
        *,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        contamination: Any = "auto",
        novelty: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.contamination = contamination
        self.novelty = novelty
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Measure the density around each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows, or with "precomputed" the distances between them.
        y : None
            Not used.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._fit_rows(X)
        if self.n_samples_fit_ == 1:
            raise ValueError("X has 1 sample, which has no neighbour to be compared with.")
        self.n_neighbors_ = min(self.n_neighbors, self.n_samples_fit_ - 1)
        nearest, _ = self._find_nearest(None, self.n_neighbors_)
        if self.n_neighbors > self.n_samples_fit_:
            warn(
                f"n_neighbors={self.n_neighbors} is more than the {self.n_samples_fit_} rows, so "
                "n_neighbors will be set to (n_samples - 1)."
            )
        self._radii = nearest.distances[:, -1].copy()
        reaches = mean_reaches(nearest, self._radii)
        self._reaches = without_zeros(reaches)
        scores = -outlier_factors(nearest.indices, reaches, self._reaches)
        if not (self.novelty or reaches.all() or reaches[nearest.indices[reaches > 0]].all()):
            warn(
                f"Duplicate rows outnumber n_neighbors={self.n_neighbors_}, so rows beside them "
                "get huge outlier factors. Raise n_neighbors, or drop the duplicates."
            )
        self.negative_outlier_factor_ = scores = self._in_own_type(scores)
        is_auto = self.contamination == "auto"
        self.offset_ = _USUAL_OFFSET if is_auto else np.percentile(scores, 100 * self.contamination)
        return self

    @available_if(_scores_training_rows)
    def fit_predict(self, X: Any, y: Any = None) -> Array:
        """Fit to X, ignoring y, and return 1 for each inlier and -1 for each outlier."""
        return self.fit(X)._judge(self.negative_outlier_factor_)

    @available_if(_scores_new_rows)
    def predict(self, X: Any = None) -> Array:
        """Return 1 for each inlier and -1 for each outlier of X, or else of the training rows."""
        self._check_fitted()
        return self._judge(self.negative_outlier_factor_ if X is None else self.score_samples(X))

    @available_if(_scores_new_rows)
    def decision_function(self, X: Any) -> Array:
        """Return the score of each new row of X less the offset, so that outliers are negative."""
        return self.score_samples(X) - self.offset_

    @available_if(_scores_new_rows)
    def score_samples(self, X: Any) -> Array:
        """Return minus the outlier factor of each new row of X."""
        self._check_fitted()
        nearest, _ = self._find_nearest(X, self.n_neighbors_)
        reaches = mean_reaches(nearest, self._radii)
        return self._in_own_type(-outlier_factors(nearest.indices, reaches, self._reaches))

    def _judge(self, scores: Array) -> Array:
        return np.where(scores < self.offset_, -1, 1)

    def _in_own_type(self, scores: Array) -> Array:
        dtype = self._rows.dtype
        return np.maximum(scores, np.finfo(dtype).min).astype(dtype, copy=False)

    def _restore(self) -> None:
        super()._restore()
        shapes = {self._radii.shape, self._reaches.shape, self.negative_outlier_factor_.shape}
        self._check_loaded(shapes == {(self.n_samples_fit_,)}, "some rows lack a density")
