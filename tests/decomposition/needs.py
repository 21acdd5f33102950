NEEDS = {}
NEEDS["LatentDirichletAllocation"] = {"settings": {"max_iter": 2}, "large_rows": 500}
# By default PCA keeps one component fewer of sparse input, as scikit-learn's does.
NEEDS["PCA"] = {"settings": {"n_components": 2}}
