"""Which column of scores belongs to which class or model. A DataFrame's names always win over its order."""

from collections.abc import Mapping, Sequence
from typing import Any

from calbench.contracts import Floats, Ints
from calbench.errors import CalbenchError, warn
from calbench.inputs import as_numbers, infer_kind
from calbench.labels import any_labels, binary_labels, column_labels, label_text


def column_names(scores: Any) -> list[str]:
    """Empty for an array, or a table whose columns are only numbered."""
    columns = list(getattr(scores, "columns", ()))
    return [] if columns == list(range(len(columns))) else [label_text(name) for name in columns]


def in_class_order(numbers: Floats, names: Sequence[str], classes: Sequence[str]) -> Floats:
    if not _are_classes(names, classes):
        return numbers
    place = {name.casefold(): index for index, name in enumerate(names)}
    place |= {name: index for index, name in enumerate(names)}
    return numbers[:, [place.get(name, place[name.casefold()]) for name in classes]]


def with_labels(
    scores: Any, y: Any, positive: object, classes: Sequence[object] | None, what: str = "scores"
) -> tuple[Floats, Ints, tuple[str, ...]]:
    """The scores with their columns in the order of the classes, each row's class, and the classes."""
    numbers, names = as_numbers(scores, what), column_names(scores)
    width = classes_in(numbers)
    if width > 2 and positive is not None:
        raise CalbenchError(
            f"A positive label is for two classes. Leave it out, or give one column of {what}."
        )
    if width > 2 and classes is None and names:
        try:
            labels, found = column_labels(y, width, names)
        except CalbenchError as error:
            raise CalbenchError(f"{error} Name the columns after the classes, or give classes=.") from None
    elif width > 2 or classes is not None:
        labels, found = column_labels(y, width, classes)
        if positive is not None and label_text(positive).casefold() != found[1].casefold():
            raise CalbenchError("Of two classes=, the second is the positive one. Reorder them to match.")
    else:
        labels, found = binary_labels(y, positive)
        sorts_first = positive is not None and found[0] != "other" and found[1] < found[0]
        if numbers.shape[1:] == (2,) and sorts_first and not _are_classes(names, found):
            warn(
                f"The second column of {what} is taken for {found[1]!r}, though scikit-learn would put that "
                "class first. To be sure, give the positive class's column alone."
            )
    return in_class_order(numbers, names, found), labels, found


def by_model(scores: Any, y: Any, positive: object, classes: Sequence[object] | None) -> dict[str, Any]:
    """A table's columns are models, unless they are the classes of one model."""
    if isinstance(scores, Mapping):
        if not scores:
            raise CalbenchError("The scores hold no model. Give at least one array of them.")
        return {str(name): values for name, values in scores.items()}
    if not (names := column_names(scores)):
        return {str(getattr(scores, "name", None) or "scores"): scores}
    if len(set(names)) < len(names):
        raise CalbenchError("Two score columns share a name. Name each once.")
    numbers, found = as_numbers(scores, "scores"), any_labels(y, positive, classes)[1]
    sums_to_one = len(names) > 1 and infer_kind(numbers) == "probability"
    if len(found) > 2 or _folded(found) <= _folded(names) or sums_to_one:
        return {"scores": scores}
    return dict(zip(names, numbers.T, strict=True))


def models_with_labels(
    scores: Any, y: Any, positive: object, classes: Sequence[object] | None
) -> tuple[dict[str, Floats], Ints, tuple[str, ...]]:
    """`with_labels` for several models, which all follow the first one's order of classes."""
    (first, values), *others = by_model(scores, y, positive, classes).items()
    numbers, labels, found = with_labels(values, y, positive, classes)
    models = {first: numbers}
    for name, values in others:
        models[name] = in_class_order(as_numbers(values, "scores"), column_names(values), found)
        if classes_in(models[name]) != len(found):
            raise CalbenchError("Every model's scores must cover the same classes.")
    return models, labels, found


def classes_in(numbers: Floats) -> int:
    return max(2, numbers.shape[1]) if numbers.ndim == 2 else 2


def _are_classes(names: Sequence[str], classes: Sequence[str]) -> bool:
    return len(names) == len(classes) and _folded(names) == _folded(classes)


def _folded(names: Sequence[str]) -> set[str]:
    return {name.casefold() for name in names}
