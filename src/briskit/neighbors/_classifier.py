"""Classification by the vote of the nearest neighbours."""

from typing import Any

import numpy as np

from briskit._contract.scoring import Classifier
from briskit._contract.targets import encode_labels
from briskit._engines.spatial.votes import elect, share_votes
from briskit._runtime.arrays import Array, frozen
from briskit.neighbors._voting import _Voting


class KNeighborsClassifier(Classifier, _Voting):
    """Predict the class that most of the k nearest training rows have.

    Among equally near rows the lowest index is taken, and a tied vote goes to the lowest class.
    The model refers to the array that it was fitted on, so pass a copy if you will change that.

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
    classes_ : ndarray of shape (n_classes,), or a list of those
        The sorted labels of each output.
    outputs_2d_ : bool
        Whether there are several outputs.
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
    >>> from briskit.neighbors import KNeighborsClassifier
    >>> model = KNeighborsClassifier(3).fit([[0], [1], [2], [8], [9]], list("aaabb"))
    >>> model.predict([[1.5], [7]]).tolist()
    ['a', 'b']
    """

    def predict(self, X: Any) -> Array:
        """Return the class that wins each query's vote.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features), or None
            The queries. None predicts each training row from the others.

        Returns
        -------
        ndarray of shape (n_queries,) or (n_queries, n_outputs)
            The classes.
        """
        ballots, columns = self._cast_ballots(X), []
        for classes, labels in self._outputs():
            winners = np.empty(len(ballots.indices), np.int64)
            elect(ballots, labels, np.zeros(len(classes)), winners)
            columns.append(classes.take(winners))
        return np.column_stack(columns) if self.outputs_2d_ else columns[0]

    def predict_proba(self, X: Any) -> Any:
        """Return each class's share of each query's vote.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features), or None
            The queries. None predicts each training row from the others.

        Returns
        -------
        ndarray of shape (n_queries, n_classes), or a list of those
            The shares, in the order of ``classes_``, for each output.
        """
        ballots, tables = self._cast_ballots(X), []
        for classes, labels in self._outputs():
            tables.append(np.zeros((len(ballots.indices), len(classes))))
            share_votes(ballots, labels, tables[-1])
        return tables if self.outputs_2d_ else tables[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _fit_targets(self, y: Any) -> None:
        classes, self._labels = encode_labels(self, y, self.n_samples_fit_)
        self.outputs_2d_ = len(classes) > 1
        self.classes_: Any = classes if self.outputs_2d_ else classes[0]

    def _outputs(self) -> list[tuple[Array, Array]]:
        if not self.outputs_2d_:
            return [(self.classes_, frozen(self._labels[0]))]
        return list(zip(self.classes_, map(frozen, self._labels), strict=True))

    def _restore(self) -> None:
        super()._restore()
        shape = len(self.classes_) if self.outputs_2d_ else 1, self.n_samples_fit_
        is_sound = (self._labels.dtype, self._labels.shape) == (np.dtype(np.int64), shape) and all(
            0 <= labels.min() <= labels.max() < len(classes) for classes, labels in self._outputs()
        )
        self._check_loaded(is_sound, "its labels do not match its rows and classes")
