RANDOM_STARTS = dict.fromkeys(
    (f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")),
    "the check shuffles the rows, which changes the random start; given starts are tested instead",
)
NEEDS = {
    "DBSCAN": {"takes_negative_weights": True},
    "DivisiveClustering": {"large_rows": 4000},
    "AgglomerativeClustering": {"large_rows": 6000},
    "KMeans": {"expected_failed_checks": RANDOM_STARTS},
    "MeanShift": {"large_rows": 1000},
    "AffinityPropagation": {"large_rows": 700},
    "SpectralClustering": {"large_rows": 1100},
    "Birch": {"large_rows": 2000},
}
