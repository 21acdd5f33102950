"""The switch, and its way into worker processes."""

from collections.abc import Callable
from functools import partial
from multiprocessing import spawn
from typing import Any

import joblib
from joblib.parallel import LokyBackend

from briskit._patch import usage
from briskit._patch.redirect import is_redirected, redirect_modules, restore_modules

_plain_preparation = spawn.get_preparation_data


def patch() -> None:
    """Make ``from sklearn... import X`` give briskit's X wherever there is one.

    Names that were imported before stay as they are, and so do the classes that scikit-learn uses
    inside its own estimators. The worker processes of joblib and ``multiprocessing`` follow. A
    second call does nothing.

    See Also
    --------
    unpatch : Undoes this.
    """
    redirect_modules()
    joblib.register_parallel_backend("loky", _FollowingBackend)
    spawn.get_preparation_data = _preparation


def unpatch() -> None:
    """Make later imports from scikit-learn give its own names again.

    Names that were imported while the patch was on, and models made from them, stay briskit's.
    """
    restore_modules()


class _FollowingBackend(LokyBackend):
    """Sends the switch's position with each batch, since workers outlive a change of it."""

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Any:
        return super().submit(partial(_run_batch, _Position(), func), callback)


def _preparation(name: str) -> dict[str, Any]:
    """Return what a child that is not forked reads before it imports the program again."""
    preparation = _plain_preparation(name)
    if is_redirected():
        preparation["briskit"] = _Position()
        if name == "ignore":  # the fork server, which would import the program without the patch
            preparation.pop("init_main_from_path", None)
    return preparation


class _Position:
    """Acts as it is unpickled, which is before the worker imports the modules that it needs."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _follow, (is_redirected(), usage.log_path())


def _follow(is_patched: bool, log_path: str | None) -> None:
    if is_patched != is_redirected():
        (patch if is_patched else unpatch)()
    if log_path is not None:
        usage.log_to(log_path)


def _run_batch(position: object, batch: Callable[[], Any]) -> Any:
    return batch()
