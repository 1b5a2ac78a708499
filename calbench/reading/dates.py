"""Columns of dates and times."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from calbench.contracts import Floats
from calbench.reading import numbers
from calbench.reading.table import Table

_YEAR_LAST = r"^(\d{1,2})([./-])(\d{1,2})[./-](\d{4}|\d{2})\b(.*)$"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    r"(?i)^(?:\d{4}[./-]\d{1,2}[./-]\d{1,2}|\d{4}-(?:0\d|1[012])$"
    r"|\d{1,2}[./-]\d{1,2}[./-](?:\d{4}|\d\d)(?:$|[ ,T])"
    rf"|(?:[a-z]+, )?(?:\d{{1,2}}[ .-]+{_MONTH}[ ,.-]+\d\d|{_MONTH}\.? (?:\d{{1,2}},? )?\d{{4}}))"
)


def holds_dates(table: Table, column: int) -> bool:
    """Whether most of its filled cells look like dates."""
    cells = table.text(column)
    filled = cells.filter(pc.invert(pc.is_in(pc.utf8_lower(cells), pa.array(numbers.NO_NUMBER, cells.type))))
    return len(filled) > 0 and bool(
        pc.sum(pc.match_substring_regex(filled, _DATE)).as_py() > 0.9 * len(filled)
    )


def days(table: Table, column: int, way_out: str) -> Floats:
    """Days since 1970, or NaN where there is no date. Times without a zone are taken as UTC."""
    encoded = table.text(column).dictionary_encode()
    rows, cells = encoded.indices.to_numpy(), pd.Series(encoded.dictionary.to_pylist(), dtype=object)
    absent = cells.str.lower().isin(numbers.NO_NUMBER)
    moments = pd.to_datetime(cells.mask(absent), format="ISO8601", utc=True, errors="coerce")
    result = _since_1970(moments)
    rest = cells[moments.isna() & ~absent]
    rest = rest[rest.str.match(_DATE).astype(bool)]
    if len(rest):
        parts = rest.str.extract(_YEAR_LAST).dropna()
        first, second = parts[0].astype(int), parts[2].astype(int)
        day_first, month_first = (first > 12).any() or (parts[1] == ".").any(), (second > 12).any()
        if day_first == month_first:
            unclear = np.isin(rows, parts.index[first != second])
            table.refuse_any(column, unclear, f"could have the day or the month first. {way_out}")
        day, month = (parts[0], parts[2]) if day_first else (parts[2], parts[0])
        rest.loc[parts.index] = month + "/" + day + "/" + parts[3] + parts[4]
        result[rest.index] = _since_1970(pd.to_datetime(rest, format="mixed", utc=True, errors="coerce"))
    table.refuse_any(column, (np.isnan(result) & ~absent.to_numpy())[rows], f"is not a date. {way_out}")
    return np.asarray(result[rows], dtype=np.float64)


def _since_1970(moments: pd.Series) -> Floats:
    return np.array((moments - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1), dtype=np.float64)


def times(table: Table, column: int) -> Floats:
    """Numbers that put the rows in order of time."""
    if numbers.is_typed(table.columns[column]) or not holds_dates(table, column):
        values = numbers.required(table, column, "--time")
        _refuse_month_dot_year(table, column, values)
        return values
    way_out = "Write dates as 2024-01-31, or choose another column with --time."
    values = days(table, column, way_out)
    table.refuse_any(column, np.isnan(values), f"is a missing value. {way_out}")
    return values


def _refuse_month_dot_year(table: Table, column: int, values: Floats) -> None:
    """As numbers, 12.2023 would come after 1.2024."""
    month, year = np.divmod((values * 10_000).round(4), 10_000)
    fits = (month >= 1) & (month <= 12) & (year >= 1900) & (year <= 2100) & (year == year.round())
    if fits.all() and len(np.unique(year)) > 1:
        table.refuse(column, 0, "looks like a month and a year. For --time, write them as 2024-01.")
