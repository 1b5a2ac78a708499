"""Python objects as components, so that DataFrames and estimators can stand on an axis."""

import inspect
import sys
from collections.abc import Mapping
from copy import deepcopy
from functools import partial
from os import PathLike, fspath
from typing import Any

import cloudpickle

from calbench.dataset import Dataset
from calbench.engine.fingerprints import digest
from calbench.errors import CalbenchError, cause_of
from calbench.host.choice import format_choice, parse_choice
from calbench.host.component import BUILT_IN, Component, Kind, Origin

NEEDED_METHOD = {"classifier": "fit", "calibrator": "predict", "metric": "__call__"}


def as_choices(kind: Kind, given: Any, columns: Mapping[str, Any]) -> list[str | Component]:
    """One item, a list of them, or a dict of them by label."""
    if not (items := _items(given)):
        raise CalbenchError(f"The list of {kind}s is empty. Name one, or leave the argument out.")
    choices: list[str | Component] = []
    for label, item in items:
        if isinstance(item, str | PathLike):
            choices.append(_labelled(fspath(item), label))
            continue
        stem = "data" if kind == "dataset" else getattr(item, "__name__", type(item).__name__)
        taken = {choice.label for choice in choices if isinstance(choice, Component)}
        numbered = (stem + f" {number}" * (number > 1) for number in range(1, len(items) + 1))
        choices.append(_component(kind, label or next(n for n in numbered if n not in taken), item, columns))
    return choices


def holds_frame(given: Any) -> bool:
    return any(hasattr(item, "columns") for _, item in _items(given))


def _items(given: Any) -> list[tuple[str, Any]]:
    if isinstance(given, Mapping):
        return [(str(label), item) for label, item in given.items()]
    return [("", item) for item in (given if isinstance(given, list | tuple) else [given])]


def _labelled(choice: str, label: str) -> str:
    if not label:
        return choice
    is_path = any(mark in choice.partition(":")[0] for mark in "./\\")
    name, parameters = ("file", {"path": choice}) if is_path else parse_choice(choice)
    return format_choice(name, parameters | {"label": label})


def _component(kind: Kind, label: str, item: Any, columns: Mapping[str, Any]) -> Component:
    if kind == "dataset":
        data = _dataset(item, columns)
        return Component(kind, label, label, {}, lambda: data, Origin(BUILT_IN, ()))
    if inspect.isclass(item) or kind not in NEEDED_METHOD or not hasattr(item, NEEDED_METHOD[kind]):
        instance = f", or an object with {NEEDED_METHOD[kind]}()" if kind in NEEDED_METHOD else ""
        raise CalbenchError(f"A {kind} is a name{instance}, not {item!r}.")
    if hasattr(item, "get_params"):
        from sklearn.base import clone

        item = clone(item)
    try:
        content = digest(cloudpickle.dumps(item))
    except Exception as error:
        raise CalbenchError(f"The {kind} {label} cannot be sent to a worker: {cause_of(error)}.") from None
    parts = [item, *(item.get_params().values() if hasattr(item, "get_params") else ())]
    homes = {(part if inspect.isroutine(part) else type(part)).__module__ or "" for part in parts}
    origin = Origin("Python object", tuple(sorted(_outside_python(homes))), content=content)
    return Component(kind, label, label, {}, partial(_fresh, item), origin)


def _outside_python(modules: set[str]) -> set[str]:
    return {
        name for name in modules if name.partition(".")[0] not in {*sys.stdlib_module_names, "__main__", ""}
    }


def _fresh(item: Any, random_state: int = 0) -> Any:
    """A copy, with a seed wherever the user left one open."""
    item = deepcopy(item)
    if hasattr(item, "get_params"):
        unset = [k for k, v in item.get_params().items() if k.split("__")[-1] == "random_state" and v is None]
        item.set_params(**dict.fromkeys(unset, random_state))
    return item


def _dataset(item: Any, columns: Mapping[str, Any]) -> Dataset:
    if isinstance(item, Dataset):
        return item
    if not hasattr(item, "columns"):
        raise CalbenchError(
            f"A dataset is a name, a path, a DataFrame or a calbench.Dataset, not {type(item).__name__}. "
            "For arrays, write calbench.Dataset(features, labels)."
        )
    from calbench.reading.features import read_dataset
    from calbench.reading.options import Options

    return read_dataset(item, Options(**columns))
