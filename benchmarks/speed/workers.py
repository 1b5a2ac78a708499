"""Two workers against one.

Wall time of `calbench run arena --repeats 2` with an empty cache, writing the reports included.
"""

import json
import tempfile
from pathlib import Path

from commands import CALBENCH, finish
from measuring import Row, speedup


def rows():
    with tempfile.TemporaryDirectory() as folder:

        def arena(jobs, out):
            command = [*CALBENCH, "run", "arena", "--repeats=2", f"--jobs={jobs}", f"--out={out}"]
            return finish(command, folder, f"cache-{jobs}").seconds

        one, two = arena(1, "one"), arena(2, "two")
        if Path(folder, "one", "results.csv").read_bytes() != Path(folder, "two", "results.csv").read_bytes():
            raise SystemExit("One worker and two gave different results.")
        yield speedup("`arena`, two workers", two, "one worker", one, 1.7)
        arena(2, "again")
        again = json.loads(Path(folder, "again", "run.json").read_text())["timings"]["cells_computed"]
        yield Row("The same again", f"{again} cells computed", "", "", "none", again == 0)
