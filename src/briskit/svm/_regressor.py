"""Support vector regression."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import column_or_1d

from briskit._contract.params import Rule, real
from briskit._contract.scoring import Regressor
from briskit._contract.targets import check_numeric_targets
from briskit._engines.svm.machines import Machine, Stop, Task, fit_regressors
from briskit._engines.svm.solver import Settings
from briskit._runtime.arrays import Array
from briskit.svm._base import _KernelMachine
from briskit.svm._training import Training


class SVR(Regressor, _KernelMachine):
    """Fit the flattest function, in a kernel's terms, that stays near the targets.

    Parameters
    ----------
    kernel : str or callable, default="rbf"
        Any kernel of :class:`SVC`.
    degree : int, default=3
        The power of the "poly" kernel.
    gamma : {"scale", "auto"} or float, default="scale"
        The kernel's factor. "scale" is ``1 / (n_features * X.var())``, "auto" ``1 / n_features``.
    coef0 : float, default=0.0
        The constant of the "poly" and "sigmoid" kernels.
    tol : float, default=1e-3
        The largest violation of the optimality conditions, in the target's units. If the targets
        span less than 1, it is a share of their range.
    C : float, default=1.0
        The price of each unit of error beyond ``epsilon``.
    epsilon : float, default=0.1
        Errors up to this size cost nothing.
    shrinking : bool, default=True
        Set rows aside while they are far from mattering. The optimum is the same.
    cache_size : float, default=200
        The most megabytes of kernel values to keep.
    verbose : bool, default=False
        Show a progress bar.
    max_iter : int, default=-1
        The most steps to take. With -1 the solver gives up, and warns, after 20 million steps and
        500 more for each row.

    Attributes
    ----------
    support_ : ndarray of shape (n_SV,)
        The positions of the support vectors among the training rows.
    support_vectors_ : {ndarray, sparse matrix} of shape (n_SV, n_features)
        Those rows; empty for a precomputed or callable kernel.
    n_support_ : ndarray of shape (1,)
        Their number.
    dual_coef_ : {ndarray, sparse matrix} of shape (1, n_SV)
        Their coefficients.
    coef_ : {ndarray, sparse matrix} of shape (1, n_features)
        The weights of the columns, for a linear kernel.
    intercept_ : ndarray of shape (1,)
        The constant term.
    fit_status_ : int
        0 if the solver converged, and else 1.
    n_iter_ : int
        The number of steps taken.
    shape_fit_ : tuple
        The shape of the training X.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.svm import SVR
    >>> model = SVR(kernel="linear", C=10, epsilon=0).fit([[0], [1], [2], [3]], [1, 3, 5, 7])
    >>> model.predict([[10]]).round(2).tolist()
    [21.0]
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**_KernelMachine._rules, "epsilon": real(0, ends="[)")}
    # scikit-learn's SVR has these constants in place of its siblings' parameters.
    nu, probability, class_weight, random_state = 0.0, False, None, None

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: int = False,
        max_iter: int = -1,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter

    def predict(self, X: Any) -> Array:
        """Return the fitted function's value on each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features)
            The rows, or with "precomputed" their kernel values with the training rows.

        Returns
        -------
        ndarray of shape (n_queries,)
            The predictions.
        """
        return self._decide(X).ravel()

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Training:
        training = Training(self, X, sample_weight)
        targets = check_numeric_targets(self, y, training.n_given)
        targets = column_or_1d(targets, warn=True) if targets.ndim > 1 else targets
        training.targets = training.keep(targets.astype(np.float64))
        return training

    def _stop(self, settings: Settings) -> Stop:
        return super()._stop(settings._replace(epsilon=float(self.epsilon)))

    def _place_on_path(self) -> tuple[float, ...]:
        return self.C, -self.epsilon

    def _solve(self, training: Training, task: Task, path: list[Stop]) -> Iterable[Machine]:
        return fit_regressors(task, training.targets, path)

    def _adopt(self, training: Training, machine: Machine) -> None:
        super()._adopt(training, machine)
        self.n_iter_ = int(machine.n_steps[0])
