"""What ``briskit warmup`` needs to know of this package."""

VARIANTS = {
    "GradientDescentRegressor": [{"batch_size": 4, "max_iter": 2}],
    "LogisticRegression": [{"l1_ratio": 1}],
    "SGD*": [{"early_stopping": True}],
}
SPARSE_FUNCTIONS = ("*_path",)
