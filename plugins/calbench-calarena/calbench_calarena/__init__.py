"""CalArena's HDF5 files as datasets of ready scores."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import calbench

ARRAYS = ("probas_cal", "labels_cal", "probas_test", "labels_test")


def calarena(
    *, path: str, dataset: str | None = None, model: str | None = None
) -> calbench.Dataset | list[str]:
    """Ready scores from a CalArena file: every dataset and model in it, or the named ones."""
    import h5py  # type: ignore[import-not-found, import-untyped, unused-ignore]

    try:
        with h5py.File(Path(path).expanduser(), "r") as file:
            if dataset is not None:
                return _read(file, path, dataset, model)
            names = [name for name, group in file.items() if _models(group, model)]
    except OSError as error:
        raise calbench.CalbenchError(f"Cannot read {path} as HDF5: {str(error)[:150]}") from None
    if not names:
        layout = f"DATASET/{model or 'MODEL'}/"
        raise calbench.CalbenchError(
            f"{path} has no group {layout}. Give a CalArena file, and a model in it."
        )
    return [_choice(path=path, dataset=name, model=model, label=name) for name in names]


def _models(group: Any, wanted: str | None) -> list[str]:
    members = group.items() if hasattr(group, "items") else []
    return [name for name, member in members if hasattr(member, "items") and wanted in (None, name)]


def _read(file: Any, path: str, dataset: str, model: str | None) -> calbench.Dataset | list[str]:
    if dataset not in file:
        raise calbench.CalbenchError(
            f"{path} has no dataset {dataset!r}. It has: {', '.join(list(file)[:40])}."
        )
    models = _models(file[dataset], model)
    if not models:
        known = ", ".join(_models(file[dataset], None)[:40]) or "none"
        raise calbench.CalbenchError(f"{path} has no such model for {dataset}. It has: {known}.")
    scores, outcomes = {}, []
    for name in models:
        group, where = file[dataset][name], f"{path}, {dataset}/{name}"
        if missing := [array for array in ARRAYS if array not in group]:
            raise calbench.CalbenchError(f"{where} lacks {', '.join(missing)}. Give a CalArena file.")
        p_cal, y_cal, p_test, y_test = (group[array][()] for array in ARRAYS)
        if (len(p_cal), len(p_test), p_cal.shape[1:]) != (len(y_cal), len(y_test), p_test.shape[1:]):
            raise calbench.CalbenchError(f"{where}: the shapes of its scores and labels do not match.")
        scores[name] = np.concatenate([p_cal, p_test])
        outcomes.append((y_cal, y_test))
    if not all(
        np.array_equal(own, first) for pair in outcomes for own, first in zip(pair, outcomes[0], strict=True)
    ):
        # Models that were scored on different rows cannot share one dataset.
        return [_choice(path=path, dataset=dataset, model=name, label=f"{dataset}/{name}") for name in models]
    labels = np.concatenate(outcomes[0])
    return calbench.Dataset(
        labels=labels,
        scores=scores,
        kind="probability",
        test=np.arange(len(labels)) >= len(outcomes[0][0]),
        notes=[f"Ready scores from {Path(path).name}, with its own calibration and test rows."],
    )


def _choice(**parameters: str | None) -> str:
    quoted = {key: value.replace('"', '""') for key, value in parameters.items() if value is not None}
    return "calarena:" + ",".join(f'{key}="{value}"' for key, value in quoted.items())


@calbench.hookimpl
def calbench_datasets() -> dict[str, Callable[..., Any]]:
    return {"calarena": calarena}
