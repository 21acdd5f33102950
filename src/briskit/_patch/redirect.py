"""scikit-learn's public modules, made to answer with our names according to who asks.

Only a module's class changes. Its namespace stays as it is, so its own code never sees the patch,
and giving the class back undoes everything.
"""

import sys
from importlib import import_module
from types import FrameType, ModuleType
from typing import Any

from briskit._patch import callers, originals
from briskit._reexport import introduce_to, own_names

_SKLEARN = import_module("sklearn")
_REMOVED_FROM_SKLEARN = ("load_boston",)


class _Redirected(ModuleType):
    def __getattribute__(self, name: str) -> Any:
        if not name.startswith("_"):
            ours = _replacement(self, name, callers.true_caller(sys._getframe(1)))
            if ours is not None:
                return ours
        return super().__getattribute__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        # Code that saves a name and puts it back must not leave ours for scikit-learn to find.
        super().__setattr__(name, originals.original_of(value))
        # The import system binds each new submodule here, so nothing is imported ahead of need.
        _redirect(value)


def is_redirected() -> bool:
    """Return whether the patch is on."""
    return isinstance(_SKLEARN, _Redirected)


def redirect_modules() -> None:
    """Turn the patch on, for the modules that are loaded and for those to come."""
    for module in list(sys.modules.values()):
        _redirect(module)


def restore_modules() -> None:
    """Turn the patch off."""
    originals.forget()
    for module in list(sys.modules.values()):
        if type(module) is _Redirected:
            module.__class__ = ModuleType  # type: ignore[assignment]


def _redirect(module: Any) -> None:
    if type(module) is ModuleType and callers.has_namesake(getattr(module, "__name__", "")):
        module.__class__ = _Redirected


def _replacement(module: ModuleType, name: str, caller: FrameType) -> Any:
    """Return our object of this name, or None if the caller is to get what the module holds."""
    if module is _SKLEARN or callers.is_inside(caller):
        return None
    held = vars(module).get(name)
    home = str(getattr(held, "__module__", ""))
    # Other things may be submodules, or what the user put there, such as a mock.
    if not (home.startswith("sklearn.") or (held is None and name in _REMOVED_FROM_SKLEARN)):
        return None
    # Pickle looks a class up in the module that defines it, and must find that very class.
    if home == module.__name__ and callers.may_be_pickle(caller):
        return None
    namesake = "briskit" + module.__name__.removeprefix("sklearn")
    introduce_to(namesake, name)
    ours = own_names(namesake).get(name)
    if ours and held:
        if callers.builds_on_internals(caller, module.__name__, name):
            return None
        originals.remember(ours, held)
    return ours
