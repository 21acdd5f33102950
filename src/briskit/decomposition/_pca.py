"""Principal component analysis."""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from briskit._contract.inputs import Accept
from briskit._contract.linear import naming_bad_values
from briskit._contract.params import BOOLEAN, NONE, Rule, integer, one_of, real
from briskit._contract.randomness import draw_seed
from briskit._contract.sharing import group_alike
from briskit._engines.svd.ascent import ascent_axes
from briskit._engines.svd.axes import Axes
from briskit._engines.svd.direct import gram_axes, lapack_axes
from briskit._engines.svd.evidence import log_evidence
from briskit._engines.svd.lanczos import lanczos_axes
from briskit._engines.svd.matrix import Table, combine
from briskit._engines.svd.planner import choose_solver, power_iterations
from briskit._engines.svd.randomized import randomized_axes
from briskit._engines.svd.remainder import find_varying, left_over
from briskit._runtime.arrays import Array
from briskit.decomposition._gaussian import Ellipsoid, _GaussianMap
from briskit.decomposition._linear_map import DENSE_OR_SPARSE
from briskit.decomposition._solvers import SOLVER_RULES, narrowed, shares_of, warn_unless_converged

_SOLVERS = ("auto", "covariance_eigh", "full", "arpack", "randomized", "gradient_ascent")


