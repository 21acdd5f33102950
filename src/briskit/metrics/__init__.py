"""Scores of predictions, and distances between rows."""

from briskit._reexport import reexport
from briskit.metrics._classification import accuracy_score
from briskit.metrics._pairwise import pairwise_distances
from briskit.metrics._regression import (
    mean_absolute_error,
    mean_squared_error,
    r2_score,
    root_mean_squared_error,
)
from briskit.metrics._silhouette import silhouette_samples, silhouette_score

__all__ = [
    "accuracy_score",
    "mean_absolute_error",
    "mean_squared_error",
    "pairwise_distances",
    "r2_score",
    "root_mean_squared_error",
    "silhouette_samples",
    "silhouette_score",
]
__getattr__, __dir__ = reexport(__name__)
