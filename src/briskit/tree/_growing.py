"""The fit of a tree or a forest, alone or beside the other candidates of a search."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, Self

import joblib
import numpy as np

from briskit._contract.notices import warn
from briskit._contract.randomness import draw_seed
from briskit._engines.trees.forest import Forest, cut_back
from briskit._engines.trees.problem import UNLIMITED
from briskit._engines.trees.pruning import node_alphas
from briskit._runtime.arrays import Array
from briskit._runtime.threads import limit_threads
from briskit.tree._model import _ForestHolder
from briskit.tree._training import Training, limit, read_training, rows_to_split

_APPLIED_AFTER_GROWTH = {"n_estimators", "ccp_alpha", "oob_score", "random_state"}
_APPLIED_BY_CUTTING = {"max_depth", "min_samples_split"}


class _Grown(_ForestHolder):
    """A tree or a forest."""

    n_jobs: int | None
    categorical_features: Any
    ccp_alpha: float
    criterion: str
    max_depth: int | None
    max_leaf_nodes: int | None
    min_samples_split: float
    random_state: Any

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the fall in weighted impurity."""
        return self._fitted_predictor().forest.importances()

    @classmethod
    def _fit_candidates(
        cls, candidates: Sequence[Self], X: Any, y: Any, sample_weight: Any = None
    ) -> Iterator[int]:
        """Rank the columns once. One growth then serves every size, depth and ``ccp_alpha``."""
        for candidate in candidates:
            candidate._check_parameters()
        everyone, seeds = range(len(candidates)), _draw_seeds(candidates)
        for readers in _group(everyone, lambda n: _identify(candidates[n].categorical_features)):
            training = candidates[readers[0]]._read(X, y, sample_weight)
            for growers in _group(readers, lambda n: (seeds[n], candidates[n]._growth_key())):
                yield from _fit_together(candidates, growers, training, seeds[growers[0]])

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.criterion == "friedman_mse":
            message = "criterion='friedman_mse' is deprecated; it is the same as 'squared_error'."
            warn(message, FutureWarning)

    def _fit_alone(self, X: Any, y: Any, sample_weight: Any) -> None:
        training, seed = self._read(X, y, sample_weight), draw_seed(self.random_state)
        self._plant(self._prune(self._grow(training, seed)), training, seed)

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Training:
        with limit_threads(vars(self).get("n_jobs")):
            return read_training(self, X, y, sample_weight, self.categorical_features)

    def _growth_key(self) -> Hashable:
        # Best-first growth spends its leaves elsewhere if it cannot go deeper.
        free = _APPLIED_AFTER_GROWTH | (
            _APPLIED_BY_CUTTING if self.max_leaf_nodes is None else set()
        )
        return tuple(_identify(v) for name, v in self.get_params(False).items() if name not in free)

    def _n_trees(self) -> int:
        return int(vars(self).get("n_estimators", 1))

    def _prune(self, forest: Forest, alphas: Array | None = None) -> Forest:
        if not self.ccp_alpha:
            return forest
        with limit_threads(vars(self).get("n_jobs")):
            alphas = node_alphas(forest) if alphas is None else alphas[: len(forest.nodes)]
        return cut_back(forest, alphas > self.ccp_alpha, UNLIMITED)

    def _grow(self, training: Training, seed: int) -> Forest:
        """Return the unpruned trees, leaving the estimator as it is."""
        raise NotImplementedError

    def _plant(self, forest: Forest, training: Training, seed: int) -> None:
        """Become fitted, with these trees."""
        raise NotImplementedError


def _fit_together(
    candidates: Sequence[_Grown], positions: list[int], training: Training, seed: int
) -> Iterator[int]:
    """Grow the most and the largest trees that any candidate wants, and cut them down for each."""
    limits = {
        n: (limit(candidates[n].max_depth), rows_to_split(candidates[n], training.n_counted))
        for n in positions
    }
    loosest = max(depth for depth, _ in limits.values()), min(rows for _, rows in limits.values())
    most = max((candidates[n] for n in positions), key=_Grown._n_trees)
    sizes = {"max_depth": loosest[0], "min_samples_split": loosest[1]}
    grown = type(most)(**most.get_params(False) | sizes)._grow(training, seed)
    for alike in _group(positions, limits.__getitem__):
        trees = grown.part(0, max(candidates[n]._n_trees() for n in alike))
        if limits[alike[0]] != loosest:
            max_depth, min_rows = limits[alike[0]]
            trees = cut_back(trees, trees.n_rows >= min_rows, max_depth)
        alphas = node_alphas(trees) if any(candidates[n].ccp_alpha for n in alike) else None
        for position in alike:
            candidate = candidates[position]
            candidate.__dict__.update(training.attributes)
            own = candidate._prune(trees.part(0, candidate._n_trees()), alphas)
            candidate._plant(own, training, seed)
            yield position


def _draw_seeds(candidates: Sequence[_Grown]) -> list[int]:
    """Return each candidate's seed. Those with no ``random_state`` share one."""
    states = [candidate.random_state for candidate in candidates]
    common = draw_seed(None) if None in states else 0
    return [common if state is None else draw_seed(state) for state in states]


def _group(positions: Iterable[int], key: Callable[[int], Hashable]) -> list[list[int]]:
    groups: dict[Hashable, list[int]] = {}
    for position in positions:
        groups.setdefault(key(position), []).append(position)
    return list(groups.values())


def _identify(value: Any) -> Hashable:
    """Return a key that tells 1 from 1.0, which mean a count and a share."""
    is_scalar = value is None or isinstance(value, (str, int, float, np.generic))
    return repr(value) if is_scalar else joblib.hash(value)
