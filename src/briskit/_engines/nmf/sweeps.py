"""Least-squares updates of the rows of one factor, a row in each lane of a vector."""

from typing import NamedTuple

import numpy as np

from briskit._primitives.gemm import AS_IS, gemm
from briskit._primitives.vectors import (
    Vector,
    count_lanes,
    gather,
    lane_numbers,
    load,
    multiply_add,
    repeat,
    set_lanes,
    store,
    sum_lanes,
    where,
)
from briskit._runtime.arrays import Array, aligned_empty
from briskit._runtime.compiler import kernel

LANES = 32


class Sweeps(NamedTuple):
    """How each row lowers ``row @ gram @ row / 2 - row @ (cross - l1)``."""

    gram: Array
    """With its rows and columns in ``order``."""
    order: Array
    """In which the components are visited."""
    l1: float
    max_sweeps: int
    share: float
    """A row is done when its projected gradient falls to this share of the first."""
    momentum: float
    """The row then goes on by this share of its move from the last one found."""


def in_tiles(factor: Array) -> Array:
    """Return a copy in which each ``LANES`` rows are transposed."""
    padded = np.zeros((-(-len(factor) // LANES) * LANES, factor.shape[1]))
    padded[: len(factor)] = factor
    return np.ascontiguousarray(padded.reshape(-1, LANES, factor.shape[1]).transpose(0, 2, 1))


def new_scratch(count: int) -> Array:
    """Return the room that one thread needs."""
    return aligned_empty((3, count, LANES), np.float64)


@kernel
def sweep_rows(
    sweeps: Sweeps, cross: Array, factor: Array, found: Array, scratch: Array
) -> tuple[float, float, int]:
    """Update ``factor``, and ``found``, which holds it in tiles as it is before the momentum.

    Return the sum of the first projected gradients, the objective of ``found``, and how many rows
    are not done.
    """
    order, tile, pulls = sweeps.order, scratch[0], scratch[1]
    violation, objective, n_unfinished = 0.0, 0.0, 0
    for first in range(0, len(factor), LANES):
        rows = factor[first : first + LANES]
        _stage(order, rows, 0.0, tile)
        _stage(order, cross[first : first + len(rows)], sweeps.l1, pulls)
        is_open = lane_numbers(LANES) < len(rows)
        goals = values = repeat(0.0, LANES)
        for sweep in range(sweeps.max_sweeps):
            sizes, values = _sweep_tile(sweeps.gram, pulls, is_open, tile)
            if sweep == 0:
                violation, goals = violation + sum_lanes(sizes), sizes * sweeps.share
            is_open = is_open & (sizes > goals)
            if not set_lanes(is_open):
                break
        objective += sum_lanes(values)
        n_unfinished += count_lanes(set_lanes(is_open))
        before, onward = found[first // LANES], pulls
        for t in range(len(order)):
            new, at = load(tile, t * LANES, LANES), np.intp(order[t]) * LANES
            move = new - load(before, at, LANES)
            store(before, at, new)
            store(onward, at, max(multiply_add(move, sweeps.momentum, new), 0.0))
        for i in range(len(rows)):
            for t in range(len(order)):
                rows[i, t] = onward[t, i]
    return violation, objective, n_unfinished


@kernel
def sweep_in_passing(
    sweeps: Sweeps,
    X: Array,
    right: Array,
    room: tuple[Array, Array],
    product: Array,
    factor: Array,
    found: Array,
    scratch: Array,
) -> tuple[float, float, int]:
    """Do as ``sweep_rows`` with ``X @ right``, and add ``factor.T @ X`` to ``product``."""
    (width, k), (rough, cross) = right.shape, room
    violation, objective, n_unfinished = 0.0, 0.0, 0
    for first in range(0, len(X), len(cross)):
        block, rows = X[first : first + len(cross)], factor[first : first + len(cross)]
        n_rows = len(rows)
        gemm((n_rows, k, width), (block, width, AS_IS), (right, k, AS_IS), (rough, k, 0.0))
        for i in range(n_rows):
            for t in range(k):
                cross[i, t] = rough[np.uintp(i * k + t)]
        more = sweep_rows(sweeps, cross, rows, found[first // LANES :], scratch)
        violation, objective = violation + more[0], objective + more[1]
        n_unfinished += more[2]
        for t in range(k):
            for i in range(n_rows):
                rough[np.uintp(t * n_rows + i)] = rows[i, t]
        gemm(
            (k, width, n_rows), (rough, n_rows, AS_IS), (block, width, AS_IS), (product, width, 1.0)
        )
    return violation, objective, n_unfinished


@kernel
def multiply_rows(
    sweeps: Sweeps, least: float, cross: Array, factor: Array, scratch: Array
) -> None:
    """Take ``max_sweeps`` multiplicative updates, cutting values below ``least`` to 0."""
    gram, tile, pulls, ratios = sweeps.gram, scratch[0], scratch[1], scratch[2]
    for first in range(0, len(factor), LANES):
        rows = factor[first : first + LANES]
        _stage(sweeps.order, rows, 0.0, tile)
        _stage(sweeps.order, cross[first : first + len(rows)], 0.0, pulls)
        for _ in range(sweeps.max_sweeps):
            for t in range(len(gram)):
                down = repeat(sweeps.l1, LANES)
                for r in range(len(gram)):
                    down = multiply_add(load(tile, r * LANES, LANES), gram[t, r], down)
                store(ratios, t * LANES, where(down > 0, load(pulls, t * LANES, LANES) / down, 0.0))
            for at in range(0, tile.size, LANES):
                new = load(tile, at, LANES) * load(ratios, at, LANES)
                store(tile, at, where(new <= least, 0.0, new))
        for i in range(len(rows)):
            for t in range(len(gram)):
                rows[i, t] = tile[t, i]


@kernel(inline=True)
def _stage(order: Array, rows: Array, less: float, tile: Array) -> None:
    for t in range(len(order)):
        column = order[t]
        if len(rows) == LANES:
            store(
                tile,
                t * LANES,
                gather(rows, lane_numbers(LANES) * len(order), np.intp(column)) - less,
            )
            continue
        store(tile, t * LANES, repeat(0.0, LANES))
        for i in range(len(rows)):
            tile[t, i] = rows[i, column] - less


@kernel(inline=True)
def _sweep_tile(gram: Array, pulls: Array, is_open: Vector, tile: Array) -> tuple[Vector, Vector]:
    """Visit each component, and return each row's projected gradient and its objective after."""
    sizes = values = repeat(0.0, LANES)
    for t in range(len(gram)):
        line, old = gram[t], load(tile, t * LANES, LANES)
        earlier, later = -load(pulls, t * LANES, LANES), repeat(0.0, LANES)
        for r in range(t, len(gram)):
            later = multiply_add(load(tile, r * LANES, LANES), line[np.uintp(r)], later)
        for r in range(t):
            earlier = multiply_add(load(tile, r * LANES, LANES), line[r], earlier)
        slope = earlier + later
        sizes = sizes + where(old > 0, abs(slope), max(-slope, 0.0))
        step = slope * (1 / line[t]) if line[t] > 0 else where(slope > 0, old, 0.0)
        new = max(old - where(is_open, step, 0.0), 0.0)
        values = multiply_add(new, multiply_add(new, line[t] / 2, earlier), values)
        store(tile, t * LANES, new)
    return sizes, values
