"""The built-in calibrators."""

from calbench.host.component import Factory
from calbench.host.hookspecs import hookimpl


@hookimpl
def calbench_calibrators() -> dict[str, Factory]:
    return {}
