"""The built-in metrics."""

from calbench.host.component import Factory
from calbench.host.hookspecs import hookimpl


@hookimpl
def calbench_metrics() -> dict[str, Factory]:
    return {}
