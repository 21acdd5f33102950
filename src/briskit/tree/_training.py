"""From a fit's arguments and a tree's parameters to the grower's problem."""

import math
from collections.abc import Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from briskit._contract.categories import CATEGORICAL_FEATURES, count_categories, learn_categories
from briskit._contract.class_weights import CLASS_WEIGHT, class_weights
from briskit._contract.inputs import Accept, check_weights
from briskit._contract.params import NONE, InvalidParameterError, Rule, integer, one_of, real
from briskit._contract.randomness import RANDOM_STATE
from briskit._contract.scoring import Classifier
from briskit._contract.targets import check_numeric_targets, encode_labels
from briskit._engines.trees.builder import Builder
from briskit._engines.trees.problem import (
    CLASS_CRITERIA,
    NUMERIC_CRITERIA,
    UNLIMITED,
    Rules,
    class_targets,
    numeric_targets,
)
from briskit._engines.trees.ranking import RankedColumns, rank_columns
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.memory import require_memory


def fraction(ends: str, high: float = 1) -> Rule:
    """Accept floats above 0, which as integers would mean a count."""
    rule = real(0, high, ends)
    return Rule(
        rule.wording.replace("number", "float"),
        lambda value: not isinstance(value, Integral) and rule.accepts(value),
    )


GROWTH_RULES: Mapping[str, Rule] = {
    "max_depth": NONE | integer(1),
    "min_samples_split": integer(2) | fraction("(]"),
    "min_samples_leaf": integer(1) | fraction("()"),
    "min_weight_fraction_leaf": real(0, 0.5),
    "max_features": NONE | integer(1) | fraction("(]") | one_of("sqrt", "log2"),
    "random_state": RANDOM_STATE,
    "max_leaf_nodes": NONE | integer(2),
    "min_impurity_decrease": real(0, ends="[)"),
    "ccp_alpha": real(0, ends="[)"),
    "monotonic_cst": NONE | Rule("a list of -1, 0 and 1", lambda value: np.ndim(value) == 1),
    "categorical_features": CATEGORICAL_FEATURES,
}
CLASSIFICATION_RULES: Mapping[str, Rule] = {
    "criterion": one_of(*CLASS_CRITERIA),
    "class_weight": CLASS_WEIGHT
    | Rule(
        "a list of dicts",
        lambda value: isinstance(value, list) and all(isinstance(each, dict) for each in value),
    ),
}
REGRESSION_RULES: Mapping[str, Rule] = {"criterion": one_of(*NUMERIC_CRITERIA)}


class Training(NamedTuple):
    """The checked data of a fit, which any number of trees and candidates can share."""

    X: Any
    columns: RankedColumns
    y: Array
    """For each output, a row of numbers or of positions among its classes."""
    classes: list[Array]
    """For each output. Empty in regression."""
    weights: Array | None
    n_counted: int
    """The number of rows that have weight."""
    attributes: dict[str, Any]
    """What a model learns from the data alone."""


def read_training(model: Any, X: Any, y: Any, sample_weight: Any, categorical: Any) -> Training:
    """Check and rank the data, and give the model its ``attributes``."""
    X, categories = learn_categories(model, X, categorical, Accept(("csc",), nan=True))
    n_rows, n_columns = X.shape
    attributes = {name: vars(model).get(name) for name in ("n_features_in_", "feature_names_in_")}
    attributes = {name: value for name, value in attributes.items() if value is not None}
    classes: list[Array] = []
    if isinstance(model, Classifier):
        classes, y = encode_labels(model, y.ravel() if is_column(y := _dense(y)) else y, n_rows)
        sizes = np.array([len(labels) for labels in classes])
        attributes["classes_"] = classes if len(classes) > 1 else classes[0]
        attributes["n_classes_"] = sizes if len(classes) > 1 else sizes[0]
    else:
        y = check_numeric_targets(model, y, n_rows).reshape(n_rows, -1).T
    weights = check_weights(sample_weight, n_rows)
    n_counted = n_rows if weights is None else int(np.count_nonzero(weights))
    attributes |= {"n_outputs_": len(y), "categories_": categories}
    vars(model).update(attributes)
    columns = rank_columns(X, count_categories(categories, n_columns))
    return Training(X, columns, y, classes, weights, n_counted, attributes)


def is_column(y: Any) -> bool:
    """Return whether the targets are a table of one column."""
    return np.shape(_dense(y))[1:] == (1,)


def _dense(y: Any) -> Any:
    return y.toarray() if sparse.issparse(y) else y if y is None else np.asarray(y)


