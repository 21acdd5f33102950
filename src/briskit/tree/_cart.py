"""What the classification tree and the regression tree share."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import UNUSED

from briskit._engines.trees.forest import Forest
from briskit._engines.trees.pruning import pruning_path
from briskit._engines.trees.sampling import weighted_sample
from briskit._runtime.arrays import Array
from briskit.tree._growing import _Grown
from briskit.tree._model import path_matrix
from briskit.tree._structure import Tree
from briskit.tree._training import (
    Training,
    columns_to_try,
    new_builder,
    require_room,
    weigh_classes,
)

NOT_METADATA = {"check_input": UNUSED}


class _DecisionTree(_Grown):
    """A binary tree, grown by the CART method."""

    __metadata_request__fit: ClassVar[dict[str, str]] = NOT_METADATA
    __metadata_request__predict: ClassVar[dict[str, str]] = NOT_METADATA
    class_weight: Any = None
    max_features: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows. NaN marks a missing value.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. A row of weight 0 is left out.
        check_input : bool, default=True
            Has no effect: the input is always checked.

        Returns
        -------
        self
            The fitted tree.
        """
        self._check_parameters()
        self._fit_alone(X, y, sample_weight)
        return self

    @classmethod
    def __briskit_fit_candidates__(
        cls,
        candidates: Sequence[Self],
        X: Any,
        y: Any,
        sample_weight: Any = None,
        check_input: bool = True,
    ) -> Iterator[int]:
        return cls._fit_candidates(candidates, X, y, sample_weight)

    @property
    def tree_(self) -> Tree:
        """The nodes, as arrays."""
        if not vars(self).get("_views"):  # scripts ask once for each node
            self._check_fitted()
            self._show_nodes({})
        return self._views["tree"]

    def get_depth(self) -> int:
        """Return the greatest number of splits between the root and a leaf."""
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
        return self.tree_.n_leaves

    def apply(self, X: Any, check_input: bool = True) -> Array:
        """Return the number of the leaf of each row of X; check_input has no effect."""
        predictor, queries = self._read_queries(X)
        return predictor.leaves(queries).reshape(-1)

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """Return a sparse table of the nodes that each row of X passes; check_input is unused."""
        return path_matrix(*self._read_queries(X))

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Return the values of ``ccp_alpha`` at which a tree grown on these rows loses a branch.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        Bunch
            ``ccp_alphas``, rising from 0, and the leaves' total ``impurities`` at each.
        """
        unpruned = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        path = pruning_path(unpruned._predictor.forest)
        return Bunch(ccp_alphas=path.alphas, impurities=path.impurities)

    def _grow(self, training: Training, seed: int) -> Forest:
        n_rows, n_columns = training.X.shape
        require_room(self, training, 1, training.n_counted)
        weights = weigh_classes(self.class_weight, training, training.weights)
        weights = np.ones(n_rows) if weights is None else weights.copy()
        sample = weighted_sample(weights[None], np.arange(n_columns)[None], n_rows)
        return new_builder(self, training, n_columns).grow(sample, [seed])

    def _plant(self, forest: Forest, training: Training, seed: int) -> None:
        self._hold(forest)

    def _hold(self, forest: Forest) -> None:
        super()._hold(forest)
        self.max_features_ = columns_to_try(self.max_features, self.n_features_in_)

    def _show_nodes(self, edits: Mapping[str, Array]) -> None:
        n_classes = np.array([len(c) for c in self._class_lists()] or [1] * self.n_outputs_)
        self._views["tree"] = Tree(self._predictor, n_classes, self.categories_, edits)

    def _holds_forest(self) -> bool:
        if vars(self).get("_views"):
            self._predictor = self._views["tree"]._take_up_edits()
        return super()._holds_forest()

    def _saved_forest(self) -> dict[str, Any]:
        """Save edits beside the tree as it was grown, so that nodes keep their numbers."""
        tree = self._views.get("tree")
        if tree is None or not tree._edits:
            return super()._saved_forest()
        return self._pack(tree._grown.forest) | {"_tree_edits": tree._edits}

    def _restore(self) -> None:
        edits = self.__dict__.pop("_tree_edits", {})
        super()._restore()
        self._check_loaded(self._predictor.forest.n_trees == 1, "its nodes are not one tree")
        if edits:
            self._show_nodes(edits)
