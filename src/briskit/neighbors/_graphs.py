"""Graphs of the neighbours among some rows."""

from typing import Any

from briskit._contract.lazy_inputs import refuse_lazy
from briskit._contract.params import BOOLEAN, InvalidParameterError, check_parameters, one_of
from briskit.neighbors._nearest import NearestNeighbors

_RULES = {"include_self": BOOLEAN | one_of("auto")}


def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """Return the graph that joins each row to its nearest rows.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features), or a fitted estimator
        The rows, or a neighbours estimator that was fitted to them.
    n_neighbors : int
        How many to join.
    mode : {"connectivity", "distance"}, default="connectivity"
        Whether an edge holds 1 or its length.
    metric, p, metric_params
        As in :class:`NearestNeighbors`.
    include_self : bool or "auto", default=False
        Whether a row is its own neighbour. "auto" says so if the mode is "connectivity".
    n_jobs : int, default=None
        The most threads to use. None means every allowed core.

    Returns
    -------
    CSR matrix of shape (n_samples, n_samples)
        The graph.

    Examples
    --------
    >>> kneighbors_graph([[0], [1], [5]], 1).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 1., 0.]])
    """
    check_parameters("kneighbors_graph", _RULES, locals())
    model = _fit(X, n_jobs, metric=metric, p=p, metric_params=metric_params)
    return model.kneighbors_graph(_queries(model, include_self, mode), n_neighbors, mode)


def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """Return the graph that joins each row to the rows within a radius.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features), or a fitted estimator
        The rows, or a neighbours estimator that was fitted to them.
    radius : float
        How far to reach.
    mode : {"connectivity", "distance"}, default="connectivity"
        Whether an edge holds 1 or its length.
    metric, p, metric_params
        As in :class:`NearestNeighbors`.
    include_self : bool or "auto", default=False
        Whether a row is its own neighbour. "auto" says so if the mode is "connectivity".
    n_jobs : int, default=None
        The most threads to use. None means every allowed core.

    Returns
    -------
    CSR matrix of shape (n_samples, n_samples)
        The graph.

    Examples
    --------
    >>> radius_neighbors_graph([[0], [1], [5]], 1).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 0., 0.]])
    """
    check_parameters("radius_neighbors_graph", _RULES, locals())
    model = _fit(X, n_jobs, metric=metric, p=p, metric_params=metric_params)
    return model.radius_neighbors_graph(_queries(model, include_self, mode), radius, mode)


def _fit(X: Any, n_jobs: int | None, **distance: Any) -> NearestNeighbors:
    refuse_lazy("This function, unlike NearestNeighbors,", X)
    for name, value in distance.items() if hasattr(X, "effective_metric_") else ():
        if getattr(X, name) != value:
            raise InvalidParameterError(
                f"{name}={value!r} differs from the estimator's {getattr(X, name)!r}; pass that."
            )
    return NearestNeighbors(n_jobs=n_jobs, **distance).fit(X)


def _queries(model: NearestNeighbors, include_self: bool | str, mode: str) -> Any:
    is_included = mode == "connectivity" if include_self == "auto" else include_self
    return model._rows if is_included else None
