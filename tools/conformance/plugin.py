"""The pytest plugin: patches, marks the expected failures, and notes which tests reach briskit."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

import numpy as np
import pytest
import sklearn

import briskit
from tools.conformance.expectations import read_expectations
from tools.conformance.replaced import replaced_names

_SKLEARN = Path(sklearn.__file__).parent
_SWITCH = ("briskit._patch", "briskit._reexport")


def pytest_addoption(parser: pytest.Parser) -> None:
    """Offer a way to see what a test checks after the message that it fails on."""
    parser.addoption("--any-wording", action="store_true", help="let any message match")


def pytest_configure(config: pytest.Config) -> None:
    """Patch, also for tests that import a public name from the private module that defines it."""
    replacements = {id(theirs): ours for theirs, ours in replaced_names().values()}

    class PrivateHome(ModuleType):
        def __getattribute__(self, name: str) -> Any:
            held = super().__getattribute__(name)
            is_test = ".tests." in sys._getframe(1).f_globals.get("__name__", "")
            # Pickle asks on a test's behalf too, but never while the test's module is imported.
            is_importing = sys._getframe(1).f_code.co_name == "<module>"
            return replacements.get(id(held), held) if is_test and is_importing else held

    for name, module in list(sys.modules.items()):
        is_private = name.startswith("sklearn.") and "._" in name
        if is_private and any(id(value) in replacements for value in vars(module).values()):
            module.__class__ = PrivateHome
    briskit.patch()
    if config.getoption("any_wording"):
        pytest.raises, pytest.warns = _without_match(pytest.raises), _without_match(pytest.warns)


def _without_match(expect: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments, match=None, **options: expect(*arguments, **options)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Mark the listed tests, and refuse an entry that names no test of a whole file."""
    expectations = read_expectations()
    unused, collected = {e for entries in expectations.values() for e in entries}, set()
    for item in items:
        file = item.path.relative_to(_SKLEARN).as_posix()
        collected.add(file)
        item.user_properties.append(("file", file))
        if entry := next((e for e in expectations.get(file, []) if e.covers(item.name)), None):
            unused.discard(entry)
            if entry.reason == "wording" and config.getoption("any_wording"):
                continue
            item.add_marker(pytest.mark.xfail(reason=entry.note, strict=True))
            item.user_properties.append(("reason", entry.reason))
    are_files_whole = not (config.getoption("lf") or any("::" in path for path in config.args))
    stale = sorted(f"{e.file}: {e.pattern}" for e in unused if e.file in collected)
    if stale and are_files_whole:
        raise pytest.UsageError("These expected failures name no test:", *stale)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Iterator[None]:
    """Run a test, watching for its first call into briskit."""

    def watch(frame: FrameType, event: str, argument: Any) -> None:
        module = frame.f_globals.get("__name__") or ""
        if module.startswith("briskit.") and not module.startswith(_SWITCH):
            item.user_properties.append(("reached", True))
            sys.settrace(None)

    np.random.seed(0)  # noqa: NPY002 - a strict list needs the unseeded tests to repeat
    sys.settrace(watch)
    try:
        return (yield)
    finally:
        sys.settrace(None)
