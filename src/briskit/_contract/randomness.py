"""The ``random_state`` parameter."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from briskit._contract.params import NONE, Rule, instance_of

RANDOM_STATE = (
    NONE
    | Rule(
        "an integer in [0, 2**32)",
        lambda seed: isinstance(seed, Integral) and 0 <= int(seed) < 2**32,
    )
    | instance_of(np.random.RandomState, "a RandomState")
)


def draw_seed(random_state: Any) -> int:
    """Return the seed of one fit, for ``_primitives.random`` or ``np.random.default_rng``.

    An integer is its own seed. A generator, or NumPy's global one for None, is advanced.
    """
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**32, dtype=np.int64))
