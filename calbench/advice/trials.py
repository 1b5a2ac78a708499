"""Fits every calibrator on every fold, and scores it on the rows that it did not see."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from calbench.advice.evidence import Evidence
from calbench.advice.findings import PROFIT_ROWS, Omission
from calbench.advice.folds import Plan, Round
from calbench.advice.uncertainty import Means
from calbench.calibration import Calibration
from calbench.contracts import Floats, Payoffs
from calbench.dataset import Dataset, payoffs_of
from calbench.engine.splits import seed_from
from calbench.errors import CalbenchWarning, Unavailable, cause_of
from calbench.host.component import Component
from calbench.metrics.curves import class_reliability, profit_curve, reliability
from calbench.metrics.gaps import Ece
from calbench.metrics.profit import stakes_of
from calbench.metrics.scores import LOSSES
from calbench.metrics.tally import mean, weights_or_ones

MOST_CLASSES_DRAWN = 30


@dataclass
class Trial:
    """One calibrator on one model's scores."""

    model: str
    component: Component
    omission: Omission | None = None
    cautions: dict[str, None] = field(default_factory=dict)
    metrics: dict[str, list[float]] = field(default_factory=dict)
    """A value for each round."""
    curves: dict[str, Any] = field(default_factory=dict)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Whatever the calibrator does wrong is recorded here, and stops nothing else."""
        with warnings.catch_warnings(record=True) as caught, redirect_stdout(sys.stderr):
            warnings.simplefilter("always", CalbenchWarning)
            try:
                yield
            except Unavailable as error:
                self.omission = Omission(self.component.label, "skipped", cause_of(error))
            except (Exception, SystemExit) as error:
                self.omission = Omission(self.component.label, "failed", cause_of(error))
        self.cautions |= dict.fromkeys(str(warning.message) for warning in caught)

    def unfitted(self, evidence: Evidence, seed: int, **labelling: Any) -> Calibration:
        own_seed = seed_from("compare", seed, self.component.identity)
        return Calibration(
            self.component, kind=evidence.kinds[self.model], random_state=own_seed, **labelling
        )


def run_trials(
    trials: list[Trial], evidence: Evidence, plan: Plan, metric: str, seed: int
) -> tuple[Means, Means | None]:
    """Mean loss and mean profit, in the order of `trials`. An omitted trial's entries mean nothing."""
    losses: list[Means] = []
    profits: list[Means] = []
    for judged in plan.rounds:
        y, weights = evidence.data.labels[judged.rows], judged.weights
        payoffs = _payoffs(evidence.data, judged)
        stakes = None if payoffs is None else stakes_of(y, weights, payoffs)
        loss, profit = np.zeros((2, len(trials), len(y)))
        for index, trial in enumerate(trials):
            if (p := _held_out_predictions(trial, evidence, judged, seed)) is None:
                continue
            loss[index] = LOSSES[metric](y, p)
            if stakes is not None:
                profit[index] = stakes.earned * stakes.acts(p)
            values = {name: mean(LOSSES[name](y, p), weights) for name in {metric, "brier", "log-loss"}}
            for name, value in [*sorted(values.items()), ("ece", Ece()(y, p, weights))]:
                trial.metrics.setdefault(name, []).append(value)
            trial.curves = trial.curves or _curves(evidence.data, judged, p, payoffs)
        losses.append(Means.of(loss, judged, evidence.counted))
        if stakes is not None:
            profits.append(Means.of(profit, judged, evidence.counted))
    return Means.pooled(losses, plan.inflation), Means.pooled(profits, plan.inflation) if profits else None


def _held_out_predictions(trial: Trial, evidence: Evidence, judged: Round, seed: int) -> Floats | None:
    if trial.omission:
        return None
    scores, y = evidence.data.scores[trial.model], evidence.data.labels
    parts = []
    with trial.guarded():
        model = trial.unfitted(evidence, seed)
        for fold in judged.folds:
            model.fit(scores[fold.train], y[fold.train], fold.train_weights)
            parts.append(model.predict(scores[fold.test]))
    return None if trial.omission else np.concatenate(parts)


def _payoffs(data: Dataset, judged: Round) -> Payoffs | None:
    """For the judged rows, with any expected gain estimated from the rows that their fold was fitted on."""
    if data.gain is None or data.cost is None:
        return None
    expected = [np.asarray(payoffs_of(data, fold.train).expected_gain)[fold.test] for fold in judged.folds]
    # A fold with no positive row to learn an amount from has no reason to expect one.
    return Payoffs(data.gain[judged.rows], data.cost[judged.rows], np.nan_to_num(np.concatenate(expected)))


def _curves(data: Dataset, judged: Round, p: Floats, payoffs: Payoffs | None) -> dict[str, Any]:
    y = data.labels[judged.rows]
    curves = {"reliability": reliability(y, p, judged.weights)}
    if payoffs is not None:
        weights = weights_or_ones(judged.weights, len(y))
        curves["profit"] = profit_curve(y, p, weights * PROFIT_ROWS / weights.sum(), payoffs)
    if 2 < len(data.classes) <= MOST_CLASSES_DRAWN:
        for column, name in enumerate(data.classes):
            curves[f"class {name}"] = class_reliability(y, p, column, judged.weights)
    return curves
