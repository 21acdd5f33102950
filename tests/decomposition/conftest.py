import pytest

from briskit._runtime.blas import serial_blas


@pytest.fixture
def quick_references():
    """The references make many small BLAS calls, which threads slow down."""
    with serial_blas:
        yield
