"""What the naive Bayes models share: statistics that add up over batches, and the posterior."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from briskit._contract.estimator import Estimator
from briskit._contract.inputs import check_weights
from briskit._contract.params import InvalidParameterError, Rule
from briskit._contract.scoring import Classifier
from briskit._contract.single_labels import batch_classes, encode_among, encode_single_labels
from briskit._engines.bayes.posterior import JOINT, LOG_PROBABILITY, PROBABILITY, WINNER
from briskit._runtime.arrays import Array

NUMBERS = Rule(
    "a list of numbers", lambda value: hasattr(value, "__len__") and not isinstance(value, str)
)


class _NaiveBayes(Classifier, Estimator):
    """A model that gathers statistics from the data, and then smooths them as its settings say."""

    _statistics: ClassVar[tuple[str, ...]]
    """The attributes that ``_gather`` sets, from the data alone."""
    _derived = ("_prepared",)
    classes_: Array
    class_count_: Array

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn each class's distribution of each column.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows. ``MultinomialNB`` also takes a sparse matrix.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        rows = self._read(X, reset=True)
        self.classes_, labels = encode_single_labels(self, y, rows.shape[0])
        return self._learn(rows, labels, sample_weight, is_first=True)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch. The model is then as if fitted on all the batches at once.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The batch's rows. ``MultinomialNB`` also takes a sparse matrix.
        y : array-like of shape (n_samples,)
            Their labels.
        classes : array-like of shape (n_classes,), default=None
            Every label that any batch will hold. The first call needs it.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        known = vars(self).get("classes_")
        self.classes_ = batch_classes(known, classes)
        rows = self._read(X, reset=known is None)
        labels = encode_among(self, y, rows.shape[0], self.classes_)
        return self._learn(rows, labels, sample_weight, is_first=known is None)

    @classmethod
    def __briskit_fit_candidates__(
        cls, candidates: Sequence[Self], X: Any, y: Any, **fit_params: Any
    ) -> Iterator[int]:
        """Pass over the data once, and smooth its statistics for each candidate."""
        fitted = vars(candidates[0].fit(X, y, **fit_params))
        names = "classes_", "class_count_", "n_features_in_", "feature_names_in_", *cls._statistics
        shared = {name: fitted[name] for name in names if name in fitted}
        yield 0
        for position in range(1, len(candidates)):
            candidates[position]._check_parameters()
            candidates[position].__dict__.update(shared, _prepared=[])
            candidates[position]._smooth()
            yield position

    def predict(self, X: Any) -> Array:
        """Return the most probable class of each row of X."""
        winners = self._answer(X, WINNER)
        return self.classes_.take(winners)

    def predict_proba(self, X: Any) -> Array:
        """Return, for each row of X, the probability of each of ``classes_``."""
        return self._answer(X, PROBABILITY)

    def predict_log_proba(self, X: Any) -> Array:
        """Return, for each row of X, the log probability of each of ``classes_``."""
        return self._answer(X, LOG_PROBABILITY)

    def predict_joint_log_proba(self, X: Any) -> Array:
        """Return the log probability of each row of X together with each of ``classes_``."""
        return self._answer(X, JOINT)

    def _read(self, X: Any, *, reset: bool) -> Any:
        """Return X with its shape and columns checked. Its values are checked as they are used."""
        raise NotImplementedError

    def _gather(self, X: Any, labels: Array, weights: Array | None, is_first: bool) -> None:
        """Add a batch to the statistics, in new arrays."""
        raise NotImplementedError

    def _smooth(self) -> None:
        """Set the model's distributions from the statistics."""
        raise NotImplementedError

    def _prepare(self) -> Any:
        """Return what ``_posterior`` needs, in the form that kernels take."""
        raise NotImplementedError

    def _posterior(self, X: Any, prepared: Any, kind: int) -> Array:
        raise NotImplementedError

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        """Return the shape that each fitted array must have."""
        raise NotImplementedError

    def _learn(self, X: Any, labels: Array, sample_weight: Any, is_first: bool) -> Self:
        weights = check_weights(sample_weight, len(labels))
        counts = np.bincount(labels, weights, len(self.classes_))
        self.class_count_ = counts + (0.0 if is_first else self.class_count_)
        self._gather(X, labels, weights, is_first)
        self._smooth()
        self._prepared: list[Any] = []  # one item, built on first use
        return self

    def _answer(self, X: Any, kind: int) -> Array:
        if not vars(self).get("_prepared"):
            self._check_fitted()
            self._check_shapes()
            self._prepared.append(self._prepare())
        return self._posterior(self._read(X, reset=False), self._prepared[0], kind)

    def _check_priors(self, name: str) -> Array:
        priors = np.array(getattr(self, name), np.float64)
        if priors.shape != self.classes_.shape:
            problem = f"Number of priors must match number of classes, {len(self.classes_)}"
        elif not (np.isfinite(priors).all() and priors.min() >= 0 and priors.any()):
            problem = "Priors must be non-negative and finite, and not all zero"
        else:
            return priors
        raise InvalidParameterError(f"{problem}; got {name}={getattr(self, name)!r}.")

    def _check_shapes(self) -> None:
        for name, shape in {"class_count_": self.classes_.shape, **self._shapes()}.items():
            self._check_loaded(
                np.shape(getattr(self, name)) == shape, f"{name} has the wrong shape"
            )

    def _restore(self) -> None:
        self._check_shapes()
        self._prepared = []


def logarithm(values: Array) -> Array:
    """Return the logarithm, which for 0 is minus infinity and no cause for a warning."""
    with np.errstate(divide="ignore"):
        return np.log(values)
