_DRAWS = "Rows are drawn at random, so weights and repeated rows agree only in distribution."
_ENSEMBLE = {
    "settings": {"n_estimators": 5},
    "large_rows": 4000,
    "takes_text": True,
    "expected_failed_checks": {
        "check_sample_weight_equivalence_on_dense_data": _DRAWS,
        "check_sample_weight_equivalence_on_sparse_data": _DRAWS,
    },
}
NEEDS = dict.fromkeys(
    ["BaggingClassifier", "BaggingRegressor", "RandomForestClassifier", "RandomForestRegressor"],
    _ENSEMBLE,
)
