"""A column as numbers, however people write them."""

import re

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.tables.reading.labels import labels
from oddsmith.tables.reading.table import Table, parsed_once

NO_NUMBER = ("na", ".", "?")
_CURRENCY = r"\p{Sc}"
_GRAMMARS = {
    ".": r"^[+-]?(([1-9]\d{0,2}([, ']\d{3})+|[1-9]\d?(,\d\d)+,\d{3}|\d+)(\.\d*)?|\.\d+)"
    r"(e[+-]?\d+)?$",
    ",": r"^[+-]?(([1-9]\d{0,2}([. ']\d{3})+|\d+)(,\d+)?|,\d+)(e[+-]?\d+)?$",
}
_THOUSANDS_POINT = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"
_WITNESS_ROWS = 10_000


@parsed_once
def numbers(table: Table, name: str) -> Floats:
    """Read a column as numbers: NaN where it is empty, and infinite where it is unreadable."""
    cells = table.cells[name]
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        return cells.cast(pl.Float64).to_numpy()
    if isinstance(cells.dtype, pl.Duration):
        return np.asarray(cells.dt.total_microseconds().to_numpy() / 86_400e6)
    origin = table.origin
    unusual = "," in (origin.options.decimal, origin.decimals.get(name)) or origin.percents.get(
        name
    )
    if cells.dtype == pl.String and not unusual:
        plain = _plain_numbers(cells)
        if plain is not None:
            if plain.size > np.count_nonzero(np.isnan(plain) | (plain == 0)):
                origin.percents[name] = False
            return plain
    column = labels(table, name)
    texts = _bare(column.texts)
    readings = {mark: _read(texts, mark) for mark in _GRAMMARS}
    values = readings[_decimal_mark(table, name, readings)]
    return column.spread(_in_one_unit(table, name, values))


def resembles_number(texts: pl.Series) -> pl.Series:
    """Whether each text is a number under either decimal mark."""
    return _bare(texts).str.contains("|".join(_GRAMMARS.values()))


def stands_for_no_number(texts: pl.Series) -> pl.Series:
    """Whether each text is one of the marks that statistics programs write for a missing number."""
    return texts.str.to_lowercase().is_in(NO_NUMBER)


def _plain_numbers(cells: pl.Series) -> Floats | None:
    """The numbers, if all are in plain notation and not every point could mark thousands."""
    pointed = [text for text in cells.head(100).to_list() if text and "." in text]
    for dtype in (pl.Float64,) if pointed else (pl.Int64, pl.Float64):
        plain = cells.cast(dtype, strict=False)
        if plain.null_count() == cells.null_count():
            break
    else:
        return None
    if dtype is pl.Float64 and all(re.match(_THOUSANDS_POINT, text) for text in pointed):
        every = cells.filter(cells.str.contains(".", literal=True))
        if len(every) and every.str.contains(_THOUSANDS_POINT).all():
            return None
    return plain.cast(pl.Float64).to_numpy()


def _bare(texts: pl.Series) -> pl.Series:
    """Texts without currency and percent signs, and with plain digits and minus signs."""
    return (
        texts.str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace_many(["\u2212", "\u2013", "\u2019"], ["-", "-", "'"])
        .str.replace(rf" ?{_CURRENCY} ?| ?%$", "")
        .str.replace(r"^\((.+)\)$", "-$1")
    )


def _read(texts: pl.Series, mark: str) -> Floats:
    digits = texts.str.replace_all("[, ']" if mark == "." else "[. ']", "").str.replace(",", ".")
    values = digits.cast(pl.Float64, strict=False).fill_null(np.inf).to_numpy()
    return np.where(texts.str.contains(_GRAMMARS[mark]).to_numpy(), values, np.inf)


def _decimal_mark(table: Table, name: str, readings: dict[str, Floats]) -> str:
    """The mark that the caller, the column or else the rest of the table shows."""
    origin, column = table.origin, labels(table, name)
    if origin.options.decimal:
        return origin.options.decimal
    differing = readings["."] != readings[","]
    if not differing.any():
        return "."
    counts = column.counts()
    points, commas = (counts[np.isfinite(readings[mark])].sum() for mark in ".,")
    mark: str | None = "." if points > commas else ","
    if points == commas:
        mark = origin.decimals.get(name) or _mark_elsewhere(table)
    if mark is None:
        row = int(np.argmax(column.spread(differing.astype(float)) == 1))
        if origin.separator == ";" or column.texts.str.contains(",", literal=True).any():
            raise ValueError(
                f"{table.cell(row, name)}, whose mark could be a decimal mark or could separate "
                'thousands; say which is the decimal mark with decimal="." or decimal=","'
            )
        return "."
    return origin.decimals.setdefault(name, mark)


def _mark_elsewhere(table: Table) -> str | None:
    shown = set()
    for cells in table.cells.head(_WITNESS_ROWS).select(pl.col(pl.String)):
        texts = _bare(cells.drop_nulls().str.strip_chars())
        points, commas = (texts.str.contains(_GRAMMARS[mark]).sum() for mark in ".,")
        if points != commas and max(points, commas) > len(texts) / 2:
            shown.add("." if points > commas else ",")
    return shown.pop() if len(shown) == 1 else None


def _in_one_unit(table: Table, name: str, values: Floats) -> Floats:
    """Turn percentages into fractions. A cell in another unit than the rest is unreadable."""
    column = labels(table, name)
    readable, counts = np.isfinite(values), column.counts()
    percent = column.texts.str.contains("[%\uff05]$").to_numpy()
    mostly = bool(counts[readable & percent].sum() > counts[readable & ~percent].sum())
    if values[readable].any() or mostly:
        table.origin.percents.setdefault(name, mostly)
    if table.origin.percents.get(name):
        table.origin.note(f"Column {name!r} holds percentages, read as fractions: 12% is 0.12.")
        values = np.where(percent | (values == 0), values / 100, np.inf)
    else:
        values = np.where(percent, np.inf, values)
    signs = column.texts.str.extract(_CURRENCY, 0)
    if signs.drop_nulls().n_unique() > 1:
        usual = signs.drop_nulls().mode().min()
        values[(signs != usual).fill_null(False).to_numpy()] = np.inf
    values[stands_for_no_number(column.texts).to_numpy()] = np.nan
    return values
