"""Running calbench as its users do."""

import os
import subprocess
import sys
import textwrap
import time

import numpy as np
import pandas as pd

COMMAND = [sys.executable, "-m", "calbench"]


def cli(*arguments, cwd=None, **options):
    environment = os.environ | {"COLUMNS": "80"}
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=environment, **options)


def write(path, text):
    path.write_text(textwrap.dedent(text), encoding="utf-8")
    return path


def table(rows=200, seed=0):
    """Two numbers and a category, which predict `y` fairly well."""
    rng = np.random.default_rng(seed)
    x, colour = rng.normal(size=(rows, 2)), rng.choice(["red", "green", "blue"], rows)
    y = rng.random(rows) < 1 / (1 + np.exp(-2 * x[:, 0] - (colour == "red")))
    return pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "colour": colour, "y": y.astype(int)})


def values(run, calibrator, metric="mse", part="test"):
    rows = run.table
    return rows.value[
        (rows.calibrator == calibrator) & (rows.metric == metric) & (rows.part == part)
    ].to_numpy()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


def is_alive(pid):
    state = subprocess.run(
        ["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True
    ).stdout.strip()
    return bool(state) and not state.startswith("Z")
