"""Writes a file back with columns computed from its scores, a chunk at a time."""

import csv
import io
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from calbench.contracts import Floats, ScoreKind
from calbench.errors import CalbenchError, warn
from calbench.files import replacing
from calbench.inputs import infer_kind
from calbench.reading import class_columns, dialect, formats, score_columns, typed
from calbench.reading.delimited import Delimited
from calbench.reading.options import Options
from calbench.reading.roles import TARGET_NAME
from calbench.reading.table import Table, as_text, plain

Compute = Callable[[Floats], Mapping[str, Floats]]
BINARY_FORMATS = {".parquet": "parquet", ".pq": "parquet", ".xlsx": "excel"}


@dataclass(frozen=True)
class Added:
    rows: int
    notes: tuple[str, ...]


def add_columns(
    path: str | os.PathLike[str],
    out: str | os.PathLike[str] | None,
    compute: Compute,
    *,
    kind: ScoreKind,
    classes: Sequence[str],
    saved: Sequence[str] = (),
    options: Options = Options(),  # noqa: B008
) -> Added:
    """Copy `path` to `out` (None is standard output) with the columns that `compute` makes of its scores.

    The scores are in `options.score`, or else in the `saved` columns that the model was fitted on, or else in
    the obvious ones. Nothing is written unless every row can be.
    """
    source = formats.existing(path)
    target = None if out is None else Path(out).expanduser()
    if target is not None and target.exists() and (target.samefile(source) or not target.is_file()):
        raise CalbenchError(f"{target} is the input, or is not a file. Choose another name with --out.")
    with formats.reading(source):
        format, encoding = formats.format_of(source)
    suffix = target.suffix.lower() if target else ""
    if BINARY_FORMATS.get(suffix, format) != format or suffix in (".arff", ".xls"):
        raise CalbenchError(f"{source.name} cannot be written as {suffix}. End --out with .csv.")

    adder = _Adder(compute, kind, classes, saved, options.score)
    with _destination(target) as draft:
        if format == "delimited":
            _write(draft, suffix, source, _delimited(source, encoding, options, adder))
        elif suffix not in BINARY_FORMATS:
            _write(draft, suffix, source, _as_csv(source, format, encoding, options, adder))
        elif format == "parquet":
            _parquet(source, draft, options, adder)
        else:
            _excel(source, draft, options, adder)
        if not adder.rows:
            raise CalbenchError(f"{source.name} has no rows of data.")
    return Added(adder.rows, tuple(dict.fromkeys(adder.notes)))


class _Adder:
    """Settles the score columns and the new names on the first chunk, and computes the columns of each."""

    def __init__(
        self,
        compute: Compute,
        kind: ScoreKind,
        classes: Sequence[str],
        saved: Sequence[str],
        chosen: Sequence[str],
    ) -> None:
        self._compute, self._kind, self._classes, self._saved, self._chosen = (
            compute,
            kind,
            classes,
            saved,
            chosen,
        )
        self._columns: list[int] = []
        self.rows = 0
        self.notes: list[str] = []

    def __call__(self, table: Table) -> dict[str, Floats]:
        if not self._columns:
            self._columns, self.notes = self._find(table), table.notes
            self.notes.append(f"The scores are in {table.listed(self._columns)}.")
        values = score_columns.values_of(table, self._columns)
        if (
            self._kind == "margin"
            and not self.rows
            and len(table) >= 10
            and infer_kind(values) == "probability"
        ):
            warn("The model was fitted on margins, but these look like probabilities. Check their scale.")
        way_out = "The model was fitted on probabilities: correct it, or change --score."
        added = self._compute(score_columns.checked(table, self._columns, values, self._kind, way_out))
        prefix = ""
        while any(table.matching(prefix + name) for name in added):
            prefix += "calibrated_"
        if prefix and not self.rows:
            self.notes.append(f"The file has such columns already, so the new names start with {prefix!r}.")
        self.rows += len(table)
        return {prefix + name: np.asarray(column, dtype=np.float64) for name, column in added.items()}

    def _find(self, table: Table) -> list[int]:
        chosen = [table.find(name, "--score") for name in self._chosen]
        if self._saved and all(table.matching(name) for name in self._saved):
            saved = [table.find(name, "--score") for name in self._saved]
            if not chosen or set(chosen) == set(saved):
                self._warn_of_more_classes(table, saved)
                return saved
        if len(chosen) == 1 and len(self._classes) == 2:
            return chosen
        free = [index for index, name in enumerate(table.names) if not TARGET_NAME.fullmatch(plain(name))]
        if not chosen and len(self._classes) == 2 and len(self._saved) < 2:
            column = score_columns.obvious_column(table, free)
            if self._saved:
                missing = f"{table.source} has no column {self._saved[0]!r}, which the model was fitted on"
                if len(table.names) > 1 and not score_columns.SCORE_NAME.search(plain(table.names[column])):
                    raise CalbenchError(f"{missing}. Name the column of scores with --score.")
                warn(f"{missing}, so {table.names[column]!r} is used. --score changes that.")
            return [column]
        numeric = chosen or list(score_columns.candidates(table, free))
        families = list(class_columns.matching(table, numeric, self._classes).values())
        if len(families) != 1:
            raise CalbenchError(class_columns.no_family(table, self._classes))
        columns = [families[0][name] for name in self._classes]
        self._warn_of_more_classes(table, columns)
        return columns

    def _warn_of_more_classes(self, table: Table, used: list[int]) -> None:
        for pattern, family in class_columns.matching(table, range(len(table.names)), self._classes).items():
            if pattern != class_columns.BARE and set(used) < set(family.values()) and len(used) > 2:
                unused = table.listed([column for column in family.values() if column not in used])
                warn(f"The model knows no class for {unused}, which is left out of the scores.")


