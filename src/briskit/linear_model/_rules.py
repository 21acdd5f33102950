"""Rules for the parameters that several linear models have."""

from briskit._contract.params import BOOLEAN, NONE, Rule, one_of, real

NON_NEGATIVE = real(0, ends="[)")
POSITIVE = real(0, ends="()")
SHARE = real(0, 1)
NUMBERS = Rule(
    "a list of numbers",
    lambda value: isinstance(value, (list, tuple, range)) or getattr(value, "ndim", 0) > 0,
)
PRECOMPUTE = BOOLEAN | one_of("auto") | NUMBERS | NONE
SELECTION = one_of("cyclic", "random")
