"""What the patch replaces."""

from importlib import import_module
from typing import Any

import sklearn

from briskit._reexport import own_exports


def replaced_names() -> dict[str, tuple[Any, Any]]:
    """Return scikit-learn's object and ours for each ``"package.name"`` that both have."""
    return {
        path: (held[name], ours)
        for path, ours in own_exports().items()
        for package, name in [path.split(".")]
        if package in sklearn.__all__
        and name in (held := vars(import_module(f"sklearn.{package}")))
    }
