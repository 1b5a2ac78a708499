"""A file of scores with their outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from calbench.contracts import Floats, Ints, ScoreKind
from calbench.errors import CalbenchError, warn
from calbench.inputs import infer_kind
from calbench.reading import roles, score_columns, words
from calbench.reading.formats import read_table
from calbench.reading.options import Options
from calbench.reading.score_columns import Models
from calbench.reading.table import Table, listed, plain, with_test_rows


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
    families = _families(table, chosen, free, names, options)
    models: Models = {}
    if not families:
        columns = chosen or [score_columns.obvious_column(table, score_columns.candidates(table, free))]
        models = {table.names[column]: [column] for column in columns}
    if test is not None:
        scored = [c for family in families.values() for c in family.values()] + [
            c for (c,) in models.values()
        ]
        table = with_test_rows(table, read_table(test, options), [target, *named.values(), *scored])
        codes, names = words.outcomes(table, target)

    if families:
        labels, classes, models = _by_class(table, target, codes, names, families, options.positive)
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


def _families(
    table: Table, chosen: list[int], free: list[int], names: list[str], options: Options
) -> dict[str, dict[str, int]]:
    """The models that have one column for each class, if that is how the file is laid out."""
    if len(chosen) == 1 or len(names) < 2 or (len(names) > 2 and options.positive is not None and chosen):
        return {}
    numeric = score_columns.candidates(table, chosen or free)
    families = {}
    for pattern, family in score_columns.class_columns(table, chosen or list(numeric), names).items():
        present = {name: column for name, column in family.items() if name in names}
        options_in_turn = [family] if chosen else [present, family]
        whole = [part for part in options_in_turn if _sums_to_one([numeric.get(c) for c in part.values()])]
        is_margins = score_columns.MARGIN_NAME.search(plain(pattern))
        if whole:
            families[pattern] = whole[0]
        # With the labels 0 and 1, model_0 and model_1 may well be two models.
        elif len(names) > 2 or is_margins or not all(name.lstrip("-").isdigit() for name in names):
            families[pattern] = family if chosen or pattern != "scores" else present
    used = {column for family in families.values() for column in family.values()}
    if chosen and used != set(chosen):
        if len(names) > 2:
            raise CalbenchError(score_columns.no_family(table, names))
        return {}
    if not chosen and len(families) > 1:
        raise CalbenchError(
            f"{table.source}: which columns hold the scores, {listed(list(families))}? Use --score."
        )
    if not families and len(names) > 2 and options.positive is None and len(numeric) >= len(names):
        raise CalbenchError(score_columns.no_family(table, names))
    return families


def _sums_to_one(columns: list[Floats | None]) -> bool:
    if any(values is None for values in columns):
        return False
    totals = np.nansum(np.array(columns, dtype=np.float64), axis=0)
    return bool(np.mean(np.abs(totals - 1) < 0.02) > 0.9 or np.mean(np.abs(totals - 100) < 2) > 0.9)


def _by_class(
    table: Table,
    target: int,
    codes: Ints,
    names: list[str],
    families: dict[str, dict[str, int]],
    positive: object,
) -> tuple[Ints, tuple[str, ...], Models]:
    classes = tuple(next(iter(families.values())))
    if any(set(family) != set(classes) for family in families.values()):
        raise CalbenchError(
            f"{table.source}: every model needs columns for the same classes. Change --score."
        )
    stray = np.array([name not in classes for name in names])[codes]
    table.refuse_any(target, stray, "has no column of scores. Correct it, or add the column.")
    if len(classes) > 2 and positive is not None:
        raise CalbenchError(
            f"{table.source} has scores for {len(classes)} classes. Leave out --positive, or name that "
            "class's column with --score."
        )
    if len(classes) == 2:
        labels, classes = words.classified(table, target, codes, names, positive, several=False)
    else:
        labels = np.array([classes.index(name) for name in names], dtype=np.intp)[codes]
    return labels, classes, {model: [family[name] for name in classes] for model, family in families.items()}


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
        and values.max() > 1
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
