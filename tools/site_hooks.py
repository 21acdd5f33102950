"""MkDocs hooks: the reference, links into it, and formulas that need no script or network."""

import inspect
import pkgutil
import re
from functools import cache
from importlib import import_module
from typing import Any

from latex2mathml.converter import convert
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

import briskit
from briskit._reexport import _own_names

_FORMULA = re.compile(r"^```math\n(.*?)\n```$", re.MULTILINE | re.DOTALL)
# Fenced blocks, headings and links come first, so that a name inside one is passed over.
_NAME = re.compile(r"(?s:^```.*?^```$)|^#.*|\[[^]]*\]|`(?P<name>\w+)`", re.MULTILINE)
_INTRODUCTION = """\
# Reference

These are the names that briskit implements. Every other public name, such as
`briskit.pipeline.Pipeline`, is scikit-learn's own, at scikit-learn's speed. Methods that are
inherited from its base classes, such as `set_params`, `set_output` and in some estimators
`fit_transform` or `fit_predict`, are not listed.

| module | names |
| --- | --- |
"""


def on_config(config: MkDocsConfig) -> None:
    """Add a page for each module to the navigation."""
    pages = [{module: _page_of(module)} for module in _public_names()]
    config.nav.append({"Reference": ["reference/index.md", *pages]})


def on_files(files: Files, config: MkDocsConfig) -> None:
    """Generate the reference."""
    index = _INTRODUCTION
    for module, names in _public_names().items():
        links = ", ".join(f"[`{name}`][{module}.{name}]" for name in names)
        index += f"| [{module}](../{_page_of(module)}) | {links} |\n"
        summary = inspect.getdoc(import_module(module))
        parts = [f"# {module}", summary, *(f"::: {module}.{name}" for name in names)]
        files.append(File.generated(config, _page_of(module), content="\n\n".join(parts)))
    files.append(File.generated(config, "reference/index.md", content=index))


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    """Link names to the reference, and turn ``math`` blocks, as git hosts show them, to MathML."""
    if page.file.generated_by:
        return markdown
    return _FORMULA.sub(_as_mathml, _NAME.sub(_as_link, markdown))


@cache
def _public_names() -> dict[str, list[str]]:
    found = [package.name for package in pkgutil.iter_modules(briskit.__path__)]
    modules = [
        "briskit",
        *(f"briskit.{name}" for name in found if name[0] != "_" and name != "cli"),
    ]
    # A module that is completed from scikit-learn has handed its __all__ over.
    listed = {m: vars(import_module(m)).get("__all__") or _own_names.get(m) for m in modules}
    return {module: sorted(names) for module, names in listed.items() if names}


def _page_of(module: str) -> str:
    return f"reference/{module}.md"


def _as_link(match: re.Match[str]) -> str:
    name = match["name"] or ""
    homes = [module for module, names in _public_names().items() if name in names]
    # A plain word, such as `cluster`, may as well be a column or a command.
    is_plain_word = name.islower() and "_" not in name
    return f"[`{name}`][{homes[0]}.{name}]" if homes and not is_plain_word else match[0]


def _as_mathml(match: re.Match[str]) -> str:
    mathml = convert(match[1], display="block")
    if "\\" in mathml:
        raise PluginError(f"This formula has a command that is not known: {match[1]}")
    return f'<div class="formula">{mathml}</div>'
