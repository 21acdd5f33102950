"""Passing messages until the exemplars settle, and then giving each row one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from briskit._engines.exemplars.messages import Messages
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.memory import require_memory
from briskit._runtime.threads import blocks, run_tasks

_JITTER = 2.0**-44
_BLOCK_PAIRS = 1 << 17
_CALL_PAIRS = 1 << 22


class Schedule(NamedTuple):
    """How the messages are passed."""

    damping: float
    max_iter: int
    patience: int
    """The number of steps that must end with the same exemplars."""
    seed: int
    advance: Callable[[int], None]
    """Is told of each step."""


class Election(NamedTuple):
    """The exemplars, in ascending order. There may be none."""

    exemplars: Array
    n_iterations: int
    has_converged: bool


def elect_exemplars(similarities: Array, preferences: Array, schedule: Schedule) -> Election:
    """Choose among at least two points. The diagonal of the float64 similarities is not read.

    Twins make the messages oscillate. So if those do not settle, they are passed again with each
    set of twins as one heavier point, which leaves the objective as it is.
    """
    similarities, preferences = frozen(similarities), frozen(preferences)
    found = _pass_messages(similarities, preferences, schedule)
    if not found.has_converged:
        firsts = _first_twins(similarities, preferences, np.arange(len(preferences)))
        distinct = np.unique(firsts)
        if len(distinct) < len(firsts):
            again = _pass_messages(*_merge_twins(similarities, preferences, firsts), schedule)
            again = again._replace(exemplars=distinct[again.exemplars])
            scores = [_objective(similarities, preferences, e.exemplars) for e in (found, again)]
            found = again if scores[1] >= scores[0] else found
    exemplars = np.unique(_first_twins(similarities, preferences, found.exemplars))
    return found._replace(exemplars=exemplars)


def assign_exemplars(similarities: Array, exemplars: Array) -> Array:
    """Return the place of each row's exemplar among them all, or -1 if there are none."""
    n = len(similarities)
    if not len(exemplars):
        return np.full(n, -1)
    parts = run_tasks(
        lambda rows: similarities[rows].take(exemplars, axis=1).argmax(axis=1),
        blocks(n, _BLOCK_PAIRS // len(exemplars)),
        seconds=n * len(exemplars) * 2e-9,
    )
    labels = np.concatenate(parts)
    labels[exemplars] = np.arange(len(exemplars))
    return labels


def _pass_messages(similarities: Array, preferences: Array, schedule: Schedule) -> Election:
    if len(preferences) == 1:
        return Election(np.arange(1), 0, True)
    # Symmetric points would never part ways, if their preferences did not differ a little.
    jitter = _JITTER * (np.abs(preferences) + np.median(np.abs(similarities.diagonal(1))))
    preferences = preferences - jitter * np.random.default_rng(schedule.seed).random(len(jitter))
    messages = Messages(similarities, preferences, schedule.damping)
    n_same, longest, steadiest = 0, 0, messages.exemplars
    for n_steps in range(1, schedule.max_iter + 1):
        n_same = 1 if messages.step() else n_same + 1
        schedule.advance(1)
        if n_same >= longest and len(exemplars := messages.exemplars):
            longest, steadiest = n_same, exemplars
            if min(n_same, n_steps - 1) >= schedule.patience:
                return Election(_refine(similarities, preferences, exemplars), n_steps, True)
    # The last of oscillating steps is an arbitrary one, and often far worse than the steadiest.
    choices = [_refine(similarities, preferences, e) for e in (messages.exemplars, steadiest)]
    best = max(choices, key=lambda exemplars: _objective(similarities, preferences, exemplars))
    return Election(best, schedule.max_iter, False)


def _objective(similarities: Array, preferences: Array, exemplars: Array) -> float:
    if not len(exemplars):
        return -np.inf
    rows, chosen = np.arange(len(preferences)), exemplars[assign_exemplars(similarities, exemplars)]
    return np.where(rows == chosen, preferences, similarities[rows, chosen]).sum()


def _refine(similarities: Array, preferences: Array, exemplars: Array) -> Array:
    """Return, in ascending order, the member of each cluster that suits its members best."""
    if not len(exemplars):
        return exemplars
    labels = assign_exemplars(similarities, exemplars)
    members, sizes = frozen(labels.argsort(kind="stable")), np.bincount(labels)
    starts, totals = frozen(np.r_[0, sizes.cumsum()]), preferences.copy()
    for rows in blocks(len(labels), _CALL_PAIRS // sizes.max()):
        _sum_within(similarities, rows.start, frozen(labels[rows]), members, starts, totals)
    return np.sort(np.lexsort((-totals, labels))[starts[:-1]])


def _first_twins(similarities: Array, preferences: Array, points: Array) -> Array:
    """Return each point's first twin: one that it would rather join, and is in all else alike."""
    points, firsts = frozen(points), points.copy()
    for places in blocks(len(points), _CALL_PAIRS // len(similarities)):
        _find_twins(similarities, preferences, points, places.start, places.stop, firsts)
    return firsts


def _merge_twins(similarities: Array, preferences: Array, firsts: Array) -> tuple[Array, Array]:
    distinct, weights = np.unique(firsts, return_counts=True)
    require_memory(
        similarities.nbytes + 8 * len(distinct) ** 2,
        f"Affinity propagation on {len(firsts):,} rows with duplicates",
        "Drop the duplicates, or use KMeans or Birch.",
    )
    merged, rows = similarities[np.ix_(distinct, distinct)], np.arange(len(firsts))
    merged *= weights[:, None]
    to_first = np.where(rows == firsts, preferences, similarities[rows, firsts])
    return frozen(merged), np.bincount(firsts, to_first)[distinct]


@kernel
def _sum_within(
    similarities: Array, first: int, labels: Array, members: Array, starts: Array, totals: Array
) -> None:
    for place in range(len(labels)):
        for member in members[starts[labels[place]] : starts[labels[place] + 1]]:
            if member != first + place:
                totals[member] += similarities[first + place, member]


@kernel(inline=True)
def _are_alike(similarities: Array, own: int, other: int) -> bool:
    tie = similarities[own, other]
    for point in range(len(similarities)):
        if point != own and point != other:
            outgoing = similarities[own, point]
            if outgoing > tie or outgoing != similarities[other, point]:
                return False
            if similarities[point, own] != similarities[point, other]:
                return False
    return tie == similarities[other, own]


@kernel
def _find_twins(
    similarities: Array, preferences: Array, points: Array, start: int, stop: int, firsts: Array
) -> None:
    for place in range(start, stop):
        own = points[place]
        for other in points[:place]:
            is_drawn = similarities[own, other] > preferences[own] == preferences[other]
            if is_drawn and _are_alike(similarities, own, other):
                firsts[place] = other
                break
