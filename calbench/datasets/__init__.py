"""The built-in datasets."""

from calbench.host.component import Factory
from calbench.host.hookspecs import hookimpl


@hookimpl
def calbench_datasets() -> dict[str, Factory]:
    return {}
