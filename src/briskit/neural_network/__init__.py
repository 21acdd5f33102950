"""Multilayer perceptrons."""

from briskit._reexport import reexport
from briskit.neural_network._classifier import MLPClassifier
from briskit.neural_network._regressor import MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
__getattr__, __dir__ = reexport(__name__)
