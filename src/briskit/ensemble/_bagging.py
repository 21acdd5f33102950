"""What the two bagging estimators share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import clone
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import column_or_1d, has_fit_parameter, validate_data

from briskit._contract.categories import learn_categories
from briskit._contract.cluster import cluster_slots, spread
from briskit._contract.estimator import Estimator
from briskit._contract.inputs import Accept, check_matrix, check_weights
from briskit._contract.notices import warn
from briskit._contract.params import BOOLEAN, NONE, InvalidParameterError, Rule, integer
from briskit._contract.randomness import draw_seed
from briskit._contract.scoring import Classifier
from briskit._contract.targets import check_numeric_targets, encode_labels
from briskit._engines.trees.forest import join_forests
from briskit._engines.trees.sampling import Urn
from briskit._runtime.arrays import Array
from briskit._runtime.progress import progress_bar
from briskit._runtime.threads import blocks, limit_threads, run_tasks
from briskit.ensemble._ensemble import _Ensemble, average_votes
from briskit.tree._growing import _Grown
from briskit.tree._model import QUERIES
from briskit.tree._training import fraction, is_column, new_builder, read_training, require_room

_SECONDS_PER_VALUE = 1e-8
_ANSWERS_HELD = 1 << 24


class _Bagging(_Ensemble):
    """Copies of one estimator, each fitted on a draw of the rows and of the columns.

    Our own tree takes the forest's route. Other members are kept in ``_members``.
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **_Ensemble._rules,
        "estimator": NONE
        | Rule(
            "an object with fit and predict methods",
            lambda value: hasattr(value, "fit") and hasattr(value, "predict"),
        ),
        "max_samples": NONE | integer(1) | fraction("(]"),
        "max_features": integer(1) | fraction("(]"),
        "bootstrap_features": BOOLEAN,
        "oob_score": BOOLEAN,
    }
    _tree_class: ClassVar[type]
    estimator_params = ()
    estimators_features_: list[Array]

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 10,
        *,
        max_samples: float | None = None,
        max_features: float = 1.0,
        bootstrap: bool = True,
        bootstrap_features: bool = False,
        oob_score: bool = False,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.max_features = max_features
        self.bootstrap = bootstrap
        self.bootstrap_features = bootstrap_features
        self.oob_score = oob_score
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Fit the members.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows, in any form that the estimator takes.
        y : array-like of shape (n_samples,)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How likely each row is to be drawn.
        **fit_params : dict
            For the members' ``fit``, if metadata routing is on.

        Returns
        -------
        self
            The fitted ensemble.
        """
        self._check_parameters()
        fit_params = self._route("fit", "fit", fit_params)
        n_kept = self._n_kept()
        if n_kept == self.n_estimators:
            return self
        if self.oob_score and self.warm_start:
            raise InvalidParameterError("Out of bag estimate only available if warm_start=False.")
        self.estimator_ = clone(self._base())
        if y is not None and (isinstance(self, Classifier) or is_column(y)):
            y = column_or_1d(y, warn=True)
        self._forget_out_of_bag()
        is_ours = type(self.estimator_) is self._tree_class and not fit_params
        if is_ours and not (n_kept and "_members" in vars(self)):
            self._fit_trees(X, y, sample_weight, n_kept)
        else:
            self._fit_members(X, y, sample_weight, n_kept, fit_params)
        return self

    @property
    def estimators_(self) -> list[Any]:
        """The fitted members."""
        return vars(self).get("_members") or super().estimators_

    @estimators_.setter
    def estimators_(self, members: Sequence[Any]) -> None:
        self._check_fitted()
        self._replant(list(members))

    def get_metadata_routing(self) -> Any:
        """Return how metadata reaches the members."""
        mapping = MethodMapping()
        for caller in ("fit", "predict", "predict_proba", "predict_log_proba", "decision_function"):
            mapping.add(caller=caller, callee=self._member_method(caller))
        return MetadataRouter(owner=self).add(estimator=self._base(), method_mapping=mapping)

    def __sklearn_tags__(self) -> Any:
        tags, base = Estimator.__sklearn_tags__(self), get_tags(self._base()).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = base.sparse, base.allow_nan
        return tags

    def _base(self) -> Any:
        return self._tree_class() if self.estimator is None else self.estimator

    def _member_method(self, method: str) -> str:
        """Return the members' method that answers one of ours."""
        return method

    def _route(self, caller: str, callee: str, params: dict[str, Any]) -> dict[str, Any]:
        if not params:
            return params
        if not get_config()["enable_metadata_routing"]:
            raise ValueError(
                f"Passing {sorted(params)} to {type(self).__name__}.{caller} is only supported if "
                "enable_metadata_routing=True, which sklearn.set_config sets."
            )
        return process_routing(self, caller, **params)["estimator"][callee]

    def _draw_rows(self, urn: Urn, seed: int) -> Array:
        return urn.draw(seed, self._n_draws, replace=self.bootstrap)

    def _draw_members(self, n_rows: int, weights: Array | None, n_kept: int) -> tuple[Urn, Array]:
        """Record the new members' seeds and columns. Return the urn of rows, and those seeds."""
        urn, n_columns = self._set_draws(n_rows, weights), self.n_features_in_
        is_count = isinstance(self.max_features, Integral)
        n_drawn = max(1, int(self.max_features * (1 if is_count else n_columns)))
        if n_drawn > n_columns:
            raise InvalidParameterError(
                f"max_features must be <= n_features, which is {n_columns}."
            )
        if weights is not None and not self.bootstrap:
            warn(
                f"When fitting {type(self).__name__} with sample_weight it is recommended to use "
                "bootstrap=True: no row can otherwise count more than once."
            )
        if self._n_draws > len(urn.rows) and not self.bootstrap:
            raise InvalidParameterError(
                f"max_samples={self._n_draws} must be <= n_samples={len(urn.rows)} to draw without "
                "replacement."
            )
        seeds = self._member_seeds(draw_seed(self.random_state))[n_kept:]
        columns = [
            np.random.default_rng([seed, 1]).choice(n_columns, n_drawn, self.bootstrap_features)
            if n_drawn < n_columns or self.bootstrap_features
            else np.arange(n_columns)
            for seed in seeds.tolist()
        ]
        self._seeds = np.append(self._seeds, seeds) if n_kept else seeds
        self.estimators_features_ = self.estimators_features_ + columns if n_kept else columns
        return urn, seeds

    def _fit_trees(self, X: Any, y: Any, sample_weight: Any, n_kept: int) -> None:
        tree, before = self.estimator_, self._meaning() if n_kept else []
        tree._check_parameters()
        with limit_threads(self.n_jobs):
            training = read_training(self, X, y, sample_weight, tree.categorical_features)
        if n_kept:
            self._check_continues(before)
        urn, seeds = self._draw_members(len(training.y[0]), training.weights, n_kept)
        columns = np.array(self.estimators_features_[n_kept:])
        weigh = self._weigher(urn, tree.class_weight, training)
        require_room(tree, training, len(seeds), self._n_draws)
        builder = new_builder(tree, training, columns.shape[1])
        forest = self._grow_trees(builder, seeds, weigh, columns)
        with limit_threads(self.n_jobs):
            forest = tree._prune(forest)
        self._hold(join_forests([self._predictor.forest, forest]) if n_kept else forest)
        self.__dict__.pop("_members", None)
        if self.oob_score:
            self._score_out_of_bag(self._predict_out_of_bag(training.X), training.y)

    def _member(self, number: int) -> Any:
        """Return a tree that reads only its own columns of X, in their order."""
        columns, forest = self.estimators_features_[number], self._predictor.forest
        forest, places = forest.part(number, number + 1), np.zeros(self.n_features_in_, np.uint32)
        nodes, places[columns] = forest.nodes.copy(), np.arange(len(columns))
        nodes["column"] = places[nodes["column"]]
        forest = forest._replace(nodes=nodes, is_categorical=forest.is_categorical[columns])
        return self._adopt(self._new_member(int(self._seeds[number])), forest, columns.tolist())

    def _replant(self, members: list[Any]) -> None:
        self._members = members
        for name in self._derived:
            self.__dict__.pop(name, None)

    def _new_member(self, seed: int) -> Any:
        member = clone(self.estimator_)
        names = sorted(name for name in member.get_params() if name.endswith("random_state"))
        return member.set_params(**{name: seed + n for n, name in enumerate(names)})

    def _read_table(self, X: Any, *, reset: bool) -> Any:
        if sparse.issparse(X):
            X = check_matrix(X, Accept(("csr", "csc"), infinity=True))
        options = {"accept_sparse": True, "dtype": None, "ensure_all_finite": False}
        return validate_data(self, X, "no_validation", reset=reset, **options)

    def _categorical_columns(self, X: Any) -> list[int]:
        """Find them for our trees and forests, which will see only some columns, as an array."""
        if not isinstance(self.estimator_, _Grown):
            return []
        self.estimator_._check_parameters()
        return list(learn_categories(self, X, self.estimator_.categorical_features, QUERIES)[1])

    def _fit_members(
        self, X: Any, y: Any, sample_weight: Any, n_kept: int, fit_params: dict[str, Any]
    ) -> None:
        kept, before = (self.estimators_, self._meaning()) if n_kept else ([], [])
        categorical, X = self._categorical_columns(X), self._read_table(X, reset=True)
        n_rows, self.categories_ = X.shape[0], {}
        if isinstance(self, Classifier):
            [self.classes_], [y] = encode_labels(self, y, n_rows)
            self.n_classes_ = len(self.classes_)
        else:
            y = check_numeric_targets(self, y, n_rows)
        self.n_outputs_ = y.size // n_rows
        if n_kept:
            self._check_continues(before)
        urn, seeds = self._draw_members(n_rows, check_weights(sample_weight, n_rows), n_kept)
        by_weight = _takes_weights(self.estimator_)

        def jobs(numbers: range) -> Iterator[tuple[Any, ...]]:
            for n in numbers:
                seed, columns = int(seeds[n]), self.estimators_features_[n_kept + n]
                rows, member = self._draw_rows(urn, seed), self._new_member(seed)
                if categorical:
                    member.set_params(categorical_features=np.isin(columns, categorical).tolist())
                yield member, rows, columns, by_weight

        fit, numbers = partial(_fit_member, (X, y, fit_params)), range(len(seeds))
        self._replant(kept + self._map(fit, jobs, numbers, X, is_fit=True))
        if self.oob_score:
            self._score_out_of_bag(self._ask_out_of_bag(X, urn), y.reshape(n_rows, -1).T)

    def _map(
        self,
        function: Callable[..., Any],
        jobs: Callable[[range], Iterator[tuple[Any, ...]]],
        numbers: range,
        X: Any,
        *,
        is_fit: bool,
    ) -> list[Any]:
        """Run our estimators on our threads, and others as joblib says. Fits go to a cluster."""
        results = []
        with (
            limit_threads(self.n_jobs),
            progress_bar(len(numbers), "members", show=is_fit and self.verbose > 0) as advance,
        ):
            is_spread = is_fit and cluster_slots(self.n_jobs)
            if is_spread or not _runs_on_threads(self.estimator_):
                if is_spread:
                    finished = spread(lambda job: function(*job), jobs(numbers))
                else:
                    calls = (delayed(function)(*job) for job in jobs(numbers))
                    finished = Parallel(self.n_jobs, return_as="generator")(calls)
                for result in finished:
                    results.append(result)
                    advance(1)
                return results

            def run(number: int) -> Any:
                result = function(*next(jobs(range(number, number + 1))))
                advance(1)
                return result

            return run_tasks(run, numbers, seconds=len(numbers) * X.size * _SECONDS_PER_VALUE)

    def _ask_out_of_bag(self, X: Any, urn: Urn) -> Array:
        width = vars(self).get("n_classes_", self.n_outputs_)
        sums, n_votes = np.zeros((urn.n_rows, width)), np.zeros(urn.n_rows)
        method = self._member_method("predict")
        members = zip(self._members, self.estimators_features_, self._seeds.tolist(), strict=True)
        for member, columns, seed in members:
            rows = np.flatnonzero(self._count_draws(urn, np.array([seed]))[0] == 0)
            if len(rows):
                answer = _ask(member, method, X[rows], columns, {})
                sums[rows] += self._as_table(member, method, answer)
                n_votes[rows] += 1
        return average_votes(sums, n_votes)

    def _as_table(self, member: Any, method: str, answer: Array) -> Array:
        """Return a member's answer in the form in which all are added."""
        return answer.reshape(len(answer), -1)

    def _answers(self, caller: str, X: Any, params: dict[str, Any]) -> Iterator[Array]:
        """Yield each member's answer to one of our methods, holding only a few at a time."""
        members, method = self.estimators_, self._member_method(caller)
        params, X = self._route(caller, method, params), self._read_table(X, reset=False)

        def jobs(numbers: range) -> Iterator[tuple[Any, ...]]:
            return ((members[n], method, X, self.estimators_features_[n], params) for n in numbers)

        for block in blocks(len(members), _ANSWERS_HELD // X.shape[0]):
            answers = self._map(_ask, jobs, range(block.start, block.stop), X, is_fit=False)
            for member, answer in zip(members[block], answers, strict=True):
                yield self._as_table(member, method, answer)

    def _mean_answer(self, caller: str, X: Any, params: dict[str, Any]) -> Array:
        if self._holds_forest() and not self._route(caller, self._member_method(caller), params):
            return self._mean_values(X)
        return sum(self._answers(caller, X, params), np.zeros(())) / len(self)

    def _restore(self) -> None:
        if "_members" not in vars(self):
            super()._restore()
        is_sound = len(self.estimators_features_) >= len(vars(self).get("_members", self._seeds))
        self._check_loaded(is_sound, "its columns do not match its members")


def _runs_on_threads(estimator: Any) -> bool:
    return isinstance(estimator, Estimator) and type(estimator).__module__.startswith("briskit.")


def _takes_weights(estimator: Any) -> bool:
    if get_config()["enable_metadata_routing"]:
        return bool(get_routing_for_object(estimator).consumes("fit", ["sample_weight"]))
    return has_fit_parameter(estimator, "sample_weight")


def _take_columns(X: Any, columns: Array) -> Any:
    return X if np.array_equal(columns, np.arange(X.shape[1])) else X[:, columns]


def _fit_member(
    data: tuple[Any, Array, dict[str, Any]],
    member: Any,
    rows: Array,
    columns: Array,
    by_weight: bool,
) -> Any:
    """Tell the member its rows by their counts if it takes weights, and else by repeating them."""
    X, y, params = data
    if by_weight:
        params = params | {"sample_weight": np.bincount(rows, minlength=len(y)).astype(float)}
    else:
        is_per_row = {name: np.shape(value)[:1] == (len(y),) for name, value in params.items()}
        params = {n: _safe_indexing(v, rows) if is_per_row[n] else v for n, v in params.items()}
        X, y = X[rows], y[rows]
    member.fit(_take_columns(X, columns), y, **params)
    return member


def _ask(member: Any, method: str, X: Any, columns: Array, params: dict[str, Any]) -> Array:
    return np.asarray(getattr(member, method)(_take_columns(X, columns), **params))
