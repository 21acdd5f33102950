"""Learning from rows of which only some have labels."""

from briskit._reexport import reexport
from briskit.semi_supervised._spreading import LabelSpreading

__all__ = ["LabelSpreading"]
__getattr__, __dir__ = reexport(__name__)
