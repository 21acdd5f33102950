"""Checked input, the colours of groups of rows, and the choice of rows to draw."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_rgba
from scipy import sparse

from briskit._contract.inputs import Accept, check_matrix
from briskit._contract.params import check_parameters, integer
from briskit._runtime.arrays import Array
from briskit._runtime.memory import require_memory
from briskit.plot._canvas import FAINT

# tab20 pairs each colour with a tint. Its greys are left for noise and the smallest groups.
_PALETTE = colormaps["tab20"]([n + tint for tint in (0, 1) for n in range(0, 20, 2) if n != 14])
_FEWEST_OF_A_GROUP = 10


class Table:
    """A matrix of finite numbers, with the names of its columns."""

    def __init__(self, X: Any) -> None:
        self.values = check_matrix(X, Accept(sparse=("csr",)))
        self.n_rows, self.n_columns = self.values.shape
        self._columns = getattr(X, "columns", None)

    @property
    def names(self) -> list[Any]:
        """The columns' names, or x0, x1 and so on."""
        made_up = (f"x{n}" for n in range(self.n_columns))
        return list(made_up if self._columns is None else self._columns)

    def take(self, rows: Array) -> Array:
        """Return some rows, dense and in float64."""
        require_memory(8 * len(rows) * self.n_columns, "This plot", "Lower max_points.")
        taken = self.values[rows]
        return np.asarray(taken.toarray() if sparse.issparse(taken) else taken, np.float64)

    def for_model(self, model: Any, values: Array) -> Any:
        """Return rows under the names that the model expects."""
        names = getattr(model, "feature_names_in_", None)
        if names is None:
            return values
        return pd.DataFrame(values, columns=names if self._columns is None else self.names)


class Groups:
    """Rows by label. The largest groups get a colour, in the order of their labels."""

    def __init__(self, labels: Any, *, has_noise: bool = False, classes: Any = ()) -> None:
        codes, found = pd.factorize(labels, use_na_sentinel=False)
        # Classes that no row has are groups too, since a model may predict them.
        together = np.concatenate([found, classes], dtype=object) if len(classes) else found
        ranks, found = pd.factorize(together, sort=True, use_na_sentinel=False)
        self.codes, self.labels = ranks[codes], list(found)
        self.sizes = np.bincount(self.codes, minlength=len(found))
        self.is_noise = np.array([has_noise and str(label) == "-1" for label in self.labels])
        by_size = np.argsort(-self.sizes, kind="stable")
        self.coloured = np.sort(by_size[~self.is_noise[by_size]][: len(_PALETTE)])
        self.colours = np.tile(to_rgba(FAINT), (len(found), 1))
        self.colours[self.coloured] = _PALETTE[: len(self.coloured)]

    def sample(self, max_points: int) -> Array:
        """Return rows at random, and a few of each coloured group however rare it is."""
        kept = []
        for code in self.coloured:
            members = np.flatnonzero(self.codes == code)
            kept.append(members[sample_rows(len(members), _FEWEST_OF_A_GROUP)])
        return sample_rows(len(self.codes), max_points, np.concatenate([*kept, np.zeros(0, int)]))


def sample_rows(n_rows: int, max_points: int, kept: Array | None = None) -> Array:
    """Return up to ``max_points`` rows in order: those to be kept, and others at random."""
    require_count("max_points", max_points)
    if n_rows <= max_points:
        return np.arange(n_rows)
    drawn = np.random.default_rng(0).choice(n_rows, max_points, replace=False)
    return np.sort(drawn if kept is None else pd.unique(np.r_[kept, drawn])[:max_points])


def require_count(name: str, value: int) -> None:
    """Check a parameter that limits how much is drawn."""
    check_parameters("plot", {name: integer(2)}, {name: value})


def fitted(source: Any, attribute: str) -> Any:
    """Return a model's attribute, or the source itself if it is not a model."""
    if not hasattr(source, "fit"):
        return source
    if not hasattr(source, attribute):
        name = type(source).__name__
        raise ValueError(f"This {name} has no {attribute}: it is not fitted, or keeps none.")
    return getattr(source, attribute)


def as_column(values: Any, name: str, length: int | None = None, dtype: Any = None) -> Array:
    """Return one value for each row, as a flat array."""
    is_list = isinstance(values, list | tuple)  # NumPy would turn 1 beside "a" into "1"
    column = np.asarray(values, dtype or (object if is_list else None))
    column = column[:, 0] if column.shape[1:] == (1,) else column
    if column.ndim != 1 or not len(column) or length not in (None, len(column)):
        wanted = "at least one value" if length is None else f"{length} values"
        raise ValueError(f"{name} must be a column of {wanted}, but has shape {column.shape}.")
    return column


def mean_and_spread(values: Any, name: str, length: int) -> tuple[Array, Array | None]:
    """Return values as they are, or the mean and deviation of each row of repeats."""
    values = np.asarray(values, np.float64)
    if values.ndim != 2:
        return as_column(values, name, length), None
    with np.errstate(invalid="ignore"):
        return as_column(values.mean(axis=1), name, length), values.std(axis=1)
