_NO_COUNT = {
    "check_non_transformer_estimators_n_iter": "As in scikit-learn, a direct fit has no n_iter_."
}

_RANDOM = dict.fromkeys(
    (
        "check_sample_weight_equivalence_on_dense_data",
        "check_sample_weight_equivalence_on_sparse_data",
    ),
    "One long step is not two short ones. test_stochastic.py compares where they lead.",
)

# On sparse rows the intercept takes shorter steps.
_SGD = {"expected_failed_checks": _RANDOM, "sparse_as_dense": {"fit_intercept": False}}

NEEDS = {
    "SGDRegressor": _SGD,
    "SGDClassifier": _SGD,
    "LinearRegression": {"changed_defaults": {"tol": None}},
    "Ridge": {"expected_failed_checks": _NO_COUNT},
    # Under the default alpha=1, the suite's data would leave every coefficient at 0.
    "Lasso": {"settings": {"alpha": 0.01}},
    "ElasticNet": {"settings": {"alpha": 0.01}},
}
