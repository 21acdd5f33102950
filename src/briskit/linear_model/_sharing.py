"""The search protocols of least-squares models.

A model names in ``_along_a_path`` the parameters in which candidates may differ and yet share one
problem. Its ``_fit_path(candidates, training)`` fits such candidates, and yields their positions.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from briskit._contract.linear import naming_bad_values
from briskit._contract.sharing import Split, group_alike
from briskit._engines.linear.folds import Folds
from briskit._runtime.blas import serial_blas
from briskit.linear_model._base import Training


def fit_one(model: Any, X: Any, y: Any, sample_weight: Any) -> None:
    """Fit a model as a path of one."""
    model._check_parameters()
    with naming_bad_values(X), serial_blas:
        for _ in model._fit_path([model], model._read(X, y, sample_weight)):
            pass


def fit_candidates(
    cls: Any, candidates: Sequence[Any], X: Any, y: Any, sample_weight: Any = None
) -> Iterator[int]:
    """Fit all the candidates from one Gram matrix, or along one path."""
    return _fit_groups(cls, candidates, lambda first: first._read(X, y, sample_weight))


def fit_split(
    cls: Any, candidates: Sequence[Any], split: Split, sample_weight: Any = None
) -> Iterator[int]:
    """Fit as :func:`fit_candidates` does, with one pass over the rows for all the splits."""

    def read(first: Any) -> Training:
        key = cls, bool(first.fit_intercept)
        if key not in split.memo:
            reader = cls(fit_intercept=first.fit_intercept)
            whole, is_vector = reader._read(split.X, split.y, sample_weight)
            split.memo[key] = reader, Folds(whole, split.trains), is_vector
        reader, folds, is_vector = split.memo[key]
        first._copy_columns(reader)
        return Training(folds.training(split.number), is_vector)

    return _fit_groups(cls, candidates, read)


def _fit_groups(
    cls: Any, candidates: Sequence[Any], read: Callable[[Any], Training]
) -> Iterator[int]:
    for candidate in candidates:
        candidate._check_parameters()
    with serial_blas:
        for group in group_alike(candidates, cls._along_a_path):
            alike = [candidates[position] for position in group]
            training = read(alike[0])
            for candidate in alike[1:]:
                candidate._copy_columns(alike[0])
            for index in cls._fit_path(alike, training):
                yield group[index]
                alike[index] = None
