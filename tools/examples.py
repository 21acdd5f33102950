"""Run the manual's examples, and write what they print and draw back into its pages.

An example is a ``python`` block that is followed by an ``output`` block, a picture, or both. The
examples of a page share their variables. ``python -m tools.examples [PAGE ...]`` renews the outputs
and pictures, and tests/docs checks that the pages are still true.
"""

import io
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from matplotlib import pyplot
from matplotlib.figure import Figure
from PIL import Image

ROOT = Path(__file__).parents[1]
_EXAMPLE = re.compile(
    r"^```python\n(?P<code>(?:(?!```).*\n)*)```\n(?=\n```output\n|\n!\[)"
    r"(?:\n```output\n(?P<output>(?:(?!```).*\n)*)```\n)?"
    r"(?:\n!\[.*\]\((?P<picture>.+)\)\n)?",
    re.MULTILINE,
)
_STYLE = {"backend": "agg", "figure.figsize": (5.6, 3.5), "figure.constrained_layout.use": True}


class Outcome(NamedTuple):
    """An example as its page has it, and what it printed and drew just now."""

    example: re.Match[str]
    printed: str
    figure: Figure | None


def pages() -> list[Path]:
    """Return the pages that have examples."""
    candidates = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    return [page for page in candidates if _EXAMPLE.search(page.read_text("utf-8"))]


def run(page: Path) -> Iterator[Outcome]:
    """Run a page's examples in turn, in an empty folder."""
    text, variables = page.read_text("utf-8"), {}
    with TemporaryDirectory() as folder, chdir(folder), pyplot.rc_context(_STYLE):
        for example in _EXAMPLE.finditer(text):
            # Blank lines give a traceback the page's line numbers.
            code = "\n" * text.count("\n", 0, example.start("code")) + example["code"]
            printed = _printed_by(compile(code, page, "exec"), variables)
            yield Outcome(example, printed, pyplot.gcf() if pyplot.get_fignums() else None)
            pyplot.close("all")


def renew(page: Path) -> None:
    """Replace a page's outputs and pictures by those that its examples give."""
    text, outputs = page.read_text("utf-8"), {}
    for example, printed, figure in run(page):
        if example["output"] is not None:
            outputs[example.span("output")] = printed
        if example["picture"]:
            _save_small(figure, page.parent / example["picture"])
    for (start, end), printed in reversed(outputs.items()):
        text = text[:start] + printed + text[end:]
    page.write_text(text, "utf-8")


def _printed_by(code: Any, variables: dict[str, Any]) -> str:
    with redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, kind, *_: print(f"{kind.__name__}: {message}")
        exec(code, variables)
    return "".join(line.rstrip() + "\n" for line in printed.getvalue().splitlines())


def _save_small(figure: Figure, path: Path) -> None:
    figure.savefig(drawn := io.BytesIO(), dpi=120)
    Image.open(drawn).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(
        path, optimize=True
    )


if __name__ == "__main__":
    for chosen in [Path(name).resolve() for name in sys.argv[1:]] or pages():
        renew(chosen)
