"""Settings for the contract suite."""

NEEDS = {"CategoricalNB": {"settings": {"min_categories": 4}}}
