"""Classical machine learning behind scikit-learn's API, many times sooner.

Change ``sklearn`` to ``briskit`` in an import. A name that briskit does not implement is
scikit-learn's own.
"""

import typing as _typing
from importlib import import_module as _import_module

from briskit._reexport import install_finder, reexport

if _typing.TYPE_CHECKING:
    from briskit._saving import load, save

__version__ = "0.1.0.dev0"
__all__ = ["load", "save"]

install_finder()
_borrow, __dir__ = reexport(__name__)


def __getattr__(name: str) -> _typing.Any:
    if name in ("load", "save"):  # on first use, because skops imports all of scikit-learn
        return getattr(_import_module("briskit._saving"), name)
    return _borrow(name)
