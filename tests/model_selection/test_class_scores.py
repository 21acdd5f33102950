"""A classifier's scores are scikit-learn's, with its warnings and errors, by either route."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import get_scorer

from briskit.linear_model import LogisticRegression
from briskit.model_selection._class_scores import CLASS_SCORES, score_classes
from briskit.tree import DecisionTreeClassifier

LABELS = [
    [0, 1],
    [1, 2],
    [-1.0, 1.0],
    [False, True],
    [3, 5],
    ["no", "yes"],
    [0, 1, 2],
    list("abcd"),
]


def outcome(score, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            value = score(*arguments)
        except ValueError:
            value = np.inf
    return value, {warning.category for warning in caught}


@pytest.mark.parametrize("labels", LABELS, ids=str)
@pytest.mark.parametrize(
    "model", [LogisticRegression(), DecisionTreeClassifier(max_depth=2)], ids=repr
)
def test_scores_are_scikit_learns(model, labels):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 2))
    positions = (X[:, 0] + rng.normal(size=120)).argsort().argsort() ** 2 * len(labels) // 120**2
    y = pd.Series(np.array(labels)[positions])
    model.fit(X[:60], y[:60])
    folds = np.arange(60, 120), positions > 0, model.predict(X) == labels[0]
    for name, score in CLASS_SCORES.items():
        for rows in folds:
            arguments, scorer = (model, X[rows], y[rows]), get_scorer(name)
            ours, our_warnings = outcome(score_classes, score, scorer, *arguments)
            theirs, their_warnings = outcome(scorer, *arguments)
            np.testing.assert_allclose(ours, theirs, 1e-14, err_msg=name)
            assert our_warnings == their_warnings


@pytest.mark.parametrize("name", CLASS_SCORES)
def test_a_plain_fold_does_not_need_the_scorer(name):
    X, y = [[0], [1]], [0, 1]
    model = DecisionTreeClassifier().fit(X, y)
    best = 0 if name == "neg_log_loss" else 1
    assert score_classes(CLASS_SCORES[name], None, model, X, y) == pytest.approx(best)
