"""Scores of predicted labels."""

from typing import Any

from briskit._contract.params import BOOLEAN, check_parameters
from briskit._contract.scoring import accuracy

_RULES = {"normalize": BOOLEAN}


def accuracy_score(
    y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None
) -> float:
    """Return the share of rows whose predicted label is the true one.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,), or matrix of shape (n_samples, n_labels)
        The true labels: strings, whole numbers, or a dense or sparse matrix of indicators. A row
        of indicators counts only if all of them are right.
    y_pred : array-like or matrix of the same shape
        The predicted labels.
    normalize : bool, default=True
        If False, return the number of right rows instead of their share.
    sample_weight : array-like of shape (n_samples,), default=None
        How much each row counts.

    Returns
    -------
    float
        The share or the number of right rows.

    Examples
    --------
    >>> accuracy_score(["cat", "dog", "dog", "owl"], ["cat", "dog", "owl", "owl"])
    0.75
    """
    check_parameters("accuracy_score", _RULES, {"normalize": normalize})
    return accuracy(y_true, y_pred, sample_weight, normalize)
