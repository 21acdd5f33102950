import pytest

import briskit


@pytest.fixture
def patched():
    briskit.patch()
    yield
    briskit.unpatch()
