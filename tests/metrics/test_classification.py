import numpy as np
import pandas as pd
import pytest
import sklearn.metrics
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier, is_regressor

from briskit._contract.scoring import Classifier, Regressor
from briskit.metrics import accuracy_score

TRUTH, PREDICTED = np.random.default_rng(0).integers(3, size=(2, 50))
NAMES = np.array(["cat", "dog", "heron"])


@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        list,
        pd.Series,
        pd.DataFrame,
        np.float32,
        lambda y: y > 0,
        lambda y: NAMES[y],
        lambda y: NAMES[y].astype(object),
        lambda y: pd.Series(NAMES[y]),
        lambda y: pd.Series(NAMES[y], dtype="category"),
        lambda y: pd.Series(y, dtype="Int64"),
        lambda y: np.eye(3)[y],
        lambda y: sparse.csr_matrix(np.eye(3)[y]),
        lambda y: sparse.coo_array(np.eye(3, dtype=int)[y]),
    ],
)
@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("weights", [None, np.arange(50) % 3])
def test_matches_scikit_learn(convert, normalize, weights):
    pair, options = map(convert, (TRUTH, PREDICTED)), {"normalize": normalize}
    truth, predicted = pair
    got = accuracy_score(truth, predicted, sample_weight=weights, **options)
    assert type(got) is float
    assert got == sklearn.metrics.accuracy_score(truth, predicted, sample_weight=weights, **options)


def test_the_two_sides_may_be_stored_differently():
    want = np.mean(TRUTH == PREDICTED)
    dense, compressed = np.eye(3)[TRUTH], sparse.csr_array(np.eye(3)[PREDICTED])
    assert accuracy_score(dense, compressed) == accuracy_score(compressed, dense) == want
    assert accuracy_score(pd.Series(NAMES[TRUTH]), NAMES[PREDICTED]) == want
    assert accuracy_score(TRUTH[:, None], PREDICTED.astype(float)) == want


def test_long_integer_labels_stay_distinct():
    assert accuracy_score(np.int64([2**62, 2**62 + 1]), np.uint64([2**62, 2**62])) == 0.5


@pytest.mark.parametrize(
    ("truth", "predicted", "message"),
    [
        ([0, 1], [0.2, 0.9], "y_pred holds continuous"),
        ([0, np.nan], [0, 1], "y_true contains NaN"),
        ([0, 1], [0, np.inf], "y_pred contains infinity"),
        (["0", "1"], [0, 1], "mix text and numbers"),
        (pd.Series(["a", None]), ["a", "b"], "y_true has missing labels"),
        ([0, 1], [0, 1, 1], "inconsistent"),
        ([0, 1], np.eye(2), "inconsistent"),
        ([[0, 1], [2, 3]], [[0, 1], [2, 3]], "multilabel"),
        ([], [], "non-empty"),
        (1, 1, "non-empty"),
    ],
)
def test_bad_input(truth, predicted, message):
    with pytest.raises(ValueError, match=message):
        accuracy_score(truth, predicted)


class Echo(BaseEstimator):
    def predict(self, X):
        return X


def test_estimators_score_with_the_same_code():
    classifier, regressor = (type("Model", (kind, Echo), {})() for kind in (Classifier, Regressor))
    weights = np.arange(50)
    assert is_classifier(classifier)
    assert is_regressor(regressor)
    assert classifier.score(PREDICTED, TRUTH, weights) == pytest.approx(
        np.average(TRUTH == PREDICTED, weights=weights)
    )
    assert regressor.score(PREDICTED, TRUTH, weights) == pytest.approx(
        sklearn.metrics.r2_score(TRUTH, PREDICTED, sample_weight=weights)
    )


def test_lists_of_labels_in_each_row_are_refused():
    ragged = np.array([[1, 2], [3]], object)
    with pytest.raises(ValueError, match="y_true"):
        accuracy_score(ragged, ragged)
