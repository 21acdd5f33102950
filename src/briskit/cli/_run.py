"""``briskit run``: what ``python`` does with a script or a module, with the patch on."""

import atexit
import builtins
import os
import pkgutil
import runpy
import sys
import tempfile
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType, TracebackType

from briskit._patch import patch, usage
from briskit.cli._output import show

_CANNOT_OPEN = 2
# The patch's frames that a misspelt name passes through.
_LOOKUP_HOOKS = ("_Redirected.__getattribute__", "_log_and_get")


def run(target: str, arguments: Sequence[str], *, is_module: bool, report: bool) -> int:
    """Run a program as ``__main__``. What it raises, ``SystemExit`` too, goes to the top."""
    if not (is_module or os.path.exists(target)):
        show([f"briskit: there is no file {target}. For a module, put -m before it."], sys.stderr)
        return _CANNOT_OPEN
    patch()
    if report:
        _report_at_exit()
    sys.argv = [target, *arguments]
    # runpy's public functions take __main__ back too soon for exit handlers and threads.
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main)["__builtins__"] = builtins
    path = os.path.join(os.getcwd(), target)
    try:
        if is_module:
            _look_first_in(os.getcwd())
            runpy._run_module_as_main(target)  # type: ignore[attr-defined]
        elif pkgutil.get_importer(path):  # a folder or a zip file
            _look_first_in(path)
            runpy._run_module_as_main("__main__", alter_argv=False)  # type: ignore[attr-defined]
        else:
            _look_first_in(os.path.dirname(os.path.realpath(path)))
            loader = SourceFileLoader("__main__", path)
            vars(main).update(__file__=path, __cached__=None, __loader__=loader)
            exec(compile(Path(path).read_bytes(), path, "exec"), vars(main))
    except BaseException as error:
        _print_from(error.__traceback__ and error.__traceback__.tb_next)
        raise
    return 0


def _look_first_in(folder: str) -> None:
    """Put the program's folder where Python put the command's."""
    sys.path[: 0 if sys.flags.safe_path else 1] = [folder]


def _print_from(first: TracebackType | None) -> None:
    """Leave our frames out of the traceback that Python is about to print."""
    step = first
    while step and (inner := step.tb_next):
        if inner.tb_frame.f_code.co_qualname in _LOOKUP_HOOKS:
            step.tb_next = inner.tb_next
        else:
            step = inner
    hook = sys.excepthook
    sys.excepthook = lambda kind, error, _: hook(kind, error.with_traceback(first), first)


def _report_at_exit() -> None:
    folder, owner = tempfile.mkdtemp(prefix="briskit-"), os.getpid()
    log = Path(folder, "estimators")
    log.touch()
    usage.log_to(str(log))

    @atexit.register
    def report() -> None:
        if os.getpid() == owner:  # a forked child inherits the handler
            lines = usage.summary(log)
            log.unlink()
            log.parent.rmdir()
            show(lines, sys.stderr)
