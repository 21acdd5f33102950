"""What each of our objects stands in for, while the patch is on."""

from abc import ABCMeta
from typing import Any

# By `id`, since anything may be looked up. Our modules keep the objects alive.
_originals: dict[int, Any] = {}


def remember(ours: Any, theirs: Any) -> None:
    """Note a replacement. Instances of their class, such as saved models, now pass for ours too."""
    _originals[id(ours)] = theirs
    if isinstance(ours, type):
        # Imported with the first estimator, so that the switch alone does not load Numba.
        from briskit._contract.lazy_inputs import RoutesToDask

        # `register` could not be undone, and would pass them for our base classes as well.
        RoutesToDask.__instancecheck__ = _is_instance  # type: ignore[method-assign]


def forget() -> None:
    """Drop every note."""
    _originals.clear()


def original_of(value: Any) -> Any:
    """Return what this stands in for, or else itself."""
    return _originals.get(id(value), value)


def _is_instance(cls: ABCMeta, instance: object) -> bool:
    return ABCMeta.__instancecheck__(cls, instance) or isinstance(
        instance, _originals.get(id(cls), ())
    )
