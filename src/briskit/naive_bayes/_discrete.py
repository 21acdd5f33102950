"""What the models of counts share: additive smoothing and the class priors."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from briskit._contract.inputs import Accept, check_features
from briskit._contract.notices import warn
from briskit._contract.params import BOOLEAN, NONE, InvalidParameterError, Rule, real
from briskit._runtime.arrays import Array
from briskit.naive_bayes._base import NUMBERS, _NaiveBayes, logarithm

_LEAST_UNFORCED_ALPHA = 1e-10


class _Discrete(_NaiveBayes):
    """Naive Bayes whose statistics are counts."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        "alpha": real(0, ends="[)"),
        "force_alpha": BOOLEAN,
        "fit_prior": BOOLEAN,
        "class_prior": NONE | NUMBERS,
    }

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.classifier_tags.poor_score = True
        return tags

    def _read_counts(self, X: Any, accept: Accept, reset: bool) -> Any:
        """Return X checked, and an array of integers as it is, to be converted block by block."""
        if type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "iub":
            check_features(self, X[:1], accept, reset=reset)
            return X
        return check_features(self, X, accept, reset=reset)

    def _smooth(self) -> None:
        if self.class_prior is not None:
            priors = self._check_priors("class_prior")
        elif self.fit_prior:
            priors = self.class_count_ / self.class_count_.sum()
        else:
            priors = np.full(len(self.classes_), 1 / len(self.classes_))
        self.class_log_prior_ = logarithm(priors)

    def _pseudocounts(self) -> Array:
        """Return ``alpha`` for each column."""
        alpha = np.array(self.alpha, np.float64)
        if alpha.ndim and not (
            alpha.shape == (self.n_features_in_,) and 0 <= alpha.min() <= alpha.max() < np.inf
        ):
            raise InvalidParameterError(
                f"When alpha is an array, it needs a finite value of at least 0 for each of the "
                f"{self.n_features_in_} columns; got alpha={self.alpha!r}."
            )
        if not self.force_alpha and alpha.min() < _LEAST_UNFORCED_ALPHA:
            warn("alpha too small: it is raised to 1e-10. Pass force_alpha=True to keep it.")
            alpha = np.maximum(alpha, _LEAST_UNFORCED_ALPHA)
        return np.full(self.n_features_in_, alpha)

    def _log_priors(self) -> Array:
        """Return the priors as they are now, since users adjust them after a fit."""
        priors = np.array(self.class_log_prior_, np.float64)
        self._check_loaded(priors.shape == self.classes_.shape, "it lacks a prior for each class")
        return priors

    def _negative_values(self, column: int) -> ValueError:
        return ValueError(
            f"Negative values in data passed to {type(self).__name__}, in column "
            f"{self._column_name(column)}. It takes only numbers of at least 0; for others use "
            "GaussianNB."
        )

    def _column_name(self, column: int) -> str:
        names = getattr(self, "feature_names_in_", None)
        return str(column) if names is None else repr(names[column])
