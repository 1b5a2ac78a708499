import h5py
import numpy as np
import pytest
from calbench_calarena import calarena

import calbench


def write(file, name, classes=2, seed=0, model_seed=0, flat=False):
    labels, scores = np.random.default_rng(seed), np.random.default_rng(model_seed)
    for part, rows in (("cal", 80), ("test", 50)):
        p = scores.dirichlet(np.ones(classes), rows).astype(np.float32)
        file[f"{name}/probas_{part}"] = p[:, 1] if flat else p
        file[f"{name}/labels_{part}"] = labels.integers(classes, size=rows)


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("CALBENCH_CACHE_DIR", str(tmp_path / "cache"))
    with h5py.File(tmp_path / "my scores, 1.h5", "w") as file:
        write(file, "loans/forest")
        write(file, "loans/net", model_seed=1, flat=True)
        write(file, "plants/forest", classes=3)
        write(file, "uneven/forest")
        write(file, "uneven/net", seed=1)
    return str(tmp_path / "my scores, 1.h5")


def test_a_run_scores_every_model_on_its_own_test_rows(path):
    run = calbench.run(datasets=[f'calarena:path="{path}"'], calibrators=["none"], metrics=["mse"], repeats=1)
    table = run.table.query("part == 'test'")
    assert set(table.dataset) == {"loans", "plants", "uneven/forest", "uneven/net"}
    assert len(table) == 5
    with h5py.File(path) as file:
        for row in table.itertuples():
            group = file[row.dataset.partition("/")[0]][row.classifier]
            p, y = group["probas_test"][()], group["labels_test"][()]
            p = np.column_stack([1 - p, p]) if p.ndim == 1 else p
            assert row.value == pytest.approx(((p - np.eye(p.shape[1])[y]) ** 2).sum(axis=1).mean(), abs=1e-6)


def test_one_model(path):
    assert list(calarena(path=path, dataset="loans", model="net").scores) == ["net"]
    assert len(calarena(path=path, model="net")) == 2


def test_refusals(path, tmp_path):
    with h5py.File(path, "a") as file:
        del file["plants/forest/labels_test"]
    for options, message in [
        ({"path": str(tmp_path / "absent.h5")}, "Cannot read"),
        ({"dataset": "loan"}, "It has: loans"),
        ({"dataset": "loans", "model": "svm"}, "It has: forest, net"),
        ({"model": "svm"}, "no group"),
        ({"dataset": "plants"}, "lacks labels_test"),
    ]:
        with pytest.raises(calbench.CalbenchError, match=message):
            calarena(**{"path": path} | options)
