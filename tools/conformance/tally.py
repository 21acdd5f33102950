"""Counts of outcomes by package, and their table."""

from collections import Counter, defaultdict

import pytest

from tools.conformance.expectations import REASONS


class Tally:
    """A pytest plugin that counts the tests which reach briskit."""

    def __init__(self) -> None:
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self.n_elsewhere = 0

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Count a test once, by its call, or by its set-up if it got no further."""
        if report.when == "teardown" or (report.when == "setup" and report.passed):
            return
        notes = dict(report.user_properties)
        is_listed = "reason" in notes and hasattr(report, "wasxfail")
        if report.skipped and not is_listed:
            return
        if report.passed and "reached" not in notes:
            self.n_elsewhere += 1
            return
        package = notes["file"].removeprefix("tests/test_").removesuffix(".py").partition("/")[0]
        self.counts[package][notes["reason"] if is_listed else report.outcome] += 1

    def table(self) -> str:
        """Return the pass rates in Markdown."""
        rows = {f"`{package}`": counts for package, counts in sorted(self.counts.items())}
        rows["all"] = sum(self.counts.values(), Counter())
        lines = [["package", "tests", "pass", *REASONS], ["---", *["---:"] * (2 + len(REASONS))]]
        for label, counts in rows.items():
            rate = f"{counts['passed'] / max(1, counts.total()):.1%}"
            lines.append([label, f"{counts.total():,}", rate, *(f"{counts[r]:,}" for r in REASONS)])
        table = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
        return f"{table}\n\nAnother {self.n_elsewhere:,} tests pass without reaching briskit."
