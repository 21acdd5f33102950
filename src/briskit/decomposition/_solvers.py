"""The parameters and checks that PCA and TruncatedSVD share."""

import math
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from briskit._contract.notices import warn
from briskit._contract.params import integer, one_of, real
from briskit._contract.randomness import RANDOM_STATE
from briskit._engines.svd.axes import Axes
from briskit._runtime.arrays import Array

SOLVER_RULES = {
    "tol": real(0, math.inf, "[)"),
    "n_oversamples": integer(1),
    "power_iteration_normalizer": one_of("auto", "QR", "LU", "none"),
    "random_state": RANDOM_STATE,
}


def warn_unless_converged(estimator: Any, axes: Axes) -> None:
    """Tell the user if an iterative solver gave up."""
    if not axes.converged:
        warn(
            f"{type(estimator).__name__} did not reach tol={estimator.tol:g}, because some "
            "variances are nearly equal. Raise tol, or choose another solver.",
            ConvergenceWarning,
        )


def shares_of(variances: Array, total: float) -> Array:
    """Return each variance over the total, or 0 if the rows are all equal."""
    return variances / total if total else np.zeros(len(variances))


def narrowed(sizes: Array, dtype: Any) -> Array:
    """Return a copy of some sizes in the input's type, or in float64 if that cannot hold them."""
    info, largest = np.finfo(dtype), float(sizes.max(initial=0))
    is_beyond = largest > float(info.max) or 0 < largest < float(info.tiny / info.eps)
    return sizes.astype(np.float64 if is_beyond else dtype)
