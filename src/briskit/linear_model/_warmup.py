"""The settings beside the defaults that reach other kernels, for ``briskit warmup``."""

VARIANTS = {"LogisticRegression": [{"l1_ratio": 1}]}
