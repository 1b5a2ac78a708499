"""A fitted calibrator as a JSON file. Loading only looks a name up, and runs no code from the file."""

import hashlib
import json
import math
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from calbench import __version__
from calbench.calibration import Calibration
from calbench.errors import CalbenchError, cause_of
from calbench.files import write_text
from calbench.host.component import Component
from calbench.host.registry import Plugins, registry_with

FORMAT = "calbench-model"
FORMAT_VERSION = 1
# Strict JSON has no infinity or NaN, so they are written as {"$float": "inf"}.
NON_FINITE = "$float"


def save(model: Calibration, path: str | PathLike[str]) -> None:
    """Write a fitted `calbench.calibrator` to a JSON file, for `calbench.load` or `calbench apply`."""
    write_model(model, Path(path))


def load(path: str | PathLike[str], *, plugins: Plugins = ()) -> Calibration:
    """The fitted calibrator that `calbench.save` wrote. A plugin's needs that plugin, installed or given."""
    return read_model(Path(path), plugins)[0]


def write_model(model: Calibration, path: Path, columns: Sequence[str] = ()) -> None:
    """`columns` are the score columns that it was fitted on, for `apply` to look for."""
    if not isinstance(model, Calibration):
        raise CalbenchError(
            f"Cannot save a {type(model).__name__}. Give a calbench.calibrator, or a comparison's .model."
        )
    component, state = model._component, model.get_state()
    try:
        content = _encoded(
            {
                "format": FORMAT,
                "format_version": FORMAT_VERSION,
                "calbench_version": __version__,
                "calibrator": component.name,
                "label": component.label,
                "plugin": component.origin.name,
                "parameters": dict(component.parameters),
                "seed": model._seed,
                "columns": list(columns or model._columns),
                "state": state,
            }
        )
    except TypeError as error:
        raise CalbenchError(f"{component.label} cannot be saved: {error}.") from None
    content["sha256"] = _checksum(content)
    lines = (f" {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in content.items())
    try:
        write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")
    except OSError as error:
        raise CalbenchError(f"Cannot write {path}: {error.strerror}.") from None


def read_model(path: Path, plugins: Plugins = ()) -> tuple[Calibration, list[str]]:
    """The calibrator, and the score columns that it was fitted on, where those are known."""
    content, registry = _verified(path), registry_with(plugins)
    name = str(content.get("calibrator"))
    if name not in registry.offers("calibrator"):
        raise CalbenchError(
            f"{path} holds the calibrator {name!r} from {content.get('plugin')}, which is not installed. "
            "Install or upgrade that, or give its file with --plugin (plugins= in Python)."
        )
    try:
        content = _decoded(content)
        component = registry.make("calibrator", name, content["parameters"], content["label"])
        model = Calibration(component, kind=content["state"]["kind"], random_state=content["seed"])
        model.set_state(content["state"])
        # Fail now, and not in production, if this version of the calibrator cannot use that state.
        classes = len(model.classes_)
        model.predict(np.full((1, classes), 1 / classes))
        return model, [str(column) for column in content["columns"]]
    except Exception as error:
        hint = " If it comes from a plugin, install that or give --plugin." * (
            "no calibrator named" in str(error)
        )
        raise CalbenchError(f"Cannot restore {name} from {path}: {cause_of(error)}{hint}") from error


def is_saved_model(path: Path) -> bool:
    with path.open("rb") as file:
        return FORMAT.encode() in file.read(4096)


def _verified(path: Path) -> dict[str, Any]:
    advice = "Give a file from `calbench compare --save` or calbench.save."
    try:
        with path.open("rb") as file:
            # A file of scores given by mistake may be huge.
            start = file.read(4096)
            content = json.loads(start + file.read()) if b"{" in start else None
    except OSError as error:
        raise CalbenchError(f"Cannot read {path}: {error.strerror}. {advice}") from None
    except (ValueError, RecursionError):
        raise CalbenchError(f"{path} is damaged, or is not JSON. {advice}") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise CalbenchError(f"{path} is not a saved calibrator. {advice}")
    if isinstance(version := content.get("format_version"), int) and version > FORMAT_VERSION:
        raise CalbenchError(
            f"{path} was saved by a newer calbench ({content.get('calbench_version')}). Upgrade to open it."
        )
    if content.pop("sha256", None) != _checksum(content):
        raise CalbenchError(
            f"{path} was edited or damaged: its checksum is wrong. Restore it, or save the model again."
        )
    return content


def _checksum(content: dict[str, Any]) -> str:
    """Of the values, so that a tool may re-indent the file, sort its keys or write 1.0 as 1."""
    values = json.loads(json.dumps(content), parse_int=float)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _encoded(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else {NON_FINITE: str(value)}
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, Component):
        return value.identity
    if isinstance(value, list | tuple):
        return [_encoded(item) for item in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: _encoded(item) for key, item in value.items()}
    raise TypeError(f"it holds a {type(value).__name__} that is not made of JSON values")


def _decoded(value: Any) -> Any:
    if isinstance(value, list):
        return [_decoded(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {NON_FINITE}:
        return float(value[NON_FINITE])
    return {key: _decoded(item) for key, item in value.items()}
