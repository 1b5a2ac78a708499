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
    "Dataset",
    "Payoffs",
    "Unavailable",
    "calibrator",
    "hookimpl",
    "metric",
    "open_run",
    "run",
]

# Imported on first use, so that `import calbench` and `calbench --help` stay quick.
_HOMES = {
    "Dataset": "dataset",
    "Payoffs": "contracts",
    "calibrator": "calibration",
    "hookimpl": "host.hookspecs",
    "metric": "measure",
    "open_run": "runs",
    "run": "api",
}

if TYPE_CHECKING:
    from calbench.api import run
    from calbench.calibration import calibrator
    from calbench.contracts import Payoffs
    from calbench.dataset import Dataset
    from calbench.host.hookspecs import hookimpl
    from calbench.measure import metric
    from calbench.runs import open_run
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'calbench' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"calbench.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
