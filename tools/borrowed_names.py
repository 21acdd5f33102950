"""An import-linter contract that limits what the package takes from scikit-learn.

import-linter's graph knows an external package only by its top-level name, so it cannot tell
``sklearn.base`` from ``sklearn.svm``. This contract reads the import statements themselves.
"""

import ast
import re
from collections.abc import Collection, Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from importlinter import Contract, ContractCheck, fields, output


class BorrowedNames(Contract):
    """Only the ``allowed`` names may be imported. A ``*`` matches no dot and no private name."""

    allowed = fields.ListField(subfield=fields.StringField())

    def check(self, graph: Any, verbose: bool, **options: Any) -> ContractCheck:
        """Look through every source file of the package."""
        faults = [
            f"{path}:{line}: {name}"
            for path in sorted(Path(find_spec("briskit").origin).parent.rglob("*.py"))
            for line, name in banned_imports(path.read_text(encoding="utf-8"), self.allowed)
        ]
        return ContractCheck(kept=not faults, metadata={"faults": faults})

    def render_broken_contract(self, check: ContractCheck) -> None:
        """List the imports at fault."""
        output.print_error("Write these ourselves or, if public plumbing, allow them by name:")
        for fault in check.metadata["faults"]:
            output.print_error(fault, bold=False)


def banned_imports(source: str, allowed: Collection[str]) -> list[tuple[int, str]]:
    """Return the line and name of each import from scikit-learn that is not allowed."""
    return [
        (line, name)
        for line, name in _borrowed_imports(source)
        if not any(_matches(name, pattern) for pattern in allowed)
    ]


def _matches(name: str, pattern: str) -> bool:
    return bool(re.fullmatch(re.escape(pattern).replace(r"\*", r"(?!_)\w*"), name))


def _borrowed_imports(source: str) -> Iterator[tuple[int, str]]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        for name in names:
            package, dot, rest = name.partition(".")
            if package == "sklearn" or (package == "briskit" and _is_reexport(name)):
                yield node.lineno, f"sklearn{dot}{rest}"


def _is_reexport(name: str) -> bool:
    """Return whether a name under ``briskit`` is in truth scikit-learn's."""
    if "._" in name or name == "briskit":
        return False
    module, _, last = name.rpartition(".")
    parent = import_module(module)
    if spec := hasattr(parent, "__path__") and find_spec(name):
        return spec.origin is None
    return last not in vars(parent)
