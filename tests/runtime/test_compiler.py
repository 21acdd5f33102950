from typing import NamedTuple

import numpy as np
import pytest

from briskit._runtime.arrays import aligned_empty, frozen
from briskit._runtime.compiler import kernel, kernel_type
from briskit._runtime.memory import require_memory
from briskit._runtime.progress import progress_bar


@kernel_type
class TrialShift(NamedTuple):
    amount: float

    def trial_map(self, value):
        return value + self.amount


@kernel_type
class TrialScale(NamedTuple):
    amount: float

    def trial_map(self, value):
        return value * self.amount


@kernel(reorder=True)
def mapped_sum(mapping, values):
    total = 0.0
    for i in range(len(values)):
        total += 0.0 if np.isnan(values[i]) else mapping.trial_map(values[i])
    return total


def test_one_kernel_serves_each_type_and_still_sees_nan():
    values = frozen(np.array([1.0, np.nan, 2.0] * 50))
    assert mapped_sum(TrialShift(10.0), values) == 1150
    assert mapped_sum(TrialScale(10.0), values) == 1500


@kernel(inner=True)
def square(value):
    return value * value


@kernel(inner=True)
def sum_squares(values):
    total = 0.0
    for i in range(len(values)):
        total += square(values[i])
    return total


@kernel
def fourth_power_of_norm(values):
    return square(sum_squares(values))


def test_only_inner_functions_with_loops_are_compiled_on_their_own():
    assert fourth_power_of_norm(frozen(np.array([3.0, 4.0]))) == 625
    for function, has_machine_code in ((square, False), (sum_squares, True)):
        [compiled] = function.overloads.values()
        address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
        assert bool(address) == has_machine_code


def test_kernel_types_that_numba_would_confuse_are_refused():
    with pytest.raises(TypeError, match="named TrialShift"):
        kernel_type(type("TrialShift", (), {"__module__": "elsewhere"}))
    with pytest.raises(TypeError, match="trial_map with other parameters"):
        kernel_type(type("TrialOther", (), {"trial_map": lambda self: 0}))


def test_frozen_gives_every_layout_one_compiled_type():
    X = np.arange(24.0).reshape(4, 6)
    unaligned = np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(4, 6)
    for array in (X, np.asfortranarray(X), X[:, ::2], X[::-1], unaligned):
        view = frozen(array)
        assert (view.flags.c_contiguous, view.flags.aligned) == (True, True)
        assert not view.flags.writeable
        np.testing.assert_array_equal(view, array)
    assert np.shares_memory(frozen(X), X)
    assert X.flags.writeable


@pytest.mark.parametrize("shape", [(1,), (3, 5), (1000, 7)])
def test_aligned_empty_starts_on_a_cache_line(shape):
    array = aligned_empty(shape, np.float32)
    assert (array.shape, array.dtype, array.ctypes.data % 64) == (shape, np.float32, 0)


def test_job_that_cannot_fit_is_refused_with_the_figure():
    require_memory(1e6, "The matrix", "Use fewer rows.")
    with pytest.raises(MemoryError, match=r"The matrix needs 5,000,000.0 GB.*Use fewer rows"):
        require_memory(5e15, "The matrix", "Use fewer rows.")


@pytest.mark.parametrize("show", [True, False])
def test_progress_goes_to_standard_error_when_asked_for(capsys, show):
    with progress_bar(7, "fitting", show=show) as advance:
        advance(7)
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "7/7" in printed.err if show else printed.err == ""
