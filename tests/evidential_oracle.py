"""Evidential calibration straight from its definitions: slow, and sharing no code with calbench."""

from itertools import pairwise, product

import numpy as np
from scipy.integrate import quad
from scipy.optimize import brentq
from scipy.special import expit, xlogy


class LogisticOracle:
    """An optimisation over the slope inside an integral over the logit, for every score."""

    def __init__(self, scores, y, smoothing=True, counts=1):
        scores, y = np.asarray(scores, float), np.asarray(y)
        self.centre, self.spread = np.median(scores), np.std(scores)
        self.x = (scores - self.centre) / self.spread
        self.counts = counts
        positives, negatives = np.sum(counts * y), np.sum(counts * (1 - y))
        self.targets = np.where(y, (positives + 1) / (positives + 2), 1 / (negatives + 2)) if smoothing else y
        self.slope = root(lambda b: self.residuals(self.best_intercept(b) + b * self.x) @ self.x)
        self.intercept = self.best_intercept(self.slope)
        self.least_loss = self.loss(self.intercept + self.slope * self.x)

    def residuals(self, z):
        return self.counts * ((1 - self.targets) * expit(z) - self.targets * expit(-z))

    def loss(self, z):
        losses = self.targets * np.logaddexp(0, -z) + (1 - self.targets) * np.logaddexp(0, z)
        return np.sum(self.counts * losses)

    def best_intercept(self, slope):
        return root(lambda a: self.residuals(a + slope * self.x).sum())

    def contour(self, logit, x):
        """The highest relative likelihood among the lines that have this logit at x."""
        lever = (self.x - x) / (1 + abs(x))
        slope = root(lambda b: self.residuals(logit + b * lever) @ lever)
        return np.exp(self.least_loss - self.loss(logit + slope * lever))

    def interval(self, score):
        x = (score - self.centre) / self.spread
        best = self.intercept + self.slope * x
        # The breaks keep the integrator from stepping over a narrow contour function.
        near = best + np.outer([-1, 1], [0, 0.03, 0.3, 2]).ravel()
        breaks = np.unique(np.clip([-25, -6, 0, 6, 25, *near], -25, 25))
        bounds = [expit(best), expit(best)]
        for low, high in pairwise(breaks):
            area = quad(lambda z: self.contour(z, x) * expit(z) * expit(-z), low, high, epsabs=1e-8, epsrel=0)
            bounds[int(low >= best)] += area[0] if low >= best else -area[0]
        return bounds


def root(rising):
    """The zero of an increasing function."""
    reach = 1.0
    while rising(-reach) > 0 or rising(reach) < 0:
        reach *= 8
    return brentq(rising, -reach, reach, xtol=1e-13, rtol=1e-15, maxiter=500)


def bernoulli_interval(positives, rows):
    """The rate, less and plus the areas under the contour function on either side of it."""
    rate = positives / rows

    def log_likelihood(theta):
        return xlogy(positives, theta) + xlogy(rows - positives, 1 - theta)

    def contour(theta):
        return np.exp(log_likelihood(theta) - log_likelihood(rate))

    return [rate - quad(contour, 0, rate)[0], rate + quad(contour, rate, 1)[0]]


def dempster(mass_functions, classes):
    """`(classes, 2)` Bel and Pl, and the pignistic probability, from mass functions as {frozenset: mass}."""
    combined = {frozenset(range(classes)): 1.0}
    for masses in mass_functions:
        pairs, combined = product(combined.items(), masses.items()), {}
        for (first, first_mass), (second, second_mass) in pairs:
            if both := first & second:
                combined[both] = combined.get(both, 0) + first_mass * second_mass
    bounds, pignistic = np.zeros((classes, 2)), np.zeros(classes)
    for subset, mass in combined.items():
        members = list(subset)
        bounds[members] += [mass * (len(members) == 1), mass]
        pignistic[members] += mass / len(members)
    total = sum(combined.values())
    return bounds / total, pignistic / total
