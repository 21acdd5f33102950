"""Who is looking a name up in one of scikit-learn's modules, and whether ours would suit them."""

import ast
import dis
import linecache
import warnings
from functools import cache
from pathlib import Path
from types import FrameType

_PACKAGE = Path(__file__).parents[1]
# Modules that look a name up on behalf of their caller.
_GO_BETWEENS = ("importlib._bootstrap", "_frozen_importlib", "inspect")
# What `from module import name`, `from module import *` and `module.name` compile to.
_SPELLED_OUT = ("IMPORT_FROM", "IMPORT_STAR", "CALL_INTRINSIC_1", "LOAD_ATTR", "LOAD_METHOD")


@cache
def has_namesake(module_name: str) -> bool:
    """Return whether this is a public module of scikit-learn that briskit has a file for."""
    library, *parts = module_name.split(".")
    if library != "sklearn" or any(part.startswith("_") for part in parts):
        return False
    path = _PACKAGE.joinpath(*parts)
    return (path / "__init__.py").is_file() or path.with_suffix(".py").is_file()


def true_caller(frame: FrameType) -> FrameType:
    """Return the frame for which a lookup is made."""
    while frame.f_globals.get("__name__") in _GO_BETWEENS and frame.f_back:
        frame = frame.f_back
    return frame


def is_inside(caller: FrameType) -> bool:
    """Return whether the caller is scikit-learn or briskit. Their tests count as users."""
    library, *inner = str(caller.f_globals.get("__name__")).split(".")
    return library in ("sklearn", "briskit") and "tests" not in inner


def builds_on_internals(caller: FrameType, module_name: str, name: str) -> bool:
    """Tell an installed module that needs private parts, which our classes do not have."""
    if not _is_installed(caller) or caller.f_globals.get("__name__", "").startswith("sklearn."):
        return False
    bases, imports = _bases_and_imports(caller.f_code.co_filename)
    return name in bases or any(
        source.startswith(f"{module_name}._") or (bound in bases and has_namesake(source))
        for source, bound in imports
    )


def may_be_pickle(caller: FrameType) -> bool:
    """Tell a lookup that the source does not show. Compiled code has no frame of its own."""
    code = caller.f_code
    # Python 3.12 may point past a hot instruction, into the zeros that are its inline cache.
    opcode = code.co_code[: caller.f_lasti + 1 : 2].rstrip(b"\0")[-1]
    if dis.opname[opcode] in _SPELLED_OUT:
        return False
    if _is_installed(caller) or caller.f_globals.get("__name__") == "pickle":
        return True
    return not any(
        step.argval == "getattr" and step.positions and step.positions.lineno == caller.f_lineno
        for step in dis.get_instructions(code)
    )


def _is_installed(caller: FrameType) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(caller.f_code.co_filename).parts)


@cache
def _bases_and_imports(file: str) -> tuple[set[str], list[tuple[str, str]]]:
    """Return the names that a file subclasses, and the source and name of each ``from`` import."""
    with warnings.catch_warnings(action="ignore"):  # such as an old library's invalid escapes
        nodes = list(ast.walk(ast.parse("".join(linecache.getlines(file)))))
    classes = [node for node in nodes if isinstance(node, ast.ClassDef)]
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    return (
        {ast.unparse(base).rpartition(".")[2] for node in classes for base in node.bases},
        [(node.module or "", a.asname or a.name) for node in imports for a in node.names],
    )
