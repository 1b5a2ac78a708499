"""Reads a benchmark file into grids of choices."""

import math
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from string import Template
from typing import Annotated, Any

from pydantic import Field, ValidationError

from calbench.benchmark.layout import Claim, Column, Layout, Panel, Section, Strict
from calbench.errors import CalbenchError, suggest
from calbench.host.choice import format_choice, format_value, parse_choice
from calbench.host.component import Component, Kind
from calbench.host.registry import Registry

FORMAT = 1
MOST_SWEPT = 100_000
LIST_KEYS = ("rows", "columns", "series", "points", "published", "each", "left", "right")

# What fills an axis that neither a benchmark nor a flag gives.
DEFAULTS: dict[Kind, list[str | Component]] = {
    "dataset": ["diabetes"],
    "classifier": ["naive-bayes"],
    "protocol": ["cv"],
    "scenario": ["single"],
    "calibrator": ["none", "base-rate", "binning", "platt", "inverse-pignistic", "evidential-likelihood"],
    "metric": ["accuracy", "mse", "mll", "lift", "profit"],
}
DEFAULT_MULTICLASS_CALIBRATORS = (
    "none",
    "base-rate",
    "temperature",
    "vector-scaling",
    "one-vs-rest:of=platt",
    "one-vs-rest:of=evidential-likelihood",
)
DEFAULT_REPEATS = 3

Choices = Annotated[list[str], Field(min_length=1)] | None
Sweep = dict[str, dict[str, Annotated[list[Any], Field(min_length=1)]]]


class _GridTable(Strict):
    datasets: Choices = None
    classifiers: Choices = None
    protocols: Choices = None
    scenarios: Choices = None
    calibrators: Choices = None
    metrics: Choices = None
    repeats: Annotated[int, Field(ge=1)] | None = None
    blocks: Annotated[int, Field(ge=2)] | None = None
    sweep: Sweep = {}


class _File(_GridTable, Layout):
    format: int = FORMAT
    seed: int = 0
    variables: dict[str, str] = {}
    grid: list[_GridTable] = []


@dataclass(frozen=True)
class Grid:
    """Every combination of its axes is a cell."""

    axes: Mapping[Kind, list[str | Component]]
    repeats: int = DEFAULT_REPEATS
    blocks: int = 0
    """Also measure this many random blocks of the test rows, which gives intervals for a fixed test set."""

    @property
    def multiclass_calibrators(self) -> Sequence[str | Component]:
        """Where nobody chose the calibrators, several classes get ones that can handle them."""
        chosen = self.axes["calibrator"]
        return DEFAULT_MULTICLASS_CALIBRATORS if chosen is DEFAULTS["calibrator"] else chosen


@dataclass(frozen=True)
class Spec:
    name: str = "run"
    grids: list[Grid] = field(default_factory=lambda: [Grid(DEFAULTS)])
    seed: int = 0
    layout: Layout = field(default_factory=Layout)
    as_written: bool = True
    """False once an axis was replaced, after which the layout may name results that do not exist."""

    def replacing(
        self, axes: Mapping[Kind, list[str | Component]], repeats: int | None, seed: int | None
    ) -> "Spec":
        grids = [Grid({**grid.axes, **axes}, repeats or grid.repeats, grid.blocks) for grid in self.grids]
        return replace(self, grids=grids, seed=self.seed if seed is None else seed, as_written=not axes)


def read_benchmark(benchmark: str, registry: Registry) -> Spec:
    """A registered benchmark by name, or a TOML file by path."""
    path = _locate(benchmark, registry, Path())
    try:
        content = _read_toml(path, registry, ())
        file = _File.model_validate(_with_lists(content, content.pop("lists", {}), path))
    except ValidationError as error:
        raise CalbenchError(f"{path}: {_explain(error)}") from None
    grids = [_grid(file, table) for table in file.grid or [_GridTable()]]
    for table, within in [(file, grids), *((t, [g]) for t, g in zip(file.grid, grids, strict=False))]:
        names = {str(c).partition(":")[0] for grid in within for axis in grid.axes.values() for c in axis}
        if stray := next((name for name in table.sweep if name not in names), None):
            raise CalbenchError(f"{path}: nothing named {stray!r} is there to sweep. {suggest(stray, names)}")
    layout = Layout(
        **{key: getattr(file, key) for key in file.model_fields_set if key in Layout.model_fields}
    )
    name = path.stem if Path(benchmark).suffix == ".toml" else benchmark.partition(":")[0]
    return Spec(Path(name).name, grids, file.seed, layout)


