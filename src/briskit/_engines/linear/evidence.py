"""Bayesian ridge regression: the likeliest precisions of the noise and the coefficients."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from briskit._engines.linear.regression import Regression
from briskit._engines.linear.spectrum import accurate_spectrum
from briskit._runtime.arrays import Array

_LEAST_UNEXPLAINED = 1e-6


class Precisions(NamedTuple):
    """The inverse variances of the noise and of each coefficient."""

    noise: float
    coef: float


class Climb(NamedTuple):
    """Where the updates ended."""

    precisions: Precisions
    scores: list[float]
    """The log evidence at the start and after each update."""
    converged: bool


class Evidence:
    """The marginal likelihood of one target, under gamma priors with these shapes and rates."""

    def __init__(self, regression: Regression, shapes: Precisions, rates: Precisions) -> None:
        self._regression, self._shapes, self._rates = regression, shapes, rates
        self._values, self._axes, pulls = accurate_spectrum(regression, 0.0)
        self._pulls, y = pulls[:, 0], regression.centred_y
        self._squares = float(np.vdot(regression.weigh(y), y))
        fitted = self._pulls / self._values
        self._unexplained = self._squares - float(fitted @ self._pulls)
        if self._unexplained < _LEAST_UNEXPLAINED * self._squares:
            residuals = y - regression.fitted(self._axes @ fitted[:, None])
            self._unexplained = float(np.vdot(regression.weigh(residuals), residuals))

    def natural_start(self) -> Precisions:
        """Return precisions in the units of the data, under which X may explain all of y."""
        regression = self._regression
        variance = float(
            regression.average((regression.y - regression.average(regression.y)) ** 2)[0]
        )
        spread = float(self._values.sum()) / regression.total_weight
        return Precisions(1 / (variance or 1.0), (spread or 1.0) / (variance or 1.0))

    def surveyed_starts(self) -> list[Precisions]:
        """Return the likeliest of penalties that span the spectrum, if the noise can be measured.

        Columns in different units give the evidence a peak for each unit.
        """
        count, values = self._regression.total_weight, self._values
        if not (0 < len(values) < min(count, self._regression.n_rows) - 1 and self._squares > 0):
            return []
        n_penalties = 1 + math.ceil(math.log(values.max()) - math.log(values.min()))
        starts = []
        for alpha in np.geomspace(values.min(), values.max(), n_penalties).tolist():
            shrunk = float((self._pulls / values) @ (self._pulls * (alpha / (values + alpha))))
            noise = count / (self._unexplained + shrunk)
            starts.append(Precisions(noise, alpha * noise))
        return [max(starts, key=lambda start: self._assess(start)[0])]

    def climb(
        self, start: Precisions, tol: float, max_iter: int, advance: Callable[[int], None]
    ) -> Climb:
        """Repeat MacKay's updates until the coefficients settle."""
        score, following = self._assess(start)
        precisions, scores, earlier = start, [score], None
        for _ in range(max_iter):
            coef, precisions = self.mean(precisions), following
            score, following = self._assess(precisions)
            scores.append(score)
            advance(1)
            if earlier is not None and np.abs(coef - earlier).sum() <= tol * min(
                1, np.abs(coef).sum()
            ):
                return Climb(precisions, scores, True)
            earlier = coef
        return Climb(precisions, scores, False)

    def mean(self, precisions: Precisions) -> Array:
        """Return the posterior mean of the coefficients."""
        return self._axes @ (self._pulls / (self._values + precisions.coef / precisions.noise))

    def covariance(self, precisions: Precisions) -> Array:
        """Return the posterior covariance of the coefficients."""
        size, rank = self._axes.shape
        variances = 1 / (precisions.noise * self._values + precisions.coef)
        if rank == size:
            return (self._axes * variances) @ self._axes.T
        prior = 1 / precisions.coef
        return (self._axes * (variances - prior)) @ self._axes.T + prior * np.eye(size)

    def _assess(self, precisions: Precisions) -> tuple[float, Precisions]:
        """Return the log evidence, and the next precisions."""
        (noise, coef), count = precisions, self._regression.total_weight
        shapes, rates, alpha = self._shapes, self._rates, coef / noise
        along = self._pulls / (self._values + alpha)
        length, lost = float(along @ along), self._pulls * (alpha / (self._values + alpha))
        squares = self._unexplained + float(lost @ (lost / self._values))
        score = shapes.noise * math.log(noise) + shapes.coef * math.log(coef)
        score -= noise * (rates.noise + squares / 2) + coef * (rates.coef + length / 2)
        score += (count * math.log(noise / math.tau) - np.log1p(self._values / alpha).sum()) / 2
        n_effective = float((self._values / (self._values + alpha)).sum())
        return score, Precisions(
            _quotient(count - n_effective + 2 * shapes.noise, squares + 2 * rates.noise, noise),
            _quotient(n_effective + 2 * shapes.coef, length + 2 * rates.coef, coef),
        )


def _quotient(count: float, squares: float, otherwise: float) -> float:
    """Without a prior, a perfect fit or none at all leaves a precision undetermined."""
    return count / squares if count > 0 and 0 < squares > 1e-150 * count else otherwise
