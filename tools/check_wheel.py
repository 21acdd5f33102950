"""Check that a wheel is pure Python and holds every file of the package, data included."""

import sys
from pathlib import Path
from zipfile import ZipFile

_SOURCE = Path(__file__).parents[1] / "src"
_BINARY_SUFFIXES = (".so", ".pyd", ".dll", ".dylib", ".pyc")


def find_faults(wheel: Path) -> list[str]:
    """Return a line for each thing that is wrong with the wheel."""
    with ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    wanted = {
        path.relative_to(_SOURCE).as_posix()
        for path in (_SOURCE / "briskit").rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    return [
        *([] if wheel.name.endswith("-py3-none-any.whl") else ["it is tied to a platform"]),
        *(f"{name} is compiled" for name in sorted(packed) if name.endswith(_BINARY_SUFFIXES)),
        *(f"{name} is missing" for name in sorted(wanted - packed)),
        *(f"{name} does not belong" for name in sorted(packed - wanted)),
    ]


if __name__ == "__main__":
    if faults := find_faults(Path(sys.argv[1])):
        sys.exit("\n".join([f"{sys.argv[1]} is faulty:", *faults]))
    print(f"{sys.argv[1]} is pure Python and complete.")
