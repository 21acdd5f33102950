"""Dimensionality reduction."""

from briskit._reexport import reexport
from briskit.decomposition._topics import LatentDirichletAllocation

__all__ = ["LatentDirichletAllocation"]
__getattr__, __dir__ = reexport(__name__)
