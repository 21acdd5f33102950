"""Dictionary learning."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state

from briskit._contract.inputs import Accept, check_features, check_matrix
from briskit._contract.params import (
    ARRAY,
    BOOLEAN,
    CALLABLE,
    NONE,
    VERBOSE,
    Rule,
    integer,
    one_of,
    real,
)
from briskit._contract.randomness import RANDOM_STATE
from briskit._engines.coding.dictionary import improve, singular_start
from briskit._runtime.arrays import Array
from briskit._runtime.progress import progress_bar
from briskit.decomposition._sparse_coder import _Coder, check_width

_ITERATIONS_PER_CALLBACK = 5


class DictionaryLearning(_Coder):
    """Find atoms, of which each signal is a combination of a few.

    The fit lowers ``|X - code @ components_|^2 / 2 + alpha * sum(abs(code))``, among atoms of
    length at most 1.

    Parameters
    ----------
    n_components : int, default=None
        The number of atoms. None is the number of columns.
    alpha : float, default=1
        The penalty on the codes.
    max_iter : int, default=1000
        The most updates of the codes and the atoms.
    tol : float, default=1e-8
        Stop once an update lowers the cost by no more than this share.
    fit_algorithm : {"lars", "cd"}, default="lars"
        The fit finds codes as "lasso_lars" or as "lasso_cd" does.
    transform_algorithm : {"omp", "lars", "lasso_lars", "lasso_cd", "threshold"}, default="omp"
        Orthogonal matching pursuit, least-angle regression, the Lasso, or the products with the
        atoms shrunk towards 0. Both Lassos are solved exactly, by following the path.
    transform_n_nonzero_coefs : int, default=None
        The most atoms in a code, for "omp" and "lars". None is a tenth of the columns.
    transform_alpha : float, default=None
        The Lasso's penalty on the sum of a code's sizes, or the threshold. None is ``alpha``.
    n_jobs : int, default=None
        The most threads. None is all that are allowed.
    code_init : array-like of shape (n_samples, n_components), default=None
        The codes to return if ``max_iter`` is 0. Otherwise codes are exact, and need no start.
    dict_init : array-like of shape (n_components, n_features), default=None
        The first atoms. None takes them from the SVD of X.
    callback : callable, default=None
        Is given, at every fifth update, a dict of ``X``, ``code``, ``dictionary``, ``errors``,
        ``current_cost`` and the update's number ``ii``.
    verbose : int, default=False
        Show a progress bar.
    split_sign : bool, default=False
        Return the positive parts of the coefficients, and then the negative parts.
    random_state : int, RandomState or None, default=None
        The seed with which atoms that no code uses are drawn afresh from the signals.
    positive_code : bool, default=False
        Keep coefficients at 0 or above. "omp" and "lars" cannot.
    positive_dict : bool, default=False
        Keep the atoms at 0 or above.
    transform_max_iter : int, default=1000
        The most steps on the path of "lasso_lars". "lasso_cd" needs no limit.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The atoms.
    error_ : list of float
        The cost after each update.
    n_iter_ : int
        The number of updates.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.decomposition import DictionaryLearning
    >>> DictionaryLearning(1, alpha=0.1).fit([[3, 4], [6, 8]]).components_
    array([[0.6, 0.8]])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **_Coder._rules,
        "n_components": integer(1) | NONE,
        "alpha": real(0, ends="[)"),
        "max_iter": integer(0),
        "tol": real(0, ends="[)"),
        "fit_algorithm": one_of("lars", "cd"),
        "code_init": ARRAY | NONE,
        "dict_init": ARRAY | NONE,
        "callback": CALLABLE | NONE,
        "verbose": VERBOSE,
        "random_state": RANDOM_STATE,
        "positive_dict": BOOLEAN,
    }

    def __init__(
        self,
        n_components: int | None = None,
        *,
        alpha: float = 1,
        max_iter: int = 1000,
        tol: float = 1e-8,
        fit_algorithm: str = "lars",
        transform_algorithm: str = "omp",
        transform_n_nonzero_coefs: int | None = None,
        transform_alpha: float | None = None,
        n_jobs: int | None = None,
        code_init: Any = None,
        dict_init: Any = None,
        callback: Any = None,
        verbose: int = False,
        split_sign: bool = False,
        random_state: Any = None,
        positive_code: bool = False,
        positive_dict: bool = False,
        transform_max_iter: int = 1000,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol
        self.fit_algorithm = fit_algorithm
        self.transform_algorithm = transform_algorithm
        self.transform_n_nonzero_coefs = transform_n_nonzero_coefs
        self.transform_alpha = transform_alpha
        self.n_jobs = n_jobs
        self.code_init = code_init
        self.dict_init = dict_init
        self.callback = callback
        self.verbose = verbose
        self.split_sign = split_sign
        self.random_state = random_state
        self.positive_code = positive_code
        self.positive_dict = positive_dict
        self.transform_max_iter = transform_max_iter

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the atoms of the rows of X, ignoring y."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit to X, ignoring y, and return the fit's own Lasso codes."""
        return self._split(self._fit(X))

    def transform(self, X: Any) -> Array:
        """Return the code of each row of X."""
        return self._transform(X, self.alpha)

    def _atoms(self) -> Array:
        self._check_fitted()
        return check_matrix(self.components_, Accept(), "components_")

    def _fit(self, X: Any) -> Array:
        self._check_parameters()
        X = check_features(self, X, Accept(), reset=True)
        dtype, X = X.dtype, np.ascontiguousarray(X, np.float64)
        coding = self._penalised(f"lasso_{self.fit_algorithm}", self.alpha)
        generator = check_random_state(self.random_state)
        costs: list[float] = []
        with (
            self._working(),
            progress_bar(self.max_iter, "updates", show=self.verbose > 0) as advance,
        ):
            codes, atoms = self._start(X)
            updates = improve(X, atoms, coding, generator, positive=self.positive_dict)
            for step in range(self.max_iter):
                codes, cost = next(updates)
                costs.append(cost)
                advance(1)
                if step and costs[-2] - cost <= self.tol * cost:
                    break
                if self.callback is not None and step % _ITERATIONS_PER_CALLBACK == 0:
                    arrays = {"X": X, "code": codes, "dictionary": atoms}
                    self.callback({**arrays, "errors": costs, "current_cost": cost, "ii": step})
        self.components_, self.error_, self.n_iter_ = atoms.astype(dtype), costs, len(costs)
        self._n_atoms = len(atoms)
        return codes.astype(dtype, copy=False)

    def _start(self, X: Array) -> tuple[Array, Array]:
        """Return the first codes and atoms, cut or filled with zeros to the number wanted."""
        count = int(self.n_components or X.shape[1])
        if self.dict_init is None:
            codes, atoms = singular_start(X, count)
        else:
            atoms = check_matrix(self.dict_init, Accept(), "dict_init")
            check_width(atoms, X, "dict_init")
            codes = np.zeros((len(X), len(atoms)))
        if self.code_init is not None:
            codes = check_matrix(self.code_init, Accept(), "code_init")
            if len(codes) != len(X):
                raise ValueError(f"code_init has {len(codes)} rows, and X has {len(X)}.")
        return _with_rows(codes.T, count).T, _with_rows(atoms, count)

    def _restore(self) -> None:
        is_whole = self.components_.shape == (self._n_atoms, self.n_features_in_)
        self._check_loaded(is_whole, "it lacks some atoms")


def _with_rows(matrix: Array, count: int) -> Array:
    resized = np.zeros((count, matrix.shape[1]))
    resized[: len(matrix)] = matrix[:count]
    return resized
