"""Making code that imports scikit-learn run on briskit."""

from briskit._patch.switch import patch, unpatch

__all__ = ["patch", "unpatch"]
