"""Clustering."""

from briskit._reexport import reexport
from briskit.cluster._affinity import AffinityPropagation
from briskit.cluster._agglomerative import AgglomerativeClustering
from briskit.cluster._birch import Birch
from briskit.cluster._dbscan import DBSCAN
from briskit.cluster._divisive import DivisiveClustering
from briskit.cluster._kmeans import KMeans
from briskit.cluster._mean_shift import MeanShift, estimate_bandwidth
from briskit.cluster._spectral import SpectralClustering

__all__ = [
    "DBSCAN",
    "AffinityPropagation",
    "AgglomerativeClustering",
    "Birch",
    "DivisiveClustering",
    "KMeans",
    "MeanShift",
    "SpectralClustering",
    "estimate_bandwidth",
]
__getattr__, __dir__ = reexport(__name__)
