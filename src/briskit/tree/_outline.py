"""Any fitted tree, binary or multiway, in the one form that the exporters read."""

from collections.abc import Callable, Iterator, Sequence
from math import inf, isnan
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from briskit._contract.notices import warn
from briskit._contract.params import NONE, InvalidParameterError, Rule, integer
from briskit._runtime.arrays import Array
from briskit.tree._multiway import MultiwayTree

NAMES = NONE | Rule("a list of names", lambda value: np.ndim(value) == 1)
DEPTH = NONE | integer(0)


class Condition(NamedTuple):
    """The values of one column that take a branch."""

    low: float = -inf
    """They are above this."""
    high: float = inf
    inside: tuple[Any, ...] | None = None
    outside: tuple[Any, ...] = ()
    takes_missing: bool = False

    def __and__(self, other: "Condition") -> "Condition":
        outside = tuple(dict.fromkeys(self.outside + other.outside))
        inside = self.inside if other.inside is None else other.inside
        return Condition(
            max(self.low, other.low),
            min(self.high, other.high),
            inside and tuple(category for category in inside if category not in outside),
            outside,
            self.takes_missing and other.takes_missing,
        )

    def describe(self, name: str, number: Callable[[float], str], above: str = ">") -> str:
        """Return the condition in words. Missing values are named only if nothing else is."""
        if self.inside is not None or self.outside:
            listed = ", ".join(map(str, categories := self.inside or self.outside))
            one, many = ("=", "in") if self.inside else ("!=", "not in")
            return (
                f"{name} {one} {listed}" if len(categories) == 1 else f"{name} {many} {{{listed}}}"
            )
        if self.low >= self.high:
            return f"{name} is missing"
        if self.low == -inf:
            return (
                f"{name} is not missing" if self.high == inf else f"{name} <= {number(self.high)}"
            )
        if self.high == inf:
            return f"{name} {above} {number(self.low)}"
        return f"{number(self.low)} < {name} <= {number(self.high)}"


class Outline:
    """The nodes of one of our trees, or of scikit-learn's."""

    def __init__(self, model: Any, feature_names: Any, default_name: str) -> None:
        if isinstance(model, BaseEstimator):
            check_is_fitted(model)
        if not hasattr(model, "tree_"):
            raise InvalidParameterError(
                f"decision_tree must be a fitted tree, and not {type(model).__name__}. The trees "
                "of a forest are in its estimators_."
            )
        self.tree = tree = model.tree_
        self.is_multiway = isinstance(tree, MultiwayTree)
        self.criterion: str = "entropy" if self.is_multiway else model.criterion
        classes = getattr(model, "classes_", [])
        self.classes: list[Array] = classes if isinstance(classes, list) else [classes]
        self.values: Array = tree.value
        self.weights: Array = tree.weighted_n_node_samples
        self.sizes: Array = self.weights if self.is_multiway else tree.n_node_samples
        if self.is_multiway:
            self._outcomes = {node: key for each in tree.children for key, node in each.items()}
        else:
            sides = tree.children_left, tree.children_right
            # A memory view gives plain integers, without converting nodes that are not drawn.
            self._left, self._right = (np.ascontiguousarray(side).data for side in sides)
        # The exporters that scikit-learn has pass over the names of the trees that it can grow.
        if feature_names is None and (self.is_multiway or getattr(model, "categories_", None)):
            feature_names = getattr(model, "feature_names_in_", None)
        if feature_names is None:
            feature_names = map(default_name.format, range(model.n_features_in_))
        self._names = check_names("feature_names", feature_names, model.n_features_in_)

    def children(self, node: int) -> list[int]:
        """Return the nodes that a node's branches lead to."""
        if self.is_multiway:
            return list(self.tree.children[node].values())
        return [] if self._left[node] < 0 else [self._left[node], self._right[node]]

    def tested_name(self, node: int) -> str:
        """Return the name of the column that a node tests."""
        return self._names[self.tree.feature[node]]

    def walk(self, max_depth: int | None = None) -> Iterator[tuple[int, int, int]]:
        """Yield each node, its parent and its depth, depth first, to one level past the limit."""
        stack = [(0, -1, 0)]
        while stack:
            yield (top := stack.pop())
            node, _, depth = top
            if max_depth is None or depth <= max_depth:
                stack += [(child, node, depth + 1) for child in reversed(self.children(node))]

    def winners(self, node: int, class_names: Sequence[str] | None) -> list[str]:
        """Return the name of the node's class in each output."""
        names: list[Any] = [class_names] if class_names and len(self.classes) == 1 else self.classes
        best = self.values[node].argmax(axis=1)
        return [str(labels[n]) for labels, n in zip(names, best, strict=True)]

    def class_names(self, given: Any) -> list[str] | None:
        """Check the user's names for the classes of a tree of one output."""
        if given is None or len(self.classes) != 1:
            return None
        return check_names("class_names", given, len(self.classes[0]))

    def condition(self, node: int, parent: int) -> Condition:
        """Return what leads to a node from its parent."""
        tree: Any = self.tree
        threshold = float(tree.threshold[parent])
        if self.is_multiway and isnan(threshold):
            return Condition(inside=(self._outcomes[node],))
        is_left = node == self.children(parent)[0]
        takes_missing = not self.is_multiway and is_left == bool(tree.missing_go_to_left[parent])
        if isnan(threshold):
            others = tuple(tree.other_way_categories[parent])
            if takes_missing:
                return Condition(outside=others, takes_missing=True)
            return Condition(inside=others)
        if is_left:
            return Condition(high=threshold, takes_missing=takes_missing)
        return Condition(low=threshold, takes_missing=takes_missing)


def check_names(parameter: str, given: Any, count: int) -> list[str]:
    """Return the names as strings, if there are enough."""
    names = list(map(str, given))
    problem = f"{parameter} must contain {count} elements, got {len(names)}."
    if len(names) < count:
        raise InvalidParameterError(problem)
    if len(names) > count:  # such as all of a table's columns, with the target last
        warn(f"{problem} The first {count} are used; check that they are the right ones.")
    return names[:count]
