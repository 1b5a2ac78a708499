"""Which columns hold scores, and their values."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calbench.contracts import Floats, ScoreKind
from calbench.errors import CalbenchError, warn
from calbench.inputs import as_scores, infer_kind
from calbench.reading import numbers
from calbench.reading.roles import is_row_number
from calbench.reading.table import Table, plain

Models = dict[str, list[int]]
"""Each model's one column, or its column for each class."""

SCORE_NAME = re.compile(r"score|prob(?!lem)|pred|logit|logodds|margin|confidence|decision|[yp]hat|^p\d*$")
PROBABILITY_NAME = re.compile(r"^(?!.*log).*prob(?!lem|it)|^p$")
MARGIN_NAME = re.compile(r"logit|logodds|margin(?!al)|decision")
PERCENT_NAME = re.compile(r"%|percent(?!ile)|pct(?![a-z])", re.IGNORECASE)
SURVEY_ROWS = 5_000


def candidates(table: Table, free: Sequence[int]) -> dict[int, Floats]:
    """The first values of each column that is mostly numbers, and not just a row number."""
    head = replace(
        table,
        columns=[cells[:SURVEY_ROWS] for cells in table.columns],
        lines=table.lines[:SURVEY_ROWS],
        second=None,
    )
    found = {}
    for column in free:
        values, other = numbers.parse(head, column, guess=True)
        if np.isfinite(values).sum() > other.sum() and not is_row_number(head, column):
            found[column] = values
    return found


def obvious_column(table: Table, free: Sequence[int]) -> int:
    """The only column that is named like a score, or else the only one that could be."""
    numeric = candidates(table, free)
    graded = [
        c for c, values in numeric.items() if not np.isin(values[np.isfinite(values)], (-1, 0, 1)).all()
    ]
    fractional = [c for c in graded if (numeric[c][np.isfinite(numeric[c])] % 1).any()]
    named = [c for c in numeric if SCORE_NAME.search(plain(table.names[c]))]
    # A column of predicted classes is named like a score too.
    hits = [c for c in named if c in graded]
    # Scores that cannot be read are no reason to take some other column for them.
    if not hits and not any(c not in numeric and SCORE_NAME.search(plain(table.names[c])) for c in free):
        hits = fractional or named or graded
    if len(hits) != 1:
        raise CalbenchError(
            f"{table.source}: which column holds the scores? Name it with --score"
            f"{', once for each model' * (len(hits) > 1)}: {table.listed(hits or range(len(table.names)))}."
        )
    return hits[0]


def values_of(table: Table, columns: Sequence[int]) -> Floats:
    """`(n,)` numbers of one column, or `(n, k)` of several."""
    parts = []
    for column in columns:
        values = numbers.required(table, column, "--score")
        if PERCENT_NAME.search(table.names[column]) and "%" not in table.text(column)[0].as_py():
            note = f"{table.names[column]!r} is named as a percentage, so it is divided by 100."
            if note not in table.notes:
                table.notes.append(note)
                if values.max() <= 1:
                    warn(f"{note} It stays below 1%: if it holds plain probabilities, rename it.")
            values = values / 100
        parts.append(values)
    return parts[0] if len(parts) == 1 else np.column_stack(parts)


def kind_of(table: Table, columns: Sequence[int], values: Floats) -> ScoreKind:
    """By range and by name. Probabilities with a few bad cells stay probabilities, and are refused."""
    names = [plain(table.names[column]) for column in columns]
    if infer_kind(values) == "probability" or all(MARGIN_NAME.search(name) for name in names):
        return infer_kind(values)
    inside = (values >= 0) & (values <= 1)
    # One or two values such as -999, however often they occur, are codes for a missing score.
    has_codes = len(np.unique(values[~inside])) <= 2 and len(np.unique(values[inside])) > 10
    if inside.mean() >= 0.95 or has_codes or all(PROBABILITY_NAME.search(name) for name in names):
        return "probability"
    return "margin"


def checked(table: Table, columns: Sequence[int], values: Floats, kind: ScoreKind, way_out: str) -> Floats:
    """Scores that are valid for their kind, in the shape that calibrators take."""
    if kind == "probability":
        for column, part in zip(columns, values.reshape(len(values), -1).T, strict=True):
            percent = " If these are percentages, put % in the column's name." * bool(
                part.min() >= 0 and 2 < part.max() <= 100
            )
            table.refuse_any(column, (part < 0) | (part > 1), f"is not a probability. {way_out}{percent}")
        if values.ndim == 2 and infer_kind(values) != "probability":
            row = int(np.abs(values.sum(axis=1) - 1).argmax())
            raise CalbenchError(
                f"{table.place(row)}: the probabilities in {table.listed(columns)} sum to "
                f"{values[row].sum():.4g}, not 1. Is the column of a class missing? {way_out}"
            )
    return as_scores(values, kind)
