"""What the decompositions that map rows linearly have in common."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array

from briskit._contract.estimator import Estimator
from briskit._contract.inputs import Accept, check_features, check_matrix
from briskit._contract.linear import naming_bad_values
from briskit._engines.svd.matrix import project
from briskit._runtime.arrays import Array

# The engines notice NaN and infinity in passing, and only then is the column looked for.
DENSE, DENSE_OR_SPARSE = Accept(infinity=True), Accept(sparse=("csr", "csc"), infinity=True)


class _LinearMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """A transformer that multiplies rows, perhaps centred, by a fitted matrix."""

    _accept: ClassVar[Accept] = DENSE
    _per_component: ClassVar[tuple[str, ...]] = ()
    _per_feature: ClassVar[tuple[str, ...]] = ()
    components_: Array
    n_features_in_: int

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = bool(self._accept.sparse)
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _read_training(self, X: Any) -> Any:
        self._check_parameters()
        return check_features(self, X, self._accept, reset=True)

    def _read(self, X: Any) -> Any:
        self._check_fitted()
        return check_features(self, X, self._accept, reset=False)

    def _project(
        self, rows: Any, X: Any, mean: Array | None, axes: Array, *, is_near: bool = False
    ) -> Array:
        """Project the checked ``rows``. X, as the user gave it, names a column that is at fault."""
        try:
            return project(rows, mean, axes, is_near=is_near)
        except FloatingPointError:
            with naming_bad_values(X):
                raise

    def _read_scores(self, X: Any) -> Array:
        self._check_fitted()
        count = len(self.components_)
        scores = check_matrix(X, Accept()) if count else check_array(X, ensure_min_features=0)
        if scores.shape[1] != count:
            raise ValueError(
                f"X has {scores.shape[1]} columns, but this {type(self).__name__} has {count} "
                "components. Pass what transform returns."
            )
        return scores

    def _restore(self) -> None:
        shape = np.shape(self.components_)
        self._check_loaded(shape[1:] == (self.n_features_in_,), "components_ has the wrong shape")
        for length, names in zip(shape, (self._per_component, self._per_feature), strict=True):
            for name in names:
                is_sound = getattr(vars(self).get(name), "shape", None) == (length,)
                self._check_loaded(is_sound, f"{name} does not match components_")
