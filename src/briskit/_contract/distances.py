"""What the estimators and functions that take a ``metric`` accept."""

from typing import Any

import numpy as np
from scipy import sparse

from briskit._contract.inputs import Accept
from briskit._contract.params import CALLABLE, one_of
from briskit._engines.spatial.spaces import METRIC_NAMES

METRIC = one_of(*METRIC_NAMES) | CALLABLE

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
