"""The evidential calibrators."""

from calbench.host.component import Factory

CALIBRATORS: dict[str, Factory] = {}
