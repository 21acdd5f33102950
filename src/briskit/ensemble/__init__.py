"""Random forests, and bagging of any estimator."""

from briskit._reexport import reexport
from briskit.ensemble._bagging_classifier import BaggingClassifier
from briskit.ensemble._bagging_regressor import BaggingRegressor
from briskit.ensemble._forest_classifier import RandomForestClassifier
from briskit.ensemble._forest_regressor import RandomForestRegressor

__all__ = [
    "BaggingClassifier",
    "BaggingRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
]
__getattr__, __dir__ = reexport(__name__)
