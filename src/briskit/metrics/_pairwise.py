"""The matrix of distances between two sets of rows."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from briskit._contract.distances import METRIC, accepted_by, check_precomputed
from briskit._contract.inputs import check_matrix
from briskit._contract.notices import warn
from briskit._contract.params import BOOLEAN, N_JOBS, check_parameters, one_of
from briskit._engines.spatial.foreign import ON_BOOLEANS
from briskit._engines.spatial.pairwise import distance_matrix
from briskit._engines.spatial.spaces import make_space
from briskit._runtime.threads import limit_threads

_RULES = {"metric": METRIC, "n_jobs": N_JOBS, "ensure_all_finite": BOOLEAN | one_of("allow-nan")}
_KEEP_FLOAT32 = ("euclidean", "l2", "cosine", "adjusted_cosine", "nan_euclidean", "haversine")
_LEARNED_OPTIONS = {"seuclidean": "V", "mahalanobis": "VI"}


def pairwise_distances(
    X: Any,
    Y: Any = None,
    metric: Any = "euclidean",
    *,
    n_jobs: int | None = None,
    ensure_all_finite: bool | str = True,
    **kwds: Any,
) -> Any:
    """Return the distance from each row of X to each row of Y.

    These are the distances that :class:`~briskit.neighbors.NearestNeighbors` ranks by. They are
    computed in float64, and keep their digits whatever a column's offset.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples_X, n_features)
        The first rows. With a callable metric, any sequence of objects.
    Y : {array-like, sparse matrix} of shape (n_samples_Y, n_features), default=None
        The second rows, or None for X again. "adjusted_cosine" takes its column means from these.
    metric : str or callable, default="euclidean"
        Any metric of :class:`~briskit.neighbors.NearestNeighbors`. With "precomputed", X is
        checked and returned.
    n_jobs : int, default=None
        The most threads to use. None means every allowed core.
    ensure_all_finite : bool or "allow-nan", default=True
        Whether to refuse NaN and infinity, only infinity, or neither. With a named metric other
        than "nan_euclidean", a row that holds one is at distance NaN from every row.
    **kwds
        The metric's options, such as ``p`` and ``w`` for "minkowski".

    Returns
    -------
    ndarray of shape (n_samples_X, n_samples_Y)
        float32 if the input is and the metric is Euclidean, cosine or haversine; else float64.

    Examples
    --------
    >>> from briskit.metrics import pairwise_distances
    >>> pairwise_distances([[0, 0], [3, 4]])
    array([[0., 5.],
           [5., 0.]])
    """
    check_parameters("pairwise_distances", _RULES, locals())
    if callable(metric) and not sparse.issparse(X) and not _is_float_table(X):
        X = _objects(X)
        return _measure(X, X if Y is None else _objects(Y), metric, kwds)
    if metric in ("euclidean", "l2"):  # these would only save time, on a route that loses digits
        kwds = {name: value for name, value in kwds.items() if not name.endswith("_norm_squared")}
    accept = accepted_by(metric)
    if ensure_all_finite == "allow-nan" or not ensure_all_finite:
        accept = accept._replace(nan=True, infinity=not ensure_all_finite)
    is_reference = Y is None or Y is X
    X = check_matrix(X, accept)
    Y = X if is_reference else check_matrix(Y, accept, "Y")
    _check_shapes(X, Y, metric)
    if metric == "precomputed":
        check_precomputed(X)
        return X
    if metric in (*ON_BOOLEANS, "jaccard") and not (_is_boolean(X) and _is_boolean(Y)):
        warn(f"The metric {metric!r} takes every value but 0 for True.", DataConversionWarning)
    if not is_reference and isinstance(metric, str):
        _check_learned_option(metric, kwds)
    with limit_threads(n_jobs):
        if accept.nan and isinstance(metric, str) and metric != "nan_euclidean":
            return _measure_finite_rows(X, Y, metric, kwds)
        return _measure(X, Y, metric, kwds)


def _measure(X: Any, Y: Any, metric: Any, options: dict[str, Any]) -> Any:
    is_single = X.dtype == Y.dtype == np.float32 and metric in _KEEP_FLOAT32
    space = make_space(Y, metric, options)
    matrix = distance_matrix(space, X, np.float32 if is_single else np.float64, is_reference=X is Y)
    if X is Y and isinstance(metric, str) and metric not in ("nan_euclidean", "pyfunc"):
        np.fill_diagonal(matrix, 0)  # also for a row that has no direction
    return matrix


def _measure_finite_rows(X: Any, Y: Any, metric: str, options: dict[str, Any]) -> Any:
    with np.errstate(invalid="ignore"):
        in_x, in_y = (np.asarray((M * 0).sum(axis=1)).ravel() == 0 for M in (X, Y))
    if in_x.all() and in_y.all():
        return _measure(X, Y, metric, options)
    distances = np.full((len(in_x), len(in_y)), np.nan)
    if in_x.any() and in_y.any():
        rows = X[in_x]
        distances[np.ix_(in_x, in_y)] = _measure(rows, rows if X is Y else Y[in_y], metric, options)
    return distances


def _is_boolean(X: Any) -> bool:
    values = X.data if sparse.issparse(X) else X
    return bool(((values == 0) | (values == 1)).all())


def _is_float_table(X: Any) -> bool:
    table = _objects(X)
    return table.ndim == 2 and table.dtype.kind == "f"


def _objects(X: Any) -> Any:
    try:
        return np.asarray(X)
    except ValueError:  # sequences of different lengths
        return np.fromiter(X, object)


def _check_shapes(X: Any, Y: Any, metric: Any) -> None:
    if metric == "precomputed":
        if X.shape[1] != Y.shape[0]:
            raise ValueError(
                f"With metric='precomputed', X needs one column for each of {Y.shape[0]} reference "
                f"rows; it has shape {X.shape}."
            )
    elif X.shape[1] != Y.shape[1] and not callable(metric):
        raise ValueError(f"X has {X.shape[1]} columns and Y has {Y.shape[1]}; they must match.")


def _check_learned_option(metric: str, options: dict[str, Any]) -> None:
    if metric in _LEARNED_OPTIONS and not options:
        raise ValueError(
            f"When Y is given, the metric {metric!r} needs its option {_LEARNED_OPTIONS[metric]}."
        )
