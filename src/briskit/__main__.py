"""``python -m briskit`` is the ``briskit`` command."""

import sys

from briskit.cli import main

if __name__ == "__main__":
    sys.exit(main())
