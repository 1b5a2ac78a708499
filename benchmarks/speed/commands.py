"""Timing whole commands by the wall clock."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

CALBENCH = [sys.executable, "-m", "calbench"]


class Finished(NamedTuple):
    seconds: float
    gigabytes: float
    """The peak of its largest process."""


def finish(command, folder, cache="cache"):
    """Run it in `folder`, with its cache there too."""
    environment = os.environ | {"CALBENCH_CACHE_DIR": os.path.join(folder, cache)}
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(command, cwd=folder, env=environment, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed.")
    return Finished(
        time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    )
