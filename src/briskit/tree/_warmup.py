"""What ``briskit warmup`` needs to know of this package."""

WITHOUT_KERNELS = ("export_*", "plot_tree")
