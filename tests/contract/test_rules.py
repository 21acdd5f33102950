import numpy as np
import pytest

from briskit._contract.params import N_JOBS, NONE, check_parameters, integer, one_of, real


@pytest.mark.parametrize(
    ("rule", "good", "bad"),
    [
        (integer(1), [1, np.uint8(3), 10**30], [0, 1.0, "1", None, np.array([1, 2])]),
        (real(0, 1, "(]"), [1, 1e-300, np.float32(0.5)], [0, 1.5, np.nan, "0.5", 1j]),
        (real(0, ends="[)"), [0, 1e300], [np.inf, -1e-300]),
        (one_of("a", "b") | NONE, ["a", np.str_("b"), None], ["A", ["a"], np.array(["a", "b"])]),
        (N_JOBS, [None, -1, 4], [0, 1.5]),
    ],
)
def test_rule_takes_exactly_its_values(rule, good, bad):
    assert [value for value in good if not rule.accepts(value)] == []
    assert [value for value in bad if rule.accepts(value)] == []


@pytest.mark.parametrize("kind", [ValueError, TypeError])
def test_error_says_what_is_accepted(kind):
    wording = "Model cannot take k=0: it must be an integer of at least 1 or None"
    with pytest.raises(kind, match=wording):
        check_parameters("Model", {"k": integer(1) | NONE}, {"k": 0})
