"""The ``briskit`` command."""

from briskit.cli._main import main

__all__ = ["main"]
