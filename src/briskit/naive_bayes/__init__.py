"""Naive Bayes classifiers."""

from briskit._reexport import reexport
from briskit.naive_bayes._categorical import CategoricalNB
from briskit.naive_bayes._gaussian import GaussianNB
from briskit.naive_bayes._multinomial import MultinomialNB

__all__ = ["CategoricalNB", "GaussianNB", "MultinomialNB"]
__getattr__, __dir__ = reexport(__name__)
