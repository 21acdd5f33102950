"""What the models of non-negative data share."""

from typing import Any

from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from briskit._contract.estimator import Estimator
from briskit._contract.inputs import Accept, check_features
from briskit._runtime.arrays import Array


class _NonNegativeModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """A transformer of dense or sparse data without negative values."""

    components_: Array

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _read(self, X: Any, *, reset: bool) -> Any:
        X = check_features(self, X, Accept(sparse=("csr",)), reset=reset)
        if (X.data if sparse.issparse(X) else X).min(initial=0) < 0:
            column = int((X < 0).nonzero()[1][0])
            label = getattr(self, "feature_names_in_", range(X.shape[1]))[column]
            raise ValueError(
                f"Negative values in data passed to {type(self).__name__}, in column {label!r}. "
                "Shift them, for example with MinMaxScaler."
            )
        # Scripts do assign their own components.
        if not reset and (self.components_.shape[1:] != X.shape[1:] or not len(self.components_)):
            raise ValueError(
                f"components_ has shape {self.components_.shape}, and X has {X.shape[1]} columns."
            )
        return X
