"""Settings for the contract suite, which compares answers to far more digits than ``tol`` gives."""

# gamma="scale" counts each row once, whatever its weight, as scikit-learn's does.
_EXACT = {"settings": {"tol": 1e-12, "gamma": 0.1}, "large_rows": 2500}
NEEDS = {"SVC": _EXACT, "SVR": _EXACT, "LinearSVC": {"settings": {"tol": 1e-12}}}
