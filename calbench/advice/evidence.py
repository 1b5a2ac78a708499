"""The rows that a comparison rests on, checked once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from calbench.contracts import Floats, Ints, ScoreKind
from calbench.dataset import Dataset, gain_reveals_outcome
from calbench.errors import CalbenchError
from calbench.inputs import as_numbers, as_scores, as_weights, check_lengths, infer_kind, refuse_rows
from calbench.labels import any_labels, label_text

if TYPE_CHECKING:
    from calbench.reading.scores import ScoreFile

LEAST_ROWS = 10


@dataclass(frozen=True)
class Evidence:
    data: Dataset
    kinds: dict[str, ScoreKind]
    """For each model, since one file may hold both probabilities and margins."""
    time: Ints | None
    """Each row's place among the distinct times."""
    counted: bool
    """Whether the weights count rows, as against saying how much each row matters."""

    @property
    def live(self) -> Ints:
        """The rows that have any weight."""
        return np.arange(len(self.data)) if self.data.weights is None else np.flatnonzero(self.data.weights)

    @property
    def fitting(self) -> Ints:
        """The rows that the final calibrator learns from."""
        return self.live if self.data.test is None else self.live[~self.data.test[self.live]]

    def weights_of(self, rows: Ints) -> Floats | None:
        return None if self.data.weights is None else self.data.weights[rows]

    def size_of(self, rows: Ints) -> float:
        weights = self.weights_of(rows)
        return len(rows) if weights is None or not self.counted else float(weights.sum())


def gather(
    scores: Any,
    y: ArrayLike,
    *,
    kind: ScoreKind | Mapping[str, ScoreKind] | None,
    positive: object,
    classes: Sequence[object] | None,
    sample_weight: ArrayLike | None,
    time: ArrayLike | None,
    **columns: Any,
) -> Evidence:
    """`columns` are the groups, test rows and payoffs, as `Dataset` takes them."""
    ready: dict[str, Floats] = {}
    kinds: dict[str, ScoreKind] = {}
    for name, values in _by_model(scores, y, positive, classes).items():
        if hasattr(values, "columns"):
            values, classes = _by_class(values, y, positive, classes)
        numbers = as_numbers(values, "scores")
        check_lengths(scores=numbers)
        kinds[name] = (kind.get(name) if isinstance(kind, Mapping) else kind) or infer_kind(numbers)
        ready[name] = as_scores(numbers, kinds[name])
    if positive is not None and any(values.ndim == 2 for values in ready.values()):
        raise CalbenchError(
            "A positive label is for two classes. Leave it out, or give one column of scores."
        )
    if columns["gain"] is None and columns["cost"] is not None:
        raise CalbenchError("A cost needs a gain too: what a positive row pays when it is acted on.")
    if columns["gain"] is not None and columns["cost"] is None:
        raise CalbenchError("A gain needs a cost too: what acting on any row costs.")
    weights, counted = _settled_weights(sample_weight)
    # Each model was checked against its own kind above, and any number is a valid margin.
    data = Dataset(
        labels=y, scores=ready, kind="margin", positive=positive, classes=classes, weights=weights, **columns
    )
    check_lengths(labels=data.labels, weights=sample_weight, times=time)
    evidence = Evidence(data, kinds, None if time is None else _places_in(time), counted)
    _refuse_hopeless(evidence)
    return evidence


def from_file(file: "ScoreFile") -> Evidence:
    return gather(
        file.scores,
        np.array(file.classes, dtype=object)[file.labels],
        kind=file.kinds,
        positive=None,
        classes=file.classes,
        sample_weight=file.weights,
        time=file.time,
        groups=file.groups,
        test=file.test,
        gain=file.gain,
        cost=file.cost,
    )


