"""scikit-learn's loaders, fetchers and generators, and the Boston housing table."""

from briskit._reexport import reexport
from briskit.datasets._boston import load_boston

__all__ = ["load_boston"]
__getattr__, __dir__ = reexport(__name__)
