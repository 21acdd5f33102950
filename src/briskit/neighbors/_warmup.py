"""What ``briskit warmup`` needs to know of this package."""

VARIANTS = {"KNeighbors*": [{"weights": "distance"}]}
SPARSE_FUNCTIONS = ("*_graph",)
