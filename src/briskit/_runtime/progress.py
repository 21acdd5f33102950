"""The progress bar behind ``verbose=1``."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(total: int, title: str, *, show: bool) -> Iterator[Callable[[int], None]]:
    """Yield a function, safe to call from any thread, that advances a bar on standard error."""
    if not show:
        yield lambda steps: None
        return

    from tqdm import tqdm  # most runs show no bar, and need not pay for the import

    lock = threading.Lock()
    with tqdm(total=total, desc=title, unit="") as bar:

        def advance(steps: int) -> None:
            with lock:
                bar.update(steps)

        yield advance


def write_line(text: str) -> None:
    """Print a line on standard output, without breaking a bar that is showing."""
    from tqdm import tqdm

    tqdm.write(text)
