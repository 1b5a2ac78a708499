"""What the sections share: the data, the clock and a row of the table."""

import time
from functools import cached_property
from statistics import median
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

import calbench


class Row(NamedTuple):
    what: str
    ours: str
    against: str
    result: str
    target: str
    met: bool | None
    """None where it could not be measured."""


class Sample:
    """An overconfident classifier's probabilities for overlapping classes: `rows` to fit, as many to test."""

    def __init__(self, rows):
        rng = np.random.default_rng(0)
        self.scores, self.test = expit(rng.normal(0, 2, (2, rows)))
        self.y = (rng.random(rows) < self.truth(self.scores)).astype(np.int64)

    @staticmethod
    def truth(scores):
        return expit(0.6 * logit(scores) - 0.4)

    @cached_property
    def columns(self):
        """The scores and the test scores with a column for each class, as some peers want them."""
        return [np.column_stack([1 - p, p]) for p in (self.scores, self.test)]


def ours(choice):
    """Fit and predict through the public interface, with its checks and conversions."""
    return lambda data: calbench.calibrator(choice).fit(data.scores, data.y).predict(data.test)


def timed(task, clock=time.process_time):
    start = clock()
    task()
    return clock() - start


def race(tasks, *, seconds=1.0, least=3, clock=time.process_time):
    """Each task's median time. They take turns, for `least` rounds and then until `seconds` are spent."""
    times = {name: [] for name in tasks}
    end = clock() + seconds
    while least > 0 or clock() < end:
        least -= 1
        for name, task in tasks.items():
            times[name].append(timed(task, clock))
    return {name: median(taken) for name, taken in times.items()}


def duration(seconds):
    return f"{seconds:,.1f} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def speedup(what, our_time, rival, rival_time, at_least):
    ratio = rival_time / our_time
    result = f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x"
    against = f"{rival}, {duration(rival_time)}"
    return Row(what, duration(our_time), against, result, f"at least {at_least:,g}x", bool(ratio >= at_least))


def require_close(what, found, expected, tolerance):
    """Stop, rather than time a wrong answer."""
    gap = np.abs(np.asarray(found) - expected).max()
    if not gap <= tolerance:
        raise SystemExit(f"{what} is off by {gap:.3g}, where {tolerance:g} is allowed.")
