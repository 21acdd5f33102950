"""Rules for parameters, which say in words what they accept."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

# The built-in types come first, since the abstract ones are slow to test.
_INTEGERS: tuple[type[Any], ...] = (int, Integral)
_REALS: tuple[type[Any], ...] = (float, int, Real)


class InvalidParameterError(ValueError, TypeError):
    """A parameter has the wrong type or value."""


@dataclass(frozen=True)
class Rule:
    """The values that a parameter may take. Rules combine with ``|``."""

    wording: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.wording} or {other.wording}",
            lambda value: self.accepts(value) or other.accepts(value),
        )


def instance_of(kinds: type | tuple[type, ...], wording: str) -> Rule:
    """Accept instances of the given classes."""
    return Rule(wording, lambda value: isinstance(value, kinds))


def one_of(*options: str) -> Rule:
    """Accept the given strings."""
    wording = ", ".join(map(repr, options))
    return Rule(
        f"one of {wording}" if len(options) > 1 else wording,
        lambda value: isinstance(value, str) and value in options,
    )


def integer(at_least: int) -> Rule:
    """Accept whole numbers from a lower limit up."""
    return Rule(
        f"an integer of at least {at_least}",
        lambda value: isinstance(value, _INTEGERS) and value >= at_least,
    )


def real(low: float = -math.inf, high: float = math.inf, ends: str = "[]") -> Rule:
    """Accept the numbers of an interval, whose ``ends`` are "[]", "[)", "(]" or "()"."""

    def accepts(value: Any) -> bool:
        return (
            isinstance(value, _REALS)
            and (value >= low if ends[0] == "[" else value > low)
            and (value <= high if ends[1] == "]" else value < high)
        )

    return Rule(f"a number in {ends[0]}{low:g}, {high:g}{ends[1]}", accepts)


NONE = Rule("None", lambda value: value is None)
BOOLEAN = instance_of((bool, np.bool_), "True or False")
CALLABLE = Rule("a function", callable)
ARRAY = Rule(
    "an array",
    lambda value: hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping),
)
VERBOSE = integer(0) | BOOLEAN
N_JOBS = NONE | Rule("a non-zero integer", lambda value: isinstance(value, Integral) and value != 0)


def check_parameters(owner: str, rules: Mapping[str, Rule], values: Mapping[str, Any]) -> None:
    """Raise InvalidParameterError for the first of ``values`` that breaks its rule."""
    for name, rule in rules.items():
        if not rule.accepts(values[name]):
            raise InvalidParameterError(
                f"{owner} cannot take {name}={values[name]!r}: it must be {rule.wording}."
            )
