"""Bel and Pl for every score, as a spline through some dozens of exactly computed ones.

The abscissa is u = asinh(x) of the standardised score. The ordinate is the square root of each bound's
distance from the fitted probability, which keeps the bounds on their own sides and the tails accurate.
"""

from math import factorial
from typing import Any

import numpy as np

from calbench.calibrators.evidential.deviance import Deviance
from calbench.calibrators.evidential.profile import margins_of_doubt
from calbench.contracts import Floats

DEGREE = 7
TOLERANCE = 3e-6
MOST_ROUNDS = 12
MOST_KNOTS = 1000


def tabulate(deviance: Deviance) -> tuple[Floats, Floats]:
    """Knots and values, added wherever the spline still disagrees with one of a lower degree."""
    # The bounds near their limits as 1/x, once past the rows and past where the slope's doubt takes over.
    end = 15 + max(np.arcsinh(np.abs(deviance.x).max()), -np.log(deviance.unit))
    knots = 2 * np.sinh(np.linspace(-1, 1, 57) * np.arcsinh(end / 2))
    roots = np.sqrt(margins_of_doubt(deviance, knots))
    for _ in range(MOST_ROUNDS):
        middles = (knots[1:] + knots[:-1]) / 2
        fine, rough = (_spline(knots, roots, degree)(middles) for degree in (DEGREE, DEGREE - 2))
        error = np.abs(fine - rough) * (2 * np.maximum(roots[1:], roots[:-1]) + 0.03)
        wanted = error.max(axis=1) > TOLERANCE
        if not wanted.any() or len(knots) > MOST_KNOTS:
            break
        places = np.flatnonzero(wanted) + 1
        knots = np.insert(knots, places, middles[wanted])
        roots = np.insert(roots, places, np.sqrt(margins_of_doubt(deviance, middles[wanted])), axis=0)
    return knots, roots


class Table:
    """Reads what `tabulate` gave."""

    def __init__(self, knots: Floats, roots: Floats) -> None:
        spline = _spline(knots, roots, DEGREE)
        self._knots = knots
        self._taylor = np.stack([spline(knots, nu).T / factorial(nu) for nu in range(DEGREE, -1, -1)])

    def __call__(self, x: Floats) -> Floats:
        """`(2, len(x))`: how far Bel lies below the fitted probability, and Pl above it."""
        u = np.arcsinh(x).clip(self._knots[0], self._knots[-1])
        piece = np.searchsorted(self._knots, u, side="right") - 1
        u -= self._knots[piece]
        roots: Floats = self._taylor[0].take(piece, axis=1)
        for coefficients in self._taylor[1:]:
            roots *= u
            roots += coefficients.take(piece, axis=1)
        return np.maximum(roots, 0, out=roots) ** 2


def _spline(knots: Floats, values: Floats, degree: int) -> Any:
    from scipy.interpolate import make_interp_spline

    return make_interp_spline(knots, values, degree, check_finite=False)
