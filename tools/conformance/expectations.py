"""The list of expected failures."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

LIST = Path(__file__).with_name("expected_failures.toml")
REASONS = ("private", "wording", "random", "difference")


@dataclass(frozen=True)
class Expectation:
    """Tests of one file that fail for one reason."""

    file: str
    pattern: str
    reason: str
    note: str

    def covers(self, test_name: str) -> bool:
        """Return whether the pattern names this test. Without brackets, it names every case."""
        name = test_name if "[" in self.pattern else test_name.partition("[")[0]
        return bool(re.fullmatch(re.escape(self.pattern).replace(r"\*", ".*"), name, re.DOTALL))


def read_expectations(path: Path = LIST) -> dict[str, list[Expectation]]:
    """Return the entries for each test file, by its path inside scikit-learn."""
    return {
        file: [_expectation(file, pattern, text) for pattern, text in entries.items()]
        for file, entries in tomllib.loads(path.read_text(encoding="utf-8")).items()
    }


def _expectation(file: str, pattern: str, text: str) -> Expectation:
    reason, _, note = text.partition(": ")
    if reason not in REASONS or not note:
        raise ValueError(f"Write {pattern} of {file} as 'reason: note', with one of {REASONS}.")
    return Expectation(file, pattern, reason, note)
