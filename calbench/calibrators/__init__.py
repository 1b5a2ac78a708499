"""The built-in calibrators."""

from calbench.calibrators import evidential, multiclass
from calbench.calibrators.auto import Auto
from calbench.calibrators.baselines import BaseRate, Constant, Uncalibrated
from calbench.calibrators.bbq import BBQ
from calbench.calibrators.beta import Beta
from calbench.calibrators.binning import Binning
from calbench.calibrators.boosted import Boosted
from calbench.calibrators.isotonic import CenteredIsotonic, Isotonic
from calbench.calibrators.kernel import Kernel
from calbench.calibrators.platt import Platt
from calbench.calibrators.quadratic import Quadratic
from calbench.calibrators.scaling_binning import ScalingBinning
from calbench.calibrators.spline import Spline
from calbench.calibrators.venn_abers import VennAbers
from calbench.host.component import Factory
from calbench.host.hookspecs import hookimpl


@hookimpl
def calbench_calibrators() -> dict[str, Factory]:
    return {
        "none": Uncalibrated,
        "base-rate": BaseRate,
        "constant": Constant,
        "auto": Auto,
        "binning": Binning,
        "platt": Platt,
        "isotonic": Isotonic,
        "centered-isotonic": CenteredIsotonic,
        "beta": Beta,
        "quadratic": Quadratic,
        "spline": Spline,
        "bbq": BBQ,
        "scaling-binning": ScalingBinning,
        "kernel": Kernel,
        "boosted": Boosted,
        "venn-abers": VennAbers,
        **evidential.CALIBRATORS,
        **multiclass.CALIBRATORS,
    }
