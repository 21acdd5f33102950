"""What all linear models share: reading their data, predicting, and checking a loaded state.

X is not scanned for NaN before it is used. Any that it holds shows in the result, and only then is
the column looked for.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from briskit._contract.class_weights import class_weights
from briskit._contract.estimator import Estimator
from briskit._contract.inputs import (
    Accept,
    check_features,
    check_matrix,
    check_weights,
    sparse_output,
)
from briskit._contract.notices import warn
from briskit._contract.scoring import Classifier
from briskit._contract.single_labels import encode_single_labels, require_two_classes
from briskit._engines.linear.prediction import linear_values
from briskit._runtime.arrays import Array
from briskit._runtime.threads import limit_threads

_FORMATS = ("csr", "csc")
_QUERIES = Accept(sparse=_FORMATS, infinity=True, unsorted=True)
_COLUMN_ATTRIBUTES = ("n_features_in_", "feature_names_in_")


class LinearModel(Estimator):
    """A model whose outputs are ``X @ coef_.T + intercept_``."""

    coef_: Any
    intercept_: Any
    n_features_in_: int
    _accept = Accept(sparse=_FORMATS, infinity=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = bool(self._accept.sparse)
        return tags

    def _read_rows(self, X: Any, sample_weight: Any, *, reset: bool = True) -> tuple[Any, Any]:
        """Return X and the weights. Use X inside :func:`naming_bad_values`."""
        rows = check_features(self, X, self._accept, reset=reset)
        weights = check_weights(sample_weight, rows.shape[0])
        if weights is not None and not weights.all():  # no pass would visit some rows
            check_matrix(X, Accept(sparse=_FORMATS))
        return rows, weights

    def _copy_columns(self, fitted: "LinearModel") -> None:
        """Record the columns that another model has read."""
        known = vars(fitted)
        self.__dict__.update({name: known[name] for name in _COLUMN_ATTRIBUTES if name in known})

    def _outputs(self, X: Any) -> Array:
        """Return one value for each row if ``coef_`` is a vector, and else one for each output."""
        self._check_fitted()
        rows = check_features(
            self, X, _QUERIES if self._accept.sparse else self._accept, reset=False
        )
        coef = self.coef_ if type(self.coef_) is np.ndarray else _as_dense(self.coef_)
        if coef.shape[-1] != rows.shape[1]:
            raise ValueError(f"coef_ has shape {coef.shape}, but X has {rows.shape[1]} features.")
        values, is_finite = self._within_n_jobs(linear_values, rows, coef, self.intercept_)
        if not is_finite:
            check_matrix(X, Accept(sparse=_FORMATS))
        return values

    def _within_n_jobs(self, function: Callable[..., Any], *arguments: Any) -> Any:
        n_jobs = self.__dict__.get("n_jobs")
        if n_jobs is None:  # the block would cost a third of a one-row prediction
            return function(*arguments)
        with limit_threads(n_jobs):
            return function(*arguments)

    def _warn_unconverged(
        self, limit: Any, cure: str = "Raise max_iter or tol, or use a stronger penalty."
    ) -> None:
        message = f"{type(self).__name__} did not converge within max_iter={limit}. {cure}"
        warn(message, ConvergenceWarning)

    def _restore(self) -> None:
        shape = np.shape(self.coef_)
        n_columns = getattr(self, "n_features_in_", shape[-1])
        n_outputs = shape[0] if len(shape) == 2 else 1
        self._check_loaded(shape[-1] == n_columns, "coef_ does not match the columns")
        is_whole = np.ndim(self.intercept_) == 0 or len(self.intercept_) == n_outputs
        self._check_loaded(is_whole, "intercept_ does not match coef_")


class Labelled(NamedTuple):
    """The training data of a classifier."""

    X: Any
    labels: Array
    """Positions in ``classes_``."""
    weights: Array | None
    """The samples' weights times those of their classes."""


class LinearClassifier(Classifier, LinearModel):
    """A linear model with one output for two classes, and else one for each class."""

    classes_: Array
    class_weight: Any

    def decision_function(self, X: Any) -> Array:
        """Return each row's score for each class. The highest is the prediction.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or (n_samples,) for two classes
            With two classes, a positive score stands for the second.
        """
        scores = self._outputs(X)
        return scores.ravel() if scores.shape[-1] == 1 else scores

    def predict(self, X: Any) -> Array:
        """Return the class with the highest score.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        scores = self.decision_function(X)
        winners = (scores > 0).view(np.uint8) if scores.ndim == 1 else scores.argmax(axis=1)
        return self.classes_.take(winners)

    def _read_labelled(self, X: Any, y: Any, sample_weight: Any) -> Labelled:
        """Check the training data, and set ``classes_``."""
        rows, weights = self._read_rows(X, sample_weight)
        self.classes_, labels = encode_single_labels(self, y, rows.shape[0])
        require_two_classes(self, self.classes_)
        return Labelled(rows, labels, self._weigh_classes(labels, weights))

    def _weigh_classes(self, labels: Array, weights: Array | None) -> Array | None:
        if self.class_weight is None:
            return weights
        factors = class_weights(self.class_weight, self.classes_, labels, weights)[labels]
        weights = factors if weights is None else factors * weights
        if not weights.any():
            raise ValueError("class_weight and sample_weight leave no row with a positive weight.")
        return weights

    def _restore(self) -> None:
        super()._restore()
        n_classes = max(2, np.shape(self.coef_)[0])
        self._check_loaded(len(self.classes_) == n_classes, "coef_ does not match the classes")


class SparseCoefficients(LinearModel):
    """A linear model that can store ``coef_`` as a sparse matrix."""

    def densify(self) -> Self:
        """Store ``coef_`` as an array, as a fit does, and return the estimator."""
        self._check_fitted()
        self.coef_ = _as_dense(self.coef_)
        return self

    def sparsify(self) -> Self:
        """Store ``coef_`` as a CSR matrix, which pays if it is mostly 0, and return the model."""
        self._check_fitted()
        self.coef_ = sparse_output(np.atleast_2d(_as_dense(self.coef_)))
        return self


@contextmanager
def naming_bad_values(X: Any) -> Iterator[None]:
    """Turn an engine's FloatingPointError into an error that names the column of X at fault."""
    try:
        yield
    except FloatingPointError:
        try:
            check_matrix(X, Accept(sparse=_FORMATS))
        except ValueError as error:
            raise error from None
        raise ValueError(
            "X, y or sample_weight holds values so large that their squares overflow. Rescale "
            "them, for example with StandardScaler."
        ) from None


def _as_dense(coef: Any) -> Array:
    return coef.toarray() if sparse.issparse(coef) else np.asarray(coef)
