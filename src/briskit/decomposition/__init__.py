"""Dimensionality reduction."""

from briskit._reexport import reexport
from briskit.decomposition._dictionary import DictionaryLearning
from briskit.decomposition._factor_analysis import FactorAnalysis
from briskit.decomposition._fastica import FastICA
from briskit.decomposition._nmf import NMF
from briskit.decomposition._pca import PCA
from briskit.decomposition._sparse_coder import SparseCoder
from briskit.decomposition._topics import LatentDirichletAllocation
from briskit.decomposition._truncated_svd import TruncatedSVD

__all__ = [
    "NMF",
    "PCA",
    "DictionaryLearning",
    "FactorAnalysis",
    "FastICA",
    "LatentDirichletAllocation",
    "SparseCoder",
    "TruncatedSVD",
]
__getattr__, __dir__ = reexport(__name__)
