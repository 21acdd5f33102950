"""The checked training data of a kernel machine, which all the candidates of a search share."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from briskit._contract.inputs import (
    Accept,
    check_features,
    check_matrix,
    check_weights,
    sparse_output,
)
from briskit._engines.svm.machines import Task
from briskit._engines.svm.space import Kernel, Space, quickest_storage, variance
from briskit._engines.svm.table import table_pays, tabulate
from briskit._runtime.arrays import Array
from briskit._runtime.memory import require_memory
from briskit._runtime.threads import thread_count

_FEWEST_ROWS_TO_SPREAD, _MOST_ROWS_TO_SPREAD = 300, 6000


class Training:
    """The rows of positive weight, as float64. The estimator adds their targets.

    Attributes
    ----------
    attributes : dict
        The fitted attributes that depend on the data alone.
    labels, order, n_groups
        Each row's class, the rows sorted by it, and the number of classes: one for a regressor.
    """

    targets: Array

    def __init__(self, estimator: Any, X: Any, sample_weight: Any) -> None:
        self.kernel_name = "precomputed" if callable(estimator.kernel) else estimator.kernel
        self.attributes: dict[str, Any] = {}
        matrix = self._read_matrix(estimator, X)
        self.n_given = matrix.shape[0]
        weights = check_weights(sample_weight, self.n_given)
        self.kept = None if weights is None or weights.all() else np.flatnonzero(weights)
        if self.kept is not None:
            is_table = self.kernel_name == "precomputed"
            matrix = matrix[np.ix_(self.kept, self.kept) if is_table else self.kept]
        is_dense = isinstance(matrix, np.ndarray)
        self._rows = (
            np.asarray(matrix, float, "C") if is_dense else matrix.astype(float, copy=False)
        )
        self._matrix = quickest_storage(self._rows)
        self.weights = np.ones(self.n_given) if weights is None else self.keep(weights)
        self.labels, self.order = np.zeros(len(self.weights), np.intp), np.arange(len(self.weights))
        self.n_groups = 1
        self._table: tuple[int, Space] | None = None
        self.space = Space(self._matrix, self.kernel_name)
        self.centre = self.space.centre

    @property
    def n_problems(self) -> int:
        """The number of dual problems in one fit."""
        return max(1, self.n_groups * (self.n_groups - 1) // 2)

    def keep(self, values: Array) -> Array:
        """Return the values of the rows that count."""
        return values if self.kept is None else values[self.kept]

    def original_ids(self, ids: Array) -> Array:
        """Return the positions that rows had in the user's X."""
        return ids if self.kept is None else self.kept[ids]

    def support_vectors(self, ids: Array) -> Any:
        """Return the given rows, or none if only kernel values are known."""
        if self.kernel_name == "precomputed":
            return np.empty((0, 0))
        return self._rows[ids] if type(self._rows) is np.ndarray else sparse_output(self._rows[ids])

    def gamma(self, setting: Any) -> float:
        """Return the value of the parameter ``gamma``."""
        if not isinstance(setting, str):
            return float(setting)
        return self._scale if setting == "scale" else 1 / self._rows.shape[1]

    def paths_at_once(self, n_paths: int) -> int:
        """Return how many kernels to fit side by side. A large problem fills the cores itself."""
        n_rows = len(self.order)
        is_middling = n_paths > 1 and _FEWEST_ROWS_TO_SPREAD < n_rows < _MOST_ROWS_TO_SPREAD
        return 3 * thread_count() if is_middling else 1

    def task(self, function: Kernel, weights: Array, cache_values: int, n_kernels: int) -> Task:
        """Return the rows as the solver takes them, knowing that so many kernels will use them."""
        space, order = self.space, self.order
        form, counts = space.form_of(function), np.bincount(self.labels)
        is_combined = function.name == "linear" and len(counts) <= 2
        if is_combined or not table_pays(space, counts, n_kernels, cache_values):
            return Task(space, form, order, weights[order], cache_values)
        if self._table is None or self._table[0] != form.fold:
            self._table = None  # so that two never coexist
            self._table = form.fold, space.with_table(tabulate(space, form, order), order)
        table = self._table[1]
        spare_values = max(0, cache_values - table.rows.values.size)
        form = form._replace(storage=table.storage)
        return Task(table, form, np.arange(len(order)), weights[order], spare_values)

    @cached_property
    def _scale(self) -> float:
        spread = self._rows.shape[1] * variance(self._matrix)
        if spread and not 1e-300 < spread < 1e300:
            raise ValueError(
                "The values of X are too large or too small to be squared, so the coefficients "
                "would not be finite. Scale the columns, for example with StandardScaler."
            )
        return 1 / spread if spread else 1.0

    def _read_matrix(self, estimator: Any, X: Any) -> Any:
        if callable(estimator.kernel):
            n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
            require_memory(8 * n_rows**2, "The kernel function's matrix", "Use a named kernel.")
            matrix = call_kernel(estimator.kernel, X, X)
            self.attributes = {"_callable_rows": X, "shape_fit_": getattr(X, "shape", (n_rows,))}
        else:
            is_table = self.kernel_name == "precomputed"
            if is_table and sparse.issparse(X):
                raise TypeError("Sparse precomputed kernels are not supported; pass X.toarray().")
            matrix = check_features(estimator, X, Accept(sparse=("csr",)), reset=True)
            names = {"n_features_in_", "feature_names_in_"} & vars(estimator).keys()
            self.attributes = {name: vars(estimator)[name] for name in names}
            self.attributes["shape_fit_"], n_rows = matrix.shape, matrix.shape[0]
        if self.kernel_name == "precomputed" and matrix.shape != (n_rows, n_rows):
            raise ValueError(
                f"The kernel matrix has shape {matrix.shape}, but must be a square matrix with a "
                f"row and a column for each of the {n_rows} training rows."
            )
        return matrix


def call_kernel(function: Callable[[Any, Any], Any], X: Any, training_rows: Any) -> Array:
    """Return the checked values of the user's kernel function."""
    values = function(X, training_rows)
    return check_matrix(values.toarray() if sparse.issparse(values) else values, Accept(), "kernel")


def check_table_width(table: Array, n_training_rows: int) -> None:
    """Refuse kernel values that lack a column for each training row."""
    if table.shape[1] != n_training_rows:
        raise ValueError(
            f"The kernel matrix has {table.shape[1]} columns; it needs one for each of the "
            f"{n_training_rows} training rows."
        )
