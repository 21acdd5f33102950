"""Warnings that point at the user's own line."""

import inspect
import warnings


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn on behalf of the nearest caller outside briskit, however deep the call has gone."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("briskit."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
