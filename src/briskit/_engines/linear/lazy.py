"""Attributes that are computed when they are first read."""

from functools import cached_property
from typing import Any, TypeVar

Value = TypeVar("Value")


class lazy(cached_property[Value]):
    """A cached property without the lock that, before Python 3.12, all instances share."""

    def __get__(self, instance: Any, owner: Any = None) -> Value:  # type: ignore[override]
        if instance is None:
            return self  # type: ignore[return-value]
        return vars(instance).setdefault(self.attrname, self.func(instance))
