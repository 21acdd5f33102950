"""The common scores of a classifier, for folds that hold all of its classes and no others.

scikit-learn's scorers take longer to inspect the labels than many of our models take to fit. Every
other fold goes to them, so they alone decide what is undefined, and what warns or raises.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from briskit._runtime.arrays import Array

ClassScore = Callable[[Any, Any, Array, Array], float | None]
"""From a classifier, X, its sorted classes and the true positions among them; None if in doubt."""


def score_classes(
    score: ClassScore, scorer: Any, estimator: Any, *sample: Any, **params: Any
) -> Any:
    """Return what the scorer would, through ``score`` if the case is a plain one."""
    classes = getattr(estimator, "classes_", None)
    if isinstance(classes, np.ndarray) and classes.ndim == 1 and len(sample) == 2 and not params:
        truth = _positions(classes, sample[1])
        if truth is not None and np.count_nonzero(np.bincount(truth)) == len(classes) > 1:
            value = score(estimator, sample[0], classes, truth)
            if value is not None:
                return float(value)
    return scorer(estimator, *sample, **params)


def _positions(classes: Array, labels: Any) -> Array | None:
    labels = np.asarray(labels)
    if labels.ndim != 1 or (labels.dtype.kind in "OU") != (classes.dtype.kind in "OU"):
        return None
    if labels.dtype.kind == "O":
        places = {label: place for place, label in enumerate(classes.tolist())}
        positions = np.array([places.get(label, 0) for label in labels.tolist()], np.intp)
    else:
        positions = classes.searchsorted(labels).clip(max=len(classes) - 1)
    is_sorted = (classes[1:] > classes[:-1]).all()
    return positions if is_sorted and (classes[positions] == labels).all() else None


def _mean_share(
    denominator: Callable[[Array, Array], Array],
    average: str,
    estimator: Any,
    X: Any,
    classes: Array,
    truth: Array,
) -> float | None:
    """Average each class's hits over a function of how often it is true and is predicted."""
    if average == "binary" and (len(classes) != 2 or 1 not in classes.tolist()):
        return None
    predicted = _positions(classes, estimator.predict(X))
    if predicted is None or predicted.shape != truth.shape:
        return None
    hits, n_true, n_predicted = (
        np.bincount(labels, minlength=len(classes))
        for labels in (truth[truth == predicted], truth, predicted)
    )
    wholes = denominator(n_true, n_predicted)
    if average == "micro":
        return hits.sum() / wholes.sum()
    if not wholes.all():
        return None
    if average == "binary":
        return (hits / wholes)[classes.tolist().index(1)]
    return np.average(hits / wholes, weights=n_true if average == "weighted" else None)


def _roc_auc(estimator: Any, X: Any, classes: Array, truth: Array) -> float | None:
    """Return the share of pairs of a negative and a positive row in order. A tie counts half."""
    if len(classes) != 2:
        return None
    if hasattr(estimator, "decision_function"):
        scores = np.asarray(estimator.decision_function(X))
    elif (shares := _probabilities(estimator, X, classes, truth)) is not None:
        scores = shares[:, 1]
    else:
        return None
    if scores.shape != truth.shape or not np.isfinite(scores).all():
        return None
    negatives, positives = np.sort(scores[truth == 0]), np.sort(scores[truth == 1])
    below, not_above = negatives.searchsorted(positives), negatives.searchsorted(positives, "right")
    return (below + not_above).sum() / (2 * len(negatives) * len(positives))


def _neg_log_loss(estimator: Any, X: Any, classes: Array, truth: Array) -> float | None:
    shares = _probabilities(estimator, X, classes, truth)
    if shares is None or shares.dtype != np.float64:
        return None
    epsilon, sums = np.finfo(np.float64).eps, shares @ np.ones(len(classes))
    if not (shares.min() >= 0 and shares.max() <= 1 and abs(sums - 1).max() < epsilon**0.5):
        return None
    return np.log(shares[np.arange(len(truth)), truth].clip(epsilon, 1 - epsilon)).mean()


def _probabilities(estimator: Any, X: Any, classes: Array, truth: Array) -> Array | None:
    if not hasattr(estimator, "predict_proba"):
        return None
    shares = np.asarray(estimator.predict_proba(X))
    return shares if shares.shape == (len(truth), len(classes)) else None


_DENOMINATORS: Mapping[str, Callable[[Array, Array], Array]] = {
    "precision": lambda n_true, n_predicted: n_predicted,
    "recall": lambda n_true, n_predicted: n_true,
    "f1": lambda n_true, n_predicted: (n_true + n_predicted) / 2,
}
CLASS_SCORES: Mapping[str, ClassScore] = {
    **{
        f"{name}_{average}".removesuffix("_binary"): partial(_mean_share, denominator, average)
        for name, denominator in _DENOMINATORS.items()
        for average in ("binary", "micro", "macro", "weighted")
    },
    "balanced_accuracy": partial(_mean_share, _DENOMINATORS["recall"], "macro"),
    "roc_auc": _roc_auc,
    "neg_log_loss": _neg_log_loss,
}
"""By scikit-learn's scoring name."""
