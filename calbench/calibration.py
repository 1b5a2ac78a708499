"""A calibrator as users and the runner hold it: checked input, converted scores, checked output."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from calbench import guard
from calbench.columns import classes_in, column_names, in_class_order, with_labels
from calbench.contracts import Curve, Facts, Floats, ScoreKind
from calbench.conversion import LogOdds, to_probabilities
from calbench.errors import CalbenchError, Unavailable, warn
from calbench.host.component import Component
from calbench.host.registry import Plugins, registry_with
from calbench.inputs import as_numbers, as_scores, as_weights, check_lengths, infer_kind, refuse_rows

ROUNDING = 1e-9
ROW_SUM = 1e-6
ONE_CLASS = "The calibration rows hold one class only, so they say little about the other outcome."


def calibrator(
    choice: str,
    *,
    kind: ScoreKind | None = None,
    positive: object = None,
    classes: Sequence[object] | None = None,
    random_state: int = 0,
    plugins: Plugins = (),
) -> "Calibration":
    """An unfitted calibrator, chosen as `name` or `name:key=value,key=value`.

    `kind` says whether the scores are probabilities or margins; left out, it is inferred from their range.
    `positive` names the positive label. With several classes, `classes` names the class of each column.

    >>> model = calibrator("binning:bins=2").fit([0.1, 0.2, 0.7, 0.9], ["no", "no", "no", "yes"])
    >>> model.predict([0.15, 0.8]).tolist()
    [0.0, 0.5]
    """
    component = registry_with(plugins).resolve("calibrator", choice)
    return Calibration(component, kind=kind, positive=positive, classes=classes, random_state=random_state)


class Calibration:
    """What `calbench.calibrator` returns. After `fit`, `kind_` and `classes_` say how it read its input."""

    kind_: ScoreKind
    classes_: tuple[str, ...]
    _method: Any
    _log_odds: LogOdds | None
    _columns: Sequence[str] = ()
    """The named columns of scores that it was chosen for, which `apply` looks for."""

    def __init__(
        self,
        component: Component,
        *,
        kind: ScoreKind | None = None,
        positive: object = None,
        classes: Sequence[object] | None = None,
        random_state: int = 0,
    ) -> None:
        self._component = component
        self._kind, self._positive, self._classes, self._seed = kind, positive, classes, random_state
        self._unfitted = component.build(random_state=random_state, score_kind=kind or "margin")

    def __repr__(self) -> str:
        return f"calbench.calibrator({self._component.label!r})"

    @property
    def has_interval(self) -> bool:
        """Whether `predict_interval` is available."""
        return hasattr(self._unfitted, "predict_interval")

    def fit(self, scores: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from scores and their outcomes, afresh. `sample_weight` counts rows."""
        numbers, labels, classes = with_labels(scores, y, self._positive, self._classes)
        kind = self._kind or infer_kind(numbers)
        numbers = as_scores(numbers, kind)
        weights = as_weights(sample_weight)
        check_lengths(scores=numbers, labels=labels, weights=weights)
        if weights is not None and not weights.all():
            numbers, labels, weights = numbers[weights > 0], labels[weights > 0], weights[weights > 0]

        name = self._component.label
        method = self._component.build(random_state=self._seed, score_kind=kind)
        if numbers.ndim == 2 and not getattr(method, "multiclass", False):
            raise Unavailable(f'{name} handles two classes. For more, use one-vs-rest:of="{name}".')
        if weights is not None and "sample_weight" not in guard.arguments_of(method.fit):
            raise Unavailable(f"{name} does not take weights: its fit() has no sample_weight argument.")
        if labels.min() == labels.max() and getattr(method, "learns", True):
            warn(ONE_CLASS)

        needs_log_odds = kind == "probability" and getattr(method, "input_kind", None) == "margin"
        log_odds = LogOdds.fit(numbers) if needs_log_odds else None
        options = {} if weights is None else {"sample_weight": weights}
        self._call(method.fit, _converted(numbers, kind, method, log_odds), labels, **options)
        self.kind_, self.classes_, self._method, self._log_odds = kind, classes, method, log_odds
        return self

    def predict(self, scores: ArrayLike) -> Floats:
        """`(n,)` probabilities of the positive class, or `(n, k)` for several classes."""
        inputs = self._prepare(scores)
        p = self._answer(self._method.predict, inputs, inputs.shape)
        if p.ndim == 2:
            off = np.abs(p.sum(axis=1) - 1) > ROW_SUM
            refuse_rows(off, p, f"{self._component.label} returned probabilities that do not sum to 1")
        return p

    def predict_interval(self, scores: ArrayLike) -> Floats:
        """`(n, 2)` lower and upper probabilities, or `(n, k, 2)` for several classes."""
        name = self._component.label
        if not self.has_interval:
            raise Unavailable(f"{name} gives no interval. evidential-likelihood and venn-abers do.")
        inputs = self._prepare(scores)
        bounds = self._answer(self._method.predict_interval, inputs, (*inputs.shape, 2))
        crossed = bounds[..., 0] > bounds[..., 1] + ROUNDING
        refuse_rows(crossed, bounds, f"{name} returned a lower bound above its upper bound")
        return bounds

    def facts(self) -> Facts:
        """What the fitted method reports about itself, such as its slope or its bins."""
        return dict(getattr(self._fitted(), "facts", dict)())

    def curves(self) -> dict[str, Curve]:
        """What the fitted method can draw about itself."""
        return dict(getattr(self._fitted(), "curves", dict)())

    def get_state(self) -> dict[str, Any]:
        """Everything that `fit` learnt, as JSON values."""
        method = self._saveable(self._fitted())
        edges = None if self._log_odds is None else [self._log_odds.low, self._log_odds.high]
        state = method.get_state()
        return {"kind": self.kind_, "classes": list(self.classes_), "log_odds": edges, "method": state}

    def set_state(self, state: dict[str, Any]) -> None:
        """The inverse of `get_state`."""
        method = self._saveable(self._component.build(random_state=self._seed, score_kind=state["kind"]))
        method.set_state(state["method"])
        self._log_odds = None if state["log_odds"] is None else LogOdds(*state["log_odds"])
        self.kind_, self.classes_, self._method = state["kind"], tuple(state["classes"]), method

    def _saveable(self, method: Any) -> Any:
        if not (hasattr(method, "get_state") and hasattr(method, "set_state")):
            raise Unavailable(f"{self._component.label} cannot be saved: it needs get_state and set_state.")
        return method

    def _fitted(self) -> Any:
        if not hasattr(self, "_method"):
            raise CalbenchError(f"{self._component.label} is not fitted yet. Call fit(scores, y) first.")
        return self._method

    def _prepare(self, scores: Any) -> Floats:
        method = self._fitted()
        numbers = in_class_order(as_numbers(scores, "scores"), column_names(scores), self.classes_)
        numbers = as_scores(numbers, self.kind_)
        if (given := classes_in(numbers)) != len(self.classes_):
            raise CalbenchError(f"It was fitted on {len(self.classes_)} classes; these scores have {given}.")
        return _converted(numbers, self.kind_, method, self._log_odds)

    def _call(self, function: Any, *args: Any, **kwargs: Any) -> Any:
        return guard.call(self._component.label, self._component.built_in, function, *args, **kwargs)

    def _answer(self, function: Any, inputs: Floats, shape: tuple[int, ...]) -> Floats:
        if not len(inputs):
            return np.empty(shape)
        name = self._component.label
        p = np.asarray(self._call(function, inputs), dtype=np.float64)
        if p.shape != shape:
            raise CalbenchError(f"{name} returned the shape {p.shape} where {shape} was expected.")
        least, most = p.min(), p.max()
        if least >= 0 and most <= 1:
            return p.copy() if np.may_share_memory(p, inputs) or not p.flags.writeable else p
        refuse_rows(np.isnan(p), p, f"{name} returned NaN")
        refuse_rows((p < -ROUNDING) | (p > 1 + ROUNDING), p, f"{name} returned a value outside [0, 1]")
        return p.clip(0, 1)


def _converted(scores: Floats, kind: ScoreKind, method: Any, log_odds: LogOdds | None) -> Floats:
    wanted = getattr(method, "input_kind", None)
    if wanted not in (None, "probability", "margin"):
        raise CalbenchError(f"A calibrator's input_kind is 'probability', 'margin' or None, not {wanted!r}.")
    if log_odds is not None:
        return log_odds(scores)
    if kind == "margin":
        return to_probabilities(scores) if wanted == "probability" else scores
    if scores.ndim == 1:
        return scores
    # Rows that a file rounded sum to 1 only roughly. Dividing the others too would split tied votes.
    total = scores.sum(axis=1, keepdims=True)
    rescaled: Floats = scores / np.where(np.abs(total - 1) > ROW_SUM / 2, total.round(12), 1)
    return rescaled
