"""Model files that run no code when opened: a skops archive, and in it a list of versions."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import skops.io

from briskit import __version__
from briskit._contract.estimator import Estimator
from briskit._contract.files import write_atomically
from briskit._contract.notices import warn
from briskit._contract.stand_ins import StandIns, is_distribution
from briskit._runtime.memory import require_memory

_MANIFEST = "briskit.json"
_FORMAT = 1
_MOST_BYTES_TO_COMPRESS = 2**25  # beyond it, compressing takes seconds

# A file can call whatever is trusted, so nothing below may touch files or evaluate text.
_VALUES = frozenset(
    {
        *(f"builtins.{name}" for name in ("bool", "float", "int", "object", "str")),
        *(f"builtins.{name}" for name in ("dict", "frozenset", "range")),
        *(f"datetime.{name}" for name in ("date", "datetime", "time", "timedelta", "timezone")),
        *(f"pandas.{name}" for name in ("Index", "Interval", "Series", "Timedelta", "Timestamp")),
        *("pandas.NA", "pandas.NaT", "decimal.Decimal", "functools.partial", "numpy.dtype"),
        *("numpy.number", "numpy.float32", "numpy.float64", "numpy.int32", "numpy.int64"),
    }
)
_PLUMBING = re.compile(
    r"""briskit\.metrics\.[a-z]\w*
    | sklearn\.(
        metrics\.(_classification|_ranking|_regression|_scorer|cluster\._\w*supervised)\.[a-z]\w*
        | metrics\._scorer\._\w*Scorer
        | model_selection\._split\.([A-Z]\w*|_CVIterableWrapper)
        | feature_selection\.(_univariate_selection|_mutual_info)\.[a-z]\w*
        | calibration\._(CalibratedClassifier|SigmoidCalibration)
        | compose\._column_transformer\.make_column_selector
        | utils\.(_bunch\.Bunch|_metadata_requests\.(Method)?MetadataRequest)
    )""",
    re.VERBOSE,
)
_PUBLIC_CLASS = re.compile(r"briskit(\.[a-z]\w*)+\.[A-Z]\w*")
# Their values outlast a release, but for scikit-learn's estimators, which warn for themselves.
_STEADY_PACKAGES = ("briskit", "numpy", "pandas", "scipy", "sklearn")


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write an estimator, search or pipeline to a file that :func:`load` opens.

    The file is replaced in one step, and only once its new content has been read back. A model
    that a file cannot hold, such as one with a lambda in it, raises a TypeError.

    Parameters
    ----------
    model : estimator
        Fitted or not.
    path : str or path-like
        The file, by custom ending in ``.skops``.
    """
    if isinstance(model, type) or not hasattr(model, "fit"):
        raise TypeError(f"save takes an estimator and then a path, but got {model!r:.80} first.")
    stand_ins = StandIns()
    try:
        copy = stand_ins.of(model)
        method = ZIP_DEFLATED if stand_ins.array_bytes <= _MOST_BYTES_TO_COMPRESS else ZIP_STORED
        content = skops.io.dumps(copy, compression=method)
        skops.io.loads(content, skops.io.get_untrusted_types(data=content))
    except MemoryError:
        raise
    except Exception as error:
        reason = "a part of it refers to itself" if isinstance(error, RecursionError) else error
        raise TypeError(f"This {type(model).__name__} cannot be saved: {reason}.") from error
    versions = {name: _version(name) for name in sorted(stand_ins.packages) if _version(name)}
    manifest = {"format": _FORMAT, "versions": versions | {"briskit": __version__}}
    with BytesIO(content) as buffer:
        with ZipFile(buffer, "a") as archive:
            archive.writestr(_MANIFEST, json.dumps(manifest))
        write_atomically(path, buffer.getvalue())


