"""Decision trees with exact splits, and their exporters."""

from briskit._reexport import reexport
from briskit.tree._classifier import DecisionTreeClassifier
from briskit.tree._regressor import DecisionTreeRegressor

__all__ = ["DecisionTreeClassifier", "DecisionTreeRegressor"]
__getattr__, __dir__ = reexport(__name__)
