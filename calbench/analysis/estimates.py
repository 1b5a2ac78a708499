"""Looks up what a benchmark's selectors pick, and estimates means and paired differences."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from calbench.benchmark.layout import AXES
from calbench.contracts import Floats

if TYPE_CHECKING:
    from calbench.runs import Run


@dataclass(frozen=True)
class Estimate:
    values: Floats
    """One for each repeat."""
    blocks: Floats | None = None
    """One for each random block of the test rows, averaged over the repeats."""

    @property
    def mean(self) -> float:
        with np.errstate(invalid="ignore"):
            return float(self.values.mean()) if len(self.values) else math.nan

    @property
    def spread(self) -> float:
        return _deviation(self.values)

    @property
    def is_fixed(self) -> bool:
        """Whether the repeats are copies of one result, which say nothing about its uncertainty."""
        return len(self.values) < 2 or bool((self.values == self.values[0]).all())

    def __sub__(self, other: "Estimate") -> "Estimate":
        """Paired, since a repeat has the same rows for every method."""
        shared = min(len(self.values), len(other.values))
        with np.errstate(invalid="ignore"):
            blocks = None
            if self.blocks is not None and other.blocks is not None and len(self.blocks) == len(other.blocks):
                blocks = self.blocks - other.blocks
            return Estimate(self.values[:shared] - other.values[:shared], blocks)

    def interval(self) -> tuple[float, float]:
        """95% limits. Repeats cover the choice of split on this data, and blocks the draw of test rows."""
        from scipy.special import stdtrit

        sources = [each for each in (self.values, self.blocks) if each is not None and len(each) > 1]
        if self.is_fixed and self.blocks is None:
            return math.nan, math.nan
        half_widths = [
            stdtrit(len(each) - 1, 0.975) * _deviation(each) / len(each) ** 0.5 for each in sources
        ]
        half = math.hypot(*half_widths) if sources else math.nan
        return self.mean - half, self.mean + half


def _deviation(values: Floats) -> float:
    return float(values.std(ddof=1)) if len(values) > 1 and np.isfinite(values).all() else math.nan


class Observations:
    def __init__(self, run: "Run") -> None:
        self._cells: dict[tuple[str, ...], list[dict[str, Any]]] = defaultdict(list)
        for cell in run._cells:
            self._cells[tuple(cell[axis] for axis in AXES)].append(cell)
        self._curves = {tuple(each[axis] for axis in AXES): each["curves"] for each in run._curves}
        self._metrics = run._record["metrics"]
        self._values = run.table["value"].to_numpy()
        self._rows = run.table.groupby([*AXES, "part", "metric"], sort=False).indices

    def estimate(self, picks: Mapping[str, str]) -> Estimate:
        """Empty if the run has no such result."""
        labels, quantity, part = self._labels(picks), picks.get("quantity", ""), picks.get("part", "test")
        cells = self._cells.get(labels, [])
        if quantity not in self._metrics:
            return Estimate(np.array([_fact(cell["facts"], quantity) for cell in cells]))
        values = self._values[self._rows.get((*labels, part, quantity), [])]
        blocks = [cell.get("blocks", {}).get(quantity) for cell in cells] if part == "test" else []
        return Estimate(
            values, np.array(blocks, dtype=float).mean(axis=0) if blocks and all(blocks) else None
        )

    def curve(self, picks: Mapping[str, str], name: str) -> Any:
        return self._curves.get(self._labels(picks), {}).get(name)

    def _labels(self, picks: Mapping[str, str]) -> tuple[str, ...]:
        wanted = [(index, picks[axis]) for index, axis in enumerate(AXES) if axis in picks]
        matching = [labels for labels in self._cells if all(labels[index] == want for index, want in wanted)]
        return matching[0] if len(matching) == 1 else ()


def _fact(facts: Mapping[str, Any], name: str) -> float:
    """`name.1` is the first item of a list, and `name.-1` the last."""
    value = facts.get(name)
    stem, _, position = name.rpartition(".")
    if isinstance(items := facts.get(stem), list) and position.removeprefix("-").isdigit():
        index = int(position)
        value = items[index - (index > 0)] if 0 < abs(index) <= len(items) else None
    try:
        return float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return math.nan
