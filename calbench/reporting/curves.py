"""Reliability, lift and profit curves: one figure for each dataset."""

import math
from collections import defaultdict
from functools import partial
from typing import TYPE_CHECKING, Any

from calbench.analysis.boards import EXPERIMENT
from calbench.reporting.document import Figure
from calbench.reporting.plots import draw_curve, draw_reliability, label
from calbench.reporting.view import View

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

MOST_FIGURES, MOST_ROWS = 24, 8
# By calibrator, then by the name of the curve.
Curves = dict[str, dict[str, Any]]


def curve_figures(view: View) -> list[tuple[str, list[Figure]]]:
    """By dataset. Each shows the baseline and the best other calibrator, with nothing fused."""
    by_dataset: dict[str, dict[str, Curves]] = defaultdict(dict)
    recorded = {tuple(each[axis] for axis in (*EXPERIMENT, "calibrator")): each for each in view.run._curves}
    board, baseline = view.board(view.leading_metric(False) or view.metrics[0]), view.record["baseline"]
    for experiment, cells in board.groupby(EXPERIMENT, sort=False):
        dataset, classifier, protocol, scenario = experiment
        names = [
            n for n in cells.sort_values("place", kind="stable")["calibrator"] if (*experiment, n) in recorded
        ]
        shown = [name for name in names if name != baseline][:1] + [baseline] * (baseline in names)
        if shown and not view.is_fused(scenario) and len(by_dataset[dataset]) < MOST_ROWS:
            curves = {name: recorded[*experiment, name]["curves"] for name in shown}
            by_dataset[dataset][f"{classifier}, {protocol}"] = curves
    return [(name, _figures(view, name, rows)) for name, rows in list(by_dataset.items())[:MOST_FIGURES]]


def _figures(view: View, dataset: str, rows: dict[str, Curves]) -> list[Figure]:
    classes = view.record["datasets"][dataset]["classes"]
    source = "on the first repeat's test rows. Bands are 95% Wilson intervals."
    if len(classes) == 2:
        caption = f"{dataset}: reliability, lift and profit {source}"
        return [Figure(f"curves-{dataset}", caption, partial(_draw_binary, rows))]
    title, first = next(iter(rows.items()))
    by_class = {name: _named(first, f"reliability.{column}") for column, name in enumerate(classes)}
    return [
        Figure(
            f"top-label-{dataset}",
            f"{dataset}: reliability of the top label {source}",
            partial(
                _draw_reliabilities,
                {title: _named(each, "reliability") for title, each in rows.items()},
                True,
            ),
        ),
        Figure(
            f"classes-{dataset}",
            f"{dataset}, {title}: reliability of each class {source}",
            partial(
                _draw_reliabilities, {f"class {name}": each for name, each in by_class.items() if each}, False
            ),
        ),
    ]


def _named(curves: Curves, name: str) -> dict[str, Any]:
    return {calibrator: each[name] for calibrator, each in curves.items() if name in each}


def _draw_binary(rows: dict[str, Curves], canvas: "Canvas") -> None:
    canvas.set_size_inches(9.5, 2.5 * len(rows))
    for (reliability, lift, profit), (title, curves) in zip(
        canvas.subplots(len(rows), 3, squeeze=False), rows.items(), strict=True
    ):
        draw_reliability(reliability, _named(curves, "reliability"))
        reliability.set_title(label(title), loc="left", fontweight="bold")
        reliability.legend(loc="upper left")
        for axes, name in ((lift, "lift"), (profit, "profit")):
            for index, curve in enumerate(drawn := _named(curves, f"{name}.test").values()):
                draw_curve(axes, curve, ls="--" if index else "-")
            axes.set(xlabel="share of rows acted on", ylabel=name)
            axes.set_visible(bool(drawn))


def _draw_reliabilities(panels: dict[str, dict[str, Any]], every_legend: bool, canvas: "Canvas") -> None:
    columns = min(len(panels), 3 if len(panels) <= 9 else 5)
    rows = math.ceil(len(panels) / columns)
    canvas.set_size_inches(min(10, 3.1 * columns), rows * (2.6 if columns <= 3 else 1.8))
    for index, (title, curves) in enumerate(panels.items()):
        axes = canvas.add_subplot(rows, columns, index + 1)
        draw_reliability(axes, curves)
        axes.set_title(label(title, 28), loc="left", fontweight="bold")
        if every_legend or index == 0:
            axes.legend()
