import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import neighbors

from briskit.neighbors import LocalOutlierFactor

ROWS, QUERIES = np.split(np.random.default_rng(0).standard_t(3, (400, 20)), [300])


def textbook_factors(own, across, k):
    own = own + np.diag(np.full(len(own), np.inf))
    radii = np.sort(own)[:, k - 1]

    def density(distances):
        near = distances.argsort(kind="stable")[:, :k]
        return 1 / np.maximum(np.take_along_axis(distances, near, 1), radii[near]).mean(1), near

    densities = density(own)[0]
    return [densities[near].mean(1) / mine for mine, near in map(density, (own, across))]


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine", "precomputed"])
def test_factors_are_those_of_the_textbook(metric):
    name = "canberra" if metric == "precomputed" else metric
    distances = cdist(ROWS, ROWS, name), cdist(QUERIES, ROWS, name)
    rows, queries = distances if metric == "precomputed" else (ROWS, QUERIES)
    model = LocalOutlierFactor(7, metric=metric, novelty=True).fit(rows)
    own, new = textbook_factors(*distances, 7)
    np.testing.assert_allclose(-model.negative_outlier_factor_, own, 1e-12)
    np.testing.assert_allclose(-model.score_samples(queries), new, 1e-12)


@pytest.mark.parametrize("contamination", ["auto", 0.07])
def test_same_verdicts_as_scikit_learn(contamination):
    ours, theirs = (
        model(contamination=contamination)
        for model in (LocalOutlierFactor, neighbors.LocalOutlierFactor)
    )
    assert (ours.fit_predict(ROWS) == theirs.fit_predict(ROWS)).all()
    ours, theirs = (model.set_params(novelty=True).fit(ROWS) for model in (ours, theirs))
    assert (ours.predict(QUERIES) == theirs.predict(QUERIES)).all()
    got, wanted = (model.decision_function(QUERIES) for model in (ours, theirs))
    np.testing.assert_allclose(got, wanted, atol=1e-8)


@pytest.mark.parametrize(("scale", "offset"), [(2.0**-50, 0), (2.0**600, 0), (1, 2.0**40)])
def test_units_and_offset_do_not_matter_even_with_copies(scale, offset):
    X = np.r_[np.round(ROWS * 256) / 256, np.zeros((30, 20))]
    with pytest.warns(UserWarning, match="Duplicate rows"):
        plain, moved = (LocalOutlierFactor().fit(rows) for rows in (X, X * scale + offset))
    np.testing.assert_allclose(moved.negative_outlier_factor_, plain.negative_outlier_factor_)
    assert (plain.negative_outlier_factor_[-30:] == -1).all()


def test_rows_that_are_all_copies():
    model = LocalOutlierFactor(novelty=True).fit(np.ones((30, 2)))
    assert model.predict([[1, 1], [1, 2]]).tolist() == [1, -1]


def test_more_neighbours_than_rows():
    with pytest.warns(UserWarning, match="n_neighbors=20"):
        assert LocalOutlierFactor().fit(ROWS[:5]).n_neighbors_ == 4


@pytest.mark.parametrize("novelty", [False, True])
def test_novelty_picks_the_methods(novelty):
    model = LocalOutlierFactor(novelty=novelty)
    names = ["predict", "decision_function", "score_samples", "fit_predict"]
    assert [hasattr(model, name) for name in names] == [novelty] * 3 + [not novelty]
