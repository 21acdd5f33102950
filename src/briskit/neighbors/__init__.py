"""Exact nearest neighbours, and the models that predict from them."""

from briskit._reexport import reexport
from briskit.neighbors._classifier import KNeighborsClassifier
from briskit.neighbors._graphs import kneighbors_graph, radius_neighbors_graph
from briskit.neighbors._nearest import NearestNeighbors
from briskit.neighbors._outliers import LocalOutlierFactor
from briskit.neighbors._regressor import KNeighborsRegressor

__all__ = [
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "LocalOutlierFactor",
    "NearestNeighbors",
    "kneighbors_graph",
    "radius_neighbors_graph",
]
__getattr__, __dir__ = reexport(__name__)
