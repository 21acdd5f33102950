"""What a tree is asked to learn, and the rules that it grows by."""

import math
from typing import NamedTuple

import numpy as np

from briskit._runtime.arrays import Array, frozen

SQUARES, ENTROPY, POISSON, MEDIANS = range(4)
# Gini impurity is the squared error of one-hot labels.
CLASS_CRITERIA = {"gini": SQUARES, "entropy": ENTROPY, "log_loss": ENTROPY}
NUMERIC_CRITERIA = {
    "squared_error": SQUARES,
    "absolute_error": MEDIANS,
    "poisson": POISSON,
    "friedman_mse": SQUARES,
}
UNLIMITED = 2**31 - 1


class Targets(NamedTuple):
    """The y of a fit. Arrays hold one output after another.

    A node has a value in each of ``n_slots``: one for each output or, in classification, one for
    each output and class.
    """

    criterion: int
    is_classification: bool
    n_outputs: int
    n_slots: int
    codes: Array
    """The slot of each label or, for medians, the rank of each number."""
    numbers: Array
    """Divided by ``unit``, a power of two, so that no square overflows or vanishes."""
    unit: float
    loss_unit: float
    """What turns a loss of those numbers into one of the originals."""
    is_screened: bool
    """Whether ``screen`` can bound the criterion's gains."""


class Rules(NamedTuple):
    """Which splits to try, and when to stop."""

    max_depth: int
    min_rows_split: int
    min_rows_leaf: int
    min_weight_share: float
    min_decrease: float
    max_columns: int
    max_leaves: int
    is_random: bool
    directions: Array
    """For each column 1, -1 or 0, as the value must rise, fall or neither. Empty if all are 0."""


def class_targets(criterion: str, labels: Array, most_classes: int) -> Targets:
    """Return the targets for a row of class positions for each output."""
    n_outputs = len(labels)
    slots = labels + most_classes * np.arange(n_outputs)[:, None]
    codes, numbers = frozen(slots.reshape(-1), np.int32), frozen(np.empty(0))
    kind, n_slots = CLASS_CRITERIA[criterion], n_outputs * most_classes
    is_screened = kind == SQUARES and n_outputs == 1
    return Targets(kind, True, n_outputs, n_slots, codes, numbers, 1.0, 1.0, is_screened)


def numeric_targets(criterion: str, y: Array) -> Targets:
    """Return the targets for a row of numbers for each output."""
    kind, unit = NUMERIC_CRITERIA[criterion], binary_unit(y)
    numbers = frozen(frozen(y, np.float64).reshape(-1) / unit)
    ranks = numbers.argsort(kind="stable").argsort() if kind == MEDIANS else np.empty(0)
    codes, loss_unit = frozen(ranks, np.int32), unit * unit if kind == SQUARES else unit
    is_screened = kind == SQUARES and len(y) == 1
    return Targets(kind, False, len(y), len(y), codes, numbers, unit, loss_unit, is_screened)


def binary_unit(values: Array) -> float:
    """Return a power of two near the largest size among the values."""
    return math.ldexp(0.5, math.frexp(max(float(values.max()), -float(values.min())))[1])
