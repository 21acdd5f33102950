"""Least-angle regression, and its variant that follows the Lasso's path.

Between two knots, where the active columns' products with the residual have the size ``level``, the
coefficients are ``fit - level * slope`` and any column's product is ``rest + level * rate``. These
four come from a Cholesky factor that extends over all the columns, not from the steps so far, so
rounding does not build up and the path ends at least squares whatever the columns' units.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from briskit._engines.linear.coordinates import subtract_multiple
from briskit._engines.linear.regression import Regression
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.memory import require_memory
from briskit._runtime.threads import check_cancelled

# The rows of the table, which has two more columns than X. A row of the factor ends with its
# products with the target and with the active columns' signs.
REST, _RATE, UNEXPLAINED, FLOOR, NOISE, SIGN, FIT, _SLOPE, FACTOR = range(9)
N_ACTIVE, N_STEPS = range(2)
DONE, PAUSED, ALL_LINES, _NO_LINE = -1, -2, -1, -2
_VALUES_PER_CALL = 1e9
_LINES_PER_PASS = 32


class Course(NamedTuple):
    """How the path runs and where it ends."""

    max_steps: int
    max_active: int
    """No more than the rank of X."""
    lowest: float = 0.0
    """The level at which to stop: alpha times the number of rows."""
    is_lasso: bool = False
    """A column leaves when its coefficient reaches 0."""
    positive: bool = False
    collinear: float = 1e-12
    """A column of whose square the active ones leave no more than this share cannot enter."""


class Path(NamedTuple):
    """The knots of a path."""

    levels: Array
    coef: Array
    """A row for each knot, or for the last alone."""
    active: Array
    """In the order of entry."""


def least_angle_path(
    gram: Array | Callable[[Array], Array],
    diagonal: Array,
    cross: Array,
    squares: float,
    course: Course,
    *,
    keep_knots: bool = True,
) -> Path:
    """Follow the path of a target with these products and this sum of squares.

    ``gram`` is the Gram matrix, or a function that returns some of its rows.
    """
    size = len(cross)
    n_active = min(course.max_active, course.max_steps, size)
    n_steps = int(course.max_steps if course.is_lasso else n_active)
    course = Course(
        n_steps,
        int(n_active),
        float(course.lowest),
        bool(course.is_lasso),
        bool(course.positive),
        float(course.collinear),
    )
    require_memory(8 * size * (n_active + keep_knots * n_steps), "The path", "Take fewer steps.")
    table = np.zeros((FACTOR + n_active, size + 2))
    table[REST, :size], table[UNEXPLAINED, :size] = cross, diagonal
    table[FLOOR, :size] = course.collinear * diagonal
    table[NOISE, :size] = 4e-15 * np.sqrt(diagonal * squares)
    levels, coef = np.empty(n_steps + 1), np.zeros((n_steps + 1 if keep_knots else 1, size))
    active, counts = np.empty(n_active, np.int64), np.zeros(2, np.int64)
    lines, held = (
        (frozen(np.empty((0, 0))), _NO_LINE) if callable(gram) else (frozen(gram), ALL_LINES)
    )
    known: dict[int, Array] = {}
    while (wanted := follow_path(lines, held, course, table, active, counts, levels, coef)) != DONE:
        check_cancelled()
        if wanted != PAUSED and callable(gram):
            if wanted not in known:
                columns = _likely_next(table, levels[counts[N_STEPS]], wanted, list(known))
                known.update(zip(columns.tolist(), gram(columns), strict=True))
            lines, held = frozen(known[wanted][None]), wanted
    n_knots = counts[N_STEPS] + 1
    return Path(levels[:n_knots], coef[:n_knots], active[: counts[N_ACTIVE]])


def _likely_next(table: Array, level: float, wanted: int, known: list[int]) -> Array:
    """Return the wanted column and those nearest to entering. One pass serves them all."""
    sizes = np.abs(table[REST, :-2] + level * table[_RATE, :-2])
    sizes[known], sizes[wanted] = -1.0, np.inf
    return np.argsort(-sizes)[:_LINES_PER_PASS]


def regression_paths(regression: Regression, course: Course, *, keep_knots: bool) -> Iterator[Path]:
    """Yield the path of each target. For few steps among many columns no Gram matrix is formed."""
    size, y = regression.n_columns, regression.centred_y
    gram: Array | Callable[[Array], Array]
    if size <= 8 * min(course.max_steps, course.max_active) * y.shape[1]:
        gram, cross, squares = regression.normal
        gram, diagonal = frozen(gram), gram.diagonal()
    else:
        cross, squares = regression.pull(y), (regression.weigh(y) * y).sum(axis=0)
        design, weights = regression.design, regression.weigh(np.ones((len(y), 1))).T
        offsets = regression.total_weight * (regression.means[:size] - design.origin) ** 2
        diagonal = np.maximum(design.combine(weights, squares=True)[0, :-1] - offsets, 0)

        def gram(columns: Array) -> Array:
            return regression.pull(regression.restrict(columns).fitted(np.eye(len(columns)))).T

    for k in range(y.shape[1]):
        yield least_angle_path(
            gram, diagonal, cross[:, k], squares[k], course, keep_knots=keep_knots
        )


def non_negative_least_squares(regression: Regression, alpha: float) -> Array:
    """Return a column of ridge coefficients of at least 0 for each target."""
    (gram, cross, squares), size = regression.normal, regression.n_columns
    coef = np.empty(cross.shape)
    diagonal = gram.diagonal() + alpha
    scales = np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    scaled = (gram + alpha * np.eye(size)) / np.outer(scales, scales)
    rank = size if alpha else regression.n_rows - regression.fit_intercept
    course = Course(30 * size + 100, rank, is_lasso=True, positive=True)
    for k in range(len(squares)):
        problem = scaled, scaled.diagonal(), cross[:, k] / scales, squares[k]
        path = least_angle_path(*problem, course, keep_knots=False)
        coef[:, k] = np.maximum(path.coef[-1], 0) / scales
    return coef


@kernel
def follow_path(
    lines: Array,
    held: int,
    course: Course,
    table: Array,
    active: Array,
    counts: Array,
    levels: Array,
    coef: Array,
) -> int:
    """Take steps, and return why they stopped or the column whose line is needed."""
    work = 0.0
    while work < _VALUES_PER_CALL:
        n_active, step = counts[N_ACTIVE], counts[N_STEPS]
        solve_active(table, active[:n_active])
        may_enter = n_active < course.max_active or step == course.max_steps
        level, column = _next_knot(table, course, levels[step - 1] if step else np.inf, may_enter)
        levels[step], knot = level, coef[min(step, len(coef) - 1)]
        for j in range(len(knot)):
            knot[j] = table[FIT, j] - level * table[_SLOPE, j]
        is_leaving = column >= 0 and table[SIGN, column] != 0
        if is_leaving:
            knot[column] = 0.0
        if column < 0 or step == course.max_steps:
            return DONE
        if is_leaving:
            _leave(table, active[:n_active], column)
        elif held in (ALL_LINES, column):
            enter_column(table, n_active, column, lines[column if held == ALL_LINES else 0])
            active[n_active] = column
        else:
            return column
        counts[N_ACTIVE] += -1 if is_leaving else 1
        counts[N_STEPS] += 1
        work += (n_active + 20) * table.shape[1]
    return PAUSED


@kernel(inner=True, reorder=True)
def solve_active(table: Array, active: Array) -> None:
    """Write the active columns' least-squares fit and slopes, from the table's factor."""
    fits, slopes = table[FIT], table[_SLOPE]
    for position in range(len(active) - 1, -1, -1):
        row, later = table[FACTOR + position], active[position + 1 :]
        fit, slope = row[-2], row[-1]
        for at in range(len(later)):
            j = np.uintp(later[at])
            fit, slope = fit - row[j] * fits[j], slope - row[j] * slopes[j]
        column = active[position]
        fits[column], slopes[column] = fit / row[column], slope / row[column]


@kernel(inner=True)
def _next_knot(table: Array, course: Course, current: float, may_enter: bool) -> tuple[float, int]:
    """Return the level at which a column next enters or leaves, and that column or -1."""
    level, column = course.lowest, -1
    for j in range(table.shape[1] - 2):
        rest, sign = table[REST, j], table[SIGN, j]
        if sign != 0:
            if not (course.is_lasso and sign * table[FIT, j] < 0):
                continue
            size, room = abs(table[FIT, j]), -sign * table[_SLOPE, j]
        else:
            size = rest if course.positive else abs(rest)
            room = 1 - math.copysign(1.0, rest) * table[_RATE, j]
            if size <= table[NOISE, j] or table[UNEXPLAINED, j] <= table[FLOOR, j] or not may_enter:
                continue
        if size > level * room:
            level, column = size / room if room > 0 else np.inf, j
    return min(level, max(current, course.lowest)), column


@kernel(inner=True)
def enter_column(table: Array, n_active: int, column: int, line: Array) -> None:
    """Extend the table's factor by one column, given its line of the Gram matrix."""
    row, sign = table[FACTOR + n_active], math.copysign(1.0, table[REST, column])
    pivot = math.sqrt(table[UNEXPLAINED, column])
    for j in range(len(line)):
        row[j] = line[j]
    for earlier in range(FACTOR, FACTOR + n_active):
        subtract_multiple(table[earlier, : len(line)], table[earlier, column], row)
    row[-2], row[-1] = table[REST, column], sign - table[_RATE, column]
    for j in range(len(row)):
        row[j] /= pivot
    row[column], table[SIGN, column] = pivot, sign
    _account_for(table, row, 1.0)


@kernel(inner=True)
def _leave(table: Array, active: Array, column: int) -> None:
    """Rotate the column's row to the end of the factor, and drop it."""
    for position in range(len(active) - 1):
        if active[position] == column:
            other = active[position + 1]
            active[position], active[position + 1] = other, column
            upper, lower = table[FACTOR + position], table[FACTOR + position + 1]
            length = math.hypot(upper[other], lower[other])
            cosine, sine = upper[other] / length, lower[other] / length
            for j in range(len(upper)):
                above, below = upper[j], lower[j]
                upper[j], lower[j] = cosine * above + sine * below, cosine * below - sine * above
    _account_for(table, table[FACTOR + len(active) - 1], -1.0)
    table[SIGN, column] = table[FIT, column] = table[_SLOPE, column] = 0.0


@kernel(inner=True)
def _account_for(table: Array, row: Array, times: float) -> None:
    subtract_multiple(row, times * row[-2], table[REST])
    subtract_multiple(row, -times * row[-1], table[_RATE])
    for j in range(len(row)):
        table[UNEXPLAINED, j] -= times * row[j] * row[j]
