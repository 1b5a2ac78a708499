"""A file of scores with their outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from calbench.contracts import Floats, Ints, ScoreKind
from calbench.errors import CalbenchError, warn
from calbench.inputs import infer_kind
from calbench.reading import class_columns, roles, score_columns, words
from calbench.reading.formats import read_table
from calbench.reading.options import Options
from calbench.reading.score_columns import Models
from calbench.reading.table import Table, listed, with_test_rows


@dataclass(frozen=True)
class ScoreFile(roles.Extras):
    """`scores`, `kinds` and `columns` are by model. Any test file's rows come last."""

    scores: dict[str, Floats]
    kinds: dict[str, ScoreKind]
    columns: dict[str, tuple[str, ...]]
    labels: Ints
    classes: tuple[str, ...]
    notes: tuple[str, ...]


def read_scores(source: Any, options: Options, test: Any = None) -> ScoreFile:
    """Read a file or a DataFrame, and optionally a second one of test rows."""
    table = read_table(source, options)
    named = roles.named_columns(table, options)
    chosen = list(dict.fromkeys(table.find(name, "--score") for name in options.score))
    if named.get("target") in chosen:
        raise CalbenchError(f"--target and --score both name {options.target!r}. Change one.")
    free = [column for column in range(len(table.names)) if column not in (*named.values(), *chosen)]
    target = named["target"] if "target" in named else roles.find_target(table, free, by_content=True)
    free = [column for column in free if column != target]

    codes, names = words.outcomes(table, target)
    families = class_columns.choose(table, chosen, free, names, options.positive)
    models: Models = {}
    if not families:
        columns = chosen or [score_columns.obvious_column(table, free)]
        models = {table.names[column]: [column] for column in columns}
    if test is not None:
        scored = [c for family in families.values() for c in family.values()] + [
            c for (c,) in models.values()
        ]
        table = with_test_rows(table, read_table(test, options), [target, *named.values(), *scored])
        codes, names = words.outcomes(table, target)

    if families:
        labels, classes, models = class_columns.labelled(
            table, target, codes, names, families, options.positive
        )
    else:
        labels, classes = words.classified(table, target, codes, names, options.positive, several=False)
    table.notes.append(outcome_note(table.names[target], labels, classes))
    scores, kinds = {}, {}
    for model, columns in models.items():
        scores[model], kinds[model] = _read_model(table, columns, options.kind)
        _warn_if_backwards(table, model, scores[model], labels, classes)
    return ScoreFile(
        **vars(roles.read_extras(table, named, options)),
        scores=scores,
        kinds=kinds,
        columns={
            model: tuple(table.names[column] for column in columns) for model, columns in models.items()
        },
        labels=labels,
        classes=classes,
        notes=tuple(dict.fromkeys(table.notes)),
    )


def outcome_note(column: str, labels: Ints, classes: Sequence[str]) -> str:
    if len(classes) > 2:
        return f"The outcomes are in {column!r}, with {len(classes)} classes: {listed(classes)}."
    share = f"{labels.sum():,} of {len(labels):,} rows"
    return f"The outcomes are in {column!r}; {classes[1]!r} is positive ({share})."


def _read_model(table: Table, columns: list[int], given: ScoreKind | None) -> tuple[Floats, ScoreKind]:
    values = score_columns.values_of(table, columns)
    kind = given or score_columns.kind_of(table, columns, values)
    way_out = "Correct it, or for margins and logits use --kind margin."
    scores = score_columns.checked(table, columns, values, kind, way_out)
    read_as = "probabilities" if kind == "probability" else "margins"
    change = (
        "" if given else f" (they run from {values.min():.3g} to {values.max():.3g}; --kind changes that)"
    )
    table.notes.append(f"The scores are in {table.listed(columns)}, read as {read_as}{change}.")
    if (
        not given
        and kind == "margin"
        and values.min() >= 0
        and infer_kind(values / 100) == "probability"
        and values.max() > 20
    ):
        warn(
            f"{table.source}: {table.listed(columns)} lies between 0 and 100, and is read as margins. "
            "If it is a percentage, put % in the column's name."
        )
    return scores, kind


def _warn_if_backwards(table: Table, model: str, scores: Floats, y: Ints, classes: Sequence[str]) -> None:
    """Warn when the AUC is below one half by more than its standard error under chance (Mann and Whitney)."""
    import pandas as pd

    step = max(1, len(y) // 100_000)
    scores, y = scores[::step], y[::step]
    if scores.ndim == 2:
        truth = y[:, None] == np.arange(scores.shape[1])
        kept = max(1, 1_000_000 // scores.shape[1])
        scores, y = (scores - scores.mean(axis=0))[:kept].ravel(), truth[:kept].ravel().astype(np.intp)
    positives, negatives = int(y.sum()), int((1 - y).sum())
    if not positives or not negatives:
        return
    auc = (pd.Series(scores).rank().to_numpy()[y == 1].mean() - (positives + 1) / 2) / negatives
    if auc < 0.5 - np.sqrt((len(y) + 1) / (12 * positives * negatives)):
        cause = f"a higher score means that {classes[1]!r} is less likely. Check --positive and --score."
        if len(classes) > 2:
            cause = "a class is less likely where its score is higher. Check the columns' names."
        warn(f"{table.source}: {model!r} ranks backwards (AUC {auc:.2f}): {cause}")
