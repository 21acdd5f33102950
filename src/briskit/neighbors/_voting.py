"""What the classifier and the regressor share: weighted votes, and one query for a whole search."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import joblib
import numpy as np

from briskit._contract.params import CALLABLE, NONE, Rule, check_parameters, one_of
from briskit._engines.spatial.shared_index import SharedIndex
from briskit._engines.spatial.votes import Ballots
from briskit._runtime.arrays import Array, frozen
from briskit.neighbors._base import _Neighbors

_WEIGHTS = {"weights": one_of("uniform", "distance") | CALLABLE | NONE}


class _Voting(_Neighbors):
    """A model that predicts from the targets of the k nearest training rows."""

    _rules: ClassVar[Mapping[str, Rule]] = {**_Neighbors._rules, **_WEIGHTS}
    radius = None

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str | Callable[[Array], Array] | None = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Keep the training rows and their targets.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows, or with "precomputed" the distances between them.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their targets.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._fit_rows(X)
        self._fit_targets(y)
        return self

    @classmethod
    def __briskit_fit_candidates__(
        cls, candidates: Sequence[Self], X: Any, y: Any, **fit_params: Any
    ) -> Iterator[int]:
        """Fit once for each metric. One query then serves every ``n_neighbors`` and ``weights``."""
        groups: dict[Hashable, list[int]] = {}
        for position, candidate in enumerate(candidates):
            candidate._check_parameters()
            groups.setdefault(candidate._metric_key(position), []).append(position)
        for positions in groups.values():
            first = candidates[positions[0]]
            unfitted = set(vars(first))
            first.fit(X, y, **fit_params)
            fitted = {name: value for name, value in vars(first).items() if name not in unfitted}
            if len(positions) > 1:
                most = max(candidates[position].n_neighbors or 1 for position in positions)
                fitted["_index"] = SharedIndex(first._index, min(int(most), first.n_samples_fit_))
            for position in positions:
                candidates[position].__dict__.update(fitted)
                yield position

    def _metric_key(self, position: int) -> Hashable:
        if self.metric == "precomputed":  # a sparse graph may not hold the largest k
            return position
        metric, options = self._resolve_metric()
        is_plain = isinstance(self.metric, str) and not self.metric_params
        return metric, options.get("p") if is_plain else joblib.hash(options)

    def _fit_targets(self, y: Any) -> None:
        raise NotImplementedError

    def _cast_ballots(self, X: Any) -> Ballots:
        (distances, indices), k = self._find_nearest(X)
        if self.weights is None or isinstance(self.weights, str):
            check_parameters(type(self).__name__, _WEIGHTS, vars(self))
            by_distance = self.weights == "distance"
            return Ballots(frozen(indices), frozen(distances), k, not by_distance, by_distance)
        weights = _check_vote_weights(self.weights(distances[:, :k].copy()), (len(indices), k))
        return Ballots(frozen(indices), frozen(weights), k, False, False)


def _check_vote_weights(weights: Any, shape: tuple[int, int]) -> Array:
    weights = np.asarray(weights, np.float64)
    if weights.shape != shape or np.isnan(weights).any():
        raise ValueError(
            f"The weights function must return numbers, not NaN, in the shape {shape} of the "
            f"distances that it is given; it returned shape {weights.shape}."
        )
    # As with weights="distance", infinite weights share the whole vote.
    is_infinite = weights == np.inf
    weights = np.where(is_infinite.any(axis=1, keepdims=True), is_infinite, weights)
    if not (weights.sum(axis=1) > 0).all():
        raise ValueError(
            "The weights function gave all the neighbours of some query zero weight, so there is "
            "no vote. Use one that decays more slowly."
        )
    return weights
