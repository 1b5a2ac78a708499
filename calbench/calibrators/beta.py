"""Beta calibration."""

from typing import Self

import numpy as np

from calbench.calibrators.logistic import (
    centre_and_scale,
    collinear,
    fit_logistic,
    safe_targets,
    standardise,
    with_intercept,
)
from calbench.calibrators.lookup import BLOCK
from calbench.calibrators.state import SavesFitted
from calbench.contracts import Facts, Floats, Ints
from calbench.conversion import sigmoid


def beta_features(z: Floats) -> tuple[Floats, Floats]:
    """ln p and -ln(1 - p), for p = sigmoid(z)."""
    shared = np.abs(z)
    np.log1p(np.exp(np.negative(shared, out=shared), out=shared), out=shared)
    log_p = np.minimum(z, 0)
    log_p -= shared
    shared += np.maximum(z, 0)
    return log_p, shared


class Beta(SavesFitted):
    """Beta calibration: a sigmoid whose two tails have slopes of their own.

    logit q = a ln p - b ln(1 - p) + c, by maximum likelihood subject to a, b >= 0. It takes Platt's targets
    only where the labels are separable.

    Kull, Silva Filho and Flach (2017), Beta calibration: a well-founded and easily implemented improvement on
    logistic calibration for binary classifiers.
    """

    input_kind = "margin"
    monotone = True

    def fit(self, scores: Floats, y: Ints, sample_weight: Floats | None = None) -> Self:
        features = beta_features(scores)
        self.centres_, self.scales_ = np.array([centre_and_scale(f, sample_weight) for f in features]).T
        design, targets = self._design(features), safe_targets(scores, y, sample_weight)

        def along(*directions: list[float]) -> tuple[float, Floats]:
            """The best fit whose (c, a, b) is an intercept plus multiples of the directions."""
            basis = np.array([[1, 0, 0], *directions], dtype=np.float64)
            fit = fit_logistic(basis @ design, targets, sample_weight)
            return fit.loss, fit.coefficients @ basis

        if collinear(design):
            # The scores cannot tell a from b, so make them equal.
            fits = [along([0, *self.scales_ / (self.scales_.sum() or 1)])]
        else:
            fit = fit_logistic(design, targets, sample_weight)
            fits = [(fit.loss, fit.coefficients)]
            if fit.coefficients[1:].min() < 0:
                # The loss is convex, so the best rising map is then on the boundary.
                fits = [along([0, 1, 0]), along([0, 0, 1])]
        rising = [fit for fit in fits if fit[1][1:].min() >= 0] or [along()]
        self.coefficients_ = min(rising, key=lambda fit: fit[0])[1]
        return self

    def predict(self, scores: Floats) -> Floats:
        blocks = (scores[first : first + BLOCK] for first in range(0, len(scores), BLOCK))
        return np.concatenate([sigmoid(self.coefficients_ @ self._design(beta_features(z))) for z in blocks])

    def facts(self) -> Facts:
        a, b = (self.coefficients_[1:] / np.where(self.scales_ > 0, self.scales_, np.inf)).tolist()
        return {"a": a, "b": b, "c": float(self.coefficients_[0] - self.centres_ @ [a, b])}

    def _design(self, features: tuple[Floats, Floats]) -> Floats:
        return with_intercept(*map(standardise, features, self.centres_, self.scales_))
