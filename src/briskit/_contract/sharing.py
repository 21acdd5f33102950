"""The protocol by which a search hands an estimator all the candidates of one fold."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, Self

import joblib


class SharesWork(Protocol):
    """An estimator that can fit many settings of itself for less than the sum of their prices."""

    @classmethod
    def __briskit_fit_candidates__(
        cls, candidates: Sequence[Self], X: Any, y: Any, **fit_params: Any
    ) -> Iterator[int]:
        """Fit the unfitted ``candidates`` in place, in any order, yielding each one's position.

        Each must then answer exactly as if ``fit(X, y, **fit_params)`` had been called on it. The
        search scores a candidate before it asks for the next, and then puts None in its place in
        ``candidates``, to free it. If this raises, the search tries fresh clones of the remaining
        candidates in ever smaller groups, and at last one by one.

        All the candidates are asked to predict from one X, so they must not write on it. In a
        pipeline, a transformer's ``transform(X)`` is taken to equal its ``fit_transform(X, y)``.
        """
        ...


class Split(NamedTuple):
    """One of a search's splits, with all the rows and every split's training positions."""

    X: Any
    y: Any
    trains: Sequence[Any]
    number: int
    memo: dict[Any, Any]
    """Lasts as long as the search, and is the same for every split that runs in one process."""


class SharesAcrossSplits(SharesWork, Protocol):
    """An estimator whose fits on different splits have work in common too."""

    @classmethod
    def __briskit_fit_split__(
        cls, candidates: Sequence[Self], split: Split, **fit_params: Any
    ) -> Iterator[int]:
        """Fit as ``__briskit_fit_candidates__`` does, on the rows ``split.trains[split.number]``.

        Nothing has been cut or copied, not even ``fit_params``. No other row may influence the
        models. The search calls this outside pipelines, if the splits are few, and from any thread.
        """
        ...


def shares_work(estimator_class: type) -> bool:
    """Return whether a class has the protocol, and no subclass has replaced its ``fit``."""
    for ancestor in estimator_class.__mro__:
        if "__briskit_fit_candidates__" in vars(ancestor):
            return True
        if "fit" in vars(ancestor):
            return False
    return False


def group_alike(candidates: Sequence[Any], apart_from: Collection[str]) -> list[list[int]]:
    """Return the positions of candidates that differ only in the named parameters, in groups."""
    groups: dict[Hashable, list[int]] = {}
    for position, candidate in enumerate(candidates):
        params = candidate.get_params(deep=False)
        key = tuple(_as_key(value) for name, value in params.items() if name not in apart_from)
        groups.setdefault(key, []).append(position)
    return list(groups.values())


def _as_key(value: Any) -> Hashable:
    return value if value is None or isinstance(value, (str, int, float)) else joblib.hash(value)
