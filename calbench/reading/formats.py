"""Tells a file's format from its content, and reads it into a table."""

import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa

from calbench.errors import CalbenchError, cause_of
from calbench.reading import typed
from calbench.reading.delimited import Delimited
from calbench.reading.dialect import BOM, find_encoding, open_text
from calbench.reading.options import Options
from calbench.reading.table import Table, check_size, stacked

Format = Literal["delimited", "parquet", "excel", "arff", "libsvm"]
MOST_BYTES = 8_000_000_000
FORMATS = "Give CSV, TSV, Parquet, Excel (.xlsx), ARFF or LIBSVM's format."
_DAMAGE = (
    OSError,
    EOFError,
    UnicodeError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    pa.ArrowException,
    SyntaxError,
)


def read_table(source: Any, options: Options) -> Table:
    """All of a file or a DataFrame."""
    if not isinstance(source, str | os.PathLike):
        if not len(source):
            raise CalbenchError("The table has no rows.")
        return typed.from_frame(source, options.decimal)
    path = existing(source)
    if path.stat().st_size > MOST_BYTES:
        raise CalbenchError(
            f"{path.name} is over 8 GB, the limit. Use a sample of its rows, or fewer columns."
        )
    tables, rows = [], 0
    with reading(path):
        for table in chunks(path, *format_of(path), options):
            tables.append(table)
            check_size(path.name, rows := rows + len(table), len(table.names))
    if not rows:
        raise CalbenchError(f"{path.name} has no rows of data.")
    return stacked(tables)


def existing(source: str | os.PathLike[str]) -> Path:
    path = Path(source).expanduser()
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "is a stream" if path.exists() else "does not exist"
        raise CalbenchError(f"{path} {problem}. Give the path of a file.")
    return path


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns the many ways in which a damaged file fails into one message."""
    try:
        yield
    except _DAMAGE as error:
        raise CalbenchError(
            f"Cannot read {path.name}: {cause_of(error)[:200]}. Is it whole and readable?"
        ) from None


def format_of(path: Path) -> tuple[Format, str]:
    """The format, and the encoding if it is text."""
    with path.open("rb") as stream:
        start = stream.read(4)
    if start in (b"PAR1", b"PK\x03\x04"):
        return "parquet" if start == b"PAR1" else "excel", ""
    if start == b"\xd0\xcf\x11\xe0":
        raise CalbenchError(f"{path.name} is an old or encrypted Excel file. Save it as .xlsx or CSV.")
    if (encoding := find_encoding(path)) is None:
        raise CalbenchError(f"{path.name} is not a table in any known format. {FORMATS}")
    with open_text(path, encoding) as text:
        head = text.read(1 << 18).lstrip(BOM)
    if re.match(r'\s*(\[\s*[{\[]|\{\s*"|<[?!]|<html|%PDF)', head):
        raise CalbenchError(f"{path.name} is JSON, markup or a document, not a table. {FORMATS}")
    if re.search(r"(?i)(^|[\r\n])[ \t]*@relation\s", head):
        return "arff", encoding
    lines = [kept for line in head.splitlines()[:100] if (kept := line.partition("#")[0].strip())]
    sparse = [line for line in lines[:-1] or lines if typed.LIBSVM_LINE.fullmatch(line.rstrip(":"))]
    is_libsvm = (
        2 * len(sparse) >= len(lines) - 1 and lines[:1] == sparse[:1] and any(":" in s for s in sparse)
    )
    return "libsvm" if is_libsvm else "delimited", encoding


def chunks(path: Path, format: Format, encoding: str, options: Options) -> Iterator[Table]:
    """The file piece by piece."""
    if format == "delimited":
        yield from (table for table, _, _ in Delimited(path, encoding, options.decimal).chunks())
    elif format == "parquet":
        yield from (table for table, _ in typed.parquet_batches(path, options.decimal, whole=True))
    elif format == "excel":
        from calbench.reading.excel import read_sheet

        yield read_sheet(path, options)[0]
    else:
        with open_text(path, encoding) as text:
            yield from (
                typed.arff_chunks(path.name, text)
                if format == "arff"
                else [typed.from_libsvm(path.name, text)]
            )
