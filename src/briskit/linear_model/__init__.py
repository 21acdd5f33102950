"""Linear models for regression and classification."""

from briskit._reexport import reexport
from briskit.linear_model._logistic import LogisticRegression

__all__ = ["LogisticRegression"]
__getattr__, __dir__ = reexport(__name__)
