"""What SVC and SVR share: kernels, the fit of many candidates at once, and the support vectors."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from briskit._contract.estimator import Estimator
from briskit._contract.inputs import Accept, check_features, sparse_output
from briskit._contract.notices import warn
from briskit._contract.params import BOOLEAN, CALLABLE, VERBOSE, Rule, integer, one_of, real
from briskit._engines.svm.expansion import Expansion, Finish, LinearExpansion, pair_table
from briskit._engines.svm.machines import Machine, Stop, Task
from briskit._engines.svm.shared_answers import SharedAnswers
from briskit._engines.svm.solver import PROGRESS_STEPS, Settings
from briskit._engines.svm.space import Kernel, Space, middle_row
from briskit._runtime.arrays import Array
from briskit._runtime.progress import progress_bar
from briskit._runtime.threads import blocks, run_tasks
from briskit.svm._training import Training, call_kernel, check_table_width

_ROWS, _TABLE = Accept(sparse=("csr",)), Accept()


class _KernelMachine(Estimator):
    """A model whose output is a weighted sum of kernel values with some training rows."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        "kernel": one_of("linear", "poly", "rbf", "laplacian", "sigmoid", "precomputed") | CALLABLE,
        "degree": integer(0),
        "gamma": one_of("scale", "auto") | real(0, ends="[)"),
        "coef0": real(ends="()"),
        "tol": real(0, ends="()"),
        "C": real(0, ends="(]"),
        "shrinking": BOOLEAN,
        "cache_size": real(0, ends="()"),
        "verbose": VERBOSE,
        "max_iter": integer(-1),
    }
    _derived = ("_expansions", "_shared_answers")
    _shared_answers: tuple[SharedAnswers, int] | None = None
    support_: Array
    intercept_: Array
    _n_support: Array
    _kernel: tuple[Any, ...]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the support vectors and their coefficients.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows, or with "precomputed" the kernel values between them.
        y : array-like of shape (n_samples,)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Multiplies ``C`` for each row. A row of weight 0 is left out.

        Returns
        -------
        self
            The fitted estimator.
        """
        for _ in self.__briskit_fit_candidates__([self], X, y, sample_weight=sample_weight):
            pass
        return self

    @classmethod
    def __briskit_fit_candidates__(
        cls, candidates: Sequence[Self], X: Any, y: Any, sample_weight: Any = None
    ) -> Iterator[int]:
        """Prepare the rows once for each kind of kernel, and walk up ``C`` for each kernel."""
        for candidate in candidates:
            candidate._check_parameters()
        for kind in _group(range(len(candidates)), lambda at: _identify(candidates[at].kernel)):
            first = candidates[kind[0]]
            training = first._read(X, y, sample_weight)
            paths = _group(kind, lambda at: candidates[at]._path_key(training))  # noqa: B023
            for wave in blocks(len(paths), training.paths_at_once(len(paths))):
                for path in paths[wave]:
                    path.sort(key=lambda at: candidates[at]._place_on_path())
                models = [[candidates[at] for at in path] for path in paths[wave]]
                cls._fit_paths(models, training, len(paths))
                del models  # so that the search can free each candidate once it is scored
                yield from chain(*paths[wave])

    @property
    def n_support_(self) -> Array:
        """The number of support vectors of each class, or in all for a regressor."""
        return self._n_support

    @property
    def coef_(self) -> Any:
        """The read-only weights of the columns, for each output of a linear kernel."""
        if self._kernel[0] != "linear" or self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        rows, weights = self.support_vectors_, self._dense_dual_coef()
        counts, n_outputs = self._n_support, len(self.intercept_)
        table = pair_table(len(counts))[np.repeat(np.arange(len(counts)), counts)]
        starts = np.arange(0, weights.size + 1, len(weights))
        by_output = sparse.csc_array(
            (weights.T.ravel(), table.ravel(), starts), (n_outputs, len(self.support_))
        )
        if sparse.issparse(rows):
            coef = sparse_output(by_output @ rows)
            coef.data.flags.writeable = False
        else:
            # The weights sum to zero, so a shift changes nothing but saves digits.
            coef = by_output @ (rows - middle_row(rows) if len(rows) else rows)
            coef.flags.writeable = False
        return coef

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Training:
        raise NotImplementedError

    def _solve(self, training: Training, task: Task, path: list[Stop]) -> Iterable[Machine]:
        raise NotImplementedError

    def _row_weights(self, training: Training) -> Array:
        return training.weights

    def _stop(self, settings: Settings) -> Stop:
        return Stop(float(self.C), settings)

    def _place_on_path(self) -> tuple[float, ...]:
        return (self.C,)

    def _path_key(self, training: Training) -> Hashable:
        """Return a key that candidates share if one cache of kernel rows serves them."""
        return self._function(training), self.cache_size

    def _function(self, training: Training) -> Kernel:
        """Return the kernel, with the parameters that it does not use set to 0."""
        name = training.kernel_name
        if name in ("linear", "precomputed"):
            return Kernel(name, 0.0, 0.0, 0)
        coef0 = float(self.coef0) if name in ("poly", "sigmoid") else 0.0
        return Kernel(name, training.gamma(self.gamma), coef0, int(self.degree) * (name == "poly"))

    @classmethod
    def _fit_paths(cls, paths: list[list[Self]], training: Training, n_kernels: int) -> None:
        """Fit some paths side by side, out of ``n_kernels`` in all."""
        is_shown = any(path[0].verbose for path in paths)
        total = PROGRESS_STEPS * training.n_problems * sum(map(len, paths))
        with progress_bar(total, cls.__name__, show=is_shown) as advance:
            report = advance if is_shown else None
            jobs = [path[0]._plan(path, training, n_kernels, report) for path in paths]
            results = run_tasks(lambda job: list(job()), jobs, seconds=math.inf)
        for path, machines in zip(paths, results, strict=True):
            function = path[0]._function(training)
            for model, machine in zip(path, machines, strict=True):
                model._adopt(training, machine)
            if len(path) > 1 and function.name not in ("linear", "precomputed"):
                labels = training.labels[training.order]
                shared = SharedAnswers(training.space, function, training.order, labels, machines)
                for number, model in enumerate(path):
                    model._shared_answers = shared, number

    def _plan(
        self,
        path: list[Self],
        training: Training,
        n_kernels: int,
        report: Callable[[int], None] | None,
    ) -> Callable[[], Iterable[Machine]]:
        weights, cache_values = self._row_weights(training), int(self.cache_size * 2**17)
        task = training.task(self._function(training), weights, cache_values, n_kernels)
        stops = [
            each._stop(Settings(float(each.tol), int(each.max_iter), bool(each.shrinking), report))
            for each in path
        ]
        return partial(self._solve, training, task, stops)

    def _adopt(self, training: Training, machine: Machine) -> None:
        """Set the fitted attributes."""
        for name in ("n_features_in_", "feature_names_in_", "_callable_rows", "_shared_answers"):
            self.__dict__.pop(name, None)
        self.__dict__.update(training.attributes)
        self._expansions: list[Expansion | LinearExpansion] = []  # one, built on first use
        function = self._function(training)
        self._kernel, self._gamma = tuple(function), function.gamma
        places = np.flatnonzero(machine.coefficients.any(axis=0))
        ids, weights = training.order[places], machine.coefficients[:, places]
        self.support_ = training.original_ids(ids).astype(np.int32)
        self._n_support = np.bincount(training.labels[ids], None, training.n_groups).astype(
            np.int32
        )
        self.support_vectors_ = training.support_vectors(ids)
        intercepts = machine.intercepts
        if function.name == "linear" and (centre := training.centre) is not None:
            self.dual_coef_, self.intercept_ = weights, intercepts
            intercepts = intercepts - self.coef_ @ centre
        if training.n_groups == 2:  # the second class is the positive one
            weights, intercepts = -weights, -intercepts
        is_sparse = type(self.support_vectors_) is not np.ndarray
        self.dual_coef_ = sparse_output(weights) if is_sparse else np.ascontiguousarray(weights)
        self.intercept_ = intercepts
        self.fit_status_ = int(not machine.has_converged.all())
        if self.fit_status_:
            self._warn_unfinished(int(machine.n_steps.max()))

    def _warn_unfinished(self, n_steps: int) -> None:
        cause = f"max_iter={self.max_iter}" if n_steps == self.max_iter else f"{n_steps:,} steps"
        warn(
            f"Solver terminated early ({cause}): {type(self).__name__} has not converged. The "
            "usual cause is columns on very different scales, so put a StandardScaler before it. "
            "Otherwise lower C, or set a higher max_iter.",
            ConvergenceWarning,
        )

    def _dense_dual_coef(self) -> Array:
        weights: Any = self.dual_coef_
        return weights.toarray() if sparse.issparse(weights) else weights

    def _build_expansion(self) -> Expansion | LinearExpansion:
        self._check_arrays()
        function, ids = Kernel(*self._kernel), np.arange(len(self.support_))
        if function.name == "linear":
            return LinearExpansion(self.coef_, self.intercept_)
        rows = self.support_vectors_
        if function.name == "precomputed":
            rows, ids = np.empty((self.shape_fit_[0], 0)), self.support_
        counts = self._n_support.astype(np.int64)
        terms = ids, counts, self._dense_dual_coef(), self.intercept_
        return Expansion(Space(rows, function.name), function, *terms)

    def _decide(self, X: Any, finish: Finish | None = None) -> Array:
        """Return one column for each pair of classes, or what ``finish`` makes of those."""
        if "_expansions" not in vars(self):
            self._check_fitted()
        if self._kernel[0] != "precomputed":
            X = check_features(self, X, _ROWS, reset=False)
        else:
            if callable(self.kernel):
                X = call_kernel(self.kernel, X, self._callable_rows)
            else:
                X = check_features(self, X, _TABLE, reset=False)
            check_table_width(X, self.shape_fit_[0])
        shared, number = self._shared_answers or (None, 0)
        if shared and (values := shared.decide(X, number)) is not None:
            values = -values if len(self._n_support) == 2 else values
            return values if finish is None else finish(values)
        if not self._expansions:
            self._expansions.append(self._build_expansion())
        return self._expansions[0].decide(X, finish)

    def _restore(self) -> None:
        self._check_arrays()
        self._expansions = []

    def _check_arrays(self) -> None:
        counts, support, rows = self._n_support, self.support_, self.support_vectors_
        n_groups = len(getattr(self, "classes_", [0]))
        shape = (0, 0) if self._kernel[0] == "precomputed" else (len(support), self.n_features_in_)
        if sparse.issparse(rows):
            rows.check_format()
        is_sound = (
            counts.shape == (n_groups,)
            and counts.min() >= 0
            and support.shape == (counts.sum(),)
            and ((support >= 0) & (support < self.shape_fit_[0])).all()
            and rows.shape == shape
            and self.dual_coef_.shape == (max(1, n_groups - 1), len(support))
            and self.intercept_.shape == (max(1, n_groups * (n_groups - 1) // 2),)
        )
        self._check_loaded(is_sound, "its support vectors do not match its coefficients")


def _identify(kernel: Any) -> Hashable:
    return kernel if isinstance(kernel, str) else id(kernel)


def _group(positions: Sequence[int], key: Callable[[int], Hashable]) -> list[list[int]]:
    if len(positions) == 1:
        return [list(positions)]
    groups: dict[Hashable, list[int]] = {}
    for position in positions:
        groups.setdefault(key(position), []).append(position)
    return list(groups.values())