def weigh_classes(class_weight: Any, training: Training, weights: Array | None) -> Array | None:
    """Return the weights, each multiplied by the factors of its row's classes."""
    if class_weight is None:
        return weights
    n_outputs = len(training.classes)
    settings = [class_weight] * (n_outputs if isinstance(class_weight, str) else 1)
    settings = class_weight if isinstance(class_weight, list) else settings
    if len(settings) != n_outputs:
        raise InvalidParameterError(
            f"y has {n_outputs} output(s), so class_weight must be a list of as many dicts."
        )
    product = np.ones(training.columns.n_rows) if weights is None else weights
    for setting, classes, labels in zip(settings, training.classes, training.y, strict=True):
        product = product * class_weights(setting, classes, labels, weights)[labels]
    if not product.any():
        raise ValueError("With this class_weight and sample_weight, no row has any weight.")
    return product


def new_builder(model: Any, training: Training, n_columns: int) -> Builder:
    """Return a builder of trees that have the model's parameters and see so many columns each."""
    if training.classes:
        targets = class_targets(model.criterion, training.y, max(map(len, training.classes)))
    else:
        y = training.y if training.weights is None else training.y * (training.weights > 0)
        if model.criterion == "poisson" and not (y.min() >= 0 and y.any()):
            raise ValueError(
                "Some values of y are negative, or the sum of y is not positive, which the Poisson "
                "criterion does not allow. Use criterion='squared_error'."
            )
        targets = numeric_targets(model.criterion, y)
    rules = Rules(
        max_depth=limit(model.max_depth),
        min_rows_split=rows_to_split(model, training.n_counted),
        min_rows_leaf=_row_count(model.min_samples_leaf, training.n_counted),
        min_weight_share=float(model.min_weight_fraction_leaf),
        min_decrease=float(model.min_impurity_decrease),
        max_columns=min(columns_to_try(model.max_features, n_columns), n_columns),
        max_leaves=limit(model.max_leaf_nodes),
        is_random=model.splitter == "random" if hasattr(model, "splitter") else False,
        directions=frozen(_directions(model.monotonic_cst, training), np.int8),
    )
    return Builder(training.columns, targets, rules)


def require_room(model: Any, training: Training, n_trees: int, n_drawn: int) -> None:
    """Refuse trees that, to give each class a leaf, would hold more shares than fit in memory."""
    if not training.classes or model.min_impurity_decrease or model.min_weight_fraction_leaf:
        return
    n_classes = max(map(len, training.classes))
    n_leaves = min(
        n_classes,
        n_drawn // rows_to_split(model, training.n_counted),
        2 ** min(limit(model.max_depth), 31),
        limit(model.max_leaf_nodes),
    )
    require_memory(
        8.0 * n_trees * 2 * n_leaves * n_classes * len(training.classes),
        f"Growing {n_trees} tree(s) for {n_classes:,} classes",
        "If y holds quantities, use a regressor. Otherwise limit max_leaf_nodes.",
    )


def limit(setting: int | None) -> int:
    """Return a limit that may be None as a number."""
    return UNLIMITED if setting is None else min(int(setting), UNLIMITED)


def rows_to_split(model: Any, n_rows: int) -> int:
    """Return the fewest rows of a node that the model's trees split."""
    per_leaf = _row_count(model.min_samples_leaf, n_rows)
    return max(_row_count(model.min_samples_split, n_rows), 2 * per_leaf)


def columns_to_try(max_features: Any, n_columns: int) -> int:
    """Return ``max_features`` as a count."""
    if isinstance(max_features, str):
        return max(1, int((math.sqrt if max_features == "sqrt" else math.log2)(n_columns)))
    if isinstance(max_features, Integral):
        return int(max_features)
    return n_columns if max_features is None else max(1, int(max_features * n_columns))


def _row_count(setting: Any, n_rows: int) -> int:
    return limit(int(setting)) if isinstance(setting, Integral) else math.ceil(setting * n_rows)


def _directions(monotonic_cst: Any, training: Training) -> Array:
    if monotonic_cst is None:
        return np.empty(0)
    directions, is_categorical = np.asarray(monotonic_cst), training.columns.is_categorical
    if len(training.y) > 1 or any(len(classes) > 2 for classes in training.classes):
        kind = "multiple outputs" if len(training.y) > 1 else "multiclass classification"
        raise ValueError(
            f"Monotonicity constraints are not supported with {kind}; drop monotonic_cst."
        )
    if directions.shape != is_categorical.shape or not np.isin(directions, (-1, 0, 1)).all():
        raise InvalidParameterError(
            f"monotonic_cst={monotonic_cst!r} must have one of -1, 0 and 1 for each of the "
            f"{len(is_categorical)} columns of X."
        )
    if directions[is_categorical].any():
        raise InvalidParameterError(
            "Categories have no order, so monotonic_cst must be 0 for them."
        )
    return directions if directions.any() else np.empty(0)
