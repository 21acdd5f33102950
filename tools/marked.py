"""The generated part of a page."""

from pathlib import Path


def replace_marked(page: Path, marker: str, text: str) -> None:
    """Put the text between the page's comments ``marker: start`` and ``marker: end``."""
    start, end = f"<!-- {marker}: start -->", f"<!-- {marker}: end -->"
    before, _, rest = page.read_text(encoding="utf-8").partition(start)
    page.write_text(f"{before}{start}\n\n{text}\n\n{end}{rest.partition(end)[2]}", encoding="utf-8")
