import numpy as np
import pytest
from scipy import optimize

from briskit._engines.quasi_newton import minimise


def run(evaluate, start, limits=(1000, 2000)):
    with np.errstate(all="ignore"):
        return minimise(evaluate, np.array(start, float), 1e-8, limits, lambda steps: None)


def rosenbrock(x):
    return optimize.rosen(x), optimize.rosen_der(x)


@pytest.mark.parametrize("size", [2, 30])
def test_valley_takes_no_more_steps_than_scipys(size):
    end = run(rosenbrock, np.zeros(size))
    theirs = optimize.minimize(rosenbrock, np.zeros(size), method="L-BFGS-B", jac=True, tol=1e-9)
    np.testing.assert_allclose(end.point, 1, atol=1e-3)
    assert end.failure is None
    assert end.n_iterations <= 1.1 * theirs.nit


def test_step_into_nan_is_taken_back():
    end = run(lambda x: (np.sum(100 * x - np.log(x)), 100 - 1 / x), [0.3])
    np.testing.assert_allclose(end.point, 0.01, rtol=1e-4)


def test_limits_and_false_slopes_are_failures():
    assert run(rosenbrock, [0, 0], (3, 100))[2:] == (3, "it reached a limit")
    assert run(rosenbrock, [0, 0], (100, 3)).n_iterations <= 3
    assert run(lambda x: (x @ x, -2 * x), [1.0]).failure == "no step lowers the loss"
