"""Settings for the contract suite, which forbids warnings and compares float32 with float64."""

_BRIEF = {"tol": 0.05, "n_iter_no_change": 25, "learning_rate_init": 0.01, "activation": "tanh"}
_NEEDS = {"settings": {**_BRIEF, "hidden_layer_sizes": (40,), "epsilon": 1e-3}, "large_rows": 3000}
NEEDS = {"MLPClassifier": _NEEDS, "MLPRegressor": _NEEDS}
