"""Trees in Graphviz's DOT language."""

import html
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from briskit._contract.params import BOOLEAN, NONE, Rule, check_parameters, instance_of
from briskit.tree._boxes import BOX_RULES, HIDDEN_COLOUR, Boxes

_RULES = {
    **BOX_RULES,
    **dict.fromkeys(("leaves_parallel", "rotate", "special_characters"), BOOLEAN),
    "fontname": instance_of(str, "a string"),
    "out_file": NONE
    | instance_of((str, os.PathLike), "a path")
    | Rule("an open file", lambda value: hasattr(value, "write")),
}


def export_graphviz(
    decision_tree: Any,
    out_file: Any = None,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    leaves_parallel: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = False,
    special_characters: bool = False,
    precision: int | None = 3,
    fontname: str = "helvetica",
) -> str | None:
    """Describe a tree in Graphviz's DOT language. Names and categories are always plain text.

    Parameters
    ----------
    decision_tree : estimator
        A fitted tree, of briskit or of scikit-learn.
    max_depth : int, default=None
        Nodes below this depth are left out.
    feature_names : array-like of shape (n_features,), default=None
        The columns' names. By default they are numbered, unless the tree is multiway or has
        categories, and was fitted on named columns.
    class_names : array-like of shape (n_classes,) or bool, default=None
        Show each node's class, by these names for the sorted classes or, if True, by number.
    label : {"all", "root", "none"}, default="all"
        Which boxes say what their numbers are.
    filled : bool, default=False
        Colour each box by its class, its value or, with several outputs, its purity.
    impurity : bool, default=True
        Show each node's impurity.
    node_ids : bool, default=False
        Show each node's number.
    proportion : bool, default=False
        Show rows and classes as shares, and not as counts.
    rounded : bool, default=False
        Round the corners of the boxes.
    precision : int or None, default=3
        The most decimal places of numbers. None writes them exactly.
    out_file : path or file, default=None
        Where to write the description, instead of returning it.
    leaves_parallel : bool, default=False
        Put all the leaves in one rank.
    rotate : bool, default=False
        Grow from left to right, and not downwards.
    special_characters : bool, default=False
        Use HTML labels, with subscripts and the sign for "at most".
    fontname : str, default="helvetica"
        The font of all text.

    Returns
    -------
    str or None
        The description, if there is no ``out_file``.

    Examples
    --------
    >>> from briskit.tree import DecisionTreeRegressor
    >>> print(export_graphviz(DecisionTreeRegressor().fit([[1]], [5]), impurity=False))
    digraph Tree {
    node [shape=box, fontname="helvetica"] ;
    edge [fontname="helvetica"] ;
    0 [label="samples = 1...value = 5.0"] ;
    }
    """
    check_parameters("export_graphviz", _RULES, settings := dict(locals()))
    # Null characters stand for the tags of a subscript until the rest has been escaped.
    boxes = Boxes(decision_tree, settings, "x\0{}\0" if special_characters else "x[{}]")
    statements = [*_preamble(settings), *_nodes_and_edges(boxes, settings)]
    text = "digraph Tree {\n" + "".join(f"{statement} ;\n" for statement in statements) + "}"
    if out_file is None:
        return text
    if hasattr(out_file, "write"):
        out_file.write(text)
    else:
        Path(out_file).write_text(text, "utf-8")
    return None


def _quoted(text: str) -> str:
    text = re.sub(r"&(?=#?\w+;)", "&amp;", text.replace("\0", ""))  # Graphviz reads entities
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _marked_up(text: str) -> str:
    text = html.escape(text.replace("\\", "\\\\"), quote=False).replace("#", "&#35;")
    text = re.sub("\0(\\d+)\0", r"<SUB>\1</SUB>", text).replace("\0", "")
    return "<" + text.replace(" &lt;= ", " &le; ").replace("\n", "<br/>") + ">"


def _preamble(settings: Mapping[str, Any]) -> Iterator[str]:
    font = f"fontname={_quoted(settings['fontname'])}"
    styles = ", ".join(style for style in ("filled", "rounded") if settings[style])
    style = f'style="{styles}", color="black", ' if styles else ""
    yield f"node [shape=box, {style}{font}]"
    if settings["leaves_parallel"]:
        yield "graph [ranksep=equally, splines=polyline]"
    yield f"edge [{font}]"
    if settings["rotate"]:
        yield "rankdir=LR"


def _nodes_and_edges(boxes: Boxes, settings: Mapping[str, Any]) -> Iterator[str]:
    outline, write = boxes.outline, _marked_up if settings["special_characters"] else _quoted
    ranks: dict[float, list[int]] = {}
    for node, parent, depth in outline.walk(settings["max_depth"]):
        is_hidden = boxes.is_hidden(depth)
        text = '"(...)"' if is_hidden else write("\n".join(boxes.lines(node)))
        if settings["filled"]:
            text += f', fillcolor="{HIDDEN_COLOUR if is_hidden else boxes.colour(node)}"'
        yield f"{node} [label={text}]"
        is_end = is_hidden or not outline.children(node)
        ranks.setdefault(float("inf") if is_end else depth, []).append(node)
        if not depth:
            continue
        label, style = boxes.edge_label(node, parent), ""
        if outline.is_multiway:
            style = f" [label={_quoted(label)}]"
        elif label and not is_hidden:
            angle = 45 if (label == "True") != settings["rotate"] else -45
            style = f' [labeldistance=2.5, labelangle={angle}, headlabel="{label}"]'
        yield f"{parent} -> {node}{style}"
    for rank in sorted(ranks) if settings["leaves_parallel"] else []:
        yield f"{{rank=same ; {'; '.join(map(str, ranks[rank]))}}}"
