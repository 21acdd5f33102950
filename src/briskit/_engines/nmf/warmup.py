"""The routes that only large inputs reach, for ``briskit warmup``."""

import numpy as np

from briskit._engines.nmf.descent import descend
from briskit._engines.nmf.multiplicative import multiply
from briskit._engines.nmf.problem import Goal, Penalty


def warm_up() -> None:
    """Compile the pass over a float32 copy, and the multiplicative updates from a Gram matrix."""
    start, penalties = (np.ones((600, 1)), np.ones((600, 1))), (Penalty(0.0, 0.0),) * 2
    descend(np.eye(600), start, penalties, Goal(2, 0.0), None, lambda _: None)
    multiply(np.eye(600), start, penalties, Goal(1, 0.0), 2.0, lambda _: None)
