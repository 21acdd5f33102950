"""Run scikit-learn's own tests against the patched library. Other options go to pytest."""

import argparse
import os
import sys
from pathlib import Path

import pytest
import sklearn

from tools.conformance.replaced import replaced_names
from tools.conformance.tally import Tally
from tools.marked import replace_marked

_ROOT = Path(__file__).parents[2]
_SKLEARN = Path(sklearn.__file__).parent


def _tests_of(target: str) -> str:
    """Return the path of a package's tests, or of a file or test inside scikit-learn."""
    is_one_module = (_SKLEARN / f"{target}.py").exists()
    return str(_SKLEARN / (f"tests/test_{target}.py" if is_one_module else target))


def main() -> int:
    """Run the tests, print the pass rates, and return pytest's status."""
    parser = argparse.ArgumentParser(prog="python -m tools.conformance", description=__doc__)
    parser.add_argument("targets", nargs="*", help="such as svm or svm/tests/test_svm.py")
    parser.add_argument("--docs", action="store_true", help="write the table into the docs")
    options, for_pytest = parser.parse_known_args()
    if options.docs and (options.targets or "--any-wording" in for_pytest):
        parser.error("--docs publishes only a whole run that matches messages")
    packages = {name.partition(".")[0] for name in replaced_names()}
    packages.add("datasets/tests/test_base.py")  # where load_boston is tested
    os.environ["MPLBACKEND"] = "agg"
    tally = Tally()
    status = pytest.main(
        [
            *map(_tests_of, options.targets or sorted(packages)),
            *("-p", "tools.conformance.plugin", "-c", os.devnull, f"--rootdir={_SKLEARN}"),
            *("-o", f"cache_dir={_ROOT / '.pytest_cache' / 'conformance'}"),
            *("--import-mode=importlib", "--disable-warnings", "--tb=short", "-q", *for_pytest),
        ],
        plugins=[tally],
    )
    print(f"\n{tally.table()}")
    if options.docs and status == pytest.ExitCode.OK:
        text = f"With scikit-learn {sklearn.__version__}:\n\n{tally.table()}"
        replace_marked(_ROOT / "docs" / "conformance.md", "conformance", text)
    return status


if __name__ == "__main__":
    sys.exit(main())
