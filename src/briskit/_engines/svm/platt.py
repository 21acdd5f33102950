"""Probabilities from decision values: a sigmoid for each pair of classes, then their coupling."""

import numpy as np
from scipy.special import expit

from briskit._engines.svm.solver import Settings, Solver
from briskit._runtime.arrays import Array

_N_FOLDS = 5
_MOST_NEWTON_STEPS = 100
_LEAST_PAIR_PROBABILITY = 1e-7


def calibrate(
    solver: Solver, problem: Array, C: float, settings: Settings, seed: list[int]
) -> tuple[float, float]:
    """Return a pair's sigmoid, fitted on decision values that five folds hold out.

    A held-out row stays in the problem with its coefficient pinned at zero. So the folds share one
    cache of kernel rows, and the solver's residuals already hold the values that are wanted.
    """
    signs = problem[0]
    order = np.random.default_rng(seed).permutation(len(signs))
    order = order[
        np.argsort(signs[order], kind="stable")
    ]  # every fold gets its share of each class
    held_out_values = np.empty(len(signs))
    solver.expect_reuse()
    for fold in range(min(_N_FOLDS, len(signs))):
        held_out, pinned = order[fold::_N_FOLDS], problem.copy()
        pinned[1:, held_out] = 0
        intercept = solver.solve(pinned, C, 0.0, settings).intercept
        held_out_values[held_out] = (signs - solver.residuals())[held_out] + intercept
    return fit_sigmoid(held_out_values, signs > 0)


def fit_sigmoid(values: Array, is_positive: Array) -> tuple[float, float]:
    """Return the A and B for which ``1 / (1 + exp(A value + B))`` best fits Platt's soft labels."""
    n_positive = int(is_positive.sum())
    n_negative = len(values) - n_positive
    labels = np.where(is_positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
    middle, spread = values.mean(), values.std()
    if not spread > 1e-12 * abs(middle):
        return 0.0, float(np.log(1 / labels.mean() - 1))
    design = np.array([(values - middle) / spread, np.ones(len(values))])

    def loss(point: Array) -> float:
        odds = point @ design
        return (np.logaddexp(0, odds) - labels * odds).sum()

    point = np.zeros(2)
    lowest = loss(point)
    for _ in range(_MOST_NEWTON_STEPS):
        fitted = expit(point @ design)
        gradient = (design * (fitted - labels)).sum(axis=1)
        curvature = np.einsum("in,jn->ij", design * (fitted * (1 - fitted)), design)
        step = np.linalg.solve(curvature, gradient)
        if gradient @ step <= 1e-12 * lowest:
            point -= step
            break
        while (trial := loss(point - step)) > lowest:
            step /= 2
        point, lowest = point - step, trial
    return float(-point[0] / spread), float(point[0] * middle / spread - point[1])


def couple(decisions: Array, slopes: Array, offsets: Array, n_classes: int) -> Array:
    """Return the class probabilities that agree best with the pairs' (Wu, Lin and Weng, 2004)."""
    least = _LEAST_PAIR_PROBABILITY
    first_wins = expit(-(decisions * slopes + offsets)).clip(least, 1 - least)
    if n_classes == 2:
        return np.hstack([first_wins, 1 - first_wins])
    first, second = np.triu_indices(n_classes, 1)
    wins = np.zeros((len(decisions), n_classes, n_classes))
    wins[:, first, second], wins[:, second, first] = first_wins, 1 - first_wins
    # Adding 1 everywhere is constant where probabilities sum to 1, and makes the form definite.
    form = 1 - wins * wins.transpose(0, 2, 1)
    form[:, range(n_classes), range(n_classes)] += (wins * wins).sum(axis=1)
    shares = np.linalg.solve(form, np.ones((len(form), n_classes, 1)))[..., 0].clip(min=0)
    return shares / shares.sum(axis=1, keepdims=True)
