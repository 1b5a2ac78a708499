"""calbench's own method."""

from calbench.calibrators.blend import Blend
from calbench.contracts import ScoreKind


class Auto(Blend):
    """A blend that stays near the identity or a sigmoid with few rows, and bends with many."""

    input_kind = "margin"
    monotone = True

    def __init__(self, *, score_kind: ScoreKind = "margin") -> None:
        super().__init__(score_kind)
