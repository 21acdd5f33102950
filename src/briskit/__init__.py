"""Classical machine learning behind scikit-learn's API, many times sooner.

Change ``sklearn`` to ``briskit`` in an import. A name that briskit does not implement is
scikit-learn's own.
"""

import typing as _typing
from importlib import import_module as _import_module

from briskit._reexport import install_finder, reexport

if _typing.TYPE_CHECKING:
    from briskit._patch import patch, unpatch
    from briskit._saving import load, save

__version__ = "0.1.0.dev0"
__all__ = ["load", "patch", "save", "unpatch"]

# Loaded on first use, because each imports scikit-learn.
_HOMES = {"load": "_saving", "save": "_saving", "patch": "_patch", "unpatch": "_patch"}

install_finder()
_borrow, __dir__ = reexport(__name__)


def __getattr__(name: str) -> _typing.Any:
    if name in _HOMES:
        return getattr(_import_module(f"briskit.{_HOMES[name]}"), name)
    return _borrow(name)


def load_ipython_extension(shell: object) -> None:
    """Turn the patch on; IPython calls this for ``%load_ext briskit``."""
    __getattr__("patch")()


def unload_ipython_extension(shell: object) -> None:
    """Turn the patch off; IPython calls this for ``%unload_ext briskit``."""
    __getattr__("unpatch")()
