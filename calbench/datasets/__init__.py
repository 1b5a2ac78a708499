"""The built-in datasets."""

from calbench.datasets import packaged
from calbench.datasets.kdd98 import kdd98
from calbench.host.component import Factory
from calbench.host.hookspecs import hookimpl


@hookimpl
def calbench_datasets() -> dict[str, Factory]:
    return {**packaged.factories(), "kdd98": kdd98}
