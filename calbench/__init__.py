"""Find out which probability calibration method to trust.

The names in `__all__` are the public API. Every submodule is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from calbench.errors import CalbenchError, CalbenchWarning, Unavailable

__version__ = "0.1.0"

__all__ = [
    "CalbenchError",
    "CalbenchWarning",
    "CalibratedClassifier",
    "Dataset",
    "Payoffs",
    "Unavailable",
    "calibrator",
    "compare",
    "hookimpl",
    "load",
    "metric",
    "open_run",
    "run",
    "save",
]

# Imported on first use, so that `import calbench` and `calbench --help` stay quick.
_HOMES = {
    "CalibratedClassifier": "estimator",
    "Dataset": "dataset",
    "Payoffs": "contracts",
    "calibrator": "calibration",
    "compare": "advice.comparison",
    "hookimpl": "host.hookspecs",
    "load": "saving",
    "metric": "measure",
    "open_run": "runs",
    "run": "api",
    "save": "saving",
}

if TYPE_CHECKING:
    from calbench.advice.comparison import compare
    from calbench.api import run
    from calbench.calibration import calibrator
    from calbench.contracts import Payoffs
    from calbench.dataset import Dataset
    from calbench.estimator import CalibratedClassifier
    from calbench.host.hookspecs import hookimpl
    from calbench.measure import metric
    from calbench.runs import open_run
    from calbench.saving import load, save
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'calbench' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"calbench.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
