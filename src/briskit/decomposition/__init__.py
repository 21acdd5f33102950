"""Dimensionality reduction."""

from briskit._reexport import reexport

__all__: list[str] = []
__getattr__, __dir__ = reexport(__name__)
