"""Which estimators a program used, gathered from all of its processes in one file."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator

_WORKING_METHODS = frozenset(
    {"fit", "partial_fit", "fit_transform", "fit_predict", "transform", "kneighbors"}
    | {"predict", "predict_proba", "decision_function", "score_samples"}
)

_log_path: str | None = None
_logged: set[type] = set()


def log_path() -> str | None:
    """Return the file to which this process logs, if it does."""
    return _log_path


def log_to(path: str) -> None:
    """From now on, append a line to the file for each class of estimator that is put to work."""
    global _log_path
    _log_path = path
    # One hook sees every library's estimators, and leaves no frame in the traceback of a fit.
    BaseEstimator.__getattribute__ = _log_and_get


def _log_and_get(estimator: Any, name: str) -> Any:
    if name in _WORKING_METHODS and (cls := type(estimator)) not in _logged:
        _logged.add(cls)
        is_ours = any(base.__module__.startswith("briskit.") for base in cls.__mro__)
        library = "briskit" if is_ours else cls.__module__.partition(".")[0]
        # The file is gone once the report is out, and a daemon thread may still be working.
        with suppress(FileNotFoundError), open(str(_log_path), "a", encoding="utf-8") as log:
            log.write(f"{library} {cls.__name__}\n")
    return object.__getattribute__(estimator, name)


def summary(path: Path) -> list[str]:
    """Return the lines of the report on a log."""
    entries = sorted({tuple(line.split(" ", 1)) for line in path.read_text("utf-8").splitlines()})
    entries = [(library, name) for library, name in entries if not name.startswith("_")]
    ours = [f"  {name}" for library, name in entries if library == "briskit"]
    others = [f"  {name} ({library})" for library, name in entries if library != "briskit"]
    none = ["  (none)"]
    return ["Ran on briskit:", *(ours or none), "Did not run on briskit:", *(others or none)]
