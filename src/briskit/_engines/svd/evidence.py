"""The number of principal components with the most evidence (Minka's Laplace approximation)."""

import math

import numpy as np
from scipy.special import gammaln

from briskit._runtime.arrays import Array

# Variances below this share of the largest are rounding.
_NEGLIGIBLE = 1e-26


def log_evidence(variances: Array, n_rows: int) -> Array:
    """Return the evidence for each rank from 1 up to all but one of the falling variances.

    Only differences between ranks mean anything. Each rank's sums over pairs of variances extend
    those of the rank before, so all ranks together take quadratic time.
    """
    size = len(variances)
    shares = np.maximum(variances / (variances[0] or 1.0), _NEGLIGIBLE)
    logs, tails = np.log(shares), np.cumsum(shares[::-1])[::-1]
    evidence = np.full(size - 1, -np.inf)
    prior = gaps = inverse_gaps = 0.0
    for rank in range(1, min(size, 1 + int(np.count_nonzero(shares > _NEGLIGIBLE)))):
        last, n_rest = shares[rank - 1], size - rank
        noise = tails[rank] / n_rest
        prior += gammaln((n_rest + 1) / 2) - (n_rest + 1) / 2 * math.log(math.pi) - math.log(2)
        gaps += _sum_logs(last - shares[rank:], last)
        inverse_gaps += _sum_logs(1 / last - 1 / shares[: rank - 1], 1 / last)
        across = n_rest * _sum_logs(1 / noise - 1 / shares[:rank], 1 / noise)
        n_angles = size * rank - rank * (rank + 1) / 2
        evidence[rank - 1] = (
            prior
            - n_rows / 2 * (logs[:rank].sum() + n_rest * math.log(noise))
            + (n_angles + rank) / 2 * math.log(2 * math.pi / n_rows)
            - (gaps + inverse_gaps + across) / 2
        )
    return evidence


def _sum_logs(differences: Array, size: float) -> float:
    """Sum the logarithms, counting a tie as the rounding of the numbers that tie."""
    return float(np.log(np.maximum(differences, 1e-16 * size)).sum())
