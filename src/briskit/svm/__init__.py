"""Support vector machines."""

from briskit._reexport import reexport
from briskit.svm._classifier import SVC
from briskit.svm._linear import LinearSVC
from briskit.svm._regressor import SVR

__all__ = ["SVC", "SVR", "LinearSVC"]
__getattr__, __dir__ = reexport(__name__)
