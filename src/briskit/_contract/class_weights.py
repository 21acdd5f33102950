"""The ``class_weight`` parameter."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from briskit._contract.params import NONE, InvalidParameterError, instance_of, one_of
from briskit._runtime.arrays import Array

CLASS_WEIGHT = NONE | one_of("balanced") | instance_of(dict, "a dict from class to weight")


def class_weights(class_weight: Any, classes: Array, labels: Array, weights: Array | None) -> Array:
    """Return a factor for each class. ``labels`` are positions in ``classes``.

    "balanced" gives the same total to every class that has any weight.
    """
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, Mapping):
        return _look_up(class_weight, classes.tolist())
    totals = np.bincount(labels, weights, len(classes))
    share = totals.sum() / np.count_nonzero(totals)
    return np.divide(share, totals, out=np.zeros(len(classes)), where=totals > 0)


def _look_up(class_weight: Mapping[Any, float], classes: list[Any]) -> Array:
    # A fold may lack a class, so a strange key is a slip only if some class is left without one.
    strangers = [key for key in class_weight if key not in classes]
    if strangers and (left_out := [label for label in classes if label not in class_weight]):
        raise InvalidParameterError(
            f"class_weight names {strangers}, which y does not hold, while the classes {left_out} "
            "are not in class_weight. Spell its keys as the labels are."
        )
    factors = np.array([class_weight.get(label, 1) for label in classes], np.float64)
    if not (np.isfinite(factors).all() and factors.min() >= 0 and factors.any()):
        raise InvalidParameterError(
            f"class_weight={class_weight!r} must hold finite weights of at least 0, not all 0."
        )
    return factors
