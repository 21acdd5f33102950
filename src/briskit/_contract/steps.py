"""What gradient methods share: the rule for a step size, and the error of divergence."""

from briskit._contract.params import Rule, real

_POSITIVE = real(0, ends="()")

STEP = _POSITIVE | Rule(
    "a pair (t0, t1) of such numbers",
    lambda value: (
        isinstance(value, (tuple, list)) and len(value) == 2 and all(map(_POSITIVE.accepts, value))
    ),
)


class DivergenceError(ValueError):
    """The steps led away from the minimum."""
