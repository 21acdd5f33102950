"""What the estimators and functions that take a ``metric`` accept."""

from typing import Any

import numpy as np
from scipy import sparse

from briskit._contract.inputs import Accept
from briskit._contract.notices import warn
from briskit._contract.params import (
    CALLABLE,
    N_JOBS,
    NONE,
    Rule,
    instance_of,
    integer,
    one_of,
    real,
)
from briskit._engines.spatial.spaces import METRIC_NAMES

METRIC = one_of(*METRIC_NAMES) | CALLABLE
_METRIC_OBJECT = Rule("a DistanceMetric", lambda value: hasattr(value, "rdist_to_dist"))
SEARCH_RULES = {
    "algorithm": one_of("auto", "brute", "kd_tree", "ball_tree"),
    "leaf_size": integer(1),
    "metric": METRIC | _METRIC_OBJECT,
    "p": real(0, ends="(]") | NONE,
    "metric_params": instance_of(dict, "a dict") | NONE,
    "n_jobs": N_JOBS,
}
_NAMED_POWERS = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}

_FINITE, _WITH_NAN = Accept(sparse=("csr",)), Accept(sparse=("csr",), nan=True)


def accepted_by(metric: Any) -> Accept:
    """Return the input that a metric can measure."""
    return _WITH_NAN if metric == "nan_euclidean" else _FINITE


def check_precomputed(distances: Any) -> None:
    """Raise ValueError if a checked matrix of distances has a negative one."""
    if np.min(distances.data if sparse.issparse(distances) else distances, initial=0) < 0:
        raise ValueError(
            "Negative values in data: with metric='precomputed', X holds distances, which cannot "
            "be negative. If it holds similarities, turn them into distances."
        )


def check_graph_format(X: Any, metric: Any) -> None:
    """Raise TypeError for given distances in a format that cannot tell a 0 from a missing edge."""
    if metric == "precomputed" and sparse.issparse(X) and X.format in ("bsr", "dia", "dok"):
        raise TypeError(
            f"The sparse format {X.format!r} drops or adds zeros, so it cannot hold a graph of "
            "distances. Build the graph as CSR, CSC, COO or LIL."
        )


def check_square_distances(distances: Any) -> None:
    """Raise ValueError unless a checked matrix could hold the distances among some rows."""
    check_precomputed(distances)
    if distances.shape[0] != distances.shape[1]:
        raise ValueError(
            "With metric='precomputed', fit takes the square matrix of distances between the "
            f"training rows; X has shape {distances.shape}."
        )


def resolve_metric(metric: Any, p: float | None, params: Any) -> tuple[Any, dict[str, Any]]:
    """Return the metric, with Minkowski's special cases under their own names, and its options."""
    if not isinstance(metric, str) and _METRIC_OBJECT.accepts(metric):
        return resolve_metric(*_spell_out(metric))
    options = dict(params or {})
    if "p" in options and p not in (None, options["p"]):
        warn(f"p={p} is overridden by the p in metric_params; pass p=None.", SyntaxWarning)
    if metric not in ("minkowski", "p"):
        return metric, options
    p, w = options.pop("p", 2 if p is None else p), options.pop("w", None)
    if w is None and p in _NAMED_POWERS:
        return _NAMED_POWERS[p], options
    return "minkowski", {**options, "p": p, "w": w}


def _spell_out(metric: Any) -> tuple[str, None, dict[str, Any]]:
    """Return a DistanceMetric as a name and options, which only its pickled state tells."""
    name = type(metric).__name__.partition("Distance")[0].lower()
    p, vector, matrix, *function = metric.__getstate__()
    if function:
        return name, None, {"func": function[0], **function[1]}
    if name not in METRIC_NAMES:
        raise ValueError(f"There is no metric {name!r}. Pass a function of two rows instead.")
    options: dict[str, dict[str, Any]] = {
        "minkowski": {"p": p, "w": vector if len(vector) else None},
        "seuclidean": {"V": vector},
        "mahalanobis": {"VI": matrix},
    }
    return name, None, options.get(name, {})


def tag_metric(tags: Any, metric: Any) -> Any:
    """Return an estimator's tags, set to the input that its metric takes."""
    tags.input_tags.sparse = True
    tags.input_tags.pairwise = tags.input_tags.positive_only = metric == "precomputed"
    tags.input_tags.allow_nan = accepted_by(metric).nan
    return tags