def _locate(benchmark: str, registry: Registry, folder: Path) -> Path:
    offered = registry.offers("benchmark")
    if benchmark.partition(":")[0] in offered:
        return Path(registry.resolve("benchmark", benchmark).build())
    if not (folder / benchmark).is_file():
        raise CalbenchError(
            f"There is no benchmark or file named {benchmark!r}. {suggest(benchmark, offered)}"
        )
    return folder / benchmark


def _read_toml(path: Path, registry: Registry, children: tuple[Path, ...]) -> dict[str, Any]:
    if path.resolve() in children:
        raise CalbenchError(f"{path} extends itself. Remove one `extends`.")
    try:
        raw = path.read_bytes()
        text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        content = tomllib.loads(text)
    except UnicodeDecodeError:
        raise CalbenchError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise CalbenchError(f"Cannot read the benchmark {path}: {error}.") from None
    if not content:
        raise CalbenchError(f'{path} is empty. Name at least one axis, such as datasets = ["diabetes"].')
    if content.get("format", FORMAT) != FORMAT:
        raise CalbenchError(f"{path} has format {content['format']}, not {FORMAT}. Upgrade calbench.")
    if "extends" not in content:
        return content
    parent_path = _locate(str(content.pop("extends")), registry, path.parent)
    parent = _read_toml(parent_path, registry, (*children, path.resolve()))
    if isinstance(content.get("variables"), dict) and isinstance(parent.get("variables"), dict):
        content["variables"] = parent["variables"] | content["variables"]
    return parent | content


def _with_lists(value: Any, lists: Any, path: Path, key: str = "") -> Any:
    """Where a layout wants a list, a string names one in the `lists` table."""
    if isinstance(value, dict) and key not in ("sweep", "variables"):
        return {name: _with_lists(each, lists, path, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_with_lists(each, lists, path) for each in value]
    if not isinstance(value, str) or key not in LIST_KEYS:
        return value
    if not isinstance(lists, dict) or value not in lists:
        raise CalbenchError(f"{path}: {key} = {value!r} names nothing in the table [lists].")
    return lists[value]


def _explain(error: ValidationError) -> str:
    problems = error.errors()
    problem = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
    steps = [f"#{step + 1}" if isinstance(step, int) else step for step in problem["loc"]]
    place = " ".join(step for step in steps if "[" not in step)
    if problem["type"] == "extra_forbidden":
        tables: dict[str, type[Strict]] = {
            "grid": _GridTable,
            "claim": Claim,
            "section": Section,
            "panels": Panel,
        }
        inside = [step for step in steps[:-1] if not step.startswith("#")]
        keys = (
            tables.get(inside[-1], Column).model_fields
            if inside
            else [*_File.model_fields, "extends", "lists"]
        )
        return f"unknown key: {place}. {suggest(steps[-1], keys)}"
    return f"{place}: {problem['msg'].removeprefix('Value error, ')}.".removeprefix(": ")


def _grid(file: _File, table: _GridTable) -> Grid:
    axes: dict[Kind, list[str | Component]] = {}
    for kind, default in DEFAULTS.items():
        choices = getattr(table, f"{kind}s") or getattr(file, f"{kind}s") or default
        filled = [Template(str(choice)).safe_substitute(file.variables) for choice in choices]
        axes[kind] = [swept for choice in filled for swept in _swept(choice, file.sweep | table.sweep)]
    return Grid(axes, table.repeats or file.repeats or DEFAULT_REPEATS, table.blocks or file.blocks or 0)


def _swept(choice: str, sweep: Sweep) -> list[str]:
    """One choice for each combination of swept values. `{parameter}` in a label stands for the value."""
    if not (values := sweep.get(choice.partition(":")[0])):
        return [choice]
    if (size := math.prod(map(len, values.values()))) > MOST_SWEPT:
        raise CalbenchError(f"The sweep of {choice} has {size:,} settings. Keep it under {MOST_SWEPT:,}.")
    name, given = parse_choice(choice)
    choices = []
    for combination in product(*values.values()):
        setting = dict(zip(values, combination, strict=True))
        parameters = given | setting
        if "label" in given:
            label = str(given["label"])
            for key, value in setting.items():
                slot, text = f"{{{key}}}", format_value(value)
                label = label.replace(slot, text) if slot in label else f"{label} {key}={text}"
            parameters["label"] = label
        choices.append(format_choice(name, parameters))
    return choices
