"""Drawing a case, and making its data."""

import inspect
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import get_tags

from benchmarks.sweep.options import CHOICES
from benchmarks.workloads import real_data
from briskit._reexport import own_exports

_REAL_SETS = ("adult", "california", "pendigits", "shuttle", "sms_spam", "wine_quality")
_FORMS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "frame": lambda X: pd.DataFrame(X).add_prefix("x"),
    "CSR": sparse.csr_matrix,
}


@dataclass(frozen=True)
class Case:
    """A public name, with options and an input."""

    name: str
    seed: int
    options: dict[str, Any]
    source: str
    n_rows: int
    n_columns: int
    n_classes: int
    """0 for a numeric target."""
    dtype: str
    form: str
    interface: str

    def __str__(self) -> str:
        options = ", ".join(f"{key}={value!r}" for key, value in self.options.items())
        return (
            f"#{self.seed} {self.name.partition('.')[2]}({options}) {self.interface}, "
            f"{self.source} {self.n_rows:,} x {self.n_columns:,} {self.dtype} {self.form}"
            + (f", {self.n_classes} classes" if self.n_classes else "")
        )

    def data(self) -> tuple[Any, np.ndarray, Any, np.ndarray]:
        """Return X and y to fit, then a quarter as many rows of each to ask about."""
        n_all = self.n_rows + self.n_rows // 4
        X, y = self._generated(n_all) if self.source == "generated" else self._real(n_all)
        if CHOICES[self.name].positive:
            X = np.minimum(np.rint(np.abs(X) * 2), 20)
        if self.n_classes:  # of uneven sizes
            edges = np.quantile(y, np.linspace(0, 1, self.n_classes + 1)[1:-1] ** 0.8)
            y = np.searchsorted(edges, y) if len(np.unique(y)) > self.n_classes else y.astype(int)
        else:
            y = (y - y.mean()) / y.std()
        X, form = X.astype(self.dtype), _FORMS[self.form]
        return form(X[: self.n_rows]), y[: self.n_rows], form(X[self.n_rows :]), y[self.n_rows :]

    def _generated(self, n_all: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(self.seed)
        rank = int(rng.integers(2, min(self.n_columns, 30) + 1))
        hidden = rng.normal(rng.normal(0, 1.5, (6, rank))[rng.integers(6, size=n_all)])
        X = hidden @ rng.normal(0, 0.5 / rank**0.5, (rank, self.n_columns))
        X += rng.normal(0, rng.choice([0.1, 0.7]), X.shape)
        if self.form == "CSR":
            X *= rng.random(X.shape) < max(rng.choice([0.01, 0.1]), 3 / self.n_columns)
        signal = X @ (rng.normal(size=self.n_columns) / np.arange(1, self.n_columns + 1))
        return X, signal + signal.std() * (np.sin(2 * X[:, 0]) + rng.normal(size=n_all)) / 4

    def _real(self, n_all: int) -> tuple[np.ndarray, np.ndarray]:
        X, y = (part[:n_all] for part in real_data(self.source))
        return X / np.where(X.std(0) > 0, X.std(0), 1), y.astype(float)


def draw(name: str, seed: int, *, real_sets: bool, scale: float = 1) -> Case:
    """Return the case of this seed. ``scale`` multiplies the rows of generated data."""
    rng, choices = np.random.default_rng([seed, zlib.crc32(name.encode())]), CHOICES[name]

    def pick(values: Any) -> Any:
        return values[rng.integers(len(values))]

    def spread(low: float, high: float) -> int:
        return int(np.exp(rng.uniform(np.log(low), np.log(max(low, high)))))

    export = own_exports()[name]
    tags = get_tags(export()) if inspect.isclass(export) else None
    is_supervised = tags is not None and tags.estimator_type in ("classifier", "regressor")
    has_classes = tags.estimator_type == "classifier" if tags else "acc" in name or "silh" in name
    n_classes = pick([2, 2, 3, 10]) if has_classes else 0
    source, n_columns = "generated", spread(3, min(2000, choices.cells / 300))
    most_rows = min(choices.rows, choices.cells // n_columns)
    n_rows = int(scale * max(spread(100, most_rows), spread(100, most_rows)))
    real_set = pick(_REAL_SETS)
    if rng.random() < 0.25 and real_sets and scale == 1:
        X, y = real_data(real_set)
        rows = min(choices.rows, choices.cells // X.shape[1], len(X) * 4 // 5)
        if rows >= 100:
            source, n_rows, n_columns = real_set, rows, X.shape[1]
            n_classes = min(len(np.unique(y)), 10) if has_classes else 0
    takes_sparse = tags is not None and tags.input_tags.sparse and n_columns >= 30
    options = {key: pick(values) for key, values in choices.options.items() if rng.random() < 0.25}
    return Case(
        name,
        seed,
        choices.always | options,
        source,
        n_rows,
        n_columns,
        n_classes,
        dtype=pick(["float64", "float64", "float32"]),
        form=pick(["C", "C", "Fortran", "frame", *["CSR"] * 2 * takes_sparse]),
        interface=pick(["alone"] * 4 + ["in a pipeline", "in a search"] * is_supervised),
    )
