import numpy as np
import pytest

from briskit._contract.class_weights import class_weights

CLASSES, LABELS = np.array(["a", "b", "c"]), np.array([0, 0, 0, 1, 2, 2])


@pytest.mark.parametrize(
    ("setting", "weights", "wanted"),
    [
        (None, None, [1, 1, 1]),
        ("balanced", None, [2 / 3, 2, 1]),
        ("balanced", np.array([1, 1, 1, 0, 1, 0.0]), [2 / 3, 0, 2]),
        ({"b": 5}, None, [1, 5, 1]),
        ({"a": 1, "b": 2, "c": 3, "absent from this fold": 4}, None, [1, 2, 3]),
    ],
)
def test_factors(setting, weights, wanted):
    np.testing.assert_allclose(class_weights(setting, CLASSES, LABELS, weights), wanted)


@pytest.mark.parametrize("setting", [{"B": 5}, {"a": -1}, {"a": np.nan}, dict.fromkeys("abc", 0)])
def test_slips_are_refused(setting):
    with pytest.raises(ValueError, match="class_weight"):
        class_weights(setting, CLASSES, LABELS, None)
