"""Writing a user's file whole, or not at all."""

import os
import shutil
import uuid
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace a file in one step, keeping its permissions and any link that points to it."""
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device must not be replaced
        Path(path).write_bytes(content)
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None  # not the draft's
    finally:
        draft.unlink(missing_ok=True)
