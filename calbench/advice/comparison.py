"""`calbench.compare`, and what it returns."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike

from calbench import __version__
from calbench.advice.choosing import judge
from calbench.advice.evidence import Evidence, gather
from calbench.advice.findings import BASELINE, Findings, ModelFindings
from calbench.advice.folds import plan_for
from calbench.advice.notes import backwards, notes_on
from calbench.advice.report import check_folder, document_of, table_of, write_folder
from calbench.advice.shortlist import shortlist
from calbench.advice.trials import Trial, run_trials
from calbench.advice.verdict import METRIC_NAMES, verdict_on
from calbench.calibration import Calibration
from calbench.columns import column_names
from calbench.contracts import ScoreKind
from calbench.dataset import payoffs_of
from calbench.errors import CalbenchError, warn
from calbench.host.registry import Plugins, registry_with

if TYPE_CHECKING:
    import pandas as pd


class Comparison:
    """What `calbench.compare` returns.

    Attributes:
        recommended: A calibrator as it was named, possibly "none".
        verdict: The recommendation and how sure it is, in plain words.
        model: That calibrator, fitted on all rows but the test rows, ready for `calbench.save`.
        scores: The name of the scores that it is for: with several models, the best.
        threshold: The probability above which to act, where every row has the same payoffs.
    """

    def __init__(self, findings: Findings, model: Calibration) -> None:
        self._findings = findings
        self.recommended, self.verdict, self.threshold = (
            findings.recommended,
            findings.verdict,
            findings.threshold,
        )
        self.model, self.scores = model, findings.models[0].name

    @property
    def table(self) -> "pd.DataFrame":
        """The leaderboard. A calibrator that was left out has no numbers, and a `reason`."""
        return table_of(self._findings)

    def __repr__(self) -> str:
        return f"<calbench comparison: {self.verdict}>"

    def _repr_html_(self) -> str:
        from calbench.reporting.html import to_fragment

        return to_fragment(document_of(self._findings))


def compare(
    scores: ArrayLike | Mapping[str, ArrayLike],
    y: ArrayLike,
    *,
    calibrators: Sequence[str] | None = None,
    kind: ScoreKind | Mapping[str, ScoreKind] | None = None,
    positive: object = None,
    classes: Sequence[object] | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    test: ArrayLike | None = None,
    gain: ArrayLike | None = None,
    cost: ArrayLike | None = None,
    metric: Literal["brier", "log-loss", "mse"] = "brier",
    repeats: int | None = None,
    seed: int = 0,
    plugins: Plugins = (),
    out: str | PathLike[str] | None = None,
) -> Comparison:
    """Find out whether these scores need calibrating, and with which method.

    Args:
        scores: `(n,)`, `(n, k)` for several classes, or several models' scores by name.
        y: The outcomes. `kind`, `positive` and `classes` are as in `calbench.calibrator`.
        calibrators: The contestants, in place of the default shortlist. `none` always competes.
        sample_weight: Whole numbers count rows. Other weights say how much each row matters.
        groups: Rows that share a value here are never both fitted on and judged on.
        time: Numbers or dates. Each fit then sees only rows earlier than those that judge it.
        test: A mask or row numbers. These rows judge one fit on the others, in place of cross-validation.
        gain, cost: What a positive row pays when acted on, and what acting costs: numbers, or one per row.
        metric: The proper score that decides.
        repeats: Of the cross-validation. By default five, and fewer beyond 50,000 scores.
        out: A folder for the reports.

    >>> compare([0.2] * 10 + [0.8] * 10, [1] * 2 + [0] * 8 + [1] * 8 + [0] * 2).recommended
    'none'
    """
    columns = {"groups": groups, "test": test, "gain": gain, "cost": cost}
    evidence = gather(
        scores,
        y,
        kind=kind,
        positive=positive,
        classes=classes,
        sample_weight=sample_weight,
        time=time,
        **columns,
    )
    if out is not None:
        check_folder(Path(out))
    cautions = list(backwards(evidence))
    for caution in cautions:
        warn(caution)
    comparison = weigh(
        evidence,
        calibrators=calibrators,
        metric=metric,
        repeats=repeats,
        seed=seed,
        plugins=plugins,
        notes=cautions,
    )
    if isinstance(scores, Mapping) or comparison.scores in [
        *column_names(scores),
        getattr(scores, "name", None),
    ]:
        comparison.model._columns = [comparison.scores] * (len(evidence.data.classes) == 2)
    if out is not None:
        write_folder(comparison._findings, Path(out))
    return comparison


def weigh(
    evidence: Evidence,
    *,
    calibrators: Sequence[str] | None,
    metric: str,
    repeats: int | None,
    seed: int,
    plugins: Plugins,
    notes: Sequence[str] = (),
) -> Comparison:
    if metric not in METRIC_NAMES:
        raise CalbenchError(
            f"A comparison is decided by a finite proper score, not {metric!r}. Choose from: "
            f"{', '.join(METRIC_NAMES)}."
        )
    data = evidence.data
    components = shortlist(registry_with(plugins), calibrators, len(data.classes))
    plan = plan_for(evidence, repeats, seed)
    notes = [*notes, *notes_on(evidence)]
    trials = [Trial(name, component) for name in data.scores for component in components]
    loss, profit = run_trials(trials, evidence, plan, metric, seed)

    model = None
    while model is None:  # A winner that fails on the full rows drops out like any other.
        if broken := next((t.omission for t in trials if t.omission and t.component.name == BASELINE), None):
            raise CalbenchError(f"The scores cannot be judged as they are: {broken.reason}")
        models = judge(trials, loss, profit, evidence.kinds)
        model = _refitted(trials, models[0], evidence, seed)

    findings = Findings(
        recommended=models[0].recommended,
        verdict=verdict_on(models, metric, len(data.classes)),
        threshold=_threshold(evidence),
        metric=metric,
        rows=len(data),
        classes=list(data.classes),
        validation=plan.description,
        seed=int(seed),
        notes=[*notes, *_cautions(trials)],
        models=models,
        calbench_version=__version__,
    )
    return Comparison(findings, model)


def _refitted(trials: list[Trial], best: ModelFindings, evidence: Evidence, seed: int) -> Calibration | None:
    trial = next(t for t in trials if (t.model, t.component.label) == (best.name, best.recommended))
    data, rows = evidence.data, evidence.fitting
    with trial.guarded():
        model = trial.unfitted(evidence, seed)
        model.fit(data.scores[best.name][rows], data.labels[rows], evidence.weights_of(rows))
        model.classes_ = data.classes
    return None if trial.omission else model


def _threshold(evidence: Evidence) -> float | None:
    if evidence.data.gain is None:
        return None
    payoffs = payoffs_of(evidence.data, evidence.fitting)
    gain, cost = np.asarray(payoffs.expected_gain), np.asarray(payoffs.cost)
    return float(cost[0] / gain[0]) if np.ptp(gain) == np.ptp(cost) == 0 and gain[0] > 0 else None


def _cautions(trials: list[Trial]) -> list[str]:
    raised_by: dict[str, dict[str, None]] = {}
    for trial in trials:
        for caution in list(trial.cautions)[:3]:
            raised_by.setdefault(caution, {})[trial.component.label] = None
    return [f"In some fits of {', '.join(names)}: {caution}" for caution, names in raised_by.items()]
