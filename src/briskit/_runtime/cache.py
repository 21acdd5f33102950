"""The disk cache of compiled kernels.

Numba's own cache goes stale when a callee changes, and its index is corrupted by two processes
that compile at once. Here each specialisation is one file, renamed into place and named by a hash
of everything that shaped it. A failed read is a miss, and a failed write is ignored.
"""

import hashlib
import os
import pickle
import shutil
import sys
import time
import uuid
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

_PACKAGE = Path(__file__).parents[1]
_KERNEL_LAYERS = ("_runtime", "_primitives", "_engines")
_FOLDER_PREFIX = "kernels-"
_KEEP_SECONDS = 30 * 24 * 3600


_SOURCES = sorted(path for layer in _KERNEL_LAYERS for path in (_PACKAGE / layer).rglob("*.py"))


def _hash_sources() -> str:
    digest = hashlib.sha256()
    for path in _SOURCES:
        with suppress(OSError):
            digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:16]


def _stamp_sources() -> list[tuple[int, int, int]]:
    with suppress(OSError):
        return [(s.st_ctime_ns, s.st_mtime_ns, s.st_size) for s in map(os.stat, _SOURCES)]
    return []


_STAMPS_AT_IMPORT, _SOURCES_AT_IMPORT = _stamp_sources(), _hash_sources()

unsaved_kernels: set[str] = set()
"""The kernels that this process compiled and could not store."""


def cache_folders() -> list[Path]:
    """Return the folders that are read, in the order in which writing is tried.

    Entries are pickles, so none of them is a folder that other users can write to by default.
    """
    if chosen := os.environ.get("BRISKIT_CACHE_DIR"):
        roots = [Path(chosen).absolute()]
    else:
        roots = [_PACKAGE / "__pycache__"]
        with suppress(RuntimeError):  # a user with no home, as in many containers
            roots.append(platformdirs.user_cache_path("briskit"))
    return [root / f"{_FOLDER_PREFIX}{_SOURCES_AT_IMPORT}" for root in roots]


class KernelCache(NullCache):
    """Stands in for a Numba dispatcher's cache."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        # Code from elsewhere is not in the hash, so its entries could go stale.
        self._is_hashed = self._name.startswith(tuple(f"briskit.{n}." for n in _KERNEL_LAYERS))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the compiled specialisation, or None to have Numba compile it."""
        rtsys.initialize(context)  # for its symbols; only compiling needs Numba's other registries
        for path in self._paths(signature, context):
            with suppress(Exception):
                entry = pickle.loads(zlib.decompress(path.read_bytes()))  # zlib has a checksum
                return CompileResult._rebuild(context, *entry)
        _announce_compilation()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Store a specialisation in the first folder that takes it."""
        is_portable = not compiled.library.has_dynamic_globals
        for path in self._paths(signature, compiled.target_context) if is_portable else []:
            with suppress(OSError):
                _write_atomically(path, zlib.compress(serialize.dumps(compiled._reduce()), 1))
                _prune_beside(path.parent)
                return
        unsaved_kernels.add(self._name)

    def _paths(self, signature: Any, context: Any) -> list[Path]:
        # After an edit or an upgrade, the code in memory may be a mix of both versions.
        is_touched = _stamp_sources() != _STAMPS_AT_IMPORT
        if not self._is_hashed or (is_touched and _hash_sources() != _SOURCES_AT_IMPORT):
            return []
        key = (
            [str(argument) for argument in signature],
            context.codegen().magic_tuple(),
            (sys.version, numba.__version__, llvmlite.__version__, np.__version__),
            (numba.config.BOUNDSCHECK, numba.config.OPT, numba.config.LOOP_VECTORIZE),
        )
        name = f"{self._name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}"
        return [folder / name for folder in cache_folders()]


def _write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@cache
def _prune_beside(current: Path) -> None:
    for folder in current.parent.glob(_FOLDER_PREFIX + "[0-9a-f]" * len(_SOURCES_AT_IMPORT)):
        with suppress(OSError):  # another process may be pruning too
            if folder != current and time.time() - folder.stat().st_mtime > _KEEP_SECONDS:
                shutil.rmtree(folder)


@cache
def _announce_compilation() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("briskit: compiling for this machine; later runs skip this step.", file=sys.stderr)
