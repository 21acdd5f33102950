"""Classical machine learning behind scikit-learn's API, many times sooner.

Change ``sklearn`` to ``briskit`` in an import. A name that briskit does not implement is
scikit-learn's own.
"""

from briskit._reexport import install_finder, reexport

__version__ = "0.1.0.dev0"

install_finder()
__getattr__, __dir__ = reexport(__name__)
