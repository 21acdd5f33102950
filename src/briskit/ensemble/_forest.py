"""What the two random forests share."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import DataConversionWarning

from briskit._contract.notices import warn
from briskit._contract.params import BOOLEAN, CALLABLE, NONE, InvalidParameterError, Rule, integer
from briskit._contract.randomness import draw_seed
from briskit._engines.trees.forest import Forest, join_forests
from briskit._engines.trees.sampling import Urn
from briskit._runtime.arrays import Array
from briskit._runtime.threads import limit_threads
from briskit.ensemble._ensemble import _Ensemble
from briskit.tree._growing import _Grown
from briskit.tree._model import path_matrix
from briskit.tree._training import (
    GROWTH_RULES,
    Training,
    fraction,
    is_column,
    new_builder,
    require_room,
    weigh_classes,
)


class _RandomForest(_Ensemble, _Grown):
    """Trees that are each grown on a draw of the rows, and draw columns at each node."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        **GROWTH_RULES,
        **_Ensemble._rules,
        "oob_score": BOOLEAN | CALLABLE,
        "max_samples": NONE | integer(1) | fraction("()", np.inf),
    }
    _tree_class: ClassVar[type[Any]]
    estimator_params = ("criterion", *GROWTH_RULES)
    class_weight: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows. NaN marks a missing value.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How likely each row is to be drawn or, without ``bootstrap``, how much it counts.

        Returns
        -------
        self
            The fitted forest.
        """
        self._check_parameters()
        if not (n_kept := self._n_kept()):
            self._fit_alone(X, y, sample_weight)
            return self
        before = self._meaning()
        training, forests = self._read(X, y, sample_weight), [self._predictor.forest]
        self._check_continues(before)
        seeds = self._member_seeds(draw_seed(self.random_state))[n_kept:]
        if len(seeds):
            forests.append(self._prune(self._grow_seeds(training, seeds)))
        self._settle(join_forests(forests), training, np.append(self._seeds, seeds))
        return self

    @classmethod
    def __briskit_fit_candidates__(
        cls, candidates: Sequence[Self], X: Any, y: Any, sample_weight: Any = None
    ) -> Iterator[int]:
        return cls._fit_candidates(candidates, X, y, sample_weight)

    @property
    def estimator(self) -> Any:
        """An unfitted tree of the kind that the forest has."""
        return self._tree_class()

    @property
    def estimator_(self) -> Any:
        """The same, once the forest is fitted."""
        self._check_fitted()
        return self.estimator

    def apply(self, X: Any) -> Array:
        """Return the number of the leaf of each row of X, with a column for each tree."""
        with limit_threads(self.n_jobs):
            predictor, queries = self._read_queries(X)
            return predictor.leaves(queries)

    def decision_path(self, X: Any) -> tuple[Any, Array]:
        """Return a sparse table of the nodes that each row of X passes, and each tree's first."""
        with limit_threads(self.n_jobs):
            predictor, queries = self._read_queries(X)
            return path_matrix(predictor, queries), predictor.forest.starts.copy()

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.max_samples is not None and not self.bootstrap:
            raise InvalidParameterError(
                "max_samples cannot be set if bootstrap=False, since every tree then has all rows."
            )

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Training:
        if is_column(y):
            message = "A column-vector y was passed when a 1d array was expected; pass y.ravel()."
            warn(message, DataConversionWarning)
        return super()._read(X, y, sample_weight)

    def _balances_each_tree(self) -> bool:
        return self.bootstrap and self.class_weight == "balanced_subsample"

    def _fill_urn(self, training: Training) -> Urn:
        setting = "balanced" if isinstance(self.class_weight, str) else self.class_weight
        setting = None if self._balances_each_tree() else setting
        return self._set_draws(
            len(training.y[0]), weigh_classes(setting, training, training.weights)
        )

    def _draw_rows(self, urn: Urn, seed: int) -> Array:
        return urn.draw(seed, self._n_draws) if self.bootstrap else urn.rows

    def _grow(self, training: Training, seed: int) -> Forest:
        return self._grow_seeds(training, self._member_seeds(seed))

    def _grow_seeds(self, training: Training, seeds: Array) -> Forest:
        urn, columns = self._fill_urn(training), np.arange(training.X.shape[1])
        require_room(self, training, len(seeds), self._n_draws)
        balancing = "balanced" if self._balances_each_tree() else None
        weights = np.ones(urn.n_rows) if self._weights is None else self._weights

        def weigh_all(seeds: Array) -> Array:
            return np.tile(weights, (len(seeds), 1))

        weigh = self._weigher(urn, balancing, training) if self.bootstrap else weigh_all
        every = np.broadcast_to(columns, (len(seeds), len(columns)))
        return self._grow_trees(new_builder(self, training, len(columns)), seeds, weigh, every)

    def _plant(self, forest: Forest, training: Training, seed: int) -> None:
        self._settle(forest, training, self._member_seeds(seed))

    def _settle(self, forest: Forest, training: Training, seeds: Array) -> None:
        self._fill_urn(training)
        self._hold(forest)
        self._seeds = seeds
        self._forget_out_of_bag()
        if self.oob_score:
            self._score_out_of_bag(self._predict_out_of_bag(training.X), training.y)

    def _member(self, number: int) -> Any:
        settings = {name: getattr(self, name) for name in self.estimator_params}
        tree = self._tree_class(**settings | {"random_state": int(self._seeds[number])})
        forest = self._predictor.forest.part(number, number + 1)
        return self._adopt(tree, forest, range(self.n_features_in_))

    def _replant(self, members: list[Any]) -> None:
        model = self._member(0)
        if not members or not all(
            isinstance(tree, self._tree_class) and tree._meaning() == model._meaning()
            for tree in members
        ):
            raise ValueError(
                "estimators_ must hold trees of briskit forests that have the columns, categories "
                "and classes of this one."
            )
        self._hold(join_forests([tree._predictor.forest for tree in members]))
        self._seeds = np.array([draw_seed(tree.random_state) for tree in members])
        self._show_members(members)
