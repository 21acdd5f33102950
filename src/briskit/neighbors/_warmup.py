"""The settings beside the defaults that reach other kernels, for ``briskit warmup``."""

VARIANTS = {"KNeighbors*": [{"weights": "distance"}]}
