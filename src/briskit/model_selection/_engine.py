"""The evaluation of candidates on splits, behind every search and cross-validation function."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from numbers import Integral
from time import perf_counter
from traceback import format_exception
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import FitFailedWarning

from briskit._contract.notices import warn
from briskit._contract.params import (
    N_JOBS,
    NONE,
    VERBOSE,
    Rule,
    instance_of,
    integer,
    one_of,
    real,
)
from briskit._runtime.arrays import Array
from briskit._runtime.progress import progress_bar, write_line
from briskit.model_selection._fitting import Failed, Fitted, fit_recipes
from briskit.model_selection._folds import Dataset, Fold, Metadata, count_values, training_positions
from briskit.model_selection._metadata import Routes
from briskit.model_selection._recipes import Params, read_candidates
from briskit.model_selection._scheduling import Advance, Schedule, Task, run
from briskit.model_selection._scoring import Scores, Scoring

RULES = {
    "estimator": Rule("an object with a fit method", lambda value: hasattr(value, "fit")),
    "cv": NONE
    | integer(2)
    | Rule("a splitter", lambda value: hasattr(value, "split") and hasattr(value, "get_n_splits"))
    | Rule(
        "an iterable of (train, test) indices",
        lambda value: isinstance(value, Iterable) and not isinstance(value, str),
    ),
    "n_jobs": N_JOBS,
    "verbose": VERBOSE,
    "pre_dispatch": NONE | instance_of((Integral, str), "an integer or a string like '2*n_jobs'"),
    "error_score": one_of("raise") | real() | Rule("NaN", lambda value: _is_nan(value)),
}
_ERRORS_SHOWN = 5
_MOST_SHARED_SPLITS = 32
_NO_SCORES = Scores({}, False, [])


class Settings(NamedTuple):
    """How to evaluate, and what to keep."""

    n_jobs: int | None
    pre_dispatch: int | str | None
    verbose: int
    error_score: Any
    return_train_score: bool
    return_estimator: bool = False


class Trial(NamedTuple):
    """One candidate on one split."""

    split_number: int
    position: int
    fit_time: float
    score_time: float = 0.0
    test: Scores = _NO_SCORES
    train: Scores = _NO_SCORES
    fit_error: str | None = None
    estimator: Any = None


class Evaluation(NamedTuple):
    """Every trial's results. Arrays have a row for each candidate and a column for each split."""

    trials: list[Trial]
    fit_time: Array
    score_time: Array
    test: dict[str, Array]
    train: dict[str, Array]
    has_named_scores: bool

    def causes(self) -> str:
        """Describe the errors that fits and scorers raised."""
        return _summarise(_fit_errors(self.trials) + _score_errors(self.trials))


class Problem(NamedTuple):
    """An estimator, and the data and scorers to judge it by."""

    estimator: Any
    X: Any
    y: Any
    routes: Routes
    scoring: Scoring


def evaluate(
    problem: Problem,
    candidates: Sequence[Params],
    splits: Iterable[tuple[Any, Any]],
    n_splits: int,
    settings: Settings,
) -> Evaluation:
    """Fit and score every candidate on every split. Failures warn, unless every fit fails."""
    estimator, X, y, routes, scoring = problem
    score_params = {name: Metadata(routes.score.get(name, {}), X) for name in scoring.scorers}
    recipes = read_candidates(estimator, candidates, routes.fit.keys())
    trains = []
    if n_splits <= _MOST_SHARED_SPLITS and any(recipe.shares_splits for recipe in recipes):
        splits = list(splits)
        trains = training_positions(X, splits)
    data = Dataset(X, y, Metadata(routes.fit, X), score_params, trains, {})
    work = partial(_run_task, data, scoring, settings)
    schedule = Schedule(
        settings.n_jobs, settings.pre_dispatch, max(1, n_splits), count_values(X), scoring.is_native
    )
    title = f"{len(recipes)} x {n_splits} fits"
    trials: list[Trial] = []
    with progress_bar(len(recipes) * n_splits, title, show=settings.verbose > 0) as advance:
        for finished in run(work, recipes, splits, schedule, advance) if recipes else ():
            trials += finished
            for trial in finished if settings.verbose > 1 else ():
                write_line(_describe(trial, candidates[trial.position], n_splits))
    if not trials:
        raise ValueError("There is nothing to fit: give at least one candidate and one split.")
    trials.sort(key=lambda trial: (trial.position, trial.split_number))
    _report_failures(trials, settings.error_score)
    return _tabulate(trials, len(recipes), scoring, settings)


