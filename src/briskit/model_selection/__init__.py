"""Cross-validation and parameter search that share work between candidates.

One engine serves every name here. It reads each candidate as a chain of steps (``_recipes``), cuts
the data (``_folds``), spreads folds over cores (``_scheduling``), fits what candidates have in
common once per fold (``_fitting``), and scores each one as soon as it is fitted (``_scoring``).
"""

from briskit._reexport import reexport
from briskit.model_selection._search import GridSearchCV, RandomizedSearchCV
from briskit.model_selection._validation import cross_val_score, cross_validate, validation_curve

__all__ = [
    "GridSearchCV",
    "RandomizedSearchCV",
    "cross_val_score",
    "cross_validate",
    "validation_curve",
]

__getattr__, __dir__ = reexport(__name__)
