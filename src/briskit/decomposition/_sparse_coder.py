"""Sparse codes over a given dictionary."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from briskit._contract.estimator import Estimator
from briskit._contract.inputs import Accept, check_features, check_matrix
from briskit._contract.params import ARRAY, BOOLEAN, N_JOBS, NONE, Rule, integer, one_of, real
from briskit._engines.coding.codes import Coding, encode
from briskit._engines.svd.matrix import combine
from briskit._runtime.arrays import Array
from briskit._runtime.threads import limit_threads


class _Coder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """A transformer from signals to their codes over some atoms."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        "transform_algorithm": one_of("omp", "lars", "lasso_lars", "lasso_cd", "threshold"),
        "transform_n_nonzero_coefs": integer(1) | NONE,
        "transform_alpha": real(0, ends="[)") | NONE,
        "split_sign": BOOLEAN,
        "n_jobs": N_JOBS,
        "positive_code": BOOLEAN,
        "transform_max_iter": integer(0),
    }
    transform_algorithm: str
    transform_n_nonzero_coefs: int | None
    transform_alpha: float | None
    split_sign: bool
    n_jobs: int | None
    positive_code: bool
    transform_max_iter: int

    def inverse_transform(self, X: Any) -> Array:
        """Return the signals whose codes are the rows of X."""
        atoms, codes = self._atoms(), check_matrix(X, Accept())
        if codes.shape[1] != self._n_features_out:
            raise ValueError(
                f"X has {codes.shape[1]} columns, and a code has {self._n_features_out}."
            )
        if self.split_sign:
            codes = codes[:, : len(atoms)] - codes[:, len(atoms) :]
        with limit_threads(self.n_jobs):
            return combine(codes, atoms, None)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self._atoms()) * (2 if self.split_sign else 1)

    def _atoms(self) -> Array:
        raise NotImplementedError

    def _transform(self, X: Any, usual_alpha: float) -> Array:
        self._check_parameters()
        atoms, is_fitted = self._atoms(), self.__sklearn_is_fitted__()
        X = (
            check_features(self, X, Accept(), reset=False)
            if is_fitted
            else check_matrix(X, Accept())
        )
        check_width(atoms, X, "dictionary")
        method = self.transform_algorithm
        if method not in ("omp", "lars"):
            alpha = usual_alpha if self.transform_alpha is None else self.transform_alpha
            coding = self._penalised(method, alpha)
        elif self.positive_code:
            raise ValueError(
                f"transform_algorithm={method!r} cannot keep to positive_code. Use 'lasso_lars'."
            )
        else:
            n_atoms = self.transform_n_nonzero_coefs or max(1, X.shape[1] // 10)
            coding = Coding(method, max_steps=n_atoms)
        with self._working():
            return self._split(encode(X, atoms, coding))

    def _split(self, codes: Array) -> Array:
        return np.hstack([codes, 0 - codes]).clip(0) if self.split_sign else codes

    def _penalised(self, method: str, alpha: float) -> Coding:
        max_steps = self.transform_max_iter if method == "lasso_lars" else np.inf
        return Coding(method.partition("_")[0], float(alpha), max_steps, self.positive_code)

    @contextmanager
    def _working(self) -> Iterator[None]:
        try:
            with limit_threads(self.n_jobs):
                yield
        except FloatingPointError:
            raise ValueError("X or the atoms are too large to square. Scale them down.") from None


def check_width(atoms: Array, X: Array, name: str) -> None:
    """Raise ValueError unless the atoms are as long as the signals."""
    if atoms.shape[1] != X.shape[1]:
        raise ValueError(
            f"The {name} has shape {atoms.shape}, but X has {X.shape[1]} features. "
            "Give one atom in each row."
        )


class SparseCoder(_Coder):
    """Write each signal as a combination of a few atoms of a given dictionary.

    Parameters
    ----------
    dictionary : array-like of shape (n_components, n_features)
        The atoms. Give them unit length, or the long ones are preferred.
    transform_algorithm : {"omp", "lars", "lasso_lars", "lasso_cd", "threshold"}, default="omp"
        Orthogonal matching pursuit, least-angle regression, the Lasso, or the products with the
        atoms shrunk towards 0. Both Lassos are solved exactly, by following the path.
    transform_n_nonzero_coefs : int, default=None
        The most atoms in a code, for "omp" and "lars". None is a tenth of the columns.
    transform_alpha : float, default=None
        The Lasso's penalty on the sum of a code's sizes, or the threshold. None is 1.
    split_sign : bool, default=False
        Return the positive parts of the coefficients, and then the negative parts.
    n_jobs : int, default=None
        The most threads. None is all that are allowed.
    positive_code : bool, default=False
        Keep coefficients at 0 or above. "omp" and "lars" cannot.
    transform_max_iter : int, default=1000
        The most steps on the path of "lasso_lars". "lasso_cd" needs no limit.

    Attributes
    ----------
    n_components_ : int
        The number of atoms.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.decomposition import SparseCoder
    >>> SparseCoder([[1, 0], [0, 1], [0.6, 0.8]]).transform([[3, 4], [0, -2]])
    array([[ 0.,  0.,  5.],
           [ 0., -2.,  0.]])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {"dictionary": ARRAY, **_Coder._rules}

    def __init__(
        self,
        dictionary: Any,
        *,
        transform_algorithm: str = "omp",
        transform_n_nonzero_coefs: int | None = None,
        transform_alpha: float | None = None,
        split_sign: bool = False,
        n_jobs: int | None = None,
        positive_code: bool = False,
        transform_max_iter: int = 1000,
    ) -> None:
        self.dictionary = dictionary
        self.transform_algorithm = transform_algorithm
        self.transform_n_nonzero_coefs = transform_n_nonzero_coefs
        self.transform_alpha = transform_alpha
        self.split_sign = split_sign
        self.n_jobs = n_jobs
        self.positive_code = positive_code
        self.transform_max_iter = transform_max_iter

    def fit(self, X: Any, y: Any = None) -> Self:
        """Record the columns of X, ignoring y. ``transform`` works without this."""
        self._check_parameters()
        atoms = self._atoms()
        check_width(atoms, check_features(self, X, Accept(), reset=True), "dictionary")
        self.n_components_ = len(atoms)
        return self

    def transform(self, X: Any, y: Any = None) -> Array:
        """Return the code of each row of X, ignoring y."""
        return self._transform(X, 1.0)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def _atoms(self) -> Array:
        return check_matrix(self.dictionary, Accept(), "dictionary")

    def _restore(self) -> None:
        is_whole = np.shape(self.dictionary) == (self.n_components_, self.n_features_in_)
        self._check_loaded(is_whole, "its dictionary is not the one that was fitted")
