"""The built-in classifiers."""

from calbench.host.component import Factory
from calbench.host.hookspecs import hookimpl


@hookimpl
def calbench_classifiers() -> dict[str, Factory]:
    return {}
