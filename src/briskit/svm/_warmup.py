"""The settings beside the defaults that reach other kernels, for ``briskit warmup``."""

VARIANTS = {
    "LinearSVC": [{"penalty": "l1"}, {"loss": "hinge", "C": 1e4}],
    "SVC": [{"probability": True}],
}
