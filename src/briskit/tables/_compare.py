"""The main job: hold out a test set, tune each family, and score the best one."""

import math
import time
import warnings
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer_names
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import Pipeline

from briskit._runtime.arrays import Array
from briskit._runtime.memory import require_memory
from briskit._runtime.progress import progress_bar
from briskit.model_selection import GridSearchCV
from briskit.tables._cells import TableError, listing, quoted
from briskit.tables._encoder import TableEncoder
from briskit.tables._families import BASELINE, FAMILIES, Family, Job
from briskit.tables._labels import CLASSIFICATION, Target
from briskit.tables._model import TableModel
from briskit.tables._table import Table, understand

N_FOLDS = 5
_PATIENCE_SECONDS, _SECONDS_PER_ROW = 15.0, 1e-4
_COPIES_AT_PEAK = 5
_SHORT_METRICS = {
    "mae": "neg_mean_absolute_error",
    "mse": "neg_mean_squared_error",
    "rmse": "neg_root_mean_squared_error",
    "log_loss": "neg_log_loss",
    "auc": "roc_auc",
}
_Split = tuple[Array, Array]


@dataclass(frozen=True)
class Entry:
    """A family's best settings, with the mean and standard deviation of their folds' scores."""

    model: str
    cv_score: float
    cv_spread: float
    params: dict[str, Any]
    seconds: float
    search: GridSearchCV


@dataclass(frozen=True)
class Comparison:
    """What :func:`compare` found.

    Attributes
    ----------
    table : Table
        How the frame was read: its ``columns``, ``target`` and ``notes``.
    metric : str
        The name of the score. Higher is better.
    leaderboard : list of Entry
        Best first, each with ``model``, ``cv_score``, ``cv_spread``, ``params`` and ``seconds``.
    left_out : dict
        For each family that was not tuned, why.
    test_rows : ndarray
        The positions, among the labelled rows, of those that were held out.
    test_score : float
        The winner's score on those.
    tested : Pipeline
        The winner as it was tested, fitted on the other rows of ``table.values``.
    recipe : TableModel
        The winner, unfitted.
    """

    table: Table
    metric: str
    leaderboard: list[Entry]
    left_out: dict[str, str]
    test_rows: Array
    test_score: float
    tested: Pipeline
    recipe: TableModel

    @property
    def target(self) -> Target:
        """The column that is predicted."""
        assert self.table.target is not None
        return self.table.target

    @cached_property
    def model(self) -> TableModel:
        """The winner, fitted on all the labelled rows."""
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return clone(self.recipe)._fit_table(self.table)