def _run_task(
    data: Dataset, scoring: Scoring, settings: Settings, task: Task, advance: Advance | None
) -> list[Trial]:
    fold = Fold(data, task.split_number, *task.split)
    trials = []
    start = perf_counter()
    for result in fit_recipes(task.recipes, fold):
        trial = Trial(task.split_number, result.recipe.position, perf_counter() - start)
        if isinstance(result, Failed):
            trials.append(_record_failure(trial, result, settings))
        else:
            trials.append(_record_scores(trial, result, fold, scoring, settings))
        del result  # or it would stay alive while the next is fitted
        if advance:
            advance(1)
        start = perf_counter()
    return trials


def _record_failure(trial: Trial, failed: Failed, settings: Settings) -> Trial:
    if settings.error_score == "raise":
        raise failed.error
    return trial._replace(
        fit_error="".join(format_exception(failed.error)),
        estimator=failed.recipe.build() if settings.return_estimator else None,
    )


def _record_scores(
    trial: Trial, fitted: Fitted, fold: Fold, scoring: Scoring, settings: Settings
) -> Trial:
    strict = settings.error_score == "raise"
    start = perf_counter()
    test = scoring.score(fitted, fold, on_train=False, strict=strict)
    score_time = perf_counter() - start
    train = _NO_SCORES
    if settings.return_train_score:
        train = scoring.score(fitted, fold, on_train=True, strict=strict)
    estimator = fitted.whole() if settings.return_estimator else None
    return Trial(*trial[:3], score_time, test, train, None, estimator)


def _tabulate(
    trials: list[Trial], n_candidates: int, scoring: Scoring, settings: Settings
) -> Evaluation:
    def table(values: list[Any]) -> Array:
        return np.array(values).reshape(n_candidates, -1)

    def tables(scores: list[Scores]) -> dict[str, Array]:
        return {name: table([each.values.get(name, missing) for each in scores]) for name in names}

    missing = np.nan if settings.error_score == "raise" else settings.error_score
    returned = dict.fromkeys(name for trial in trials for name in trial.test.values)
    names = scoring.scorers if scoring.is_multiple or not returned else returned
    return Evaluation(
        trials,
        table([trial.fit_time for trial in trials]),
        table([trial.score_time for trial in trials]),
        tables([trial.test for trial in trials]),
        tables([trial.train for trial in trials]) if settings.return_train_score else {},
        any(trial.test.are_named for trial in trials),
    )


def _report_failures(trials: list[Trial], error_score: Any) -> None:
    fit_errors, score_errors = _fit_errors(trials), _score_errors(trials)
    if len(fit_errors) == len(trials):
        raise ValueError(f"All the {len(trials)} fits failed.\n{_summarise(fit_errors)}")
    outcome = f"got the score {error_score}. Pass error_score='raise' to stop at the first error."
    if fit_errors:
        count = f"{len(fit_errors)} fits failed out of {len(trials)}"
        message = f"{count}, and {outcome}\n{_summarise(fit_errors)}"
        warn(message, FitFailedWarning)
    if score_errors:
        count = f"Scoring failed {len(score_errors)} times"
        warn(f"{count}; each {outcome}\n{_summarise(score_errors)}")


def _fit_errors(trials: list[Trial]) -> list[str]:
    return [trial.fit_error for trial in trials if trial.fit_error]


def _score_errors(trials: list[Trial]) -> list[str]:
    return [error for trial in trials for error in trial.test.errors + trial.train.errors]


def _summarise(errors: list[str]) -> str:
    counts = Counter(errors)
    lines = [f"\n{n} raised this:\n{error}" for error, n in counts.most_common(_ERRORS_SHOWN)]
    if len(counts) > _ERRORS_SHOWN:
        lines.append(f"\nThere are {len(counts) - _ERRORS_SHOWN} more kinds of error.")
    return "".join(lines)


def _describe(trial: Trial, params: Params, n_splits: int) -> str:
    facts = [
        *(f"{name}={value}" for name, value in params.items()),
        *(f"test {name} {value:.4g}" for name, value in trial.test.values.items()),
        *(f"train {name} {value:.4g}" for name, value in trial.train.values.items()),
        *(["failed"] if trial.fit_error or trial.test.errors else []),
        f"{trial.fit_time + trial.score_time:.2g} s",
    ]
    return f"split {trial.split_number + 1}/{n_splits}: {', '.join(facts)}"


def _is_nan(value: Any) -> bool:
    return isinstance(value, (float, np.floating)) and bool(np.isnan(value))
