"""What forests and bagging share: members that are each fitted on a draw of the rows."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from briskit._contract.cluster import cluster_slots, spread
from briskit._contract.notices import warn
from briskit._contract.params import BOOLEAN, N_JOBS, VERBOSE, InvalidParameterError, Rule, integer
from briskit._contract.randomness import RANDOM_STATE
from briskit._contract.scoring import r2
from briskit._engines.trees.builder import Builder
from briskit._engines.trees.forest import Forest, Plantation, join_forests
from briskit._engines.trees.sampling import Urn, fill_urn, weighted_sample
from briskit._runtime.arrays import Array
from briskit._runtime.progress import progress_bar
from briskit._runtime.threads import blocks, limit_threads, run_tasks, thread_count
from briskit.tree._model import _ForestHolder
from briskit.tree._training import Training, weigh_classes

_FEW_DRAWS = 10
_TASKS_PER_SLOT = 4
_DRAWS_PER_TASK = 1 << 16
_SHARED_ATTRIBUTES = ("n_outputs_", "n_classes_")


class _Ensemble(_ForestHolder):
    """Many estimators of one kind. If they are our trees, they are held as one forest."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        "n_estimators": integer(1),
        "bootstrap": BOOLEAN,
        "n_jobs": N_JOBS,
        "random_state": RANDOM_STATE,
        "verbose": VERBOSE,
        "warm_start": BOOLEAN,
    }
    n_estimators: int
    bootstrap: bool
    max_samples: float | None
    oob_score: Any
    n_jobs: int | None
    verbose: int
    warm_start: bool
    _seeds: Array

    @property
    def estimators_(self) -> list[Any]:
        """The fitted members."""
        self._check_fitted()
        if "members" not in self._views:
            self._show_members([self._member(n) for n in range(self._predictor.forest.n_trees)])
        return self._views["members"]

    @estimators_.setter
    def estimators_(self, members: Sequence[Any]) -> None:
        self._check_fitted()
        self._views["members"] = list(members)

    @property
    def estimators_samples_(self) -> list[Array]:
        """The rows that were drawn for each member, with repeats."""
        self._check_fitted()
        urn = self._urn()
        return [self._draw_rows(urn, seed).astype(np.int32) for seed in self._seeds.tolist()]

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)

    def _member(self, number: int) -> Any:
        """Return one tree of the forest as an estimator."""
        raise NotImplementedError

    def _show_members(self, trees: list[Any]) -> None:
        self._views |= {"members": trees, "held": _predictors(trees)}

    def _replant(self, members: list[Any]) -> None:
        """Take up members that the user has changed, or whose list they have."""
        raise NotImplementedError

    def _draw_rows(self, urn: Urn, seed: int) -> Array:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.oob_score and not self.bootstrap:
            raise InvalidParameterError(
                "Out of bag estimation only available if bootstrap=True; turn oob_score off."
            )

    def _holds_forest(self) -> bool:
        views = vars(self).get("_views")
        if views and _predictors(views["members"]) != views.get("held"):
            self._replant(views["members"])
        return super()._holds_forest()

    def _mean_values(self, X: Any) -> Array:
        with limit_threads(self.n_jobs):
            return super()._mean_values(X)

    def _n_kept(self) -> int:
        """Return how many members a fit starts with."""
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return 0
        n_kept = self._predictor.forest.n_trees if self._holds_forest() else len(self)
        if self.n_estimators < n_kept:
            raise InvalidParameterError(
                f"n_estimators={self.n_estimators} must be larger or equal to "
                f"len(estimators_)={n_kept} when warm_start is on."
            )
        if self.n_estimators == n_kept:
            warn("Warm-start fitting without increasing n_estimators does not fit new trees.")
        return n_kept

    def _check_continues(self, earlier_meaning: list[Any]) -> None:
        if self._meaning() != earlier_meaning:
            raise ValueError(
                "With warm_start, X and y must have the columns, categories and classes of the "
                "earlier fit. Turn warm_start off to begin again."
            )

    def _member_seeds(self, seed: int) -> Array:
        """Return a seed for each member. The first are the same however many there are."""
        return (np.random.default_rng(seed).random(self.n_estimators) * 2**31).astype(np.int64)

    def _set_draws(self, n_rows: int, weights: Array | None) -> Urn:
        """Record how rows are drawn, and return their urn."""
        self._n_rows, self._weights = n_rows, None if weights is None else weights.copy()
        urn = self._urn()
        if self.max_samples is None or isinstance(self.max_samples, Integral):
            self._n_draws = int(self.max_samples or len(urn.rows))
            return urn
        total = n_rows if weights is None else weights.sum()
        self._n_draws = max(1, int(self.max_samples * total))
        if self._n_draws < max(_FEW_DRAWS, n_rows ** (1 / 3)):
            warn(
                f"max_samples={self.max_samples} is a share of the total weight, {total:g}, and so "
                f"draws only {self._n_draws} rows. Give max_samples as a count."
            )
        return urn

    def _urn(self) -> Urn:
        return fill_urn(self._n_rows, self._weights)

    def _count_draws(self, urn: Urn, seeds: Array) -> Array:
        return urn.tally(seeds, self._n_draws, replace=self.bootstrap)

    def _weigher(self, urn: Urn, class_weight: Any, training: Training) -> Callable[[Array], Array]:
        """Return a function from seeds to weights, which holds neither the estimator nor X."""
        count = partial(urn.tally, n_draws=self._n_draws, replace=self.bootstrap)
        labelled = training._replace(X=None)
        return lambda seeds: weigh_draws(class_weight, labelled, count(seeds))

    def _grow_trees(
        self, builder: Builder, seeds: Array, weigh: Callable[[Array], Array], columns: Array
    ) -> Forest:
        """Grow a tree for each seed and row of columns. ``weigh`` turns seeds into weights."""
        plantation, most_rows = Plantation(len(seeds)), min(self._n_rows, self._n_draws)

        def grow(trees: slice) -> Forest:
            sample = weighted_sample(weigh(seeds[trees]), columns[trees], most_rows)
            return builder.grow(sample, seeds[trees].tolist())

        def plant(first: int, forest: Forest) -> None:
            plantation.add(first, forest)
            advance(forest.n_trees)

        bar = progress_bar(len(seeds), "trees", show=self.verbose > 0)
        with limit_threads(self.n_jobs), bar as advance:
            n_slots = cluster_slots(self.n_jobs)
            n_threads = n_slots or thread_count()
            n_rounds = math.ceil(len(seeds) / (builder.trees_per_sample(most_rows) * n_threads))
            samples = blocks(len(seeds), math.ceil(len(seeds) / (n_rounds * n_threads)))
            if n_slots:
                cuts = blocks(len(samples), math.ceil(len(samples) / (_TASKS_PER_SLOT * n_slots)))
                grown = spread(lambda cut: join_forests(list(map(grow, samples[cut]))), cuts)
                for cut, forest in zip(cuts, grown, strict=True):
                    plant(samples[cut.start].start, forest)
            else:
                seconds = builder.seconds(most_rows) * len(seeds)
                run_tasks(lambda trees: plant(trees.start, grow(trees)), samples, seconds=seconds)
        return plantation.forest()

    def _adopt(self, tree: Any, forest: Forest, columns: Sequence[int]) -> Any:
        """Fit an unfitted tree with one of ours, that reads the given columns of X."""
        vars(tree).update(
            {name: vars(self)[name] for name in _SHARED_ATTRIBUTES if name in vars(self)}
        )
        if classes := [np.arange(len(each)) for each in self._class_lists()]:
            tree.classes_ = classes if len(classes) > 1 else classes[0]
        tree.n_features_in_ = len(forest.is_categorical)
        tree.categories_ = {
            place: self.categories_[column]
            for place, column in enumerate(columns if self.categories_ else ())
            if column in self.categories_
        }
        tree._hold(forest)
        return tree

    def _predict_out_of_bag(self, X: Any) -> Array:
        """Return each training row's mean value over the trees that did not draw it."""
        urn = self._urn()

        def mark(trees: slice) -> Array:
            return np.packbits(self._count_draws(urn, self._seeds[trees]) > 0, 1, "little")

        with limit_threads(self.n_jobs):
            groups = blocks(len(self._seeds), _DRAWS_PER_TASK // urn.n_rows)
            seconds = len(self._seeds) * urn.n_rows * 5e-9
            bags = np.concatenate(run_tasks(mark, groups, seconds=seconds))
            sums = self._predictor.sums(X if isinstance(X, np.ndarray) else X.tocsr(), bags)
        n_votes = np.full(urn.n_rows, len(bags), np.int32)
        for bag in bags:
            n_votes -= np.unpackbits(bag, count=urn.n_rows, bitorder="little")
        return average_votes(sums, n_votes)

    def _forget_out_of_bag(self) -> None:
        for name in ("oob_score_", "oob_prediction_", "oob_decision_function_"):
            self.__dict__.pop(name, None)

    def _score_out_of_bag(self, means: Array, y: Array) -> None:
        """Score the rows that have weight and a prediction. Classes in y are their positions."""
        is_scored = ~np.isnan(means[:, 0])
        if self._weights is not None:
            is_scored &= self._weights > 0
        if classes := self._class_lists():
            tables = means.reshape(len(means), self.n_outputs_, -1)
            shares = tables[:, 0] if len(classes) == 1 else tables.transpose(0, 2, 1)
            self.oob_decision_function_ = shares
            truth = np.column_stack([c[labels] for c, labels in zip(classes, y, strict=True)])
            truth, predicted = self._as_numbers(truth), self._as_labels(means)
        else:
            self.oob_prediction_ = predicted = self._as_numbers(means)
            truth = self._as_numbers(y.T)
        metric: Any = _share_right if classes else partial(r2, sample_weight=None)
        metric = self.oob_score if callable(self.oob_score) else metric
        self.oob_score_ = (
            metric(truth[is_scored], predicted[is_scored]) if is_scored.any() else np.nan
        )

    def _restore(self) -> None:
        super()._restore()
        is_sound = self._seeds.shape == (self._predictor.forest.n_trees,)
        self._check_loaded(is_sound, "its seeds do not match its trees")


def _predictors(members: list[Any]) -> list[Any]:
    """Return what tells whether a tree has been replaced, refitted or written to."""
    return [
        tree._fitted_predictor() if isinstance(tree, _ForestHolder) else tree for tree in members
    ]


def weigh_draws(class_weight: Any, training: Training, counts: Array) -> Array:
    """Return each tree's counts, multiplied by the factors of the classes among its own rows."""
    if class_weight is None:
        return counts
    return np.array([weigh_classes(class_weight, training, line) for line in counts])


def average_votes(sums: Array, n_votes: Array) -> Array:
    """Return the mean out-of-bag value of each row, or NaN if it has none."""
    if not n_votes.all():
        warn(
            f"Some inputs do not have OOB scores: every estimator drew {np.sum(n_votes == 0)} of "
            "the rows, which are left out of oob_score_. Raise n_estimators."
        )
    with np.errstate(invalid="ignore"):
        return sums / n_votes[:, None]


def _share_right(truth: Array, predicted: Array) -> float:
    return float((truth == predicted).reshape(len(truth), -1).all(axis=1).mean())
