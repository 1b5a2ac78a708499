"""How a text file is stored: its compression, its encoding and its separator."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from calbench.reading.grid import find_top, is_comment
from calbench.reading.numbers import looks_numeric
from calbench.reading.table import PADDING

BOM = "\ufeff"
SEPARATORS = "\t;|,"
_COMPRESSIONS: tuple[tuple[bytes, str, Any], ...] = (
    (b"\x1f\x8b", ".gz", gzip.open),
    (b"BZh91AY", ".bz2", bz2.open),
    (b"\xfd7zXZ", ".xz", lzma.open),
)


def open_bytes(path: Path) -> Any:
    """The content, decompressed if it needs to be, whatever the file is called."""
    with path.open("rb") as stream:
        start = stream.read(8)
    return next((opener for magic, _, opener in _COMPRESSIONS if start.startswith(magic)), open)(path, "rb")


def open_text(path: Path, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(open_bytes(path), encoding, newline="")


def create(path: Path, suffix: str) -> Any:
    """A file to write bytes to, compressed as `suffix` says."""
    if suffix == ".gz":
        return gzip.open(path, "wb", compresslevel=4)
    return next((opener for _, ending, opener in _COMPRESSIONS if ending == suffix), open)(path, "wb")


def find_encoding(path: Path) -> str | None:
    """An encoding that decodes the whole file, and gives back the same bytes. None if it is not text."""
    with open_bytes(path) as stream:
        start = stream.read(4096)
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        if start.startswith(BOM.encode(encoding)):
            return encoding
    # Some exports pad their text with a few NULs.
    if start.count(0) > len(start) / 4 or len(re.findall(b"[\x01-\x08\x0e-\x19]", start)) > len(start) / 50:
        even, odd = start[::2].count(0), start[1::2].count(0)
        if max(even, odd) < len(start) / 8 or min(even, odd) > len(start) / 20:
            return None
        return "utf-16-be" if even > odd else "utf-16-le"
    return next(encoding for encoding in ("utf-8", "cp1252", "latin-1") if _decodes(path, encoding))


def _decodes(path: Path, encoding: str) -> bool:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        with open_bytes(path) as stream:
            while block := stream.read(1 << 20):
                decoder.decode(block)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True


def split(lines: Any, separator: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def find_separator(lines: Sequence[str]) -> str:
    """The separator that makes the most sense of a file's first lines."""
    if declared := re.fullmatch(r'"?sep=(.)"?', lines[0].strip(PADDING.replace("\t", "")), re.IGNORECASE):
        return declared[1]
    filled = [line.strip(PADDING) for line in lines if line.strip(PADDING)]
    if filled and not re.search("[\t;|,]", filled[0]) and all(map(_is_one_number, filled[1:])):
        # There is one column, so any comma is a decimal one.
        return ";" if any("," in line for line in filled) else ","
    for candidates in (SEPARATORS, " "):
        merits = {separator: merit for separator in candidates if (merit := _merit(lines, separator))}
        if merits:
            return max(merits, key=merits.__getitem__)
    return ","


def _is_one_number(line: str) -> bool:
    return (
        looks_numeric(line) and line.count(",") + line.count(".") <= 1 and not re.search(r"\d\s+\S*\d", line)
    )


def _merit(lines: Sequence[str], separator: str) -> tuple[bool, float, float] | None:
    """Whether it gives a header, how many more numbers than unsplit cells, and how even the rows are."""
    try:
        rows = [row for row in split(lines, separator) if "".join(row).strip(PADDING) and not is_comment(row)]
    except csv.Error:
        return None
    if not rows:
        return None
    late = Counter(len(row) for row in rows[len(rows) // 3 :])
    width = max(late, key=lambda size: (late[size], size))
    if width < 2:
        return None
    even = [row for row in rows if len(row) == width]
    sample = [cell.strip(PADDING) for row in even[-10:] for cell in row]
    clean = sum(1 if looks_numeric(cell) else -any(mark in cell for mark in SEPARATORS) for cell in sample)
    top, has_header = find_top(rows[:50])
    named = has_header and len(rows[top]) >= width - 1 and not any(re.search("[\t;|]", c) for c in rows[top])
    return named, clean / len(even[-10:]), len(even) / len(rows)
