"""Axes, points, and users' text, which is never read as markup."""

import re
from collections.abc import Iterable
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from briskit._runtime.arrays import Array

INK, FAINT = "0.15", "0.65"
_LONGEST_TEXT = 40
_MOST_VECTOR_POINTS = 500
_NOT_IN_XML = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_EAST_ASIAN_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "Source Han Sans SC", "WenQuanYi Micro Hei"),
    *("WenQuanYi Zen Hei", "PingFang SC", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic"),
)


def axes_for(ax: Axes | None) -> Axes:
    """Return the axes, or those of a new pyplot figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def shown(value: Any) -> str:
    """Return a value as one short line. A long one keeps its ends, which tell names apart."""
    text, half = _NOT_IN_XML.sub(" ", str(value)), _LONGEST_TEXT // 2
    return text if len(text) <= _LONGEST_TEXT else f"{text[: half - 1]}…{text[-half:]}"


def name_axes(ax: Axes, x: Any, y: Any) -> None:
    """Label both axes."""
    style = _literal()
    ax.set_xlabel(shown(x), **style)
    ax.set_ylabel(shown(y), **style)


def name_ticks(axis: Any, positions: Iterable[float], values: Iterable[Any]) -> None:
    """Label ticks, at a slant if they would run into each other."""
    texts, style = list(map(shown, values)), _literal()
    if len(texts) > 12:
        style["fontsize"] = "small"
    if axis.axis_name == "x" and len(texts) * (1 + max(map(len, texts))) > 48:
        slant = 45 if len(texts) <= 12 else 90
        style |= {"rotation": slant, "ha": "right", "va": "center", "rotation_mode": "anchor"}
    axis.set_ticks(list(positions), texts, **style)


def count_along_x(ax: Axes) -> None:
    """Tick whole numbers only."""
    locator = MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
    ax.xaxis.set_major_locator(locator)


def add_to_legend(ax: Axes, entries: Iterable[tuple[Any, Any]], *, is_beside: bool = False) -> None:
    """Add pairs of artist and label to the legend, which earlier plots may have begun."""
    old = ax.get_legend()
    handles: list[Any] = list(old.legend_handles) if old else []
    texts = [text.get_text() for text in old.get_texts()] if old else []
    for handle, label in entries:
        handles.append(handle)
        texts.append(shown(label))
    beside = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    legend = ax.legend(handles, texts, fontsize="small", **(beside if is_beside else {}))
    style = _literal()
    for text in legend.get_texts():
        text.set(**style)


def note_part(ax: Axes, n_drawn: int, n_in_all: int, things: str) -> None:
    """Say so above the axes, if only a part was drawn."""
    if n_drawn < n_in_all:
        text = f"{n_drawn:,} of {n_in_all:,} {things}"
        ax.set_title(text, loc="right", fontsize="x-small", color="0.4")


def draw_points(ax: Axes, x: Array, y: Array, n_in_plot: int, **style: Any) -> Any:
    """Scatter points. A crowd is drawn smaller, and in a vector format as one image."""
    is_crowd = n_in_plot > _MOST_VECTOR_POINTS
    style = {"s": 9 if is_crowd else 24, "linewidths": 0} | style
    return ax.scatter(x, y, alpha=0.6 if is_crowd else 0.9, rasterized=is_crowd, **style)


def _literal() -> dict[str, Any]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    fallbacks = [name for name in _EAST_ASIAN_FONTS if name in installed]
    return {
        "parse_math": False,
        "usetex": False,
        "fontfamily": [*rcParams["font.family"], *fallbacks],
    }
