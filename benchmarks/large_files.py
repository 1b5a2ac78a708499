"""Processor time and peak memory of `calbench compare` and `calbench apply` on large files, on Linux.

python benchmarks/large_files.py
"""

import math
import os
import random
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory


def write_scores(path, rows):
    """Logits three times too large. Row by row, since a child's peak memory starts at its parent's."""
    rng = random.Random(0)
    with path.open("w") as file:
        file.write("id,score,label\n")
        for row in range(rows):
            odds = math.exp(rng.gauss(0, 1.5))
            file.write(f"{row},{odds**3 / (1 + odds**3):.9g},{rng.random() < odds / (1 + odds):d}\n")


def measure(folder, rows, *arguments):
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    child = subprocess.Popen(["calbench", *arguments], cwd=folder, env=environment, **quiet)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"calbench {' '.join(arguments)} failed.")
    seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    print(f"| `{arguments[0]}` | {rows:,} | {seconds:.1f} s | {megabytes:.0f} MB |", flush=True)


if __name__ == "__main__":
    print("| Command | Rows | Processor time | Peak memory |\n|---|--:|--:|--:|")
    with TemporaryDirectory() as folder:
        for rows in 10_000, 1_000_000, 10_000_000:
            write_scores(Path(folder, "scores.csv"), rows)
            if rows <= 1_000_000:
                measure(folder, rows, "compare", "scores.csv", "--save", "model.json")
            if rows >= 1_000_000:
                measure(folder, rows, "apply", "model.json", "scores.csv", "--out", "calibrated.csv")
