"""Scores laid out as one column for each class, matched to the labels by name."""

import re
from collections.abc import Sequence

import numpy as np

from calbench.contracts import Floats, Ints
from calbench.errors import CalbenchError, warn
from calbench.reading import words
from calbench.reading.score_columns import MARGIN_NAME, SCORE_NAME, Models, candidates
from calbench.reading.table import Table, listed, plain, tidy

Families = dict[str, dict[str, int]]
"""For each pattern of names, such as p_*, the column of each class."""

BARE = "scores"


def matching(table: Table, columns: Sequence[int], classes: Sequence[str]) -> Families:
    """Families of columns such as p_cat, p_dog, p_fox that cover the classes: by pattern, each one's column.

    A family also takes in columns of its pattern for classes that no row has.
    """
    names = {column: _loose(table.names[column]) for column in columns}
    wanted = {_loose(name): name for name in classes}
    if len(wanted) < len(classes):
        names, wanted = {c: table.names[c] for c in columns}, {name: name for name in classes}
    first, families = next(iter(wanted)), {}
    for name in names.values():
        for found in re.finditer(f"(?=({re.escape(first)}))", name):
            before, after = name[: found.start(1)], name[found.end(1) :]
            members = {
                other[len(before) : len(other) - len(after)]: index
                for index, other in names.items()
                if other.startswith(before) and other.endswith(after) and len(other) > len(before + after)
            }
            if wanted.keys() <= members.keys():
                pattern = f"{before}*{after}".replace(" ", "_") if before or after else BARE
                families[pattern] = {wanted.get(key, key): index for key, index in members.items()}
    return families


def _loose(name: str) -> str:
    return re.sub(r"(?<=\d)\.0\b", "", re.sub(r"(?<=\w)[\s_-]+(?=\w)", " ", tidy(name).casefold()))


def choose(table: Table, chosen: list[int], free: list[int], labels: list[str], positive: object) -> Families:
    """The families among the `chosen` columns, or else the obvious one. Empty if the layout is another."""
    several = len(labels) > 2
    if len(chosen) == 1 or len(labels) < 2 or (several and positive is not None and chosen):
        return {}
    numeric = candidates(table, chosen or free)
    likely, possible, every = {}, {}, matching(table, chosen or list(numeric), labels)
    for pattern, family in every.items():
        present = {name: column for name, column in family.items() if name in labels}
        small = {name: c for name, c in family.items() if c in numeric and np.nanmax(numeric[c]) <= 1}
        parts = [family] if chosen else [present, family, present | small]
        # With the labels 0 and 1, score_0 and score_1 may well be two models.
        may_be_models = not several and all(name.lstrip("-").isdigit() for name in labels)
        naming = MARGIN_NAME if may_be_models else SCORE_NAME
        if whole := [part for part in parts if _sum_to_one(numeric, list(part.values()))]:
            likely[pattern] = whole[0]
        elif pattern != BARE and naming.search(plain(pattern)):
            likely[pattern] = family
        elif several or (not may_be_models and (chosen or pattern == BARE)):
            possible[pattern] = present if pattern == BARE and not chosen else family
    families = likely | possible if chosen else likely or possible

    used = {column for family in families.values() for column in family.values()}
    if not families or (chosen and used != set(chosen)):
        named = sum(bool(SCORE_NAME.search(plain(table.names[column]))) for column in numeric)
        meant_as_classes = chosen or named > 2 or (not named and len(numeric) >= len(labels))
        if several and positive is None and meant_as_classes:
            raise CalbenchError(no_family(table, labels))
        return {}
    if not chosen and len(families) > 1:
        raise CalbenchError(
            f"{table.source}: which columns hold the scores, {listed(list(families))}? Use --score."
        )
    for pattern, family in families.items():
        for name, column in every[pattern].items():
            if name not in labels and several and not chosen and (name in family or pattern not in likely):
                use = f"is taken for the scores of a class {name!r}" if name in family else "is not used"
                warn(
                    f"{table.source}: no row has the outcome {name!r}, "
                    f"and {table.names[column]!r} {use}. --score changes that."
                )
    return families


def _sum_to_one(numeric: dict[int, Floats], columns: list[int]) -> bool:
    if not numeric.keys() >= set(columns):
        return False
    totals = np.nan_to_num([numeric[column] for column in columns], posinf=0, neginf=0).sum(axis=0)
    return any(np.mean(np.abs(totals / whole - 1) < 0.02) > 0.9 for whole in (1, 100))


def labelled(
    table: Table,
    target: int,
    codes: Ints,
    names: list[str],
    families: Families,
    positive: object,
) -> tuple[Ints, tuple[str, ...], Models]:
    """Class numbers, class names, and each model's columns in the order of the classes."""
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


def no_family(table: Table, classes: Sequence[str]) -> str:
    return (
        f"{table.source}: the columns of scores must be named after the classes {listed(classes)}, "
        f"all in one way, such as {'p_' + classes[0]!r}. Rename them, or choose others with --score."
    )
