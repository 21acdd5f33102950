import doctest
import math

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from briskit import optimize
from briskit.optimize import check_gradient, gradient_ascent, gradient_descent, numerical_gradient

pytestmark = pytest.mark.filterwarnings("error")


def rosenbrock(x):
    return 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2


def two_valleys(x):
    return (x * x - 1) ** 2 + 0.3 * x


@pytest.mark.parametrize("name", optimize.__all__)
def test_examples_run(name):
    [example] = doctest.DocTestFinder().find(getattr(optimize, name))
    assert doctest.DocTestRunner().run(example).failed == 0


@pytest.mark.parametrize(
    ("step", "sizes"),
    [(0.1, [0.1] * 3), ((1, 4), [1 / 4, 1 / 5, 1 / 6]), (lambda t: 0.4**t / 4, [0.25, 0.1, 0.04])],
)
def test_path_follows_the_schedule(step, sizes):
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        result = gradient_descent(
            lambda x: x * x, 3, gradient=lambda x: 2 * x, step=step, max_iter=3
        )
    np.testing.assert_allclose(result.path, 3 * np.cumprod([1, *(1 - 2 * np.array(sizes))]))
    np.testing.assert_allclose(result.values, result.path**2)
    assert (result.x, result.n_iter, result.converged) == (result.path[-1], 3, False)


@pytest.mark.parametrize("height", [1e-12, 1, 1e12])
@pytest.mark.parametrize("width", [1e-9, 1, 1e9])
def test_default_step_suits_any_units(height, width):
    result = gradient_descent(lambda x: height * math.cosh(x / width - 3), width)
    assert result.x / width == pytest.approx(3, abs=1e-4)


def test_curved_valley_is_followed_downhill():
    result = gradient_descent(rosenbrock, [-1.2, 1], tol=1e-14)
    np.testing.assert_allclose(result.x, 1, atol=1e-4)
    assert (np.diff(result.values) <= 0).all()


def test_ascent_keeps_the_shape_and_the_sign():
    peak = np.arange(6.0).reshape(2, 3)
    result = gradient_ascent(lambda x: 7 - ((x - peak) ** 2).sum(), np.zeros((2, 3)))
    np.testing.assert_allclose(result.x, peak, atol=1e-5)
    assert result.value == pytest.approx(7)


def test_restarts_find_the_deeper_valley_and_repeat():
    assert gradient_descent(two_valleys, 1).x > 0
    first, second = (
        gradient_descent(two_valleys, 1, restarts=9, spread=2, random_state=0) for _ in "ab"
    )
    assert first.x == second.x < 0


@pytest.mark.parametrize("max_iter", [5, 10_000])
@pytest.mark.parametrize("gradient", [None, lambda x: 2 * x])
def test_divergence_raises(max_iter, gradient):
    with pytest.raises(ValueError, match=r"diverged.*step=1\.1"):
        gradient_descent(lambda x: x**2, 1, gradient=gradient, step=1.1, max_iter=max_iter)


@pytest.mark.parametrize("function", [lambda x: -(x**2), lambda x: x, lambda x: 1e-9 * x])
def test_function_without_a_minimum_never_converges(function):
    with pytest.raises(ValueError, match="bounded"):
        gradient_descent(function, 1)


def test_line_search_backs_out_of_a_domain_error():
    assert gradient_descent(lambda x: x - math.log(x), 50).x == pytest.approx(1, 1e-3)


@pytest.mark.parametrize("offset", [1e3, 1e6, 1.7e9])
def test_offset_does_not_blur_the_differences(offset):
    assert numerical_gradient(math.sin, offset) == pytest.approx(math.cos(offset), 1e-6)
    peak = gradient_ascent(lambda t: math.exp(-(((t - offset) / 60) ** 2)), offset + 40)
    assert peak.x - offset == pytest.approx(0, abs=0.01)


def test_bouncing_across_a_valley_is_not_convergence():
    with pytest.warns(ConvergenceWarning):
        gradient_descent(abs, 0.5, gradient=np.sign, step=1, max_iter=9)


def test_start_at_the_minimum_stays():
    assert gradient_descent(lambda x: x * x, 0).x == gradient_descent(abs, 0, step=0.1).x == 0


@pytest.mark.parametrize("x", [0, 1e-30, 1e-9, 0.3, 40])
def test_differences_are_accurate_at_any_size(x):
    assert numerical_gradient(math.exp, x) == pytest.approx(math.exp(x), 1e-6)
    assert not x or numerical_gradient(math.log, x) == pytest.approx(1 / x, 1e-6)


def test_function_may_write_on_its_argument():
    def spoiling(x):
        x **= 2
        return x.sum()

    x = np.array([1.0, 2.0])
    assert check_gradient(spoiling, lambda x: 2 * x, x) < 1e-9
    assert x.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("options", "wording"),
    [
        ({"step": -1}, "step=-1"),
        ({"start": np.nan}, "start"),
        ({"function": lambda x: x}, "one number"),
        ({"gradient": lambda x: 1.0}, "gradient must return shape"),
    ],
)
def test_bad_input_is_named(options, wording):
    with pytest.raises(ValueError, match=wording):
        gradient_descent(**{"function": rosenbrock, "start": [0, 0], **options})


def test_large_constant_in_the_function_does_not_hide_its_slope():
    assert gradient_descent(lambda x: 1e12 + (x - 3) ** 2, 0).x == pytest.approx(3, abs=0.03)
