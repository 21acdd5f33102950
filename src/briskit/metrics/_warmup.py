"""What ``briskit warmup`` needs to know of this package."""

SPARSE_FUNCTIONS = ("pairwise_distances", "silhouette_*")
