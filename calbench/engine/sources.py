"""Loads the datasets of a run, each once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from calbench.dataset import Dataset, gain_reveals_outcome
from calbench.engine import fingerprints
from calbench.engine.sampling import Sampling, outer_splits
from calbench.engine.steps import Stopped
from calbench.errors import CalbenchError, DownloadError, warn
from calbench.host.choice import format_choice, parse_choice
from calbench.host.component import Component, parameters_of, settle
from calbench.host.registry import Registry

SAMPLING = tuple(each.name for each in fields(Sampling))


@dataclass(frozen=True)
class Source:
    """One entry on the dataset axis: data, and how to sample it."""

    label: str
    choice: str
    sampling: Sampling
    content: str = ""
    """The hash of its data."""
    key: str = ""
    """The same, with its model of the gain."""
    models: tuple[str, ...] = ()
    """For ready scores, which classifiers gave them."""
    summary: dict[str, Any] = field(default_factory=dict)
    failure: str | None = None


def dataset_choice(text: str, registry: Registry) -> tuple[Component, Sampling]:
    """A bare path is a file with no parameters, but a registered name wins over it."""
    offered, name = registry.offers("dataset"), text.partition(":")[0].strip()
    if name not in offered and (_exists(text) or Path(name).suffix or "/" in name):
        if ":" in text and not _exists(text) and _exists(name):
            path = format_choice("file", {"path": name})
            raise CalbenchError(f"A bare path takes no parameters. Write {path},{text.partition(':')[2]}")
        return registry.make("dataset", "file", {"path": text}, text), Sampling()
    name, given = parse_choice(text)
    label = str(given.pop("label", text.strip()))
    common = {key: given.pop(key) for key in SAMPLING if key in given}
    sampling = Sampling(**settle(name, Sampling, common))
    return registry.make("dataset", name, given, label, also=SAMPLING), sampling


def _exists(text: str) -> bool:
    try:
        return Path(text).expanduser().is_file()
    except (OSError, RuntimeError):
        return False


@dataclass
class Sources:
    registry: Registry
    make: Callable[[Component], Any]
    """Calls a component's factory, safely."""
    columns: dict[str, Any]
    """Parameters such as `target`, for every file that does not give its own."""
    seed: int
    pickled: dict[str, bytes] = field(default_factory=dict)
    by_label: dict[str, Source] = field(default_factory=dict)
    _made: dict[str, Any] = field(default_factory=dict)
    _entered: dict[tuple[str, Sampling], list[Source]] = field(default_factory=dict)

    def resolve(self, choice: str | Component) -> tuple[Component, Sampling]:
        if isinstance(choice, Component):
            return choice, Sampling()
        component, sampling = dataset_choice(choice, self.registry)
        taken = parameters_of(component.factory) if component.name in ("file", "openml") else {}
        open_ones = {
            key: value
            for key, value in self.columns.items()
            if key in taken and component.parameters[key] == taken[key].default
        }
        if open_ones:
            given = {key: value for key, value in component.parameters.items() if value is not None}
            component = self.registry.make("dataset", component.name, given | open_ones, component.label)
        return component, sampling

    def enter(self, choices: Iterable[str | Component]) -> list[Source]:
        sources = [source for choice in choices for source in self._enter(*self.resolve(choice))]
        return list({source.label: source for source in sources}.values())

    def _enter(self, component: Component, sampling: Sampling) -> list[Source]:
        if (component.identity, sampling) not in self._entered:
            self._entered[component.identity, sampling] = self._load(component, sampling)
        return self._entered[component.identity, sampling]

    def _load(self, component: Component, sampling: Sampling) -> list[Source]:
        source = Source(component.label, component.identity, sampling)
        try:
            if component.identity not in self._made:
                self._made[component.identity] = self.make(component)
            made = self._made[component.identity]
        except (DownloadError, Stopped) as error:
            source = replace(source, failure=error.reason if isinstance(error, Stopped) else str(error))
        else:
            if isinstance(made, list | tuple) and made and all(isinstance(each, str) for each in made):
                return self.enter(_sampled(each, sampling) for each in made)
            source = self._describe(source, made)
        if self.by_label.setdefault(source.label, source) is not source:
            raise CalbenchError(f"Two different datasets have the label {source.label!r}. Give each its own.")
        return [source]

    def _describe(self, source: Source, data: object) -> Source:
        if not isinstance(data, Dataset):
            return replace(
                source, failure=f"{source.label} is {type(data).__name__}, not a calbench.Dataset."
            )
        try:
            splits = outer_splits(data, source.sampling, self.seed, 0)
        except CalbenchError as error:
            raise CalbenchError(f"{source.label}: {error}") from None
        train = splits[0][0]
        if len(np.unique(data.labels[train])) < 2:
            warn(f"The training rows of {source.label} hold one class only, so there is nothing to learn.")
        content = fingerprints.data_content(data)
        key = fingerprints.digest(content, fingerprints.gain_model_code(data))
        if key not in self.pickled:
            self.pickled[key] = cloudpickle.dumps(data)
        summary = {
            "train_rows": len(train),
            "test_rows": sum(len(test) for _, test in splits),
            "classes": list(data.classes),
            "base_rate": float(np.average(data.labels[train] == 1, weights=_at(data.weights, train))),
            "own_payoffs": data.gain is not None,
            "notes": [*data.notes, *_gain_notes(data)],
        }
        return replace(source, content=content, key=key, models=tuple(data.scores), summary=summary)


def _at(values: Any, rows: Any) -> Any:
    return None if values is None else values[rows]


def _gain_notes(data: Dataset) -> list[str]:
    if data.gain is None or data.gain_model is not None or not gain_reveals_outcome(data.gain, data.labels):
        return []
    return ["Only positive rows have a gain, so decisions use the mean gain of the positive training rows."]


def _sampled(choice: str, sampling: Sampling) -> str:
    """A collection hands its sampling parameters on to its members."""
    common = {key: value for key, value in vars(sampling).items() if value is not None}
    name, given = parse_choice(choice)
    return format_choice(name, common | given) if common else choice
