import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def run_script():
    """Run code in a new interpreter, and return what it printed."""

    def run(code, **options):
        command = [sys.executable, "-c", textwrap.dedent(code)]
        process = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
        assert process.returncode == 0, process.stderr
        return process.stdout.strip()

    return run
