"""The naive Bayes models against scikit-learn where it is right, and the textbook where not."""

import numpy as np
import pytest
from scipy import sparse, special, stats
from sklearn import model_selection as their_searches
from sklearn import naive_bayes as theirs
from sklearn.datasets import make_blobs

from briskit.model_selection import GridSearchCV
from briskit.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB

MODELS = [GaussianNB, MultinomialNB, CategoricalNB]
METHODS = ["predict", "predict_proba", "predict_log_proba", "predict_joint_log_proba"]
pytestmark = pytest.mark.filterwarnings("error")


def counts(n_rows, n_columns, n_classes):
    rng = np.random.default_rng(n_rows)
    y = rng.permutation(n_rows) % n_classes
    return rng.poisson(rng.uniform(1, 3, (n_classes, n_columns))[y]), y, rng.uniform(0.5, 2, n_rows)


def assert_same_answers(got, wanted, X, tolerance=1e-9):
    for method in METHODS:
        pair = (getattr(model, method)(X) for model in (got, wanted))
        np.testing.assert_allclose(*pair, rtol=tolerance, atol=tolerance, err_msg=method)


@pytest.mark.parametrize("cls", MODELS)
@pytest.mark.parametrize("shape", [(50, 1, 1), (301, 9, 2), (400, 150, 5), (20_000, 33, 27)])
def test_attributes_and_answers_are_scikit_learns(cls, shape):
    X, y, weights = counts(*shape)
    options = {"var_smoothing": 0} if cls is GaussianNB else {"alpha": 0.3}
    ours = cls(**options).fit(X, y, weights)
    reference = getattr(theirs, cls.__name__)(**options).fit(X, y, weights)
    for name, wanted in vars(reference).items():
        if name.endswith("_"):
            join = np.hstack if isinstance(wanted, list) else np.asarray
            np.testing.assert_allclose(
                join(getattr(ours, name)), join(wanted), 1e-10, 1e-14, True, name
            )
    assert_same_answers(ours, reference, X[:5000])


@pytest.mark.parametrize("n_classes", [2, 5, 27])
@pytest.mark.parametrize("dtype", ["i8", "f8", "u1"])
def test_unsorted_sparse_counts_match_dense_ones(n_classes, dtype):
    X, y, weights = counts(9000, 70, n_classes)
    mirror = sparse.csr_array(X[:, ::-1].astype(dtype))
    unsorted = sparse.csr_array((mirror.data, 69 - mirror.indices, mirror.indptr), X.shape)
    options = {"alpha": np.linspace(0.1, 1, 70), "fit_prior": False}
    ours = MultinomialNB(**options).fit(unsorted, y, weights)
    assert_same_answers(ours, theirs.MultinomialNB(**options).fit(X, y, weights), unsorted)


@pytest.mark.parametrize("cls", MODELS)
def test_batches_add_up_to_one_fit(cls):
    X, y, weights = counts(200, 6, 4)
    order, model = np.lexsort([X[:, 0], y]), cls()
    for rows in np.array_split(order, 23):
        model.partial_fit(X[rows], y[rows], [3, 2, 1, 0], weights[rows])
    assert_same_answers(model, cls().fit(X, y, weights), X)


@pytest.mark.parametrize("cls", MODELS)
def test_batches_keep_to_the_declared_classes(cls):
    with pytest.raises(ValueError, match="classes must be passed"):
        cls().partial_fit([[1], [2]], ["a", "b"])
    model = cls().partial_fit([[1], [2]], ["a", "a"], classes=["a", "b"])
    assert model.predict_proba([[1]]).tolist() == [[1, 0]]
    with pytest.raises(ValueError, match=r"\['c'\]"):
        model.partial_fit([[1]], ["c"])
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(np.array([[np.nan]]), ["a"])
    assert model.class_count_.tolist() == [2, 0]


def test_worked_example():
    X, y = make_blobs(200, 3, centers=4, random_state=8)
    test, train = np.split(np.random.RandomState(8).permutation(200), [50])
    assert GaussianNB().fit(X[train], y[train]).score(X[test], y[test]) == 0.94


def test_wide_column_does_not_smooth_away_a_narrow_one():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    X = np.c_[0.01 + 0.02 * y + 0.002 * rng.normal(size=400), rng.uniform(0, 5e6, 400)]
    densities = [stats.norm(G.mean(0), G.std(0)).logpdf(X).sum(1) for G in (X[y == 0], X[y == 1])]
    wanted = special.softmax(np.transpose(densities), axis=1)
    np.testing.assert_allclose(GaussianNB().fit(X, y).predict_proba(X), wanted, atol=1e-8)


