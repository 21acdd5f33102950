"""A Griffe extension that turns NumPy-style docstrings into Markdown, entry for entry.

Griffe's own parser takes the first of ``{"a", "b"}`` for the default, whatever ``default=`` says,
drops the rest of that line, and repeats an entry for each name that shares it.
"""

import re
from typing import Any

import griffe

_SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
_ENTRY = re.compile(r"^(\S.*)((?:\n(?: .*|$))*)", re.MULTILINE)
_ROLE = re.compile(r":(?:class|func|meth):`~?([\w.]+)`")
_EXAMPLE = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)
_LISTS = {"Parameters", "Attributes", "Returns", "Yields", "Raises"}


class AsMarkdown(griffe.Extension):
    """Rewrite each docstring as it is loaded."""

    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        """Replace one object's docstring."""
        if obj.docstring:
            obj.docstring.value = _as_markdown(obj.docstring.value, obj.path)


def _as_markdown(docstring: str, path: str) -> str:
    package = ".".join(path.split(".")[:2])

    def link(role: re.Match[str]) -> str:
        name, target = role[1].rpartition(".")[2], role[1]
        if role[0].startswith(":meth:"):
            return f"`{name}`"
        if "." not in target:
            target = f"briskit.{name}" if "._" in package else f"{package}.{name}"
        return f"[`{name}`][{target}]"

    summary, *sections = _SECTION.split(_ROLE.sub(link, docstring))
    parts = [summary]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        parts += [f"**{title}**", _ENTRY.sub(_as_definition, body) if title in _LISTS else body]
    return _EXAMPLE.sub(r"```pycon\n\g<0>\n```", "\n\n".join(parts))


def _as_definition(entry: re.Match[str]) -> str:
    names, _, kind = entry[1].partition(" : ")
    kind = re.sub(r"[*_]", r"\\\g<0>", kind)
    return f"`{names}` <small>{kind}</small>\n:   {entry[2].strip()}\n\n"
