"""A column as dates, counted in days since 1970-01-01."""

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.tables.reading.labels import labels
from oddsmith.tables.reading.numbers import stands_for_no_number
from oddsmith.tables.reading.table import Table, parsed_once

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = f"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}"
_DATE = (
    rf"^(?<first>[0-9]{{1,4}}|{_MONTH})[-/. ]+(?<second>[0-9]{{1,2}}|{_MONTH})[-/., ]+"
    r"(?<third>[0-9]{1,4})(?:[t,: ]+(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])"
    r"(?::(?<seconds>[0-5][0-9](?:\.[0-9]+)?))? ?(?<half>[ap]m)? ?"
    r"(?:z|utc|(?<sign>[+-])(?<zone_hour>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)?)?$"
)
# As in POSIX, a year of two digits lies between 1969 and 2068.
_CENTURY_PIVOT = 69


@parsed_once
def dates(table: Table, name: str) -> Floats:
    """Read a column as days: NaN where it is empty, and infinite where it is unreadable.

    A time of day is a fraction of the day, in UTC where the cell has a time zone.
    """
    cells = table.cells[name]
    if cells.dtype in (pl.Date, pl.Datetime):
        return np.asarray(cells.dt.epoch("us").to_numpy() / 86_400e6)
    column = labels(table, name)
    parts = _bare(column.texts).str.extract_groups(_DATE).struct.unnest()
    readings = {day_first: _days(parts, day_first) for day_first in (True, False)}
    values = readings[_day_comes_first(table, name, readings)].copy()
    values[stands_for_no_number(column.texts).to_numpy()] = np.nan
    return column.spread(values)


def resembles_date(texts: pl.Series) -> pl.Series:
    """Whether each text has the shape of a date. Section numbers such as 1.2.3 do not."""
    shaped = _bare(texts).str.contains(_DATE)
    return shaped & texts.str.contains(r"[0-9]{4}|[/A-Za-z]|^[0-9]{2}[-.][0-9]{2}[-.][0-9]{2}")


def _bare(texts: pl.Series) -> pl.Series:
    """Texts without a weekday or the ending of 31st, and with the parts of 31JAN2024 apart."""
    return (
        texts.str.to_lowercase()
        .str.replace(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+", "")
        .str.replace(r"([0-9])(st|nd|rd|th)\b( of)?", "$1")
        .str.replace(r"^([0-9]{1,2})([a-z]{3})([0-9]{2})", "$1 $2 $3")
    )


def _days(parts: pl.DataFrame, day_first: bool) -> Floats:
    first, second, third = pl.col("first"), pl.col("second"), pl.col("third")
    year_leads = first.str.contains("^[0-9]{4}$")
    day_leads = second.str.contains("[a-z]") | (~first.str.contains("[a-z]") & day_first)
    month = pl.when(year_leads | day_leads).then(second).otherwise(first)
    day = pl.when(year_leads).then(third).when(day_leads).then(first).otherwise(second)
    year = pl.when(year_leads).then(first).otherwise(third).cast(pl.Int32, strict=False)
    year = (
        pl.when(year < 100).then((year - _CENTURY_PIVOT) % 100 + 1969).when(year > 999).then(year)
    )
    month = month.str.head(3).replace(_MONTHS, [str(number) for number in range(1, 13)])
    date = pl.concat_str(year, month, day, separator="-").str.to_date("%Y-%m-%d", strict=False)

    def count(part: str) -> pl.Expr:
        return pl.col(part).cast(pl.Float64).fill_null(0)

    half = pl.col("half")
    hour = pl.when(half.is_null()).then(count("hour"))
    hours = hour.otherwise(count("hour") % 12 + 12 * (half == "pm"))
    zone = (count("zone_hour") * 60 + count("zone_minute")) * (
        1 - 2 * pl.col("sign").eq_missing("-")
    )
    seconds = (hours * 60 + count("minute") - zone) * 60 + count("seconds")
    days = (date.cast(pl.Float64) * 86_400 + seconds).fill_null(np.inf)
    return np.asarray(parts.select(days).to_series().to_numpy() / 86_400)


def _day_comes_first(table: Table, name: str, readings: dict[bool, Floats]) -> bool:
    origin, column = table.origin, labels(table, name)
    if origin.options.day_first is not None:
        return origin.options.day_first
    differing = readings[True] != readings[False]
    if not differing.any():
        return True
    counts = column.counts()
    day_first, month_first = (counts[np.isfinite(readings[way])].sum() for way in (True, False))
    if day_first != month_first:
        return origin.day_first.setdefault(name, bool(day_first > month_first))
    if name in origin.day_first:
        return origin.day_first[name]
    row = int(np.argmax(column.spread(differing.astype(float)) == 1))
    raise ValueError(
        f"{table.cell(row, name)}, and the column does not show whether the day or the month "
        "comes first; set day_first to True or False, or write dates as 2024-01-31"
    )