@pytest.mark.parametrize("scale", [2.0**-600, 1, 2.0**600])
def test_units_offsets_and_constant_columns_change_nothing(scale):
    X, y, _ = counts(300, 3, 3)
    moved = np.c_[X * [scale, 1, 1e-9] + [0, 1.7e9, 0], np.full(300, 7.0)]
    model = GaussianNB().fit(moved, y)
    moved[:, -1] = 1e6
    wanted = GaussianNB().fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(moved), wanted, atol=1e-6)


def test_rarely_set_column_is_smoothed_by_its_range():
    X, y = np.r_[np.zeros(199), 8][:, None], np.arange(200) % 2
    assert GaussianNB(var_smoothing=0.1).fit(X, y).var_[0, 0] == pytest.approx(0.1 * (8 / 4) ** 2)


def test_joint_density_counts_constant_columns():
    X, y = np.array([[0, 5], [2, 5], [4, 5], [8, 5.0]]), [0, 0, 1, 1]
    assert_same_answers(GaussianNB().fit(X, y), theirs.GaussianNB().fit(X, y), X)


def test_without_smoothing_an_unseen_word_rules_a_class_out():
    for form in np.array, sparse.csr_array:
        model = MultinomialNB(alpha=0).fit(form([[2, 0], [1, 1]]), [0, 1])
        np.testing.assert_allclose(
            model.predict_proba(form([[1, 0], [0, 1]])), [[2 / 3, 1 / 3], [0, 1]]
        )
        assert model.predict_log_proba(form([[0, 1]]))[0, 0] == -np.inf


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("bad", "word"), [(-1, "Negative"), (np.nan, "NaN"), (np.inf, "infinity")])
def test_bad_count_is_named_with_its_column(form, bad, word):
    with pytest.raises(ValueError, match=f"{word}.* column 1"):
        MultinomialNB().fit(form([[1.0, 2], [3, bad]]), [0, 1])


@pytest.mark.parametrize(("part", "value"), [("indices", -1), ("indices", 2), ("indptr", 9)])
def test_damaged_sparse_matrix_is_refused(part, value):
    X = sparse.csr_array(np.ones((2, 2)))
    model = MultinomialNB().fit(X, [0, 1])
    getattr(X, part)[1] = value
    for call in model.predict, lambda X: MultinomialNB().fit(X, [0, 1]):
        with pytest.raises(ValueError, match="damaged"):
            call(X)


def test_categories_out_of_range_are_explained():
    with pytest.raises(ValueError, match=r"Column 1 holds the category 2.*min_categories"):
        CategoricalNB().fit([[0, 0], [3, 1]], [0, 1]).predict([[0, 2]])
    with pytest.raises(ValueError, match="Negative"):
        CategoricalNB().fit([[0], [1]], [0, 1]).predict([[-1]])
    with pytest.raises(MemoryError, match="OrdinalEncoder"):
        CategoricalNB().fit([[0], [1e15]], [0, 1])


@pytest.mark.parametrize("priors", [[1.0], [0.5, 0.4], [-1, 2]])
def test_bad_priors_are_refused(priors):
    with pytest.raises(ValueError, match="priors"):
        GaussianNB(priors=priors).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (GaussianNB(), {"var_smoothing": [1e-9, 0.5], "priors": [None, [0.1, 0.2, 0.7]]}),
        (MultinomialNB(), {"alpha": [0.1, 30], "fit_prior": [True, False]}),
        (CategoricalNB(), {"alpha": [0.1, 3], "min_categories": [40, 20]}),
    ],
)
def test_shared_search_scores_as_the_plain_loop(model, grid):
    X, y, _ = counts(200, 6, 3)
    shared, plain = (
        search(model, grid, scoring="neg_log_loss").fit(X, y).cv_results_["mean_test_score"]
        for search in (GridSearchCV, their_searches.GridSearchCV)
    )
    np.testing.assert_array_equal(shared, plain)


def test_category_of_a_row_without_weight_can_be_asked_about():
    """Bagging leaves rows out by their weights, and then predicts them."""
    X, y = [[0], [0], [1], [3]], [0, 0, 1, 1]
    model = CategoricalNB().fit(X, y, [1, 1, 1, 0])
    assert_same_answers(model, CategoricalNB().fit(X[:3], y[:3]), X[:3])
    joint = np.exp(model.predict_joint_log_proba([[3]]))
    np.testing.assert_allclose(joint, [[2 / 3 * 1 / 4, 1 / 3 * 1 / 3]])
    with pytest.raises(IndexError, match="only 0 to 3"):
        model.predict([[4]])
