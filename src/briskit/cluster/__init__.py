"""Clustering."""

from briskit._reexport import reexport
from briskit.cluster._kmeans import KMeans

__all__ = ["KMeans"]
__getattr__, __dir__ = reexport(__name__)
