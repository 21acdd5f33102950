"""scikit-learn's public modules, made to answer with our names according to who asks.

Only a module's class changes. Its namespace stays as it is, so its own code never sees the patch,
and giving the class back undoes everything.
"""

import dis
import sys
from functools import cache
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

import sklearn

from briskit._reexport import introduce_to, own_names

_PACKAGE = Path(__file__).parents[1]
# Modules that look a name up on behalf of their caller.
_GO_BETWEENS = ("importlib._bootstrap", "_frozen_importlib", "inspect")
_REMOVED_FROM_SKLEARN = ("load_boston",)
# What `from module import name`, `from module import *` and `module.name` compile to.
_SPELLED_OUT = ("IMPORT_FROM", "IMPORT_STAR", "CALL_INTRINSIC_1", "LOAD_ATTR", "LOAD_METHOD")


class _Redirected(ModuleType):
    def __getattribute__(self, name: str) -> Any:
        if not name.startswith("_"):
            ours = _replacement(self, name, sys._getframe(1))
            if ours is not None:
                return ours
        return super().__getattribute__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        # The import system binds each new submodule here, so nothing is imported ahead of need.
        _redirect(value)


def is_redirected() -> bool:
    """Return whether the patch is on."""
    return isinstance(sklearn, _Redirected)


def redirect_modules() -> None:
    """Turn the patch on, for the modules that are loaded and for those to come."""
    for module in list(sys.modules.values()):
        _redirect(module)


def restore_modules() -> None:
    """Turn the patch off."""
    for module in list(sys.modules.values()):
        if type(module) is _Redirected:
            module.__class__ = ModuleType  # type: ignore[assignment]


def _redirect(module: Any) -> None:
    if type(module) is ModuleType and _has_namesake(getattr(module, "__name__", "")):
        module.__class__ = _Redirected


@cache
def _has_namesake(module_name: str) -> bool:
    library, *parts = module_name.split(".")
    if library != "sklearn" or any(part.startswith("_") for part in parts):
        return False
    path = _PACKAGE.joinpath(*parts)
    return (path / "__init__.py").is_file() or path.with_suffix(".py").is_file()


def _replacement(module: ModuleType, name: str, caller: FrameType) -> Any:
    """Return our object of this name, or None if the caller is to get what the module holds."""
    while caller.f_globals.get("__name__") in _GO_BETWEENS and caller.f_back:
        caller = caller.f_back
    if module is sklearn or _builds_on_internals(caller, module.__name__):
        return None
    held = vars(module).get(name)
    if held is None and name not in _REMOVED_FROM_SKLEARN:
        return None
    home = str(getattr(held, "__module__", ""))
    if held is not None and not home.startswith("sklearn."):
        return None  # a submodule, or something that the user put there, such as a mock
    # Pickle looks a class up in the module that defines it, and must find that very class.
    if home == module.__name__ and _may_be_pickle(caller):
        return None
    namesake = "briskit" + module.__name__.removeprefix("sklearn")
    introduce_to(namesake, name)
    return own_names(namesake).get(name)


def _builds_on_internals(caller: FrameType, module_name: str) -> bool:
    """Tell scikit-learn, briskit, and installed code that imports this package's private parts."""
    library, *inner = str(caller.f_globals.get("__name__")).split(".")
    if "tests" in inner:
        return False
    if library in ("sklearn", "briskit"):
        return True
    return _is_installed(caller) and any(
        name.startswith(f"{module_name}._") for name in caller.f_code.co_names
    )


def _may_be_pickle(caller: FrameType) -> bool:
    """Tell a lookup that the source does not show. Compiled code has no frame of its own."""
    code = caller.f_code
    if dis.opname[code.co_code[caller.f_lasti]] in _SPELLED_OUT:
        return False
    if _is_installed(caller) or caller.f_globals.get("__name__") == "pickle":
        return True
    return not any(
        step.argval == "getattr" and step.positions and step.positions.lineno == caller.f_lineno
        for step in dis.get_instructions(code)
    )


def _is_installed(caller: FrameType) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(caller.f_code.co_filename).parts)
