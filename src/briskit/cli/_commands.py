"""The commands on tables: each reads a file, calls one public function, and returns its output."""

import json
import sys
import warnings
from argparse import Namespace
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

import briskit
from briskit import datasets, tables
from briskit.cli._main import BUNDLED_SETS
from briskit.cli._output import show
from briskit.tables._summary import comparison_values, summarise_clustering, summarise_comparison
from briskit.tables._writing import csv_text, with_clusters, write_csv


def compare(options: Namespace) -> None:
    """Tune the families, print the leaderboard, and write the model and the report."""
    _make_folder(options.out)
    frame, usual_target = _read(options, [options.target] if options.target else [])
    comparison = tables.compare(
        frame,
        usual_target if options.target is None else options.target,
        models=options.models and [n for names in options.models for n in names.split(",")],
        metric=options.metric,
        task=options.task,
        **_shared(options),
    )
    if options.json:
        print(json.dumps(comparison_values(comparison)))
    else:
        show(summarise_comparison(comparison), sys.stdout)
    if options.out:
        source = None if options.data in BUNDLED_SETS else options.data
        _report(tables.write_comparison(comparison, options.out, source, options.encoding))


def predict(options: Namespace) -> None:
    """Write a saved model's predictions as CSV."""
    model = briskit.load(options.model)
    if not isinstance(model, tables.TableModel):
        raise ValueError(f"{options.model!r} holds no TableModel. Make one with briskit compare.")
    _refuse_overwriting(options.out, options.data, options.model)
    frame, _ = _read(options, list(model.columns_))
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        predictions = tables.predict(model, frame, decimal=options.decimal)
    notes = [*frame.attrs.get("notes", []), *(f"Warning: {each.message}" for each in caught)]
    show(notes, sys.stderr)
    if options.out:
        write_csv(predictions, options.out)
    else:
        _print_csv(predictions)


def cluster(options: Namespace) -> None:
    """Find clusters, and write the rows with their labels."""
    _make_folder(options.out)
    _refuse_overwriting(options.out and options.out / "labels.csv", options.data)
    frame, usual_target = _read(options, options.drop)
    shared = _shared(options)
    shared["drop"] += [usual_target] if usual_target else []
    clustering = tables.cluster(frame, max_clusters=options.max_clusters, **shared)
    show(summarise_clustering(clustering), sys.stdout if options.out else sys.stderr)
    if options.out:
        _report(tables.write_clustering(clustering, frame, options.out))
    else:
        _print_csv(with_clusters(frame, clustering))


def _read(options: Namespace, names: Collection[str]) -> tuple[pd.DataFrame, str | None]:
    """Return the table and, for a bundled set, the name of its usual target."""
    if options.data in BUNDLED_SETS:
        bunch = getattr(datasets, f"load_{options.data}")(as_frame=True)
        return bunch.frame, bunch.target.name
    return tables.read_table(options.data, names=names, encoding=options.encoding), None


def _shared(options: Namespace) -> dict[str, Any]:
    names = ("drop", "keep", "decimal", "seed")
    return {name: getattr(options, name) for name in names} | {"verbose": sys.stderr.isatty()}


def _make_folder(folder: Path | None) -> None:
    """Fail before the work, rather than after it."""
    if folder:
        folder.mkdir(parents=True, exist_ok=True)


def _refuse_overwriting(output: Path | None, *inputs: str) -> None:
    for name in inputs:
        if output and output.exists() and Path(name).exists() and output.samefile(name):
            raise ValueError(f"--out would overwrite the input {name!r}. Give another path.")


def _report(paths: list[Path]) -> None:
    show([f"Wrote {path}" for path in paths], sys.stderr)


def _print_csv(frame: pd.DataFrame) -> None:
    if sys.stdout.isatty():
        show(csv_text(frame).splitlines(), sys.stdout)
    else:
        sys.stdout.buffer.write(csv_text(frame).encode())
