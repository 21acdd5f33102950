"""What trees, forests and bagged trees share: the fitted forest, its answers and its saved form."""

from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from briskit._contract.categories import Categories, count_categories, encode_categories
from briskit._contract.estimator import Estimator
from briskit._contract.inputs import Accept, sparse_output
from briskit._engines.trees.forest import Forest
from briskit._engines.trees.predict import Predictor, elect
from briskit._engines.trees.saving import SAVED_ARRAYS, pack_forest, unpack_forest
from briskit._runtime.arrays import Array

QUERIES = Accept(("csr",), nan=True, unsorted=True)


class _ForestHolder(Estimator):
    """An estimator whose fitted state is a forest of one or more trees."""

    _derived: ClassVar[tuple[str, ...]] = ("_predictor", "_views")
    categories_: Categories
    n_features_in_: int
    n_outputs_: int

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.target_tags.multi_output = True
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        trees = self._saved_forest() if self._holds_forest() else {}
        return super().__getstate__() | trees

    def _saved_forest(self) -> dict[str, Any]:
        return self._pack(self._predictor.forest)

    def _pack(self, forest: Forest) -> dict[str, Any]:
        saved = pack_forest(forest, has_shares=bool(self._class_lists()))
        return {f"_tree_{name}": array for name, array in saved.items()}

    def _restore(self) -> None:
        saved = {name: self.__dict__.pop(f"_tree_{name}") for name in SAVED_ARRAYS}
        sizes = [len(classes) for classes in self._class_lists()]
        self._check_loaded(
            (not sizes or np.array_equal(sizes, np.ravel(vars(self)["n_classes_"])))
            and len(sizes) in (0, self.n_outputs_)
            and all(0 <= position < self.n_features_in_ for position in self.categories_),
            "its classes or categories do not match its outputs and columns",
        )
        is_categorical = count_categories(self.categories_, self.n_features_in_) > 0
        try:
            self._hold(
                unpack_forest(saved, self.n_outputs_ * max(sizes, default=1), is_categorical)
            )
        except ValueError as error:
            self._check_loaded(False, str(error))

    def _hold(self, forest: Forest) -> None:
        self._predictor = Predictor(forest)
        self._views: dict[str, Any] = {}

    def _holds_forest(self) -> bool:
        return "_predictor" in vars(self)

    def _fitted_predictor(self) -> Predictor:
        if not self._holds_forest():
            self._check_fitted()
        return self._predictor

    def _class_lists(self) -> list[Array]:
        classes = vars(self).get("classes_", [])
        return classes if isinstance(classes, list) else [classes]

    def _meaning(self) -> list[Any]:
        """Return what must agree between models for their trees to be averaged."""
        categories = {column: known.tolist() for column, known in self.categories_.items()}
        classes = [labels.tolist() for labels in self._class_lists()]
        return [self.n_features_in_, self.n_outputs_, classes, categories]

    def _read_queries(self, X: Any) -> tuple[Predictor, Any]:
        predictor = self._fitted_predictor()
        queries = encode_categories(self, X, self.categories_, QUERIES)
        self._check_loaded(
            queries.shape[1] == len(predictor.forest.is_categorical), "its trees have other columns"
        )
        return predictor, queries

    def _mean_values(self, X: Any) -> Array:
        """Return the mean over the trees of the values of each row's leaf."""
        predictor, queries = self._read_queries(X)
        means = predictor.sums(queries)
        if predictor.forest.n_trees > 1:
            means /= predictor.forest.n_trees
        return means

    def _as_numbers(self, values: Array) -> Array:
        return values if self.n_outputs_ > 1 else values.reshape(-1)

    def _as_shares(self, values: Array) -> Any:
        if self.n_outputs_ == 1:
            return values
        tables = values.reshape(len(values), self.n_outputs_, -1)
        return [tables[:, n, : len(classes)] for n, classes in enumerate(self._class_lists())]

    def _as_log_shares(self, values: Array) -> Any:
        with np.errstate(divide="ignore"):
            return self._as_shares(np.log(values))

    def _as_labels(self, values: Array) -> Array:
        winners, columns = np.empty(len(values), np.int64), []
        for output, classes in enumerate(self._class_lists()):
            elect(values, output * values.shape[1] // self.n_outputs_, len(classes), winners)
            columns.append(classes.take(winners))
        return np.column_stack(columns) if self.n_outputs_ > 1 else columns[0]


def path_matrix(predictor: Predictor, queries: Any) -> Any:
    """Return a sparse table that has 1 where a row passes through a node."""
    passed, starts = predictor.paths(queries)
    shape = queries.shape[0], len(predictor.forest.nodes)
    return sparse_output(sparse.csr_matrix((np.ones(len(passed), np.int64), passed, starts), shape))
