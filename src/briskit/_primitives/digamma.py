"""The digamma function of a vector."""

from briskit._primitives.elementary import log
from briskit._primitives.vectors import Vector, multiply_add
from briskit._runtime.compiler import kernel

# Bernoulli's numbers B(2n) over 2n, from the last to the first.
_SERIES = (1 / 12, -691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12)


@kernel(inline=True)
def digamma(x: Vector) -> Vector:
    """Return the slope of log-gamma for float64 ``x``, to 2e-13. Its floor is 1e-100."""
    x = max(x, 1e-100)
    # The series holds at x + 6. The six reciprocals that lead back to x pair up from both ends.
    capped = min(x, 1e30)
    y = capped * (capped + 5)
    steps = (2 * capped + 5) * ((3 * y + 20) * y + 24) / (y * (y + 4) * (y + 6))
    reciprocal = 1 / (x + 6)
    square = reciprocal * reciprocal
    series = square * _SERIES[0]
    for n in range(1, len(_SERIES)):
        series = multiply_add(series, square, square * _SERIES[n])
    return log(x + 6) - (0.5 * reciprocal + series + steps)
