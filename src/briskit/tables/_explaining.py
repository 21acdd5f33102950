"""What a comparison's winner relies on, and how to build it again."""

import inspect
from typing import Any

import numpy as np

from briskit.tables._compare import Comparison

_MOST_SHUFFLED_ROWS = 150_000
"""Over all the columns and repeats."""
_FEWEST_ROWS, _MOST_REPEATS = 200, 5


def permutation_losses(comparison: Comparison) -> dict[str, float]:
    """Return how much the held-out score falls when each of the table's columns is shuffled."""
    sources, generator = np.array(comparison.table.sources), np.random.default_rng(0)
    names, score = (
        list(dict.fromkeys(comparison.table.sources)),
        comparison.leaderboard[0].search.scorer_,
    )
    affordable = max(_MOST_SHUFFLED_ROWS // len(names), _FEWEST_ROWS)
    rows, y = generator.permutation(comparison.test_rows), comparison.target.values
    firsts: Any = np.unique(y[rows], return_index=True)[1] if comparison.target.classes else []
    rows = np.union1d(rows[:affordable], rows[firsts])  # some metrics need every class
    X, n_repeats = (
        comparison.table.values[rows],
        min(max(affordable // len(rows), 1), _MOST_REPEATS),
    )
    unshuffled, losses = score(comparison.tested, X, y[rows]), {}
    for name in names:
        shuffled, columns = np.tile(X, (n_repeats, 1)), np.flatnonzero(sources == name)
        shuffled[:, columns] = generator.permutation(shuffled[:, columns])
        losses[name] = unshuffled - score(comparison.tested, shuffled, np.tile(y[rows], n_repeats))
    return losses


def rebuilding_code(comparison: Comparison, source: str | None, encoding: str | None) -> str:
    """Return the Python that fits the winner again."""
    recipe, target = comparison.recipe, comparison.target.name
    parts = [recipe, *(part for part in recipe.get_params().values() if hasattr(part, "fit"))]
    imports: dict[str, list[str]] = {"briskit.tables": ["read_table"] if source else []}
    for cls in map(type, parts):
        imports.setdefault(cls.__module__, []).append(cls.__name__)
    lines = [
        f"from {module} import {', '.join(sorted(names))}"
        for module, names in sorted(imports.items())
    ]
    named = f", encoding={encoding!r}" if encoding else ""
    reading = f"frame = read_table({source!r}, names=[{target!r}]{named})"
    lines += ["", reading if source else "# With the table as a data frame named frame:"]
    return "\n".join([*lines, f"model = {_as_code(recipe)}", f"model.fit(frame, {target!r})"])


def _as_code(value: Any) -> str:
    """Return a call that makes the estimator. Its own repr would abridge long lists."""
    if not hasattr(value, "fit"):
        return repr(value)
    defaults = inspect.signature(type(value)).parameters
    params = value.get_params(deep=False).items()
    changed = [f"{name}={_as_code(v)}" for name, v in params if v != defaults[name].default]
    return f"{type(value).__name__}({', '.join(changed)})"
