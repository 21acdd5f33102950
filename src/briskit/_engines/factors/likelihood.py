"""The loadings and noise of most likelihood.

Given the noise, the best loadings come from eigenvectors, and the variance that they leave is the
next noise. That converges slowly, so every second step is extrapolated in the logarithms
(Varadhan and Roland's SQUAREM), and the leap is kept if it raises the likelihood. All is in
standardised columns, so units change nothing.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from briskit._engines.factors.spectra import Correlations, Tracker
from briskit._engines.svd.axes import signs_of
from briskit._engines.svd.matrix import Table
from briskit._runtime.arrays import Array
from briskit._runtime.blas import serial_blas
from briskit._runtime.threads import check_cancelled

# With less noise than this share of a column's variance, rounding would swamp the likelihood.
_LEAST_NOISE = 1e-8
# A constant column has no unit. Any positive noise will do, and this is scikit-learn's.
_CONSTANT_NOISE = 1e-12


class Settings(NamedTuple):
    """How many factors to fit, and how."""

    n_factors: int
    tol: float
    max_iter: int
    power_steps: int | None
    """For each eigendecomposition, or None for exact ones."""
    seed: int


class Factors(NamedTuple):
    """A fitted model, and the log-likelihood of all the rows after each step that was kept."""

    loadings: Array
    noise: Array
    history: list[float]
    converged: bool


class _Point(NamedTuple):
    log_noise: Array
    loadings: Array
    log_likelihood: float

    def next_log_noise(self) -> Array:
        return np.log(np.maximum(1 - np.square(self.loadings).sum(axis=1), _LEAST_NOISE))


def fit_factors(table: Table, start: Array | None, settings: Settings) -> Factors:
    """Fit from the given noise variances, or from the columns' whole variances."""
    n_rows, n_columns = table.X.shape
    with serial_blas:
        matrix = Correlations(table)
        varies, deviations = matrix.varies, matrix.deviations
        count = min(settings.n_factors, matrix.size)
        tracker = Tracker(matrix, count, settings.power_steps, settings.seed) if count else None
        evaluate = partial(_evaluate, tracker, n_rows)
        shares = np.ones(len(deviations)) if start is None else start[varies] / deviations**2
        history: list[float] = []
        converged = False
        for point in _climb(evaluate, np.log(np.maximum(shares, _LEAST_NOISE)), settings.tol):
            if len(history) == settings.max_iter:
                break
            history.append(point.log_likelihood)
            best = point
        else:
            converged = True
    loadings, noise = np.zeros((settings.n_factors, n_columns)), np.full(n_columns, _CONSTANT_NOISE)
    loadings[:count, varies] = (best.loadings * signs_of(best.loadings.T)).T * deviations
    noise[varies] = np.exp(best.log_noise) * deviations**2
    units = 2 * np.log(deviations).sum() + np.log(noise[~varies]).sum()
    constant = -n_rows / 2 * float(units + n_columns * math.log(math.tau))
    return Factors(loadings, noise, [value + constant for value in history], converged)


def _evaluate(tracker: Tracker | None, n_rows: int, log_noise: Array) -> _Point:
    check_cancelled()
    scales = np.exp(-0.5 * log_noise)
    values, vectors = (
        tracker.eigenpairs(scales) if tracker else (scales[:0], scales[:, None][:, :0])
    )
    excess = np.maximum(values - 1, 0)
    deviance = log_noise.sum() + scales @ scales + (np.log1p(excess) - excess).sum()
    return _Point(log_noise, vectors * np.sqrt(excess) / scales[:, None], -n_rows / 2 * deviance)


def _climb(evaluate: Callable[[Array], _Point], start: Array, tol: float) -> Iterator[_Point]:
    """Yield points of rising likelihood, until a step and a leap together gain less than tol."""
    point, longest = evaluate(start), 4.0
    yield point
    while True:
        origin, point = point, evaluate(point.next_log_noise())
        if point.log_likelihood <= origin.log_likelihood:
            return
        yield point
        step, plain = point.log_noise - origin.log_noise, point.next_log_noise()
        bend = plain - point.log_noise - step
        length = min(max(math.sqrt(step @ step / (bend @ bend or 1.0)), 1.0), longest)
        target = origin.log_noise + 2 * length * step + length**2 * bend
        leap = evaluate(np.clip(target, math.log(_LEAST_NOISE), 0))
        if length > 1:  # a plain step damps what the leap overshot
            leap = evaluate(leap.next_log_noise())
        is_kept = leap.log_likelihood > point.log_likelihood
        if is_kept:
            point = leap
            yield point
        if (is_kept or length == 1) and point.log_likelihood - origin.log_likelihood < tol:
            return
        longest = max(longest, 4 * length) if is_kept or length == 1 else max(1.0, length / 4)
