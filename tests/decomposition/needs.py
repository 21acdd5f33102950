NEEDS = {}
NEEDS["LatentDirichletAllocation"] = {"settings": {"max_iter": 2}, "large_rows": 500}
