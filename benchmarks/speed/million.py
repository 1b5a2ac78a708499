"""A million rows.

Fit on a million rows, then predict a million: the median processor time, beside the fastest peer.
`evidential-likelihood` and `auto` have no peer, and are set against scikit-learn's sigmoid.
"""

from measuring import Sample
from peers import against_fastest, scikit_sigmoid

TARGETS = {"platt": 4, "beta": 4, "isotonic": 2, "binning": 1, "binning:equal=width": 1, "venn-abers": 30}
AGAINST_SIGMOID = {"evidential-likelihood": 1, "auto": 1 / 5}


def rows():
    data = Sample(1_000_000)
    for choice, target in TARGETS.items():
        yield against_fastest(choice, data, target)
    for choice, target in AGAINST_SIGMOID.items():
        yield against_fastest(choice, data, target, {"scikit-learn's sigmoid": scikit_sigmoid})
