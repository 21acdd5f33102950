"""Dense rows in float64 panels: every pair is measured, a row in each lane."""

from collections.abc import Callable
from typing import Any

import numpy as np

from briskit._engines.kmeans.dense import DensePoints, nearest_centre
from briskit._engines.spatial.dense_blocks import PANEL_ROWS, lay_out_panels
from briskit._primitives.vectors import (
    Vector,
    load,
    multiply_add,
    repeat,
    set_lanes,
    store,
    take_lane,
    where,
)
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks

_TASK_SECONDS = 5e-5
_ROUNDING, _UNDERFLOW = 2.0**-50, 2.0**-1000


class PanelPoints(DensePoints):
    """Dense rows, transposed. The labels are those of :class:`DensePoints`."""

    estimate_type: Any = np.float64

    def __init__(self, X: Array) -> None:
        super().__init__(X)
        self._panels = frozen(lay_out_panels(self.values))

    def estimator(self, centres: Array) -> Callable[[slice, Array], None]:
        """Return a function that writes a block's columns of a table of squared distances."""
        centres = frozen(centres)
        return lambda block, out: _measure_all(self._panels, block.start, block.stop, centres, out)

    def labeller(self) -> Callable[[Array], Array]:
        """Return a function from centres to each row's nearest. Ties go to the lowest index."""
        return self._label

    def _label(self, centres: Array) -> Array:
        panels, centres = self._panels, frozen(centres)
        labels = np.empty(len(panels) * PANEL_ROWS, np.int32)
        seconds = pass_seconds(self.values.shape, len(centres))
        run_tasks(
            lambda cut: _label_all(panels, cut.start, cut.stop, self.values, centres, labels),
            blocks(len(panels), -(-len(panels) // int(1 + seconds / _TASK_SECONDS))),
            seconds=seconds,
        )
        return labels[: self.n_rows]


def pass_seconds(shape: tuple[int, ...], n_centres: int) -> float:
    """Return a rough time for labelling rows that are in panels."""
    return shape[0] * (n_centres + 2) * (shape[1] + 3) * 5e-10 / PANEL_ROWS


@kernel(inline=True)
def _to_two_centres(panel: Array, first: Array, second: Array) -> tuple[Vector, Vector]:
    to_first = to_second = repeat(0.0, PANEL_ROWS)
    for column in range(len(first)):
        x = load(panel, column * PANEL_ROWS, PANEL_ROWS)
        a, b = x - first[column], x - second[column]
        to_first, to_second = multiply_add(a, a, to_first), multiply_add(b, b, to_second)
    return to_first, to_second


@kernel
def _measure_all(panels: Array, start: int, stop: int, centres: Array, out: Array) -> None:
    for first in range(start, stop, PANEL_ROWS):
        for centre in range(0, len(centres), 2):
            other = min(centre + 1, len(centres) - 1)
            a, b = _to_two_centres(panels[first // PANEL_ROWS], centres[centre], centres[other])
            store(out[centre], first, a)
            store(out[other], first, b)


@kernel
def _label_all(
    panels: Array, start: int, stop: int, values: Array, centres: Array, labels: Array
) -> None:
    last, growth = len(centres) - 1, 1 + _ROUNDING * centres.shape[1]
    for panel in range(start, stop):
        best = second = repeat(np.inf, PANEL_ROWS)
        chosen, first = repeat(np.int32(0), PANEL_ROWS), panel * PANEL_ROWS
        for centre in range(0, len(centres), 2):
            a, b = _to_two_centres(panels[panel], centres[centre], centres[min(centre + 1, last)])
            second, chosen = min(max(a, best), second), where(a < best, centre, chosen)
            best = min(a, best)
            if centre < last:
                second, chosen = min(max(b, best), second), where(b < best, centre + 1, chosen)
                best = min(b, best)
        store(labels, first, chosen)
        # The other routes sum in another order, so they settle what rounding could decide.
        doubted = set_lanes(~(second > multiply_add(best, growth, _UNDERFLOW)))
        while doubted:
            lane, doubted = take_lane(doubted)
            labels[first + lane] = nearest_centre(
                values[min(first + lane, len(values) - 1)], centres
            )
