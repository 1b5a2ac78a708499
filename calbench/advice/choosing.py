"""From the trials to a recommendation for each model."""

import numpy as np

from calbench.advice.findings import BASELINE, Estimate, ModelFindings, Standing
from calbench.advice.trials import Trial
from calbench.advice.uncertainty import Means
from calbench.contracts import ScoreKind

ROUNDING = 1e-12


def is_credible(gain: Estimate) -> bool:
    return gain.lower > ROUNDING


def judge(
    trials: list[Trial], loss: Means, profit: Means | None, kinds: dict[str, ScoreKind]
) -> list[ModelFindings]:
    """Best model first. Within a model, `trials` are simplest first and begin with `none`."""
    finished = [index for index, trial in enumerate(trials) if not trial.omission]
    entries = {model: [index for index in finished if trials[index].model == model] for model in kinds}
    pairs = [(entries[trials[index].model][0], index) for index in finished]
    gains = dict(zip(finished, loss.differences(pairs), strict=True))
    earned = {}
    if profit is not None:
        earned = dict(zip(finished, profit.differences([(b, a) for a, b in pairs]), strict=True))

    def standing(index: int) -> Standing:
        metrics = {name: float(np.mean(values)) for name, values in trials[index].metrics.items()}
        per_row = None if profit is None else float(profit.values[index])
        return Standing(trials[index].component.label, metrics, gains[index], per_row, earned.get(index))

    picks = sorted(
        (pick(own, gains, loss) for own in entries.values()), key=lambda index: float(loss.values[index])
    )
    # The best model was itself picked from the data, so the intervals must hold for every pair.
    rivals = [(later, earlier) for place, earlier in enumerate(picks) for later in picks[place:]]
    models = []
    for chosen, behind in zip(picks, loss.differences(rivals), strict=False):
        name = trials[chosen].model
        ranked = sorted(entries[name], key=lambda index: round(float(loss.values[index]), 12))
        baseline = entries[name][0]
        after = chosen if chosen != baseline else next((i for i in ranked if i != baseline), baseline)
        models.append(
            ModelFindings(
                name=name,
                kind=kinds[name],
                recommended=trials[chosen].component.label,
                behind=behind,
                leaderboard=[standing(index) for index in ranked],
                omitted=[trial.omission for trial in trials if trial.model == name and trial.omission],
                curves={
                    BASELINE: trials[baseline].curves,
                    trials[after].component.label: trials[after].curves,
                },
            )
        )
    return models


def pick(simplest_first: list[int], gains: dict[int, Estimate], loss: Means) -> int:
    """The simplest with a credible gain that is within one standard error of the best such, else `none`."""
    credible = [index for index in simplest_first if is_credible(gains[index])]
    if not credible:
        return simplest_first[0]
    best = min(credible, key=lambda index: float(loss.values[index]))
    return next(i for i in credible if loss.values[i] - loss.values[best] <= loss.error(i, best) + ROUNDING)
