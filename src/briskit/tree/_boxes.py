"""The words and colours of a drawn tree, for Graphviz and Matplotlib alike."""

import colorsys
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from briskit._contract.params import BOOLEAN, NONE, integer, one_of
from briskit._runtime.arrays import Array
from briskit.tree._outline import DEPTH, NAMES, Outline

BOX_RULES = {
    "max_depth": DEPTH,
    "feature_names": NAMES,
    "class_names": NAMES | BOOLEAN,
    "label": one_of("all", "root", "none"),
    "precision": NONE | integer(0),
    **dict.fromkeys(("filled", "impurity", "node_ids", "proportion", "rounded"), BOOLEAN),
}
HIDDEN_COLOUR = "#C0C0C0"
_FIRST_HUE, _SATURATION, _BRIGHTNESS = 25, 0.75, 0.9


class Boxes:
    """Describes a tree's nodes, under the settings that ``BOX_RULES`` names."""

    def __init__(
        self, model: Any, settings: Mapping[str, Any], default_name: str = "x[{}]"
    ) -> None:
        self.outline = outline = Outline(model, settings["feature_names"], default_name)
        self._settings, names = settings, settings["class_names"]
        if isinstance(names, bool | np.bool_):
            numbered = default_name.replace("x", "y").format
            names = list(map(numbered, range(outline.values.shape[2]))) if names else None
        self._class_names = outline.class_names(names)

    @cached_property
    def _depths_of_colour(self) -> Array:
        outline = self.outline
        depths = -outline.tree.impurity if outline.values.shape[1] > 1 else outline.values[:, 0, 0]
        return (depths - depths.min()) / (np.ptp(depths) or 1)

    def is_hidden(self, depth: int) -> bool:
        """Return whether a node only marks where the drawing is cut off."""
        return self._settings["max_depth"] is not None and depth > self._settings["max_depth"]

    def lines(self, node: int) -> list[str]:
        """Return the text of a node's box."""
        outline, settings = self.outline, self._settings
        is_labelled = settings["label"] == "all" or (settings["label"] == "root" and node == 0)
        parts = [("node ", f"#{node}")] if settings["node_ids"] else []
        if outline.children(node):
            parts.append(("", self._test(node)))
        if settings["impurity"]:
            parts.append((f"{outline.criterion} = ", self._number(outline.tree.impurity[node])))
        parts += [("samples = ", self._size(node)), ("value = ", self._value(node))]
        if self._class_names:
            parts.append(("class = ", outline.winners(node, self._class_names)[0]))
        return "\n".join(label * is_labelled + text for label, text in parts).split("\n")

    def edge_label(self, node: int, parent: int) -> str:
        """Return the text on the way to a node. Of binary tests, only the root's has any."""
        outline, condition = self.outline, self.outline.condition(node, parent)
        if not outline.is_multiway:
            return str(node == outline.children(0)[0]) if parent == 0 else ""
        if condition.inside:
            return str(condition.inside[0])
        return condition.describe("", self._number).strip()

    def colour(self, node: int) -> str:
        """Return a hue for the node's class, which is deeper for a clearer lead or higher value."""
        hue, outline = _FIRST_HUE, self.outline
        if len(outline.classes) == 1:
            shares = outline.values[node, 0]
            second, first = np.sort(np.append(shares, 0))[-2:]
            hue += int(360 * shares.argmax() / len(shares))
            depth = (first - second) / (1 - second)
        else:
            depth = self._depths_of_colour[node]
        full = colorsys.hsv_to_rgb(hue / 360 % 1, _SATURATION, _BRIGHTNESS)
        return "#" + "".join(f"{round(depth * int(255 * c) + (1 - depth) * 255):02x}" for c in full)

    def _number(self, value: float) -> str:
        places = self._settings["precision"]
        return str(float(value if places is None else np.float64(value).round(places)))

    def _test(self, node: int) -> str:
        outline, name = self.outline, self.outline.tested_name(node)
        first = outline.condition(outline.children(node)[0], node)
        return name if outline.is_multiway else first.describe(name, self._number)

    def _size(self, node: int) -> str:
        sizes = self.outline.sizes
        if self._settings["proportion"]:
            return f"{100 * sizes[node] / sizes[0]:.1f}%"
        return self._number(sizes[node]).removesuffix(".0")

    def _value(self, node: int) -> str:
        outline = self.outline
        table: Array = outline.values[node]
        if table.size == 1 and not outline.classes:
            return self._number(table.item())
        is_counted = bool(outline.classes) and not self._settings["proportion"]
        cells = [
            list(map(self._number, row)) for row in table * outline.weights[node] ** is_counted
        ]
        if is_counted and all(cell.endswith(".0") for row in cells for cell in row):
            cells = [[cell.removesuffix(".0") for cell in row] for row in cells]
        rows = "\n".join(f"[{', '.join(row)}]" for row in cells)
        return rows if len(cells) == 1 else f"[{rows}]"
