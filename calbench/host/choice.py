"""The notation `name:key=value,key=value`, read and written."""

import json
import re
from collections.abc import Mapping
from typing import Any

from calbench.errors import CalbenchError

_KEY = re.compile(r"\s*([A-Za-z_][\w-]*)\s*=\s*")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"\s*' + r"|'([^']*)'\s*")
_NUMBER = re.compile(r"[+-]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][+-]?\d+)?")
_WORDS = {"true": True, "false": False, "null": None}


def parse_choice(text: str) -> tuple[str, dict[str, Any]]:
    """Split a choice into its name and parameters.

    >>> parse_choice('shares:of=[4,1,1],label="big, small"')
    ('shares', {'of': [4, 1, 1], 'label': 'big, small'})
    """
    name, _, rest = text.partition(":")
    parameters: dict[str, Any] = {}
    try:
        while rest.strip():
            if not (found := _KEY.match(rest)):
                raise ValueError(f"expected key=value at {rest!r}")
            key = found[1].replace("-", "_")
            if key in parameters:
                raise ValueError(f"{key} is given twice")
            parameters[key], rest = _value(rest[found.end() :], ",")
            if rest and not rest.startswith(","):
                raise ValueError(f"expected a comma at {rest!r}")
            rest = rest[1:]
    except ValueError as error:
        raise CalbenchError(
            f"Cannot read {text!r}: {error}. Write name:key=value,key=value, and quote values with commas."
        ) from None
    return name.strip(), parameters


def _value(text: str, ends: str) -> tuple[Any, str]:
    """The value at the start of `text`, and what follows it."""
    text = text.lstrip()
    if quoted := _QUOTED.match(text):
        return quoted[2] if quoted[1] is None else quoted[1].replace('""', '"'), text[quoted.end() :]
    if text.startswith(("'", '"')):
        raise ValueError("a quote is not closed")
    if text.startswith("["):
        items, text = [], text[1:].lstrip()
        while not text.startswith("]"):
            if not text:
                raise ValueError("a list is not closed")
            item, text = _value(text, ",]")
            items.append(item)
            text = text.removeprefix(",").lstrip()
        return items, text[1:].lstrip()
    length = next((index for index, letter in enumerate(text) if letter in ends), len(text))
    word = text[:length].strip()
    if not word:
        raise ValueError("a value is missing")
    if _NUMBER.fullmatch(word):
        return int(word) if word.lstrip("+-").isdigit() else float(word), text[length:]
    return _WORDS.get(word.lower(), word), text[length:]


def format_choice(name: str, parameters: Mapping[str, Any]) -> str:
    """The inverse of `parse_choice`."""
    pairs = ",".join(f"{key}={format_value(value)}" for key, value in parameters.items())
    return f"{name}:{pairs}" if pairs else name


def format_value(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{','.join(map(format_value, value))}]"
    if value is None or isinstance(value, bool | int | float):
        return json.dumps(value).removesuffix(".0")
    text = str(value)
    is_plain = re.fullmatch(r"[\w./-]+", text) and _value(text, ",")[0] == text
    return text if is_plain else '"' + text.replace('"', '""') + '"'
