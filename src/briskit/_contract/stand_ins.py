"""A copy of a model for skops to write, with stand-ins for the values that it would get wrong.

skops reads the key ``False`` back as ``True``, cannot hold pandas' labels, and saves a SciPy
distribution with source code that runs on loading. A stand-in bears the name of a public class or
function, so skops writes that name, and plain skops loads the real thing.
"""

import sys
from copy import copy
from functools import cache, partial
from itertools import takewhile
from types import FunctionType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn.utils.metadata_routing import MetadataRequest


class StandIns:
    """Makes the copy, which shares the model's arrays, and notes what is in it."""

    def __init__(self) -> None:
        self.packages: set[str] = set()
        """Those that define the model's classes and functions."""
        self.array_bytes = 0
        # The originals are kept too, so that no id is used again.
        self._made: dict[int, tuple[Any, Any]] = {}

    def of(self, value: Any) -> Any:
        """Return the value, or what to write in its place."""
        if value is None or isinstance(value, str | int | float):
            return value
        if id(value) not in self._made:
            self._made[id(value)] = value, self._make(value)
        return self._made[id(value)][1]

    def _make(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(self.of, value))
        if isinstance(value, dict):
            return self._of_dict(value)
        if isinstance(value, np.ndarray):
            return self._of_array(value)
        if isinstance(value, FunctionType | type):
            return _reference(*self._address(value))
        if type(value) is partial:
            return partial(self.of(value.func), *self.of(value.args), **self.of(value.keywords))
        if type(value).__module__.startswith("pandas"):
            return self._of_pandas(value)
        if _is_named_distribution(value):
            return _call("scipy.stats", value.dist.name, *self.of(_arguments(value)))
        if _is_only_its_state(value):
            return _shell(*self._address(type(value)), is_call=False)(self.of(_state(value)))
        return value

    def _of_dict(self, value: dict[Any, Any]) -> Any:
        key_types = set(map(type, value))
        if key_types <= {str} or key_types == {int}:
            copied = copy(value)
            dict.update(copied, {key: self.of(item) for key, item in value.items()})
            return copied
        return _call("builtins", "dict", self.of(list(value.items())))

    def _of_array(self, value: Any) -> Any:
        if np.ma.isMaskedArray(value):
            return np.ma.MaskedArray(self.of(value.data), value.mask)
        self.array_bytes += value.nbytes
        if value.dtype != object:
            return np.asarray(value)  # a memory map is saved as its values
        return np.fromiter(map(self.of, value.flat), object, value.size).reshape(value.shape)

    def _of_pandas(self, value: Any) -> Any:
        if value is pd.NA or value is pd.NaT:
            return _reference("pandas", "NA" if value is pd.NA else "NaT")
        if isinstance(value, pd.Timestamp | pd.Timedelta):
            return _call("pandas", type(value).__name__, value.isoformat())
        if isinstance(value, pd.Interval):
            return _call("pandas", "Interval", *self.of((value.left, value.right, value.closed)))
        if isinstance(value, pd.Index):
            return _call("pandas", "Index", self.of(value.to_numpy()))
        if isinstance(value, pd.Series):
            return _call("pandas", "Series", self.of(value.to_numpy()), self.of(value.index))
        raise TypeError(f"it holds a pandas {type(value).__name__}; use a NumPy array or a list")

    def _address(self, value: Any) -> tuple[str, str]:
        """Return the module and name to import a class or function by: if ours, the public ones."""
        modules, name = [value.__module__], value.__name__
        parts = value.__module__.split(".")
        if parts[0] == "briskit":
            modules.insert(0, ".".join(takewhile(lambda part: not part.startswith("_"), parts)))
        self.packages.add(parts[0])
        for module in modules:
            if getattr(sys.modules.get(module), name, None) is value:
                return module, name
        raise TypeError(
            f"a file holds only the names of classes and functions, and {value.__qualname__} "
            "cannot be imported by name. Define it at the top level of a module"
        )


def is_distribution(value: Any) -> bool:
    """Return whether the value is a family of distributions, such as ``scipy.stats.uniform``."""
    return isinstance(value, stats.rv_continuous | stats.rv_discrete)


def _is_named_distribution(value: Any) -> bool:
    family: Any = getattr(value, "dist", None)
    return is_distribution(family) and type(getattr(stats, family.name, None)) is type(family)


def _arguments(distribution: Any) -> tuple[Any, ...]:
    family = distribution.dist
    names = [*(family.shapes or "").replace(",", " ").split(), "loc"]
    names += ["scale"] if isinstance(family, stats.rv_continuous) else []
    given = {"loc": 0, "scale": 1} | dict(zip(names, distribution.args, strict=False))
    return tuple((given | distribution.kwds)[name] for name in names)


def _is_only_its_state(value: Any) -> bool:
    cls: Any = type(value)
    return (
        cls.__reduce__ is object.__reduce__
        and hasattr(value, "__dict__")
        and not isinstance(value, list | tuple | np.ufunc)
        and not sparse.issparse(value)
    )


def _state(value: Any) -> Any:
    state = value.__getstate__()
    # A request points back at its estimator, only to name it in errors, and skops has no cycles.
    if type(value).__module__ == MetadataRequest.__module__ and "owner" in (state or ()):
        owner = state["owner"]
        return state | {"owner": owner if isinstance(owner, str) else type(owner).__name__}
    return state


def _reference(module: str, name: str) -> Any:
    """Return what loads as ``module.name``."""

    def stand_in() -> None: ...

    stand_in.__module__, stand_in.__name__ = module, name
    return stand_in


def _call(module: str, name: str, *arguments: Any) -> Any:
    """Return what loads as ``module.name(*arguments)``."""
    return _shell(module, name, is_call=True)(arguments)


class _Shell:
    def __init__(self, content: Any) -> None:
        self.content = content

    def __call__(self) -> None:
        """Let it stand in for the function of a partial."""

    def __getstate__(self) -> Any:
        return self.content


class _CallShell(_Shell):
    def __reduce__(self) -> tuple[type, Any]:
        return type(self), self.content


@cache
def _shell(module: str, name: str, *, is_call: bool) -> type:
    return type(name, (_CallShell if is_call else _Shell,), {"__module__": module})
