"""Many cheap cells.

A hundred constants on haberman with the five default metrics, on two workers, writing the reports included.
"""

import tempfile
from pathlib import Path

from commands import CALBENCH, finish
from measuring import Row, duration

SETTINGS = 100
BENCHMARK = f"""
datasets = ["haberman"]
calibrators = ["constant"]
sweep.constant.p = {[(index + 0.5) / SETTINGS for index in range(SETTINGS)]}
"""


def costs(cells):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "grid.toml").write_text(BENCHMARK)
        run = [*CALBENCH, "run", "grid.toml", f"--repeats={cells // SETTINGS}", "--jobs=2", "--out=run"]
        commands = {"run": run, "resume, all cached": run, "report": [*CALBENCH, "report", "run"]}
        return {name: finish(command, folder) for name, command in commands.items()}


def rows():
    small, large = costs(10_000), costs(100_000)
    for name in small:
        few, many = small[name].seconds / 10_000, large[name].seconds / 100_000
        yield Row(
            f"100,000 cells: {name}",
            f"{duration(many)} a cell, {large[name].gigabytes:.2f} GB",
            f"10,000 cells, {duration(few)} a cell",
            f"{many / few:.2f} of the cost",
            "the same cost, under 2 GB",
            many < 1.1 * few and large[name].gigabytes < 2,
        )