@contextmanager
def _destination(target: Path | None) -> Iterator[Path]:
    if target is not None:
        try:
            with replacing(target) as draft:
                yield draft
        except OSError as error:
            raise CalbenchError(f"Cannot write {target}: {error.strerror or error}. Change --out.") from None
        return
    with TemporaryDirectory() as folder:
        yield (draft := Path(folder, "output"))
        sys.stdout.flush()
        with draft.open("rb") as finished:
            shutil.copyfileobj(finished, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def _read(source: Path, pieces: Iterator[Any]) -> Iterator[Any]:
    """Keeps failures to read apart from failures to write."""
    with formats.reading(source):
        yield from pieces


def _write(draft: Path, suffix: str, source: Path, blocks: Iterator[bytes]) -> None:
    with dialect.create(draft, suffix) as output:
        output.writelines(_read(source, blocks))


def _delimited(source: Path, encoding: str, options: Options, adder: _Adder) -> Iterator[bytes]:
    """Every line's own text, with the new cells before its line ending."""
    file = Delimited(source, encoding, options.decimal)
    separator, width = file.separator, len(file.grid.header)
    waiting = list(file.top.texts)
    for table, records, kept in file.chunks():
        texts = list(records.texts)
        if len(table):
            is_first = not adder.rows
            added = adder(table)
            if is_first and file.grid.has_header:
                header = file.grid.start - 1
                waiting[header] = _extended(waiting[header], _csv_line(list(added), separator), separator, 0)
            cells = _joined(added, separator, table.decimal == "comma")
            for row, new in zip(np.flatnonzero(kept).tolist(), cells, strict=True):
                texts[row] = _extended(texts[row], new, separator, width - len(records.rows[row]))
        waiting += texts
        if adder.rows:
            yield (file.bom + "".join(waiting)).encode(encoding)
            waiting, file.bom = [], ""


def _extended(text: str, cells: str, separator: str, lacking: int) -> str:
    """A row with too few cells is filled up, and one with empty cells past the last column loses them."""
    body = text.rstrip("\r\n")
    ending = text[len(body) :]
    if lacking < 0:
        body = body.rstrip(" ") if separator == " " else body.rsplit(separator, -lacking)[0]
    return f"{body}{separator * (1 + max(lacking, 0))}{cells}{ending}"


def _joined(added: dict[str, Floats], separator: str, decimal_comma: bool) -> list[str]:
    columns = [pa.array(values).cast(pa.string()) for values in added.values()]
    if decimal_comma:
        comma = r'"\1,\2"' if separator == "," else r"\1,\2"
        columns = [pc.replace_substring_regex(cells, r"^(.*)\.(.*)$", comma) for cells in columns]
    return list(pc.binary_join_element_wise(*columns, separator).to_pylist())


def _csv_line(cells: list[str], separator: str) -> str:
    line = io.StringIO()
    csv.writer(line, delimiter=separator, lineterminator="").writerow(cells)
    return line.getvalue()


def _as_csv(
    source: Path, format: formats.Format, encoding: str, options: Options, adder: _Adder
) -> Iterator[bytes]:
    if format == "parquet":
        pieces = (
            (table, batch.columns)
            for table, batch in typed.parquet_batches(source, options.decimal, whole=False)
        )
    else:
        pieces = ((table, table.columns) for table in formats.chunks(source, format, encoding, options))
    for table, cells in pieces:
        if not len(table):
            continue
        is_first = not adder.rows
        added, block = adder(table), io.StringIO()
        writer = csv.writer(block, lineterminator="\n")
        writer.writerows([[*table.names, *added]] * is_first)
        columns = [as_text(column).to_pylist() for column in [*cells, *map(pa.array, added.values())]]
        writer.writerows(zip(*columns, strict=True))
        yield block.getvalue().encode()


def _parquet(source: Path, draft: Path, options: Options, adder: _Adder) -> None:
    from pyarrow import parquet

    with ExitStack() as stack:
        writer = None
        for table, batch in _read(source, typed.parquet_batches(source, options.decimal, whole=False)):
            for name, values in adder(table).items():
                batch = batch.append_column(name, pa.array(values))
            writer = writer or stack.enter_context(parquet.ParquetWriter(draft, batch.schema))
            writer.write_batch(batch)


def _excel(source: Path, draft: Path, options: Options, adder: _Adder) -> None:
    from calbench.reading.excel import open_workbook, read_sheet

    with formats.reading(source), source.open("rb") as stream:
        table, title, header_row = read_sheet(source, options)
        book = open_workbook(stream, rich_text=True)
    if len(table):
        for column, (name, values) in enumerate(adder(table).items(), len(table.names) + 1):
            if header_row:
                book[title].cell(header_row, column, name)
            for row, value in zip(table.lines.tolist(), values.tolist(), strict=True):
                book[title].cell(row, column, value)
        book.save(draft)
