"""The ``cv_results_`` table, and the ranking of candidates."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from briskit._contract.notices import warn
from briskit._runtime.arrays import Array
from briskit.model_selection._engine import Evaluation
from briskit.model_selection._recipes import Params

# Relative to the size of the scores: the rounding of a metric's own sums, and of their mean.
_ROUNDING = 64 * np.finfo(np.float64).eps


def tabulate(evaluation: Evaluation, candidates: Sequence[Params]) -> dict[str, Any]:
    """Return the columns of ``cv_results_``, in scikit-learn's order."""
    results: dict[str, Any] = {
        **_moments("fit_time", evaluation.fit_time),
        **_moments("score_time", evaluation.score_time),
    }
    for name in dict.fromkeys(name for params in candidates for name in params):
        results[f"param_{name}"] = _parameter_column(name, candidates)
    results["params"] = candidates
    for name, scores in evaluation.test.items():
        results |= _score_columns(f"test_{name}", scores)
        results[f"rank_test_{name}"] = rank(scores)
        if evaluation.train:
            results |= _score_columns(f"train_{name}", evaluation.train[name])
    return results


def rank(scores: Array) -> Array:
    """Rank rows by their mean, from 1 for the highest. Means equal to rounding tie; NaN is last."""
    with np.errstate(invalid="ignore"):
        means = scores.mean(axis=1)
    slack = _ROUNDING * np.nan_to_num(np.abs(scores).mean(axis=1), posinf=0)
    n_scored = np.count_nonzero(~np.isnan(means))
    ranks = np.full(len(means), n_scored + 1, np.int32)
    order = np.argsort(-means)[:n_scored].tolist()
    # Each is compared with the best of its tie, so that small steps cannot add up to a long one.
    leader = 0
    for place, row in enumerate(order):
        best = order[leader]
        if means[row] < means[best] - max(slack[row], slack[best]):
            leader = place
        ranks[row] = leader + 1
    return ranks


def warn_of_missing_scores(results: dict[str, Any]) -> None:
    """Warn of each column of mean scores that has NaN or infinity in it."""
    for key, means in results.items():
        if key.startswith(("mean_test_", "mean_train_")) and not np.isfinite(means).all():
            count = np.count_nonzero(~np.isfinite(means))
            warn(f"{key} is non-finite for {count} of {len(means)} candidates.")


def _moments(key: str, values: Array) -> dict[str, Array]:
    with np.errstate(invalid="ignore"):
        return {f"mean_{key}": values.mean(axis=1), f"std_{key}": values.std(axis=1)}


def _score_columns(key: str, scores: Array) -> dict[str, Array]:
    scores = scores.astype(np.float64)
    columns = {f"split{number}_{key}": column for number, column in enumerate(scores.T)}
    return columns | _moments(key, scores)


def _parameter_column(name: str, candidates: Sequence[Params]) -> Array:
    """Return each candidate's value, masked where it has none. Only numbers get a dtype."""
    is_set = np.array([name in params for params in candidates])
    values = [params[name] for params in candidates if name in params]
    given = np.fromiter(values, object, len(values))
    with suppress(ValueError):  # sequences of unequal length
        typed = np.array(values)
        if typed.ndim == 1 and typed.dtype.kind not in "US":
            given = typed
    column = np.empty(len(candidates), given.dtype)
    column[is_set] = given
    return np.ma.MaskedArray(column, mask=~is_set)
