"""A thousand rows.

Fit on 1,000 rows, then predict 1,000: the median processor time, for every method that has a peer.
"""

from measuring import Sample
from peers import PEERS, against_fastest


def rows():
    data = Sample(1_000)
    for choice in PEERS:
        yield against_fastest(choice, data, 1)
