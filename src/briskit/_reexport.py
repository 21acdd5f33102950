"""Lazy access, under briskit's name, to every public scikit-learn name that is not ours."""

import sys
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

_own_names: dict[str, list[str]] = {}
# A borrowed estimator that picks a default by `isinstance`, and the class that it looks for.
_LOOKS_FOR = {"RANSACRegressor": "LinearRegression"}


def reexport(module_name: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return ``__getattr__`` and ``__dir__`` that complete a module from its namesake.

    The module's own ``__all__`` is taken over, so that a star import brings both sets of names.
    """
    namespace = vars(sys.modules[module_name])
    own_names = _own_names[module_name] = namespace.pop("__all__", [])

    def public_names() -> list[str]:
        return sorted({*own_names, *_available_names(import_module(_namesake(module_name)))})

    @cache
    def find(name: str) -> Any:
        if not name.startswith("__"):
            if "__path__" in namespace and find_spec(f"{module_name}.{name}"):
                return import_module(f"{module_name}.{name}")
            namesake = import_module(_namesake(module_name))
            if hasattr(namesake, name) and (not name.startswith("_") or name in public_names()):
                introduce_to(module_name, name)
                return getattr(namesake, name)
        raise AttributeError(f"module {module_name!r} has no attribute {name!r}")

    def look_up(name: str) -> Any:
        return public_names() if name == "__all__" else find(name)

    return look_up, lambda: sorted({*namespace, *public_names()})


def own_names(module_name: str) -> dict[str, Any]:
    """Return what one of our public modules implements itself, by name."""
    module = import_module(module_name)
    return {name: getattr(module, name) for name in _own_names.get(module_name, [])}


def introduce_to(module_name: str, borrowed_name: str) -> None:
    """Have a borrowed estimator know our class for the namesake that it looks for, if any."""
    if sought := _LOOKS_FOR.get(borrowed_name):
        namesake = vars(import_module(_namesake(module_name)))[sought]
        namesake.register(own_names(module_name)[sought])


def own_exports() -> dict[str, Any]:
    """Return each public name that briskit implements, as ``"package.name"``, with its object."""
    import pkgutil

    packages = [found.name for found in pkgutil.iter_modules(sys.modules["briskit"].__path__)]
    return {
        f"{package}.{name}": value
        for package in packages
        if not package.startswith("_")
        for name, value in own_names(f"briskit.{package}").items()
    }


def install_finder() -> None:
    """Make ``import briskit.pipeline`` and the like work. Our own files are found first."""
    sys.meta_path.append(_BorrowedModules())


def _namesake(module_name: str) -> str:
    return "sklearn" + module_name.removeprefix("briskit")


def _available_names(module: ModuleType) -> list[str]:
    if not hasattr(module, "__all__"):
        return [name for name in vars(module) if not name.startswith("_")]
    # Experimental names are listed before they are enabled, and would break a star import.
    return [n for n in module.__all__ if n in vars(module) or find_spec(f"{module.__name__}.{n}")]


class _BorrowedModules(MetaPathFinder, Loader):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not fullname.startswith("briskit.") or "._" in fullname:
            return None
        try:
            namesake = find_spec(_namesake(fullname))
        except ModuleNotFoundError:
            return None
        if namesake is None:
            return None
        is_package = namesake.submodule_search_locations is not None
        return ModuleSpec(fullname, self, is_package=is_package)

    def exec_module(self, module: ModuleType) -> None:
        # Imported now, because sklearn.experimental's modules act by being imported.
        module.__doc__ = import_module(_namesake(module.__name__)).__doc__
        vars(module)["__getattr__"], vars(module)["__dir__"] = reexport(module.__name__)
