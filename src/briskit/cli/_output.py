"""Text for the terminal."""

import io
from collections.abc import Iterable
from typing import TextIO


def show(lines: Iterable[str], stream: TextIO) -> None:
    """Print text that may come from a table, with its control characters spelled out."""
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")
    for line in lines:
        print("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line), file=stream)
