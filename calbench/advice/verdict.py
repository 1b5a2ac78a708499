"""The findings in plain sentences."""

from calbench.advice.choosing import is_credible
from calbench.advice.findings import BASELINE, PROFIT_ROWS, Estimate, ModelFindings

METRIC_NAMES = {"brier": "Brier score", "log-loss": "log-loss", "mse": "MSE"}
# A share of the loss that few would go to any trouble for.
NEGLIGIBLE = 0.01


def verdict_on(models: list[ModelFindings], metric: str, classes: int) -> str:
    sentence = _on_calibrating(models[0], metric, classes)
    if len(models) == 1:
        return sentence
    close = [model.name for model in models[1:] if not is_credible(model.behind)]
    doubt = f", though not clearly better than {' or '.join(close)}" if close else ""
    return f"The best scores are {models[0].name}{doubt}. {sentence}"


def _on_calibrating(model: ModelFindings, metric: str, classes: int) -> str:
    name, before = METRIC_NAMES[metric], model.standing(BASELINE).metrics[metric]
    rivals = [standing for standing in model.leaderboard if standing.calibrator != BASELINE]
    if model.recommended != BASELINE:
        chosen = model.standing(model.recommended)
        low, gain, high = (
            min(1, x / before) for x in (chosen.gain.lower, chosen.gain.value, chosen.gain.upper)
        )
        sentence = (
            f"Calibrate with {chosen.calibrator}: it lowers the {name} by {percent(gain)} "
            f"(95% interval {percent(low)} to {percent(high)})."
        )
        if rivals[0] is not chosen:
            merit = "simpler" if is_credible(rivals[0].gain) else "surer"
            sentence += f" It is the {merit} choice, though {rivals[0].calibrator} came first."
        return sentence

    leave = "Leave the scores as they are"
    if model.kind == "margin":
        leave = f"Take the plain {'logistic function' if classes == 2 else 'softmax'} of the scores"
    if not rivals:
        return "No calibrator could be tried, so nothing is known about whether one would help."
    sentence = f"{leave}: no calibrator credibly lowers the {name}."
    if not before:
        return sentence
    most = max(standing.gain.upper for standing in rivals)
    if most <= NEGLIGIBLE * before:
        return f"{sentence} Any gain is under {NEGLIGIBLE:.0%}."
    if (seen := rivals[0].gain.value) > NEGLIGIBLE * before:
        return (
            f"{sentence} It was {percent(seen / before)} lower with {rivals[0].calibrator}, which may be "
            "chance: more rows would tell."
        )
    return f"{sentence} These rows cannot rule out a gain of up to {percent(min(1, most / before))}."


def on_profit(model: ModelFindings, threshold: float | None) -> str | None:
    chosen = model.standing(model.recommended)
    if chosen.profit is None or chosen.profit_gain is None:
        return None
    rule = "probability x gain is above the cost"
    if threshold is not None:
        rule = f"the probability is above {threshold:.4g}"
    advice = f"Act where {rule}"
    if threshold is not None and not 0 <= threshold < 1:
        advice = (
            "Act on every row: the cost is negative"
            if threshold < 0
            else "Act on no row: no gain covers the cost"
        )
    sentence = f"{advice}. That earns {money(chosen.profit)} per {PROFIT_ROWS:,} rows"
    if model.recommended == BASELINE:
        return f"{sentence}."
    gain = chosen.profit_gain
    change = f"{money(abs(gain.value))} {'more' if gain.value >= 0 else 'less'}"
    return f"{sentence}, {change} than without calibration (95% interval {money_range(gain)})."


def percent(share: float) -> str:
    return f"{share:.0%}" if abs(share) >= 0.0995 else f"{100 * share:.2g}%"


def money(per_row: float, sign: str = "") -> str:
    amount = per_row * PROFIT_ROWS
    return f"{amount:{sign},.0f}" if abs(amount) >= 100 else f"{amount:{sign}.3g}"


def money_range(estimate: Estimate) -> str:
    return f"{money(estimate.lower, '+')} to {money(estimate.upper, '+')}"