def load(path: str | os.PathLike[str], *, trusted: Iterable[Any] = ()) -> Any:
    """Open a file that :func:`save` wrote, without running any code from it.

    A file that is damaged, was not written by :func:`save`, needs a newer briskit, or names
    something that is not trusted raises a ValueError that says which.

    Parameters
    ----------
    path : str or path-like
        The file.
    trusted : list of classes, functions or their full names, default=()
        What the file may use beside briskit's and scikit-learn's estimators, scorers and
        splitters. The file can call these with arguments of its own.

    Returns
    -------
    estimator
        The model as it was saved.
    """
    allowed = _names(trusted)
    content, label = Path(path).read_bytes(), repr(os.fspath(path))
    versions = _read_versions(content, label)
    with _explained(f"{label} is damaged, or needs a newer skops"):
        names = skops.io.get_untrusted_types(data=content)
    if refused := [name for name in names if name not in allowed and not _is_harmless(name)]:
        raise ValueError(_refusal(label, refused, versions))
    with _explained(f"{label} cannot be loaded", versions):
        model = skops.io.loads(content, names)
    if not hasattr(model, "fit"):
        raise ValueError(f"{label} is damaged: it holds no estimator.")
    others = {name: versions[name] for name in versions if name not in _STEADY_PACKAGES}
    if changes := _changes(others):
        warn(f"{label} may answer otherwise than it did.{changes}")
    return model


def _names(trusted: Iterable[Any]) -> set[str]:
    if isinstance(trusted, str) or not isinstance(trusted, Iterable):
        raise TypeError(f"trusted={trusted!r} must be a list of classes, functions or their names.")
    return {t if isinstance(t, str) else f"{t.__module__}.{t.__name__}" for t in trusted}


def _read_versions(content: bytes, label: str) -> dict[str, str]:
    if not content.startswith(b"PK"):
        hint = " It looks like a pickle, which can run any code." if content[:1] == b"\x80" else ""
        raise ValueError(f"{label} is not a file that briskit.save wrote.{hint}")
    with _explained(f"{label} is damaged"):
        archive = ZipFile(BytesIO(content))
    sizes = {member.filename: member.file_size for member in archive.infolist()}
    if _MANIFEST not in sizes:
        hint = " skops.io.load may open it." if "schema.json" in sizes else ""
        raise ValueError(f"{label} is not a file that briskit.save wrote.{hint}")
    with _explained(f"{label} is damaged or too large"):
        require_memory(2 * sum(sizes.values()), "Unpacking it", "Open it on a larger one.")
    with _explained(f"{label} is damaged"):
        manifest = json.loads(archive.read(_MANIFEST))
        if manifest["format"] <= _FORMAT:
            return dict(manifest["versions"])
    raise ValueError(
        f"{label} was saved in format {manifest['format']}, and briskit {__version__} reads "
        f"format {_FORMAT}. Upgrade briskit to open it."
    )


@contextmanager
def _explained(what: str, versions: dict[str, str] | None = None) -> Iterator[None]:
    """Raise a ValueError for any failure, since a file can make its readers fail in any way."""
    try:
        yield
    except Exception as error:
        reason = str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
        raise ValueError(f"{what}: {reason.rstrip('.')}.{_changes(versions or {})}") from error


def _is_harmless(name: str) -> bool:
    if name in _VALUES:
        return True
    if re.fullmatch(r"scipy\.stats\.\w+", name):
        return is_distribution(_find(name))
    is_plumbing = bool(_PLUMBING.fullmatch(name))
    if not (is_plumbing or _PUBLIC_CLASS.fullmatch(name)):
        return False
    value = _find(name)
    # A module also holds the names that it has imported.
    if not f"{getattr(value, '__module__', '')}.".startswith(name.rpartition(".")[0] + "."):
        return False
    return is_plumbing or (isinstance(value, type) and issubclass(value, Estimator))


def _find(name: str) -> Any:
    module, _, last = name.rpartition(".")
    try:
        return getattr(import_module(module), last, None)
    except ImportError:
        return None


def _refusal(label: str, names: list[str], versions: dict[str, str]) -> str:
    if unknown := [name for name in names if _PUBLIC_CLASS.fullmatch(name) and not _find(name)]:
        return (
            f"{label} holds {unknown}, which briskit {__version__} does not have. Upgrade briskit "
            f"to open it.{_changes({'briskit': versions.get('briskit', __version__)})}"
        )
    return (
        f"{label} uses {names}, which loading would import and may call. If you know them to be "
        f"safe and trust the file's author, pass trusted={names}."
    )


def _version(package: str) -> str | None:
    """Return the version of a package that is already imported: a file must not import one."""
    version = getattr(sys.modules.get(package), "__version__", None)
    return None if package in sys.stdlib_module_names or version is None else str(version)


def _changes(versions: dict[str, str]) -> str:
    """Return a sentence for each package whose version is not the one that was saved with."""
    return "".join(
        f" It was saved with {package} {saved}"
        + (f", and this is {now}." if now else ", which is not loaded here.")
        for package, saved in versions.items()
        if (now := _version(package)) != saved
    )
