"""The settings beside the defaults that reach other kernels, for ``briskit warmup``."""

VARIANTS = {"PCA": [{"n_components": 2, "svd_solver": "randomized"}]}
VARIANTS["NMF"] = [{"solver": "mu", "beta_loss": 1}]