class PCA(_GaussianMap):
    """Find the orthogonal directions along which the rows vary most.

    Offsets and tiny directions cost no digits, and sparse input is centred without being made
    dense. The largest entry of each component is positive.

    Parameters
    ----------
    n_components : int, float or "mle", default=None
        A count; or a fraction, for the fewest components that explain more than that share of the
        variance; or "mle", for the count with the most evidence by Minka's formula. None keeps
        ``min(n_samples, n_features)``, less one for "arpack" and for "auto" on sparse input.
    copy : bool, default=True
        Has no effect, because X is never overwritten.
    whiten : bool, default=False
        Scale each output to unit variance. A direction without variance gives 0.
    svd_solver : str, default="auto"
        - "auto": the quickest for the shape. It is exact, except that it takes "randomized" for a
          few components of a dense matrix with two long sides.
        - "covariance_eigh": eigenvectors of the products of the columns, or of the rows if they are
          fewer. Small variances are measured again on the data.
        - "full": LAPACK's SVD of a centred copy. Dense input only.
        - "arpack": restarted Lanczos, ARPACK's method, on blocks of vectors.
        - "randomized": shifted power iterations from a random start.
        - "gradient_ascent": maximise the projected variance, deflate, and repeat.
    tol : float, default=0.0
        The residual, relative to the variance, at which "arpack" and "gradient_ascent" stop. It is
        at least 1e-11.
    iterated_power : int or "auto", default="auto"
        The number of iterations of "randomized".
    n_oversamples : int, default=10
        How many extra vectors "randomized" iterates on.
    power_iteration_normalizer : {"auto", "QR", "LU", "none"}, default="auto"
        All mean QR, which is the most accurate.
    random_state : int, RandomState or None, default=None
        Seeds the iterative solvers.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The directions, by falling variance.
    explained_variance_, explained_variance_ratio_ : ndarray of shape (n_components,)
        The sample variance along each, and its share of the total.
    singular_values_ : ndarray of shape (n_components,)
        Those of the centred rows.
    mean_ : ndarray of shape (n_features,)
        In float64, whatever the input.
    noise_variance_ : float
        The mean variance along the directions that were left out.
    n_components_, n_samples_ : int
        The numbers of components and of training rows.

    Examples
    --------
    >>> model = PCA(n_components=0.9).fit([[0, 0], [3, 4], [6, 8]])
    >>> model.components_, model.explained_variance_
    (array([[0.6, 0.8]]), array([25.]))
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "n_components": NONE | integer(0) | real(0, 1, "()") | one_of("mle"),
        "copy": BOOLEAN,
        "whiten": BOOLEAN,
        "svd_solver": one_of(*_SOLVERS),
        "iterated_power": one_of("auto") | integer(0),
        **SOLVER_RULES,
    }
    _accept: ClassVar[Accept] = DENSE_OR_SPARSE
    _per_component = (
        "explained_variance_",
        "explained_variance_ratio_",
        "singular_values_",
        "_varies",
    )
    _per_feature = ("mean_",)

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of the rows of X, dense or sparse; y is ignored."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit to X and return what ``transform`` would; y is ignored."""
        rows, axes = self._fit(X)
        if axes.scores is None:
            return self._transform(rows, X)
        scores = axes.scores[:, : self.n_components_]
        return np.ascontiguousarray(scores * self._gains() if self.whiten else scores, rows.dtype)

    def transform(self, X: Any) -> Array:
        """Return the coordinates of the centred rows of X along the components."""
        return self._transform(self._read(X), X)

    def inverse_transform(self, X: Any) -> Array:
        """Return the rows whose coordinates along the components are X."""
        scores, axes = self._read_scores(X), self.components_
        if self.whiten:
            axes = axes * self._deviations()[:, None].astype(axes.dtype)
        return combine(scores, axes, self.mean_)

    @classmethod
    def __briskit_fit_candidates__(
        cls, candidates: Sequence[Self], X: Any, y: Any, **fit_params: Any
    ) -> Iterator[int]:
        """Decompose once for every ``n_components`` and ``whiten`` whose solver is exact."""
        if fit_params:
            raise TypeError(f"PCA.fit takes no {', '.join(fit_params)}.")
        for positions in group_alike(candidates, ("n_components", "whiten", "copy")):
            jobs: dict[tuple[str, int], dict[int, int]] = {}
            for position in positions:
                candidate = candidates[position]
                rows = candidate._read_training(X)
                solver, count = candidate._plan(rows)
                is_rough = solver == "randomized" or (solver == "arpack" and candidate.tol > 0)
                jobs.setdefault((solver, count if is_rough else 0), {})[position] = count
            table = Table(rows, centre=True)
            for (solver, _), counts in jobs.items():
                with naming_bad_values(X):
                    axes = candidates[min(counts)]._solve(table, solver, max(counts.values()))
                for position in counts:
                    candidates[position]._keep(table, axes)
                    yield position

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.svd_solver != "full"
        return tags

    def _fit(self, X: Any) -> tuple[Any, Axes]:
        rows = self._read_training(X)
        table = Table(rows, centre=True)
        share = self.n_components if isinstance(self.n_components, float) else None
        with naming_bad_values(X):
            axes = self._solve(table, *self._plan(rows), share)
        self._keep(table, axes)
        return rows, axes

    def _plan(self, rows: Any) -> tuple[str, int]:
        """Return the solver, and how many axes to ask it for."""
        solver, most, is_dense = self.svd_solver, min(rows.shape), isinstance(rows, np.ndarray)
        if solver == "full" and not is_dense:
            raise TypeError("svd_solver='full' would make sparse input dense. Use 'auto'.")
        if self.n_components == "mle" and rows.shape[0] < rows.shape[1]:
            raise ValueError("n_components='mle' is only supported if n_samples >= n_features.")
        count = self._fixed_count(rows)
        if count is None:
            if solver in ("arpack", "randomized"):
                raise ValueError(
                    f"n_components={self.n_components!r} needs every variance, which "
                    f"svd_solver={solver!r} does not find. Give a count, or use 'auto'."
                )
            return "covariance_eigh" if solver == "auto" else solver, most
        if count > most:
            raise ValueError(
                f"n_components={count} must be between 0 and min(n_samples, n_features)={most}."
            )
        count = max(1, count)
        return choose_solver(rows, count) if solver == "auto" else solver, count

    def _fixed_count(self, rows: Any) -> int | None:
        """Return the number of components, unless it depends on the variances."""
        if self.n_components is not None:
            return int(self.n_components) if isinstance(self.n_components, Integral) else None
        is_sparse_auto = self.svd_solver == "auto" and not isinstance(rows, np.ndarray)
        return max(1, min(rows.shape) - (is_sparse_auto or self.svd_solver == "arpack"))

    def _solve(self, table: Table, solver: str, count: int, share: float | None = None) -> Axes:
        if solver == "covariance_eigh":
            return gram_axes(table, count, share)
        if solver == "full":
            return lapack_axes(table, count)
        seed, n_iter = draw_seed(self.random_state), self.iterated_power
        if solver == "randomized":
            n_iter = power_iterations(table.X.shape, count) if isinstance(n_iter, str) else n_iter
            return randomized_axes(table, count, self.n_oversamples, n_iter, seed)
        axes = (lanczos_axes if solver == "arpack" else ascent_axes)(table, count, self.tol, seed)
        warn_unless_converged(self, axes)
        return axes

    def _keep(self, table: Table, axes: Axes) -> None:
        """Set the fitted attributes from axes, of which there may be more than are wanted."""
        (n_rows, n_columns), dtype = table.X.shape, table.X.dtype
        degrees = max(1, n_rows - 1)
        variances, total = axes.values**2 / degrees, float(table.variances.sum()) * n_rows / degrees
        shares, count = shares_of(variances, total), self._fixed_count(table.X)
        if count is None and self.n_components == "mle":
            count = 1 + int(log_evidence(variances, n_rows).argmax()) if n_columns > 1 else 1
        elif count is None:
            count = min(
                1 + int(np.count_nonzero(shares.cumsum() <= self.n_components)), len(shares)
            )
        self.n_samples_, self.n_components_, self.mean_ = n_rows, count, table.mean.copy()
        self.components_ = axes.vectors[:count].astype(dtype, copy=count < len(variances))
        self.singular_values_ = narrowed(axes.values[:count], dtype)
        self.explained_variance_ = narrowed(variances[:count], dtype)
        self.explained_variance_ratio_ = shares[:count].astype(dtype)
        n_left = min(n_rows, n_columns) - count
        self.noise_variance_ = left_over(table, axes, count) / degrees / n_left if n_left else 0.0
        self._is_near = table.is_near
        self._varies = find_varying(table, axes, count)

    def _transform(self, rows: Any, X: Any) -> Array:
        axes, is_tall = self.components_, rows.shape[0] > rows.shape[1]
        if self.whiten and is_tall:
            axes = axes * self._gains()[:, None].astype(axes.dtype)
        scores = self._project(rows, X, self.mean_, axes, is_near=self._is_near)
        if self.whiten and not is_tall:
            scores *= self._gains()
        return scores

    def _deviations(self) -> Array:
        return self.singular_values_.astype(np.float64) / max(1, self.n_samples_ - 1) ** 0.5

    def _gains(self) -> Array:
        """Return the factors that whiten. Where nothing varies, they would magnify rounding."""
        return self._varies / np.where(self._varies, self._deviations(), 1)

    def _ellipsoid(self) -> Ellipsoid:
        variances = self._deviations() ** 2
        least = variances[self._varies].min() if self._varies.any() else 1.0
        rest = self.noise_variance_ or 1e-16 * least  # a density needs some width everywhere
        axes = self.components_.astype(np.float64, copy=False)
        return Ellipsoid(np.ones(self.n_features_in_), axes, np.maximum(variances, rest), rest)
