"""Many classes.

Fit plus predict on logits. Memory is the peak of the whole process, with its input.
"""

import inspect

import numpy as np
from measuring import Row, race, require_close, speedup

import calbench


def logits_and_labels(rows, classes):
    rng = np.random.default_rng(0)
    logits, y = rng.normal(0, 3, (rows, classes)), rng.integers(0, classes, rows)
    logits[np.arange(rows), y] += 6
    return logits, y


def rows():
    from peak_memory import peak_megabytes
    from sklearn.calibration import _TemperatureScaling

    logits, y = logits_and_labels(50_000, 100)
    tasks = {
        "calbench": lambda: calbench.calibrator("temperature").fit(logits, y).predict(logits),
        "scikit-learn": lambda: _TemperatureScaling().fit(logits, y).predict(logits),
    }
    require_close("temperature", tasks["calbench"](), tasks["scikit-learn"](), 1e-4)
    times = race(tasks)
    yield speedup("`temperature`, 50,000 x 100", times["calbench"], "scikit-learn", times["scikit-learn"], 2)

    for choice in ("temperature", "vector-scaling"):
        peak = peak_megabytes(
            f"import calbench, numpy as np\n{inspect.getsource(logits_and_labels)}\n"
            "logits, y = logits_and_labels(25_000, 1_000)\n"
            f"calbench.calibrator({choice!r}).fit(logits, y).predict(logits)"
        )
        gigabytes = peak * 2**20 / 1e9
        yield Row(f"`{choice}`, 25,000 x 1,000", f"{gigabytes:.2f} GB", "", "", "under 2 GB", gigabytes < 2)
