"""Rules for the parameters that several linear models have."""

from briskit._contract.params import BOOLEAN, integer, real

NON_NEGATIVE = real(0, ends="[)")
POSITIVE = real(0, ends="()")
SHARE = real(0, 1)
VERBOSE = integer(0) | BOOLEAN
