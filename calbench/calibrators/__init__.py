"""The built-in calibrators."""

from calbench.calibrators import evidential, multiclass
from calbench.calibrators.baselines import BaseRate, Constant, Uncalibrated
from calbench.calibrators.binning import Binning
from calbench.calibrators.isotonic import Isotonic
from calbench.calibrators.platt import Platt
from calbench.host.component import Factory
from calbench.host.hookspecs import hookimpl


@hookimpl
def calbench_calibrators() -> dict[str, Factory]:
    return {
        "none": Uncalibrated,
        "base-rate": BaseRate,
        "constant": Constant,
        "binning": Binning,
        "platt": Platt,
        "isotonic": Isotonic,
        **evidential.CALIBRATORS,
        **multiclass.CALIBRATORS,
    }
