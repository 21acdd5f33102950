"""Trees drawn with Matplotlib."""

from typing import Any

import numpy as np

from briskit._contract.params import NONE, check_parameters, real
from briskit._runtime.arrays import Array
from briskit.tree._boxes import BOX_RULES, HIDDEN_COLOUR, Boxes

_RULES = {**BOX_RULES, "fontsize": NONE | real(0, ends="[)")}
_BESIDE_THE_ARROW = {"True": ("True  ", "right"), "False": ("  False", "left")}
_Visit = tuple[int, int, int]


def plot_tree(
    decision_tree: Any,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = False,
    precision: int | None = 3,
    ax: Any = None,
    fontsize: float | None = None,
) -> list[Any]:
    """Draw a tree with Matplotlib. Names and categories are always plain text.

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
    ax : Axes, default=None
        The axes to clear and draw on. By default, the current ones.
    fontsize : float, default=None
        By default, the largest at which the boxes fit.

    Returns
    -------
    list of Annotation
        The boxes and the labels of the branches.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from briskit.tree import ID3Classifier
    >>> model = ID3Classifier().fit([["red"], ["green"]], ["stop", "go"])
    >>> plot_tree(model, ax=Figure().add_subplot())[2].get_text()
    'green'
    """
    check_parameters("plot_tree", _RULES, settings := dict(locals()))
    boxes = Boxes(decision_tree, settings)
    ax = _current_axes() if ax is None else ax
    ax.clear()
    ax.set_axis_off()
    visits = list(boxes.outline.walk(max_depth))
    across = _spread(visits)
    left = min(across.values())
    n_across, n_down = max(across.values()) - left + 1, max(depth for *_, depth in visits) + 1
    points = {
        node: np.array([(across[node] - left + 0.5) / n_across, 1 - (depth + 0.5) / n_down])
        for node, _, depth in visits
    }
    common = {"ha": "center", "va": "center", "xycoords": "axes fraction", "parse_math": False}
    common |= {"fontsize": fontsize}
    drawn, frames, blank = [], [], ax.get_facecolor()
    for node, parent, depth in visits:
        is_hidden, point = boxes.is_hidden(depth), points[node]
        text = "\n  (...)  \n" if is_hidden else "\n".join(boxes.lines(node))
        colour = HIDDEN_COLOUR if is_hidden else boxes.colour(node) if filled else blank
        style: dict[str, Any] = {"zorder": 3 + n_down - depth}  # a box hides its arrows' starts
        style["bbox"] = {"boxstyle": "round" if rounded else "square", "facecolor": colour}
        style["arrowprops"] = {"arrowstyle": "<-"} if depth else None
        frames.append(ax.annotate(text, points.get(parent, point), point, **style, **common))
        drawn.append(frames[-1])
        if depth and (words := boxes.edge_label(node, parent)):
            style = {"bbox": {"color": blank, "pad": 1}, "zorder": 4 + n_down}
            if not boxes.outline.is_multiway:
                words, side = _BESIDE_THE_ARROW[words]
                style = {"ha": side}
            drawn.append(ax.annotate(words, (point + points[parent]) / 2, **common | style))
    if fontsize is None:
        # Branches' labels need room between the levels.
        _fit_text(
            ax,
            drawn,
            frames,
            np.array([n_across, n_down * (1.1 + 0.3 * boxes.outline.is_multiway)]),
        )
    return drawn


def _current_axes() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError:
        raise ImportError("plot_tree needs Matplotlib: pip install matplotlib") from None
    return pyplot.gca()


def _spread(visits: list[_Visit]) -> dict[int, float]:
    """Return each node's place across. Subtrees close up until two nodes of a level are 1 apart."""
    children: dict[int, list[int]] = {node: [] for node, _, _ in visits}
    for node, parent, _ in visits[1:]:
        children[parent].append(node)
    offsets: dict[int, float] = {0: 0.0}
    edges: dict[int, tuple[Array, Array]] = {}  # of a subtree at each level, from its top
    for node, _, _ in reversed(visits):
        left = right = np.empty(0)
        shifts = []
        for child in children[node]:
            own_left, own_right = edges.pop(child)
            shared = min(len(right), len(own_left))
            shifts.append((right[:shared] - own_left[:shared]).max(initial=-1) + 1)
            left = np.append(left, own_left[len(left) :] + shifts[-1])
            right = np.append(own_right + shifts[-1], right[len(own_right) :])
        middle = shifts[-1] / 2 if shifts else 0
        offsets |= {child: s - middle for child, s in zip(children[node], shifts, strict=True)}
        edges[node] = np.append(0, left - middle), np.append(0, right - middle)
    for node, parent, _ in visits[1:]:
        offsets[node] += offsets[parent]
    return offsets


def _fit_text(ax: Any, texts: list[Any], frames: list[Any], n_cells: Array) -> None:
    """Scale the texts so that the largest of the framed ones fills one cell of the axes."""
    from matplotlib.text import Text

    size = texts[0].get_fontsize()
    padding = 0.8 * size * ax.figure.dpi / 72
    # An annotation's own extent would take in its arrow.
    largest = np.max([Text.get_window_extent(frame).size for frame in frames], axis=0) + padding
    scale = (ax.get_window_extent().size / n_cells / largest).min()
    for text in texts:
        text.set_fontsize(size * scale)
