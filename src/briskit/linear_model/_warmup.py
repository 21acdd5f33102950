"""The settings beside the defaults that reach other kernels, for ``briskit warmup``."""

VARIANTS = {
    "GradientDescentRegressor": [{"batch_size": 4, "max_iter": 2}],
    "LogisticRegression": [{"l1_ratio": 1}],
    "SGD*": [{"early_stopping": True}],
}
