import numpy as np

NEEDS = {}
NEEDS["LatentDirichletAllocation"] = {"settings": {"max_iter": 2}, "large_rows": 500}
# By default PCA keeps one component fewer of sparse input, as scikit-learn's does.
NEEDS["PCA"] = {"settings": {"n_components": 2}}
# fit_transform gives Lasso codes, and a check wants transform to agree.
NEEDS["DictionaryLearning"] = {
    "settings": {"n_components": 3, "max_iter": 20, "transform_algorithm": "lasso_lars"},
    "large_rows": 1500,
}
NEEDS["NMF"] = {
    "settings": {"n_components": 2, "init": "random", "tol": 0, "max_iter": 40},
    "large_rows": 9000,
}

CHECKS_BY_WIDTH = {
    1: "fit2d_1feature",
    2: "estimators_fit_returns_self estimators_overwrite_params fit_check_is_fitted fit_idempotent "
    "n_features_in readonly_memmap_input",
    3: "dict_unchanged dont_overwrite_parameters estimators_nan_inf estimators_pickle "
    "f_contiguous_array_estimator fit2d_predict1d fit_score_takes_y methods_subset_invariance "
    "methods_sample_order_invariance pipeline_consistency transformer_data_not_an_array "
    "transformer_general transformer_preserve_dtypes",
    4: "n_features_in_after_fitting positive_only_tag_during_fit",
    10: "dtype_object fit2d_1sample",
}
NEEDS["SparseCoder"] = {
    "settings": {"dictionary": np.random.default_rng(0).normal(size=(7, 5))},
    "only_width": 5,
    "expected_failed_checks": {
        f"check_{name}": f"test_sparse_coding.py runs it with atoms of {width} columns"
        for width, names in CHECKS_BY_WIDTH.items()
        for name in names.split()
    },
}