def _by_model(
    scores: Any, y: ArrayLike, positive: object, classes: Sequence[object] | None
) -> dict[str, Any]:
    if isinstance(scores, Mapping):
        return {str(name): values for name, values in scores.items()}
    if not _has_named_columns(scores):
        return {str(getattr(scores, "name", None) or "scores"): scores}
    names = [label_text(name) for name in scores.columns]
    if len(set(names)) < len(names):
        raise CalbenchError("Two score columns share a name. Name each once.")
    numbers = as_numbers(scores, "scores")
    found = any_labels(y, positive, classes)[1]
    named_for_classes = _folded(found) <= _folded(names)
    sums_to_one = len(names) > 1 and infer_kind(numbers) == "probability"
    if len(found) > 2 or named_for_classes or sums_to_one:
        return {"scores": scores}
    return dict(zip(names, numbers.T, strict=True))


def _by_class(
    table: Any, y: ArrayLike, positive: object, classes: Sequence[object] | None
) -> tuple[Any, Sequence[object] | None]:
    """A table with one column for each class, in the order of the classes, and those classes."""
    if not _has_named_columns(table):
        return table, classes
    names = [label_text(name) for name in table.columns]
    if classes is None and len(names) > 2:
        return table, names
    order = any_labels(y, positive, classes)[1]
    if _folded(order) != _folded(names):
        return table, classes
    place = {name.casefold(): index for index, name in enumerate(names)}
    place |= {name: index for index, name in enumerate(names)}
    return np.asarray(table)[:, [place.get(name, place[name.casefold()]) for name in order]], classes


def _has_named_columns(scores: Any) -> bool:
    return hasattr(scores, "columns") and list(scores.columns) != list(range(len(scores.columns)))


def _folded(names: Sequence[str]) -> set[str]:
    return {name.casefold() for name in names}


def _settled_weights(given: ArrayLike | None) -> tuple[Floats | None, bool]:
    """Fractions cannot count rows, so they are scaled to the evidence that they hold: Kish's sample size."""
    weights = as_weights(given, counts=False)
    if weights is None:
        return None, True
    counted = bool((weights == weights.round()).all() and weights.max() < 2**40)
    if not counted:
        weights = weights / weights.max()
        weights *= weights.sum() / (weights @ weights)
    return (None, True) if (weights == 1).all() else (weights, counted)


def _places_in(time: ArrayLike) -> Ints:
    import pandas as pd

    given = np.ravel(np.asarray(time))
    values = pd.Series(given).infer_objects()
    if values.dtype.kind not in "biufmM":
        # Any other spelling of a date would sort wrongly, or be ambiguous.
        parsed = pd.to_datetime(values.astype(str), format="ISO8601", utc=True, errors="coerce")
        refuse_rows(parsed.isna().to_numpy(), given, "Times must be numbers, dates or text like 2024-12-31")
        values = parsed
    refuse_rows(values.isna().to_numpy(), given, "No time may be missing")
    return np.asarray(pd.factorize(values, sort=True)[0], dtype=np.intp)


def _refuse_hopeless(evidence: Evidence) -> None:
    data, rows = evidence.data, evidence.fitting
    if len(data.classes) > 2 and data.gain is not None:
        raise CalbenchError("Gains and costs are for two classes. Leave them out.")
    if data.gain is not None:
        unknown = ~np.isfinite(data.gain)
        if gain_reveals_outcome(data.gain, data.labels):
            unknown &= data.labels == 1
        refuse_rows(unknown, data.gain, "Give a finite gain for every row, or for the positive rows alone")
    if (size := evidence.size_of(rows)) < LEAST_ROWS:
        raise CalbenchError(f"{size:.0f} rows are too few to compare on. Give at least {LEAST_ROWS}.")
    for part, labels in (
        ("", data.labels[rows]),
        ("test ", data.labels[np.setdiff1d(evidence.live, rows, True)]),
    ):
        if len(labels) and labels.min() == labels.max():
            raise CalbenchError(
                f"Every {part}row has the label {data.classes[labels[0]]!r}. One class cannot show whether "
                "probabilities are right: give rows with each outcome."
            )
