"""Distances and kernels between rows."""

from briskit._reexport import reexport
from briskit.metrics._pairwise import pairwise_distances

__all__ = ["pairwise_distances"]
__getattr__, __dir__ = reexport(__name__)
