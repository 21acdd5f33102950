"""Gradient methods for a Python function of your own."""

from briskit.optimize._descent import gradient_ascent, gradient_descent
from briskit.optimize._differences import check_gradient, numerical_gradient

__all__ = ["check_gradient", "gradient_ascent", "gradient_descent", "numerical_gradient"]
