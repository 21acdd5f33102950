"""Trees as plain text."""

from collections.abc import Callable, Iterable
from typing import Any

from briskit._contract.params import BOOLEAN, NONE, check_parameters, integer
from briskit.tree._outline import DEPTH, NAMES, Condition, Outline

_TEXT_RULES = {
    "feature_names": NAMES,
    "class_names": NAMES,
    "max_depth": DEPTH,
    "spacing": NONE | integer(1),
    "decimals": NONE | integer(0),
    "show_weights": BOOLEAN,
}
_RULE_RULES = {
    **{name: _TEXT_RULES[name] for name in ("feature_names", "class_names", "decimals")},
    "show_weights": BOOLEAN,
    "show_missing": BOOLEAN,
}


def export_text(
    decision_tree: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int | None = 2,
    show_weights: bool = False,
) -> str:
    """Return a tree as indented text, with a line for each branch and each leaf.

    Parameters
    ----------
    decision_tree : estimator
        A fitted tree, of briskit or of scikit-learn.
    feature_names : array-like of shape (n_features,), default=None
        The columns' names. By default they are numbered, unless the tree is multiway or has
        categories, and was fitted on named columns.
    class_names : array-like of shape (n_classes,), default=None
        Names for the sorted classes of a tree of one output. By default, the classes themselves.
    max_depth : int or None, default=10
        Branches below this depth are summed up in a line.
    spacing : int, default=3
        The width of each indent.
    decimals : int or None, default=2
        The decimal places of numbers. None writes them exactly.
    show_weights : bool, default=False
        Show each class's weight in a leaf.

    Returns
    -------
    str
        The text.

    Examples
    --------
    >>> from briskit.tree import DecisionTreeClassifier
    >>> print(export_text(DecisionTreeClassifier().fit([[1], [2]], ["a", "b"])))
    |--- feature_0 <= 1.50
    |   |--- class: a
    |--- feature_0 >  1.50
    |   |--- class: b
    """
    check_parameters("export_text", _TEXT_RULES, locals())
    outline = Outline(decision_tree, feature_names, "feature_{}")
    names, number, lines = outline.class_names(class_names), _formatter(decimals), []
    spacing = spacing or 3

    def write(depth: int, text: str) -> None:
        lines.append(f"{('|' + ' ' * spacing) * depth}|{'-' * spacing} {text}\n")

    for node, parent, depth in outline.walk(max_depth):
        if depth:
            condition = outline.condition(node, parent)
            write(depth - 1, condition.describe(outline.tested_name(parent), number, "> "))
        if not outline.children(node):
            write(depth, _describe_leaf(outline, node, names, number, show_weights))
        elif max_depth is not None and depth > max_depth:
            write(depth, f"truncated branch of depth {_count_levels(outline, node)}")
    return "".join(lines)


def export_rules(
    decision_tree: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    decimals: int | None = None,
    show_weights: bool = False,
    show_missing: bool = False,
) -> str:
    """Return a tree as if-then rules: a line for each leaf, with one condition for each column.

    Parameters
    ----------
    decision_tree : estimator
        A fitted tree, of briskit or of scikit-learn.
    feature_names : array-like of shape (n_features,), default=None
        The columns' names. By default those of the fit, or else they are numbered.
    class_names : array-like of shape (n_classes,), default=None
        Names for the sorted classes of a tree of one output. By default, the classes themselves.
    decimals : int, default=None
        The decimal places of numbers. None writes them exactly.
    show_weights : bool, default=False
        End each rule with the weight of its training rows, by class if there are classes.
    show_missing : bool, default=False
        Mark the conditions of a binary tree that a missing value meets.

    Returns
    -------
    str
        The rules.

    Examples
    --------
    >>> from briskit.tree import DecisionTreeClassifier
    >>> model = DecisionTreeClassifier().fit([[1], [2], [3], [4]], list("abcc"))
    >>> print(export_rules(model, feature_names=["age"]))
    if age <= 1.5 then a
    if 1.5 < age <= 2.5 then b
    if age > 2.5 then c
    """
    check_parameters("export_rules", _RULE_RULES, locals())
    if feature_names is None:
        feature_names = getattr(decision_tree, "feature_names_in_", None)
    outline = Outline(decision_tree, feature_names, "feature_{}")
    names, number, lines = outline.class_names(class_names), _formatter(decimals), []
    path: list[dict[tuple[int, str], Condition]] = [{}]

    def describe(name: str, condition: Condition) -> str:
        text = condition.describe(name, number)
        is_marked = show_missing and condition.takes_missing and condition.low < condition.high
        return f"({text} or missing)" if is_marked else text

    for node, parent, depth in outline.walk():
        if depth:
            column = outline.tree.feature[parent], outline.tested_name(parent)
            above, own = path[depth - 1], outline.condition(node, parent)
            path[depth:] = [above | {column: above[column] & own if column in above else own}]
        if not outline.children(node):
            premise = " and ".join(describe(name, met) for (_, name), met in path[depth].items())
            answers = outline.winners(node, names) if outline.classes else None
            answer = _one_or_list(answers or map(number, outline.values[node, :, 0]))
            weights = f" (weights: {_weights(outline, node, number)})" if show_weights else ""
            lines.append(f"if {premise or 'true'} then {answer}{weights}\n")
    return "".join(lines)


def _formatter(decimals: int | None) -> Callable[[float], str]:
    return lambda value: repr(float(value)) if decimals is None else f"{value:.{decimals}f}"


def _listed(items: Iterable[str]) -> str:
    return f"[{', '.join(items)}]"


def _one_or_list(items: Iterable[str]) -> str:
    return listed[0] if len(listed := list(items)) == 1 else _listed(listed)


def _weights(outline: Outline, node: int, number: Callable[[float], str]) -> str:
    if not outline.classes:
        return number(outline.weights[node])
    pairs = zip(outline.values[node] * outline.weights[node], outline.classes, strict=True)
    return _one_or_list(_listed(map(number, sums[: len(classes)])) for sums, classes in pairs)


def _describe_leaf(
    outline: Outline,
    node: int,
    class_names: list[str] | None,
    number: Callable[[float], str],
    show_weights: bool,
) -> str:
    if not outline.classes:
        return f"value: {_listed(map(number, outline.values[node, :, 0]))}"
    weights = f"weights: {_weights(outline, node, number)} " if show_weights else ""
    return f"{weights}class: {_one_or_list(outline.winners(node, class_names))}"


def _count_levels(outline: Outline, node: int) -> int:
    count, level = 0, [node]
    while level:
        count, level = count + 1, [child for each in level for child in outline.children(each)]
    return count
