"""Compiles what only large inputs reach. Each ``warm_up`` function is one step."""

import numpy as np

from briskit._engines.svm.space import Kernel, Space
from briskit._engines.svm.table import tabulate


def warm_up_table() -> None:
    """Compile the table of totals."""
    space = Space(np.eye(4), "rbf")
    tabulate(space, space.form_of(Kernel("rbf", 1.0, 0.0, 0)), np.arange(4))
