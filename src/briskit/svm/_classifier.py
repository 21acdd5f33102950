"""Support vector classification, one class against another."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from briskit._contract import single_labels
from briskit._contract.class_weights import CLASS_WEIGHT, class_weights
from briskit._contract.params import BOOLEAN, Rule, one_of
from briskit._contract.randomness import RANDOM_STATE, draw_seed
from briskit._contract.scoring import Classifier
from briskit._contract.single_labels import (
    encode_single_labels,
    require_two_classes,
)
from briskit._engines.svm.expansion import tally
from briskit._engines.svm.machines import Machine, Stop, Task, fit_classifiers
from briskit._engines.svm.platt import couple
from briskit._engines.svm.solver import Settings
from briskit._runtime.arrays import Array
from briskit.svm._base import _KernelMachine
from briskit.svm._training import Training


def _has_probabilities(model: "SVC") -> bool:
    if isinstance(model.probability, str) or not model.probability:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class SVC(Classifier, _KernelMachine):
    """Separate each pair of classes by the widest margin, in a kernel's terms, and let them vote.

    Parameters
    ----------
    C : float, default=1.0
        The price of a row inside the margin.
    kernel : str or callable, default="rbf"
        "linear" is ``x.y``, "poly" ``(gamma x.y + coef0) ** degree``, "sigmoid"
        ``tanh(gamma x.y + coef0)``, "rbf" ``exp(-gamma |x - y|**2)``, and "laplacian"
        ``exp(-gamma sum(abs(x - y)))``. With "precomputed", X holds kernel values. A function takes
        two sets of rows and returns the matrix of their kernel values.
    degree : int, default=3
        The power of the "poly" kernel.
    gamma : {"scale", "auto"} or float, default="scale"
        The kernel's factor. "scale" is ``1 / (n_features * X.var())``, "auto" ``1 / n_features``.
    coef0 : float, default=0.0
        The constant of the "poly" and "sigmoid" kernels.
    shrinking : bool, default=True
        Set rows aside while they are far from mattering. The optimum is the same.
    probability : bool, default="deprecated"
        Fit Platt's sigmoids, by five-fold cross-validation, for ``predict_proba``. scikit-learn is
        retiring this option; here it stays, and the default means False.
    tol : float, default=1e-3
        The largest violation of the optimality conditions.
    cache_size : float, default=200
        The most megabytes of kernel values to keep.
    class_weight : dict or "balanced", default=None
        Multiplies ``C`` for each class. "balanced" weighs a class by the inverse of its row count.
    verbose : bool, default=False
        Show a progress bar.
    max_iter : int, default=-1
        The most steps for each pair. With -1 the solver gives up, and warns, after 20 million steps
        and 500 more for each row.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        Whether ``decision_function`` has a column for each class or for each pair.
    break_ties : bool, default=False
        Settle a tied vote by the margins, instead of for the lowest class.
    random_state : int or RandomState, default=None
        Seeds the folds of ``probability``.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    class_weight_ : ndarray of shape (n_classes,)
        Each class's factor on ``C``.
    support_ : ndarray of shape (n_SV,)
        The positions of the support vectors among the training rows, class by class.
    support_vectors_ : {ndarray, sparse matrix} of shape (n_SV, n_features)
        Those rows; empty for a precomputed or callable kernel.
    n_support_ : ndarray of shape (n_classes,)
        Their number in each class.
    dual_coef_ : {ndarray, sparse matrix} of shape (n_classes - 1, n_SV)
        Each support vector's coefficient against each other class in turn.
    coef_ : {ndarray, sparse matrix} of shape (n_pairs, n_features)
        The weights of the columns, for a linear kernel.
    intercept_ : ndarray of shape (n_pairs,)
        The constant terms.
    probA_, probB_ : ndarray of shape (n_pairs,)
        The slopes and offsets of the sigmoids; empty without ``probability``.
    fit_status_ : int
        0 if the solver converged, and else 1.
    n_iter_ : ndarray of shape (n_pairs,)
        The number of steps taken.
    shape_fit_ : tuple
        The shape of the training X.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.svm import SVC
    >>> model = SVC(kernel="laplacian", C=10).fit([[0], [1], [4], [5], [8], [9]], list("aabbaa"))
    >>> model.predict([[0.5], [4.5]]).tolist()
    ['a', 'b']
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **_KernelMachine._rules,
        "probability": BOOLEAN | one_of("deprecated"),
        "class_weight": CLASS_WEIGHT,
        "decision_function_shape": one_of("ovr", "ovo"),
        "break_ties": BOOLEAN,
        "random_state": RANDOM_STATE,
    }
    classes_: Array
    # scikit-learn's SVC has these constants in place of its siblings' parameters.
    nu = epsilon = 0.0

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = "deprecated",
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state

    def predict(self, X: Any) -> Array:
        """Return the class that wins most pairs.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features)
            The rows, or with "precomputed" their kernel values with the training rows.

        Returns
        -------
        ndarray of shape (n_queries,)
            The classes.
        """
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'.")
        winners = self._decide(X, self._elect)
        return self.classes_.take(winners)

    def decision_function(self, X: Any) -> Array:
        """Return the margins of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features)
            The rows, or with "precomputed" their kernel values with the training rows.

        Returns
        -------
        ndarray of shape (n_queries,), (n_queries, n_classes) or (n_queries, n_pairs)
            For two classes, the margin of the second. For more, "ovo" gives the margin of each
            pair's first class, and "ovr" each class's wins plus a fraction for its margins.
        """
        self._check_fitted()
        if len(self.classes_) == 2:
            return self._decide(X).ravel()
        return self._decide(X, self._score if self.decision_function_shape == "ovr" else None)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """Return each class's probability, whose largest may differ from the vote of ``predict``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features)
            The rows, or with "precomputed" their kernel values with the training rows.

        Returns
        -------
        ndarray of shape (n_queries, n_classes)
            The probabilities, in the order of ``classes_``.
        """
        self._check_fitted()
        if not len(self.probA_):
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        n_classes = len(self.classes_)
        slopes = -self.probA_ if n_classes == 2 else self.probA_
        return self._decide(X, lambda values: couple(values, slopes, self.probB_, n_classes))

    predict_log_proba = available_if(_has_probabilities)(single_labels.predict_log_proba)

    def _score(self, decisions: Array, breaks_ties: bool = True) -> Array:
        scores = np.empty((len(decisions), len(self._n_support)))
        tally(decisions, breaks_ties, scores)
        return scores

    def _elect(self, decisions: Array) -> Array:
        if decisions.shape[1] == 1:
            return (decisions >= 0).view(np.int8).ravel()
        return self._score(decisions, bool(self.break_ties)).argmax(axis=1)

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Training:
        training = Training(self, X, sample_weight)
        classes, labels = encode_single_labels(self, y, training.n_given, training.kept)
        require_two_classes(self, classes)
        training.attributes["classes_"], training.n_groups = classes, len(classes)
        training.labels, training.order = labels, np.argsort(labels, kind="stable")
        return training

    def _class_factors(self, training: Training) -> Array:
        classes = training.attributes["classes_"]
        return class_weights(self.class_weight, classes, training.labels, None)

    def _row_weights(self, training: Training) -> Array:
        if self.class_weight is None:
            return training.weights
        return training.weights * self._class_factors(training)[training.labels]

    def _path_key(self, training: Training) -> Hashable:
        return super()._path_key(training), self._class_factors(training).tobytes()

    def _stop(self, settings: Settings) -> Stop:
        calibrates = not isinstance(self.probability, str) and self.probability
        return Stop(float(self.C), settings, draw_seed(self.random_state) if calibrates else None)

    def _solve(self, training: Training, task: Task, path: list[Stop]) -> Iterable[Machine]:
        return fit_classifiers(task, np.bincount(training.labels), path)

    def _adopt(self, training: Training, machine: Machine) -> None:
        super()._adopt(training, machine)
        self.class_weight_, self.n_iter_ = self._class_factors(training), machine.n_steps
        self.probA_, self.probB_ = machine.sigmoids

    def _check_arrays(self) -> None:
        super()._check_arrays()
        is_sound = self.probA_.shape == self.probB_.shape in ((0,), self.intercept_.shape)
        self._check_loaded(is_sound, "its sigmoids do not match its classes")