def compare(
    frame: pd.DataFrame,
    target: Hashable,
    *,
    models: Collection[str] | None = None,
    metric: str | None = None,
    drop: Collection[Hashable] = (),
    keep: Collection[Hashable] = (),
    task: str | None = None,
    decimal: str | None = None,
    seed: int = 0,
    verbose: bool = False,
) -> Comparison:
    """Tune every model family by cross-validation, and test the best on a fifth of the rows.

    Parameters
    ----------
    frame : DataFrame
        One example a row, with numbers, text, dates and blanks.
    target : str
        The column to predict.
    models : collection of str, default=None
        The families to tune, however long they take. By default all that are quick enough.
    metric : str, default=None
        The name of a scikit-learn scorer. By default "accuracy" or "r2".
    drop : collection of str, default=()
        Columns to ignore.
    keep : collection of str, default=()
        Columns to use even if they look like identifiers, or give the target away.
    task : {"classification", "regression"}, default=None
        By default it is told from the target.
    decimal : {".", ","}, default=None
        The decimal mark, where numbers in text leave it in doubt.
    seed : int, default=0
        Fixes the splits, and the families that are random.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    Comparison
        The leaderboard, the test score, and the winner as ``model``.

    Examples
    --------
    >>> from briskit.datasets import load_iris
    >>> result = compare(load_iris(as_frame=True).frame, "target", models=["logistic"])
    >>> [entry.model for entry in result.leaderboard]
    ['logistic', 'baseline']
    """
    if target is None:
        raise TableError(f"Name the column to predict with --target: {quoted(frame.columns, 30)}.")
    table = understand(frame, target, drop=drop, keep=keep, task=task, decimal=decimal)
    assert table.target is not None
    metric, y = _full_metric(metric, table.target), table.target.values
    train_rows, test_rows = _folds(y, table.target.task, seed)[0]
    training = table.values[train_rows], y[train_rows]
    folds = _folds(y[train_rows], table.target.task, seed)
    job = _size_up(table, *training, folds)
    families, left_out = _choose_families(job, models)

    entries: list[Entry] = []
    with (
        progress_bar(len(families), "tuning", show=verbose) as advance,
        # A setting that stops short is judged by its score like any other.
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        for family in families:
            search = _search(family, job, table, metric, folds, seed)
            if failure := _tune(family, search, training, entries):
                left_out[family.name] = failure
            advance(1)
        entries.sort(key=lambda entry: -float(f"{entry.cv_score:.12g}"))
        best = entries[0].search
        tested = clone(best.estimator).set_params(**best.best_params_).fit(*training)
    score = float(best.scorer_(tested, table.values[test_rows], y[test_rows]))
    options = {"drop": list(drop), "keep": list(keep), "decimal": decimal}
    recipe = TableModel(clone(tested["model"]), scaling=tested["encode"].scaling)
    recipe.set_params(**{name: value for name, value in options.items() if value})
    return Comparison(table, metric, entries, left_out, test_rows, score, tested, recipe)


def _full_metric(metric: str | None, target: Target) -> str:
    if metric is None:
        return "accuracy" if target.task == CLASSIFICATION else "r2"
    name, known = _SHORT_METRICS.get(metric.lower(), metric.lower()), get_scorer_names()
    if len(target.classes) > 2:
        name = next((name + way for way in ("_macro", "_ovr") if name + way in known), name)
    if name not in known:
        raise TableError(
            f"There is no metric {metric!r}. Give the name of a scikit-learn scorer, such as "
            f"accuracy, balanced_accuracy, f1, r2, {listing(_SHORT_METRICS)}."
        )
    return name


def _folds(y: Array, task: str, seed: int) -> list[_Split]:
    splitter = StratifiedKFold if task == CLASSIFICATION else KFold
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # the table's notes say so
        return list(splitter(N_FOLDS, shuffle=True, random_state=seed).split(y, y))


def _size_up(table: Table, X: Array, y: Array, folds: list[_Split]) -> Job:
    assert table.target is not None
    encoder = TableEncoder(table.categorical).fit(X)
    width = len(encoder.medians_) + sum(map(len, encoder.categories_))
    require_memory(
        8 * _COPIES_AT_PEAK * len(y) * width,
        f"Tuning on {len(y):,} rows of {width:,} encoded columns",
        "Give fewer rows, or leave out some columns of categories with --drop.",
    )
    n_rows = min(len(train) for train, _ in folds)
    return Job(n_rows, width, len(table.target.classes), float(y.std()))


def _choose_families(
    job: Job, asked: Collection[str] | None
) -> tuple[list[Family], dict[str, str]]:
    able = {
        f.name: f for f in FAMILIES if (f.classifier if job.n_classes else f.regressor) is not None
    }
    if asked is not None:
        if unknown := [name for name in asked if name not in able]:
            raise TableError(
                f"There is no model {quoted(unknown)} for this task. Take {listing(able, 20)}."
            )
        return [family for name, family in able.items() if name in (BASELINE, *asked)], {}
    patience = _PATIENCE_SECONDS + _SECONDS_PER_ROW * job.n_rows
    slow = {
        name: f"too slow for this size, at about {math.ceil(seconds / 60):,} min; --models runs it"
        for name, family in able.items()
        if (seconds := family.seconds(job)) > patience
    }
    return [family for name, family in able.items() if name not in slow], slow


def _search(
    family: Family, job: Job, table: Table, metric: str, folds: list[_Split], seed: int
) -> GridSearchCV:
    """Put the encoder in the pipeline, so that each fold learns its own."""
    model = clone(family.classifier if job.n_classes else family.regressor)
    model.set_params(**{name: seed for name in model.get_params() if name.endswith("random_state")})
    pipeline = Pipeline(
        [("encode", TableEncoder(table.categorical, family.scalings[0])), ("model", model)]
    )
    grid = {f"model__{name}": values for name, values in family.grid(job).items()}
    if len(family.scalings) > 1:
        grid["encode__scaling"] = list(family.scalings)
    return GridSearchCV(pipeline, grid, scoring=metric, cv=folds, refit=False, error_score="raise")


def _tune(family: Family, search: GridSearchCV, training: _Split, entries: list[Entry]) -> str:
    """Add the family's entry, or return why it has none."""
    start = time.perf_counter()
    try:
        search.fit(*training)
    except (ValueError, AttributeError) as error:  # such as a metric that needs probabilities
        if family.name == BASELINE:
            raise TableError(
                f"The metric {search.scoring!r} cannot score this target: {error}"
            ) from None
        return " ".join(str(error).split())
    spread = float(search.cv_results_["std_test_score"][search.best_index_])
    params = {name.rpartition("__")[2]: value for name, value in search.best_params_.items()}
    seconds = time.perf_counter() - start
    entries.append(Entry(family.name, float(search.best_score_), spread, params, seconds, search))
    return ""
