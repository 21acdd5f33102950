"""Scaling, normalising and expanding features."""

from briskit._reexport import reexport
from briskit.preprocessing._min_max import MinMaxScaler
from briskit.preprocessing._normalizer import Normalizer
from briskit.preprocessing._polynomial import PolynomialFeatures
from briskit.preprocessing._standard import StandardScaler

__all__ = ["MinMaxScaler", "Normalizer", "PolynomialFeatures", "StandardScaler"]
__getattr__, __dir__ = reexport(__name__)
