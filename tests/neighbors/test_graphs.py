import numpy as np
import pytest
from sklearn import neighbors as theirs

from briskit import neighbors as ours

X = np.random.default_rng(0).random((40, 3))


@pytest.mark.parametrize(
    ("name", "size"), [("kneighbors_graph", 3), ("radius_neighbors_graph", 0.4)]
)
@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize("include_self", [True, False, "auto"])
def test_graph_of_rows_or_of_a_fitted_estimator(name, size, mode, include_self):
    options = {"mode": mode, "include_self": include_self}
    wanted = getattr(theirs, name)(X, size, **options).toarray()
    for given in X, *(of.NearestNeighbors().fit(X) for of in (ours, theirs)), theirs.KDTree(X):
        np.testing.assert_allclose(getattr(ours, name)(given, size, **options).toarray(), wanted)


def test_estimator_with_another_metric_is_refused():
    with pytest.raises(ValueError, match="p=2 differs"):
        ours.kneighbors_graph(ours.NearestNeighbors(p=1).fit(X), 3)
