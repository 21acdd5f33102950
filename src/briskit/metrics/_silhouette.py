"""How well clusters are separated."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import column_or_1d

from briskit._contract.distances import METRIC, accepted_by, check_square_distances
from briskit._contract.inputs import check_matrix
from briskit._contract.lazy_inputs import refuse_lazy
from briskit._contract.params import N_JOBS, NONE, check_parameters, integer
from briskit._contract.randomness import RANDOM_STATE
from briskit._engines.silhouette import silhouettes
from briskit._runtime.arrays import Array
from briskit._runtime.threads import limit_threads

_RULES = {"metric": METRIC, "n_jobs": N_JOBS}
_SAMPLING = {"sample_size": integer(1) | NONE, "random_state": RANDOM_STATE}


def silhouette_samples(X: Any, labels: Any, *, metric: Any = "euclidean", **kwds: Any) -> Array:
    """Return how much nearer each row is to its own cluster than to the nearest other.

    With a and b its mean distances to those two, that is ``(b - a) / max(a, b)``, or 0 for a row
    that is alone in its cluster. It is exact, and memory is linear in the rows.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows, or with "precomputed" the distances between them.
    labels : array-like of shape (n_samples,)
        Each row's cluster. There must be from 2 to ``n_samples - 1`` clusters.
    metric : str or callable, default="euclidean"
        Any metric of :class:`~briskit.neighbors.NearestNeighbors`.
    **kwds
        The metric's options, and ``n_jobs``.

    Returns
    -------
    ndarray of shape (n_samples,)
        Values from -1 to 1.

    Examples
    --------
    >>> silhouette_samples([[0], [1], [5]], ["a", "a", "b"])
    array([0.8 , 0.75, 0.  ])
    """
    return _measure(*_check_input(X, labels, metric, kwds), metric, kwds)


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    **kwds: Any,
) -> float:
    """Return the mean of :func:`silhouette_samples`.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows, or with "precomputed" the distances between them.
    labels : array-like of shape (n_samples,)
        Each row's cluster. There must be from 2 to ``n_samples - 1`` clusters.
    metric : str or callable, default="euclidean"
        Any metric of :class:`~briskit.neighbors.NearestNeighbors`.
    sample_size : int, default=None
        Use only so many rows, drawn at random.
    random_state : int, RandomState or None, default=None
        The seed of that draw.
    **kwds
        The metric's options, and ``n_jobs``.

    Returns
    -------
    float
        From -1 to 1; higher is better.

    Examples
    --------
    >>> silhouette_score([[0], [0], [5], [5]], [0, 0, 1, 1])
    1.0
    """
    check_parameters("silhouette_score", _SAMPLING, locals())
    X, labels = _check_input(X, labels, metric, kwds)
    if sample_size is not None:
        drawn = check_random_state(random_state).permutation(len(labels))[:sample_size]
        X, labels = X[drawn][:, drawn] if metric == "precomputed" else X[drawn], labels[drawn]
    return float(_measure(X, labels, metric, kwds).mean())


def _check_input(X: Any, labels: Any, metric: Any, options: dict[str, Any]) -> tuple[Any, Array]:
    check_parameters("The silhouette", _RULES, {"metric": metric, "n_jobs": options.get("n_jobs")})
    refuse_lazy("A silhouette", X, labels)
    X, labels = check_matrix(X, accepted_by(metric)), np.asarray(labels)
    labels = labels if labels.ndim == 1 else column_or_1d(labels, warn=True)
    if len(labels) != X.shape[0] or (labels != labels).any():
        raise ValueError(f"labels needs one label, not NaN, for each of the {X.shape[0]} rows.")
    if metric == "precomputed":
        check_square_distances(X)
        if X.diagonal().max() > 100 * np.finfo(X.dtype).eps * X.max():
            raise ValueError(
                "With metric='precomputed', X holds distances, so its diagonal must be 0. If it "
                "holds similarities, turn them into distances."
            )
    return X, labels


def _measure(X: Any, labels: Array, metric: Any, options: dict[str, Any]) -> Array:
    clusters, codes = np.unique(labels, return_inverse=True)
    if not 1 < len(clusters) < len(labels):
        raise ValueError(
            f"A silhouette needs from 2 to n_samples - 1 = {len(labels) - 1} clusters, and labels "
            f"has {len(clusters)}."
        )
    options = dict(options)
    options.pop("working_memory", None)  # scikit-learn's cap on a buffer that is small here
    with limit_threads(options.pop("n_jobs", None)):
        return silhouettes(X, codes, metric, options)
