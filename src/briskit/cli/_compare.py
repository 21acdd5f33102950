"""The main job: hold out a test set, tune each family, and score the best one."""

import time
import warnings
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any

import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder

from briskit._runtime.arrays import Array
from briskit.cli._families import FAMILIES, Family
from briskit.cli._table import CATEGORY, CLASSIFICATION, NUMBER, Table, understand
from briskit.model_selection import GridSearchCV
from briskit.preprocessing import MinMaxScaler, StandardScaler

N_FOLDS = 5
_MAX_CATEGORIES = 50
_Split = tuple[Array, Array]


@dataclass(frozen=True)
class Entry:
    """A family's best settings, with the mean and standard deviation of their folds' scores."""

    model: str
    cv_score: float
    cv_spread: float
    params: dict[str, Any]
    seconds: float
    pipeline: Pipeline
    """Fitted on all the training rows."""


@dataclass(frozen=True)
class Comparison:
    """The leaderboard, best first, and the winner's score on the rows that were held out."""

    table: Table
    leaderboard: list[Entry]
    test_rows: Array
    test_score: float


def compare(
    frame: pd.DataFrame,
    target: Hashable,
    *,
    drop: Collection[Hashable] = (),
    task: str | None = None,
    seed: int = 0,
    verbose: bool = False,
) -> Comparison:
    """Tune every model family by cross-validation, and test the best on a fifth of the rows.

    Parameters
    ----------
    frame : DataFrame
        One example a row, with numbers, text and blanks.
    target : str
        The column to predict.
    drop : collection of str
        Columns to ignore.
    task : {"classification", "regression"}, optional
        Told from the target by default. They are scored by accuracy and by R².
    seed : int
        Fixes the splits, and any family that is random.
    verbose : bool
        Show progress bars.
    """
    table = understand(frame, target, drop, task)
    train_rows, test_rows = _folds(table.target, table.task, seed)[0]
    X, y = table.features.iloc[train_rows], table.target.iloc[train_rows]
    folds = _folds(y, table.task, seed)

    entries = []
    for family in FAMILIES:
        if make_model := family.classifier if table.task == CLASSIFICATION else family.regressor:
            pipeline = _pipeline(table, make_model(), seed)
            entries.append(_tune(family, pipeline, X, y, folds, verbose))
    entries.sort(key=lambda entry: -round(entry.cv_score, 12))

    held_out = table.features.iloc[test_rows], table.target.iloc[test_rows]
    return Comparison(table, entries, test_rows, float(entries[0].pipeline.score(*held_out)))


def _folds(y: pd.Series, task: str, seed: int) -> list[_Split]:
    splitter = StratifiedKFold if task == CLASSIFICATION else KFold
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # the table's notes say so
        return list(splitter(N_FOLDS, shuffle=True, random_state=seed).split(y, y))


def _pipeline(table: Table, model: Any, seed: int) -> Pipeline:
    """Put every step that learns from the rows before the model, so that each fold learns anew."""
    if "random_state" in model.get_params():
        model.set_params(random_state=seed)
    numbers = table.names_of(NUMBER)
    has_blanks = table.features[numbers].isna().any(axis=None)
    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    fill_and_scale = Pipeline(
        [("imputer", imputer if has_blanks else "passthrough"), ("scaler", "passthrough")]
    )
    encoder = OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=_MAX_CATEGORIES, sparse_output=False
    )
    columns = [("numbers", fill_and_scale, numbers), ("text", encoder, table.names_of(CATEGORY))]
    return Pipeline([("prepare", ColumnTransformer(columns)), ("model", model)])


def _tune(
    family: Family, pipeline: Pipeline, X: Any, y: Any, folds: list[_Split], verbose: bool
) -> Entry:
    start = time.perf_counter()
    settings = family.grid(min(len(train) for train, _ in folds))
    grid = {f"model__{name}": values for name, values in settings.items()}
    if family.needs_scaling and not X.select_dtypes("number").empty:
        grid["prepare__numbers__scaler"] = [StandardScaler(), MinMaxScaler()]
    search = GridSearchCV(
        pipeline, grid, cv=folds, error_score="raise", verbose=int(verbose and bool(grid))
    ).fit(X, y)
    return Entry(
        model=family.name,
        cv_score=float(search.best_score_),
        cv_spread=float(search.cv_results_["std_test_score"][search.best_index_]),
        params={name.rpartition("__")[2]: value for name, value in search.best_params_.items()},
        seconds=time.perf_counter() - start,
        pipeline=search.best_estimator_,
    )
