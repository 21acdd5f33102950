"""Stored results, and the ratios that follow from them."""

import json
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.workloads import BASELINE, OURS, select

FOLDER = Path(__file__).parent / "results"


@dataclass(frozen=True)
class Row:
    """Each contender's latest result on one workload."""

    name: str
    results: dict[str, dict[str, Any]]

    def speed_up(self, rivals: Iterable[str]) -> float | None:
        """Return how many times sooner than the fastest rival we gave the right answer."""
        ours = self.results.get(OURS, {})
        times = [self.results[name].get("seconds") for name in rivals if name in self.results]
        if not ours.get("right") or not any(times):
            return None
        return min(filter(None, times)) / ours["seconds"]

    @property
    def over_baseline(self) -> float | None:
        """Our speed as a multiple of scikit-learn's."""
        return self.speed_up([BASELINE])

    @property
    def over_fastest(self) -> float | None:
        """Our speed as a multiple of the fastest of scikit-learn and the peers that were right."""
        right = [name for name, result in self.results.items() if result.get("right")]
        return self.speed_up({BASELINE, *right} - {OURS})


def results_file(family: str) -> Path:
    """Return the file to which a family's results are appended, one JSON object a line."""
    return FOLDER / f"{family}.jsonl"


def load_rows(family: str, pattern: str = "") -> list[Row]:
    """Return a row for each matching workload that has been run."""
    path = results_file(family)
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    latest = {(r["workload"], r["contender"]): r for r in map(json.loads, lines)}
    rows = [
        Row(
            w.name,
            {name: latest[w.name, name] for name in w.contenders if (w.name, name) in latest},
        )
        for w in select(family, pattern)
    ]
    return [row for row in rows if row.results]


def mean_speed_ups(rows: list[Row]) -> tuple[float | None, float | None]:
    """Return the geometric means of the ratios to scikit-learn and to the fastest peer."""

    def mean(ratios: list[float | None]) -> float | None:
        return statistics.geometric_mean(filter(None, ratios)) if any(ratios) else None

    return mean([row.over_baseline for row in rows]), mean([row.over_fastest for row in rows])
