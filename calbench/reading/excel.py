"""Excel workbooks. Cells become text, so that a sheet is read just as the CSV saved from it would be."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl

from calbench.errors import CalbenchError, suggest
from calbench.reading.grid import SAMPLE_ROWS, Grid
from calbench.reading.numbers import decimal_mark
from calbench.reading.options import Options
from calbench.reading.table import Table, listed, plain

MOST_UNPACKED_BYTES = 2_000_000_000


def open_workbook(stream: Any, **options: bool) -> Any:
    with warnings.catch_warnings():
        # It warns of styles and extensions, which do not affect the cells.
        warnings.simplefilter("ignore", UserWarning)
        try:
            return openpyxl.load_workbook(stream, **options)
        except (KeyError, ValueError, TypeError, RuntimeError) as error:
            raise zipfile.BadZipFile(f"the workbook is damaged ({error})") from None


def read_sheet(path: Path, options: Options) -> tuple[Table, str, int | None]:
    """The table, the name of its sheet, and the row of its header."""
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise CalbenchError(
                f"{path.name} is an archive, but not an Excel workbook. Unpack it, or save as CSV."
            )
        if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED_BYTES:
            raise CalbenchError(f"{path.name} unpacks to over 2 GB, the limit for Excel. Save it as CSV.")
    with path.open("rb") as stream, closing(open_workbook(stream, read_only=True, data_only=True)) as book:
        sheet = _choose(path.name, book, options.sheet)
        rows = list(_rows(sheet))
        like = Table(path.name, [], [], np.arange(0), unit="row")
        if len(book.worksheets) > 1:
            like.notes.append(f"{path.name}: the sheet {sheet.title!r} is read.")
    while rows and not any(rows[-1]):
        rows.pop()
    width = max(map(len, rows), default=0)
    rows = [row + [""] * (width - len(row)) for row in rows]
    mark = options.decimal or decimal_mark(
        cell for row in rows[:SAMPLE_ROWS] for cell in row if isinstance(cell, _Typed)
    )
    lines = np.arange(1, len(rows) + 1)
    grid = Grid(replace(like, decimal=mark), rows[:SAMPLE_ROWS], lines.tolist())
    table, _ = grid.chunk(rows[grid.start :], lines[grid.start :])
    grid.finish()
    return table, sheet.title, grid.start if grid.has_header else None


class _Typed(str):
    """A cell that was text in the sheet. Only such cells show which decimal mark their author uses."""


def _choose(source: str, book: Any, wanted: str | None) -> Any:
    titles = [sheet.title for sheet in book.worksheets]
    if wanted is not None:
        title = next(
            (title for title in [wanted, *titles] if title in titles and plain(title) == plain(wanted)), None
        )
        if title is None:
            raise CalbenchError(f"{source} has no sheet {wanted!r}. {suggest(wanted, titles)}")
        return book[title]
    tables = [
        sheet
        for sheet in book.worksheets
        if sheet.sheet_state == "visible"
        and sum(sum(map(bool, row)) > 1 for row in islice(_rows(sheet), SAMPLE_ROWS)) > 1
    ]
    if len(tables) > 1:
        raise CalbenchError(
            f"{source} has tables on the sheets {listed([sheet.title for sheet in tables])}. "
            "Choose one with --sheet (sheet= for a dataset)."
        )
    return tables[0] if tables else book.worksheets[0]


def _rows(sheet: Any) -> Iterator[list[str]]:
    # Some programs record the wrong size, and reading would stop there.
    sheet.reset_dimensions()
    for cells in sheet.iter_rows():
        row = [_text(cell) for cell in cells]
        while row and not row[-1]:
            row.pop()
        yield row


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str):
        return _Typed(value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    is_percent = "%" in re.sub(r'".*?"|\\.', "", cell.number_format)
    text = f"{Decimal(repr(value)).scaleb(2):f}" if is_percent else repr(value)
    # A fourth decimal keeps 1.234 from ever being taken for thousands.
    return text + "0" * bool(re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text)) + "%" * is_percent
