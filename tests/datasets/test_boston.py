import hashlib
from importlib.resources import files

import numpy as np
import pytest
import sklearn.datasets
from numpy.testing import assert_array_equal

from briskit import datasets
from briskit.datasets import load_boston


def test_file_is_the_published_one():
    boston = load_boston()
    content = (files(boston.data_module) / boston.filename).read_bytes()
    assert hashlib.sha256(content).hexdigest() == (
        "d98212636026544fc9b9c0f372e5f819872e6fa6fa757ab025efdda22180f2d6"
    )


def test_bunch():
    boston = load_boston()
    assert boston.data.shape == (506, 13)
    assert boston.data[0, boston.feature_names == "RM"] == 6.575
    assert boston.target[0] == 24
    assert np.count_nonzero(boston.target < 50) == 490
    assert boston.frame is None
    assert all(word in boston.DESCR for word in ["Harrison", "race", *boston.feature_names])


def test_frames_hold_the_same_values():
    X, y = load_boston(return_X_y=True)
    boston = load_boston(as_frame=True)
    assert list(boston.frame) == [*boston.feature_names, "MEDV"]
    assert_array_equal(boston.data, X)
    assert_array_equal(boston.target, y)
    assert load_boston(return_X_y=True, as_frame=True)[1].name == "MEDV"


def test_bad_option():
    with pytest.raises(ValueError, match="as_frame"):
        load_boston(as_frame="yes")


@pytest.mark.parametrize("name", ["load_iris", "fetch_20newsgroups", "make_moons"])
def test_other_names_are_borrowed(name):
    assert getattr(datasets, name) is getattr(sklearn.datasets, name)
    assert {name, "load_boston"} <= set(datasets.__all__)
