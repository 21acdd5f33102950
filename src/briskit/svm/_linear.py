"""Linear support vector classification."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

from briskit._contract.class_weights import CLASS_WEIGHT, class_weights
from briskit._contract.linear import LinearClassifier, SparseCoefficients, naming_bad_values
from briskit._contract.params import (
    BOOLEAN,
    VERBOSE,
    InvalidParameterError,
    Rule,
    integer,
    one_of,
    real,
)
from briskit._contract.randomness import RANDOM_STATE, draw_seed
from briskit._contract.sharing import group_alike
from briskit._engines.linear import margins
from briskit._engines.linear.objective import Stopping
from briskit._runtime.arrays import Array
from briskit._runtime.progress import progress_bar

_KINDS = {
    ("l2", "squared_hinge"): margins.L2_SQUARED_HINGE,
    ("l1", "squared_hinge"): margins.L1_SQUARED_HINGE,
    ("l2", "hinge"): margins.L2_HINGE,
}


class LinearSVC(LinearClassifier, SparseCoefficients):
    """Separate the classes by hyperplanes of widest margin.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        Half the sum of the coefficients' squares, or the sum of their sizes, which zeroes some.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        The price of a row's shortfall of margin. "hinge" needs the "l2" penalty.
    dual : "auto" or bool, default="auto"
        Has no effect: the route is chosen from the data, and the optimum is the same.
    tol : float, default=1e-4
        How nearly the optimality conditions must hold.
    C : float, default=1.0
        The weight of the summed loss, beside the penalty.
    multi_class : {"ovr", "crammer_singer"}, default="ovr"
        Fit each class against the rest, or all at once under the largest hinge against any other
        class. The latter overrules ``penalty`` and ``loss``.
    fit_intercept : bool, default=True
        Add a column of the value ``intercept_scaling``.
    intercept_scaling : float, default=1
        That column's coefficient is penalised like any other, so a larger value frees it.
    class_weight : dict or "balanced", default=None
        Multiplies ``C`` for each class. With three or more under "ovr", a factor holds only where
        its class stands against the rest.
    verbose : int, default=0
        Show a progress bar.
    random_state : int or RandomState, default=None
        Seeds the order of rows in coordinate ascent, which moves the result only within ``tol``.
    max_iter : int, default=1000
        The most iterations, or passes over all the rows, of each solver.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The weights of the columns.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The constant terms, or 0.0 without ``fit_intercept``.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    n_iter_ : int
        The most iterations that any class took.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.svm import LinearSVC
    >>> LinearSVC().fit([[-2], [-1], [1], [2]], list("aabb")).predict([[-0.5], [3]]).tolist()
    ['a', 'b']
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "penalty": one_of("l1", "l2"),
        "loss": one_of("hinge", "squared_hinge"),
        "dual": BOOLEAN | one_of("auto"),
        "multi_class": one_of("ovr", "crammer_singer"),
        "fit_intercept": BOOLEAN,
        "class_weight": CLASS_WEIGHT,
        "verbose": VERBOSE,
        "random_state": RANDOM_STATE,
        "max_iter": integer(0),
        **dict.fromkeys(("tol", "C", "intercept_scaling"), real(0, ends="()")),
    }

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the coefficients for the rows X, their labels y and any sample_weight."""
        self._check_parameters()
        self._fit_path([self], X, y, sample_weight)
        return self

    @classmethod
    def __briskit_fit_candidates__(
        cls, candidates: Sequence[Self], X: Any, y: Any, sample_weight: Any = None
    ) -> Iterator[int]:
        """Walk up ``C``, starting each fit where the last ended."""
        for candidate in candidates:
            candidate._check_parameters()
        for group in group_alike(candidates, ("C", "dual")):
            group.sort(key=lambda position: candidates[position].C)
            candidates[group[0]]._fit_path([candidates[at] for at in group], X, y, sample_weight)
            yield from group

    def _fit_path(self, path: list[Self], X: Any, y: Any, sample_weight: Any) -> None:
        """Fit models that differ from this one only by a rising ``C``."""
        task = self._read_task(X, y, sample_weight)
        total = self.max_iter * len(path) * (1 if self._is_one_problem() else len(self.classes_))
        with (
            naming_bad_values(X),
            progress_bar(total, "LinearSVC", show=self.verbose > 0) as advance,
        ):
            stopping = Stopping(self.tol, self.max_iter, advance)
            solutions = margins.fit_margins(task, [(float(model.C), stopping) for model in path])
        for model, solution in zip(path, solutions, strict=True):
            model._copy_columns(self)
            model.classes_, model.coef_, model.n_iter_ = (
                self.classes_,
                solution.coef,
                solution.n_iter,
            )
            model.intercept_ = solution.intercept if self.fit_intercept else 0.0
            if not solution.converged:
                model._warn_unconverged(self.max_iter)

    def _read_task(self, X: Any, y: Any, sample_weight: Any) -> margins.Task:
        kind = (
            _KINDS.get((self.penalty, self.loss))
            if self.multi_class == "ovr"
            else margins.CRAMMER_SINGER
        )
        if kind is None:
            raise InvalidParameterError(
                "Unsupported set of arguments: penalty='l1' cannot go with loss='hinge'. Use "
                "loss='squared_hinge'."
            )
        rows, labels, weights = self._read_labelled(X, y, sample_weight)
        own_weight = None if self._is_one_problem() else self.class_weight
        factors = class_weights(own_weight, self.classes_, labels, weights)
        constant = float(self.intercept_scaling) if self.fit_intercept else 0.0
        # Any order of rows does, so an unseeded fit may as well be repeatable.
        seed = 0 if self.random_state is None else draw_seed(self.random_state)
        return margins.Task(rows, labels, weights, factors, kind, constant, seed)

    def _is_one_problem(self) -> bool:
        return len(self.classes_) == 2 or self.multi_class != "ovr"

    def _weigh_classes(self, labels: Array, weights: Array | None) -> Array | None:
        return super()._weigh_classes(labels, weights) if self._is_one_problem() else weights
