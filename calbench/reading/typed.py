"""Sources whose columns have types of their own: DataFrames, Parquet, ARFF and LIBSVM's format."""

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from calbench.errors import CalbenchError
from calbench.reading.options import DecimalMark
from calbench.reading.table import CELLS_PER_CHUNK, Table, check_size, tidy, trimmed

LIBSVM_LINE = re.compile(r"[+-]?[\d.]+(\s+qid:\d+)?(\s+\d+:[\d.eE+-]+)*")
_ARFF_DATE = re.compile(r"""(?i)^(\s*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)date\b.*""")


def _normal(cells: pa.Array) -> pa.Array:
    return trimmed(cells) if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type) else cells


def from_frame(frame: Any, decimal: DecimalMark | None) -> Table:
    columns = []
    for _, column in frame.items():
        try:
            cells = pa.array(column, from_pandas=True)
        except (pa.ArrowException, TypeError, OverflowError):
            cells = pa.array(column.astype(object).map(str, na_action="ignore"), from_pandas=True)
        columns.append(_normal(cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells))
    names = [tidy(str(name)) for name in frame.columns]
    return Table("The table", names, columns, np.arange(len(frame)), "position", decimal)


def parquet_batches(
    path: Path, decimal: DecimalMark | None, *, whole: bool
) -> Iterator[tuple[Table, pa.RecordBatch]]:
    """Each chunk, and the batch that it came from."""
    from pyarrow import parquet

    with parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
        schema, done = file.schema_arrow, 0
        check_size(path.name, file.metadata.num_rows if whole else 1, len(schema))
        names = [tidy(name) for name in schema.names]
        for batch in file.iter_batches(max(1000, CELLS_PER_CHUNK // max(1, len(names))), use_threads=False):
            rows = np.arange(done + 1, (done := done + len(batch)) + 1)
            yield (
                Table(path.name, names, [_normal(cells) for cells in batch.columns], rows, "row", decimal),
                batch,
            )


def arff_chunks(source: str, lines: Iterable[str]) -> Iterator[Table]:
    import arff

    line = 0

    def counted() -> Iterator[str]:
        nonlocal line
        for line, text in enumerate(lines, 1):  # noqa: B007
            yield _ARFF_DATE.sub(r"\1string", text.lstrip("\ufeff").replace("\t", " "))

    try:
        file = arff.load(counted(), encode_nominal=True, return_type=arff.DENSE_GEN)
        names, kinds = (
            [tidy(name) for name, _ in file["attributes"]],
            [kind for _, kind in file["attributes"]],
        )
        numbered = ((line, *row) for row in file["data"])
        while rows := list(islice(numbered, max(1000, CELLS_PER_CHUNK // len(names)))):
            numbers, *values = zip(*rows, strict=True)
            columns = [_arff_column(cells, kind) for cells, kind in zip(values, kinds, strict=True)]
            yield Table(source, names, columns, np.array(numbers), target_last=True)
    except (arff.ArffException, ValueError) as error:
        if isinstance(error, arff.ArffException):
            error.line = line
        raise CalbenchError(f"{source}, line {line}, is not valid ARFF: {_worded(error)}") from None


def _worded(error: Exception) -> str:
    try:
        return str(error)[:200]
    except (TypeError, ValueError):
        # The library formats its message with the offending text, and trips over a percent sign.
        return type(error).__name__


def _arff_column(cells: Sequence[Any], kind: str | list[str]) -> pa.Array:
    if isinstance(kind, list):
        return pa.DictionaryArray.from_arrays(pa.array(cells, pa.int32()), pa.array(kind, pa.string()))
    return trimmed(pa.array(cells, pa.string())) if kind == "STRING" else pa.array(cells, pa.float64())


def from_libsvm(source: str, lines: Iterable[str]) -> Table:
    """Lines of `label index:value ...`. Features are named by their index, and absent ones are zero."""
    labels: list[str] = []
    numbers: list[int] = []
    rows, indices, values = array("q"), array("q"), array("d")
    for number, line in enumerate(lines, 1):
        if not (line := line.partition("#")[0].strip(" \t\r\n\ufeff")):
            continue
        label, *entries = line.split()
        try:
            float(label)
            pairs = [entry.split(":") for entry in entries if not entry.startswith("qid:")]
            row = {int(index): float(value) for index, value in pairs}
            if len(row) < len(pairs) or min(row, default=0) < 0:
                raise ValueError
        except ValueError:
            raise CalbenchError(
                f"{source}, line {number}: LIBSVM's format is a label, then index:value with each index once."
            ) from None
        check_size(source, len(labels) + 1, max(row, default=0))
        rows.extend([len(labels)] * len(row))
        indices.extend(row)
        values.extend(row.values())
        labels.append(label)
        numbers.append(number)
    first, last = min(1, min(indices, default=1)), max(indices, default=0)
    check_size(source, len(labels), last)
    dense = np.zeros((last + 1, len(labels)))
    dense[np.asarray(indices), np.asarray(rows)] = values
    names = [*map(str, range(first, last + 1)), "label"]
    columns = [*map(pa.array, dense[first:]), pa.array(labels, pa.large_string())]
    return Table(source, names, columns, np.array(numbers), target_last=True, zero_filled=True)
