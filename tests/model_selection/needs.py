from briskit.neighbors import KNeighborsClassifier


def _search(**settings):
    shared = {"estimator": KNeighborsClassifier(), "cv": 2, "error_score": "raise"}
    return {"settings": shared | settings, "large_rows": 3000}


NEEDS = {
    "GridSearchCV": _search(param_grid={"n_neighbors": [1, 3]}),
    "RandomizedSearchCV": _search(param_distributions={"n_neighbors": [1, 2, 3]}, n_iter=2),
}
