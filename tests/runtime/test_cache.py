"""The kernel cache, tried on a copy of the runtime that holds two small kernels."""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import briskit

CALLEE = """
from briskit._runtime.compiler import kernel

@kernel(inner=True)
def scale(value):
    return 2 * value
"""
CALLER = """
from briskit._primitives.callee import scale
from briskit._runtime.compiler import kernel

@kernel
def scaled_item(values, position):
    return scale(values[position])
"""
IMPORTS = """
import numpy as np
from briskit._engines.caller import scaled_item
from briskit._runtime.cache import unsaved_kernels

def call(dtype="f8"):
    answer = scaled_item(np.arange(9, dtype=dtype), 3)
    print(int(answer), "compiled" if scaled_item.stats.cache_misses else "loaded", end=" ")
"""
# File modes do not bind root, so writes are refused where Python asks the system for them.
READ_ONLY = """
import os, sys

def refuse_writes(event, arguments):
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if writes or event in ("os.mkdir", "os.rename", "os.remove"):
        if str(arguments[0]).startswith({folder!r}):
            raise PermissionError(13, "Permission denied")

sys.addaudithook(refuse_writes)
"""


class Install:
    def __init__(self, root, run_script):
        self.root, self.package, self.home = root, root / "site" / "briskit", root / "home"
        source = Path(briskit.__file__).parent
        shutil.copytree(source / "_runtime", self.package / "_runtime")
        self.callee = self.package / "_primitives" / "callee.py"
        files = {
            self.package / "__init__.py": "",
            self.package / "_engines" / "caller.py": CALLER,
            self.callee: CALLEE,
        }
        for path, text in files.items():
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        self.environment = {
            **{k: v for k, v in os.environ.items() if not k.startswith(("BRISKIT_", "NUMBA_"))},
            **dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(self.home)),
            "PYTHONPATH": str(self.package.parent),
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        self._run_script = run_script

    def run(self, code="call()", read_only=None, **variables):
        guard = READ_ONLY.format(folder=str(read_only)) if read_only else ""
        return self._run_script(guard + IMPORTS + code, env=self.environment | variables)

    def entries(self, under=None):
        return list((under or self.root).rglob("kernels-*/*"))

    def edit_callee(self):
        self.callee.write_text(CALLEE.replace("2 *", "5 *"))


@pytest.fixture
def install(tmp_path, run_script):
    return Install(tmp_path, run_script)


def test_second_process_compiles_nothing_until_a_callee_is_edited(install):
    assert install.run() == "6 compiled"
    assert install.run() == "6 loaded"
    install.edit_callee()
    assert install.run() == "15 compiled"
    assert install.run() == "15 loaded"


def test_process_that_outlives_an_edit_stores_nothing(install):
    edit = f"open({str(install.callee)!r}, 'a').write('# edited')\n"
    assert install.run(edit + "call()") == "6 compiled"
    assert install.entries() == []


@pytest.mark.parametrize(
    "damage",
    [lambda old: b"", lambda old: old[:-9], lambda old: old[:900] + b"damage" + old[906:]],
    ids=["emptied", "truncated", "overwritten"],
)
def test_damaged_entry_is_replaced(install, damage):
    install.run()
    [entry] = install.entries()
    entry.write_bytes(damage(entry.read_bytes()))
    assert install.run() == "6 compiled"
    assert install.run() == "6 loaded"


def test_processes_that_compile_at_once_leave_a_sound_cache(install, tmp_path):
    (tmp_path / "ready").mkdir()
    meet = f"""
import os, time
os.mkdir(os.path.join({str(tmp_path / "ready")!r}, str(os.getpid())))
while len(os.listdir({str(tmp_path / "ready")!r})) < 2:
    time.sleep(0.001)
"""
    scripts = [meet + f"call(); call({a!r}); call({b!r})" for a, b in (("f4", "i8"), ("i8", "f4"))]
    with ThreadPoolExecutor(2) as pool:
        assert [out.split()[::2] for out in pool.map(install.run, scripts)] == [["6"] * 3] * 2
    assert len(install.entries()) == 3
    assert install.run("call(); call('f4'); call('i8')") == "6 loaded 6 loaded 6 loaded"


def test_read_only_install_uses_the_users_cache(install):
    assert install.run(read_only=install.package) == "6 compiled"
    assert install.entries() == install.entries(install.home) != []
    assert install.run(read_only=install.package) == "6 loaded"


def test_with_nowhere_to_write_kernels_still_run(install):
    code = "call(); print(*unsaved_kernels)"
    assert install.run(code, install.root) == "6 compiled briskit._engines.caller.scaled_item"
    assert install.entries() == []


def test_user_with_no_home_can_run_kernels(install):
    pytest.importorskip("pwd")
    del install.environment["HOME"], install.environment["XDG_CACHE_HOME"]
    code = "import pwd; pwd.getpwuid = {}.__getitem__; call()"
    assert [install.run(code), install.run(code)] == ["6 compiled", "6 loaded"]


def test_warm_cache_is_read_after_it_is_moved_and_made_read_only(install):
    install.run()
    moved = install.package.parent.rename(install.root / "image")
    assert install.run(read_only=install.root, PYTHONPATH=str(moved)) == "6 loaded"


def test_chosen_folder_is_the_only_one_written(install):
    install.run(BRISKIT_CACHE_DIR=str(install.root / "chosen"))
    assert install.entries() == install.entries(install.root / "chosen") != []


def test_bounds_checks_have_entries_of_their_own(install):
    # The view ends early, so the unchecked read stays inside the array's memory.
    overrun = """
try:
    print(int(scaled_item(np.arange(9.0)[:2], 3)))
except IndexError:
    print("caught")
"""
    assert install.run(overrun) == "6"
    assert install.run(overrun, NUMBA_BOUNDSCHECK="1") == "caught"
    assert install.run(overrun) == "6"


def test_only_long_unused_caches_of_other_versions_are_pruned(install):
    ages = {"kernels-" + "a" * 16: 40, "kernels-" + "b" * 16: 2, "kernels-of-mine": 40}
    for name, days in ages.items():
        (install.home / name / "entry").mkdir(parents=True)
        os.utime(install.home / name, (time.time() - days * 86400,) * 2)
    install.run(BRISKIT_CACHE_DIR=str(install.home))
    assert [(install.home / name).exists() for name in ages] == [False, True, True]


def test_terminal_gets_one_line_when_compiling_and_none_otherwise(install):
    pty = pytest.importorskip("pty")
    command = [sys.executable, "-c", IMPORTS + "call(); call('f4')"]

    def shown_on_terminal():
        screen, terminal = pty.openpty()
        subprocess.run(command, env=install.environment, stderr=terminal, check=True)
        os.write(terminal, b"end")
        text = b""
        while not text.endswith(b"end"):
            text += os.read(screen, 1000)
        os.close(screen), os.close(terminal)
        return text.decode().splitlines()[:-1]

    [line] = shown_on_terminal()
    assert "compiling" in line
    assert shown_on_terminal() == []
    install.edit_callee()
    assert subprocess.run(command, env=install.environment, capture_output=True).stderr == b""
