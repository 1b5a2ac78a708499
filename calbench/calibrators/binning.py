"""Histogram binning."""

from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from annotated_types import Ge, Le

from calbench.calibrators.state import SavesFitted
from calbench.calibrators.tally import Tally, edges_before, locate, tally
from calbench.contracts import Facts, Floats, Ints, ScoreKind

BinCount = Annotated[int, Ge(1), Le(1_000_000)]


class Bins(NamedTuple):
    """Bins that all hold rows. `locate(edges, scores)` gives the bin of any score."""

    edges: Floats
    """The inner boundaries, so one fewer than there are bins."""
    counts: Floats
    positives: Floats


def bins_at(rows: Tally, starts: Ints) -> Bins:
    return Bins(edges_before(rows.scores, starts), *rows.pooled(starts))


def equal_count_starts(counts: Floats, bins: int) -> Ints:
    """Where each bin begins. Equal scores go together to the bin of their middle row, so some may vanish."""
    ends = counts.cumsum()
    starts = (ends - counts / 2).searchsorted(np.arange(bins) * ends[-1] / bins)
    return np.unique(starts[starts < len(counts)])


def equal_count_bins(rows: Tally, bins: int) -> Bins:
    return bins_at(rows, equal_count_starts(rows.counts, bins))


def equal_width_bins(rows: Tally, bins: int, low: float, high: float) -> Bins:
    """Bins of one width from `low` to `high`. An empty stretch is shared between its two neighbours."""
    grid = 2 * (low / 2 + (high / 2 - low / 2) * (np.arange(1, bins) / bins))  # Halved against overflow.
    bounds = np.concatenate([[0], rows.scores.searchsorted(grid, side="right"), [len(rows.scores)]])
    filled = np.flatnonzero(np.diff(bounds))
    return Bins(grid[filled[:-1]] / 2 + grid[filled[1:] - 1] / 2, *rows.pooled(bounds[filled]))


class Binning(SavesFitted):
    """Histogram binning: each bin of scores predicts its share of positives.

    Bins hold equally many rows, or with `equal=width` divide [0, 1] (for margins, the fitted range) evenly.
    A score outside the fitted range takes the nearest bin.

    Zadrozny and Elkan (2001), Obtaining calibrated probability estimates from decision trees and naive
    Bayesian classifiers.
    """

    def __init__(
        self,
        *,
        bins: BinCount = 10,
        equal: Literal["count", "width"] = "count",
        score_kind: ScoreKind = "margin",
    ) -> None:
        self.bins, self.equal, self.score_kind = bins, equal, score_kind

    def fit(self, scores: Floats, y: Ints, sample_weight: Floats | None = None) -> Self:
        rows = tally(scores, y, sample_weight)
        if self.equal == "count":
            bins = equal_count_bins(rows, self.bins)
        else:
            low, high = (0.0, 1.0) if self.score_kind == "probability" else rows.scores[[0, -1]].tolist()
            bins = equal_width_bins(rows, self.bins, low, high)
        self.edges_, self.counts_, self.rates_ = bins.edges, bins.counts, bins.positives / bins.counts
        return self

    def predict(self, scores: Floats) -> Floats:
        return self.rates_[locate(self.edges_, scores)]

    def facts(self) -> Facts:
        return {
            "bin_rates": self.rates_.tolist(),
            "bin_counts": self.counts_.tolist(),
            "bin_edges": self.edges_.tolist(),
        }
