"""Evidential likelihood beside its definition.

Intervals for 16,281 scores from 200 calibration rows. The definition (`tests/evidential_oracle.py`) treats
each score by itself, so it is timed on 20 of them and scaled up. Those 20 must agree within 1e-5.
"""

import numpy as np
from evidential_oracle import LogisticOracle
from measuring import Sample, race, require_close, speedup
from scipy.special import logit

import calbench

TEST_SCORES, CHECKED = 16_281, 20


def rows():
    data, test = Sample(200), np.sort(logit(Sample(TEST_SCORES).test))
    margins, some = logit(data.scores), np.linspace(0, TEST_SCORES - 1, CHECKED).astype(int)
    oracle = LogisticOracle(margins, data.y)

    def quick():
        return calbench.calibrator("evidential-likelihood").fit(margins, data.y).predict_interval(test)

    def slow():
        return [oracle.interval(score) for score in test[some]]

    require_close("evidential-likelihood", quick()[some], slow(), 1e-5)
    times = race({"quick": quick, "slow": slow})
    whole = times["slow"] * TEST_SCORES / CHECKED
    yield speedup("`evidential-likelihood`", times["quick"], "the definition", whole, 3_000)
