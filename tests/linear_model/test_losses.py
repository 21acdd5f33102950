import numpy as np
import pytest
from scipy.special import log_softmax

from briskit._engines.linear import losses
from briskit._engines.linear.curvature import ClassPairs, Shared
from briskit._engines.linear.design import Design
from briskit._engines.linear.objective import Objective
from briskit.optimize import check_gradient, numerical_gradient
from tests.linear_model.reference import LOSSES, dense, features, row_weights

THRESHOLD = 0.7


@pytest.mark.parametrize("name", [*LOSSES, "SOFTMAX"])
@pytest.mark.parametrize("density", [None, 0.5])
def test_value_gradient_and_hessian(name, density):
    rng, X, weights = np.random.default_rng(0), features(45, 3, density=density), row_weights(45)
    n_outputs = 3 if name == "SOFTMAX" else 1
    y = rng.integers(3, size=45) if name == "SOFTMAX" else rng.choice([-1.0, 1.0], 45)
    loss, theta = losses.Loss(getattr(losses, name), THRESHOLD), rng.normal(size=(n_outputs, 4))
    objective = Objective(Design(X), loss, y, weights, n_outputs)
    scores = np.c_[dense(X), np.ones(45)] @ theta.T
    if name == "SOFTMAX":
        wanted = -log_softmax(scores, axis=1)[np.arange(45), y]
    else:
        wanted = LOSSES[name](scores[:, 0], y, THRESHOLD)

    def gradient(point):
        return objective.evaluate(point).gradient

    assert check_gradient(lambda point: objective.evaluate(point).loss, gradient, theta) < 1e-7
    hessian = [
        numerical_gradient(lambda p, j=j: gradient(p).flat[j], theta) for j in range(theta.size)
    ]
    assert objective.evaluate(theta).loss == pytest.approx(weights @ wanted, 1e-13)
    got = (ClassPairs if name == "SOFTMAX" else Shared)(objective, 1.0).matrix
    np.testing.assert_allclose(got, np.reshape(hessian, got.shape), atol=1e-6)
