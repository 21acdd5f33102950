"""The eigenvectors of the Gram matrix, from which every ridge penalty follows at little cost."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from briskit._engines.linear.regression import Regression
from briskit._engines.linear.root import Root, find_root
from briskit._engines.linear.row_products import RowProducts
from briskit._runtime.arrays import Array

_WIDEST_UNITS = 1e3
_WORST_CONDITION = 1e7


class Spectrum(NamedTuple):
    """Eigenvalues, of which some that are 0 may be left out."""

    values: Array
    axes: Array
    """A column for each value."""
    pulls: Array
    """The product of the rows along each axis with each target."""

    def condition(self, alpha: float) -> float:
        """Return the condition number under a penalty."""
        lowest = self.values.min(initial=np.inf) + alpha
        return (self.values.max(initial=0) + alpha) / lowest if lowest > 0 else np.inf

    def coefficients(self, alpha: float) -> Array:
        """Return a column of ridge coefficients for each target."""
        return self.axes @ (self.pulls / (self.values + alpha)[:, None])


def gram_spectrum(regression: Regression) -> Spectrum:
    """Return the spectrum with errors of the size of the largest value's rounding."""
    values, axes = np.linalg.eigh(regression.normal.gram)
    return Spectrum(np.maximum(values, 0), axes, axes.T @ regression.normal.cross)


def root_spectrum(root: Root) -> Spectrum:
    """Return the spectrum with even its small values accurate, whatever the columns' units."""
    if root.rank == 0:
        return Spectrum(np.empty(0), np.empty((len(root.order), 0)), root.targets)
    axes, singular, left = graded_svd(root.unscaled().T)
    return Spectrum(singular**2, axes, singular[:, None] * (left.T @ root.targets))


def graded_svd(tall: Array) -> tuple[Array, Array, Array]:
    """Return U, the singular values and V, by Jacobi's method if the rows differ much in size."""
    lengths = np.linalg.norm(tall, axis=1)
    if lengths.max() > _WIDEST_UNITS * lengths.min(initial=np.inf, where=lengths > 0):
        singular, left, right, work, _, failure = lapack.dgejsv(tall, joba=2, jobp=1)
        if not failure:
            return left, singular * (work[1] / work[0]), right
    left, singular, right = np.linalg.svd(tall, full_matrices=False)
    return left, singular, right.T


def accurate_spectrum(regression: Regression, alpha: float) -> Spectrum:
    """Return a spectrum that is accurate under this penalty and any stronger one."""
    if regression.n_rows > regression.n_columns:
        spectrum = gram_spectrum(regression)
        if spectrum.condition(alpha) < _WORST_CONDITION:
            return spectrum
    else:
        rows = RowProducts(regression)
        values, vectors = rows.eigenvectors
        if len(values) and values[0] * _WORST_CONDITION > values[-1]:
            singular = np.sqrt(values)
            pulls = singular[:, None] * (vectors.T @ rows.targets)
            return Spectrum(values, rows.to_coef(vectors / singular), pulls)
    return root_spectrum(find_root(regression))
