import gc

import pytest

from tests.model_selection import helpers


@pytest.fixture
def calls():
    """What the recording estimators have been asked to do in this test."""
    if helpers.ALIVE:
        gc.collect()
    helpers.CALLS.clear()
    return helpers.CALLS
