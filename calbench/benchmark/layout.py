"""A benchmark's own tables, figures and claims, with the published figures to hold them against."""

from itertools import product
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, field_validator, model_validator

AXES = ("dataset", "classifier", "protocol", "scenario", "calibrator")
Verdict = Literal["holds", "fails", "unclear"]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class Selector(Strict):
    """Picks results by label. Selectors add up: a table's, then its row's, then its column's."""

    dataset: str | None = None
    classifier: str | None = None
    protocol: str | None = None
    scenario: str | None = None
    calibrator: str | None = None
    part: Literal["train", "test"] | None = None
    quantity: str | None = None
    """A metric's label, or a fact such as `classifier.support_vectors` or `calibrator.bin_rates.1`."""

    def picks(self) -> dict[str, str]:
        return {key: value for key in Selector.model_fields if (value := getattr(self, key)) is not None}


def combined(*selectors: Selector) -> dict[str, str]:
    return {key: value for selector in selectors for key, value in selector.picks().items()}


class Row(Selector):
    label: str | list[str] = ""

    @property
    def labels(self) -> list[str]:
        if isinstance(self.label, list):
            return self.label
        return [self.label] if self.label else list(self.picks().values())


class Format(Strict):
    digits: int = 4
    scale: float = 1.0
    """100 shows a share as a percentage."""


class Column(Selector, Format):
    label: str
    show: Literal["mean", "spread", "interval"] = "mean"
    against: Selector | None = None
    """Shows the paired difference from these results instead, with its interval."""
    published: list[float | str] = []
    """One for each row."""
    percentile: bool = False
    """Adds where the published figure falls among the repeats."""


def _crossed(rows: Any) -> Any:
    """`{dataset = [...], scenario = [...]}` is short for every combination."""
    if not isinstance(rows, dict) or not all(isinstance(values, list) for values in rows.values()):
        return rows
    return [dict(zip(rows, values, strict=True)) for values in product(*rows.values())]


class Panel(Strict):
    """One plot: a recorded `curve` for each series, or `y` against `x` at each of `points`."""

    title: str = ""
    where: Selector = Selector()
    series: list[Row] = [Row()]
    curve: str | None = None
    points: list[Row] = [Row()]
    x: Selector | None = None
    y: Selector | None = None
    x_label: str = ""
    y_label: str = ""

    _cross = field_validator("series", "points", mode="before")(_crossed)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.curve is None) == (self.x is None or self.y is None):
            raise ValueError("a panel needs either curve, or both x and y")
        return self


class Section(Strict):
    title: str
    text: str = ""
    where: Selector = Selector()
    header: list[str] = []
    """Titles for the rows' labels."""
    rows: list[Row] = []
    columns: list[Column] = []
    panels: list[Panel] = []

    _cross = field_validator("rows", mode="before")(_crossed)

    @model_validator(mode="after")
    def _is_rectangular(self) -> Self:
        for column in self.columns:
            if column.published and len(column.published) != len(self.rows):
                raise ValueError(f"the column {column.label!r} needs a published figure for each row")
        if any(len(row.labels) != max(1, len(self.header)) for row in self.rows):
            raise ValueError("each row needs as many labels as header has titles")
        return self


class Claim(Format):
    """`left relation right`, for every left, every right and each of `each`. The run gives the verdict."""

    text: str
    where: Selector = Selector()
    each: list[Row] = [Row()]
    left: list[Row] = [Row()]
    relation: Literal["<", ">", "="]
    right: list[Row] | float
    tolerance: float = 0.0
    """How far apart the two sides of `=` may be."""
    why: str | dict[Verdict | Literal["missing"], str] = ""
    """One explanation, or one for each verdict, so that none is shown beside a verdict it does not fit."""

    @field_validator("each", mode="before")
    @classmethod
    def _cross(cls, value: Any) -> Any:
        return _crossed(value)

    @field_validator("left", "right", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        crossed = _crossed(value)
        return [crossed] if isinstance(crossed, dict) else crossed


class Layout(Strict):
    title: str = "calbench run"
    description: str = ""
    baseline: str | None = None
    claim: list[Claim] = []
    section: list[Section] = []

    def selectors(self) -> list[dict[str, str]]:
        """Every selection that the report will make."""
        found: list[dict[str, str]] = []
        for claim in self.claim:
            sides = claim.left + (claim.right if isinstance(claim.right, list) else [])
            found += [combined(claim.where, each, side) for each in claim.each for side in sides]
        for section in self.section:
            for row, column in product(section.rows, section.columns):
                found.append(combined(section.where, row, column))
                found.append(combined(section.where, row, column, column.against or Selector()))
            for panel in section.panels:
                for chosen in product(panel.series, panel.points, (panel.x, panel.y)):
                    found.append(combined(section.where, panel.where, *filter(None, chosen)))
        return found
