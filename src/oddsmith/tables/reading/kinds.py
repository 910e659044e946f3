"""Deciding what a column holds."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Literal

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.tables.reading.dates import dates, resembles_date
from oddsmith.tables.reading.labels import labels
from oddsmith.tables.reading.numbers import numbers, resembles_number, stands_for_no_number
from oddsmith.tables.reading.table import Table, find_name
from oddsmith.threads import thread_map

Kind = Literal["number", "date", "text"]

_GLANCE_ROWS = 200
_THREADED_ROWS = 100_000
FEW_LEVELS = 12
_MEASURED_LEVELS = 20
_PACKED_DATE = r"^(19|20)[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])$"
_NEARLY_ALL = 0.9
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|rowid|uid|no|nr|number)$|^id[\W_]|^(index|row|rownames)$"
    r"|^unnamed|^__index)|[a-z]I[dD]$"
)


def quantities(table: Table, name: str, kind: Kind) -> Floats:
    """A column of dates or numbers: NaN where it is empty, and infinite where unreadable."""
    return dates(table, name) if kind == "date" else numbers(table, name)


def column_kind(table: Table, name: str) -> Kind | None:
    """What a column holds, or None if it is empty.

    A few stray words do not make a column text: they are unreadable cells of a number column.
    """
    name = find_name(name, table.names)
    cells = table.cells[name]
    if cells.null_count() == len(cells):
        return None
    if cells.dtype in (pl.Date, pl.Datetime):
        return "date"
    if cells.dtype == pl.String:
        glance = cells.head(_GLANCE_ROWS).drop_nulls()
        if _are_padded_codes(glance.to_list()):
            table.origin.note(f"Column {name!r} has leading zeros, so it is read as text codes.")
            return "text"
        if len(glance) and len(glance[0]) == 8 and glance.str.contains(_PACKED_DATE).all():
            table.origin.note(
                f"Column {name!r} is read as plain numbers; if {glance[0]} is a date, write its "
                "dates as 2024-01-31."
            )
        plain = glance.cast(pl.Float64, strict=False)
        if plain.null_count() or not len(glance) or np.isinf(numbers(table, name)).any():
            return _kind_of_texts(table, name)
    elif not (cells.dtype.is_numeric() or cells.dtype == pl.Duration):
        return "text"
    return None if np.isnan(numbers(table, name)).all() else "number"


def column_kinds(table: Table, names: Sequence[str]) -> list[Kind | None]:
    """`column_kind` of several columns, on threads if they are long."""
    if len(table) < _THREADED_ROWS:
        return [column_kind(table, name) for name in names]
    known = len(table.notes)
    kinds = thread_map(partial(column_kind, table), names)
    table.notes[known:] = sorted(table.notes[known:])
    return kinds


def _are_padded_codes(texts: list[str]) -> bool:
    return all(len(text) == len(texts[0]) > 2 and text.isdigit() for text in texts) and any(
        text.startswith("0") for text in texts
    )


def _kind_of_texts(table: Table, name: str) -> Kind | None:
    column = labels(table, name)
    counts = column.counts() * ~stands_for_no_number(column.texts).to_numpy()
    if not counts.any():
        return None
    if not column.texts.str.contains(r"\d").any():
        return "text"
    if _mostly(resembles_number(column.texts), counts) or _are_measurements(column.texts):
        return "number"
    return "date" if _mostly(resembles_date(column.texts), counts) else "text"


def _are_measurements(texts: pl.Series) -> bool:
    """Whether texts such as "21 years" are too many to be levels, and differ only in the number."""
    if len(texts) <= _MEASURED_LEVELS:
        return False
    units = texts.str.extract(r"^-?[0-9][0-9.,]* (\p{L}[\p{L}/]*)$")
    return not units.null_count() and units.str.strip_suffix("s").n_unique() == 1


def _mostly(fitting: pl.Series, counts: Floats) -> bool:
    """Whether the texts that do not fit are strays, rather than levels or codes."""
    fits = fitting.to_numpy()
    good, bad = counts[fits & (counts > 0)], counts[~fits & (counts > 0)]
    share = bad.sum() / counts.sum()
    if len(bad) > FEW_LEVELS:
        return bool(share < 1 - _NEARLY_ALL)
    if len(good) > FEW_LEVELS:
        return True
    # Few values, of which the words recur, are levels such as 0, 1, 2 and "3+".
    return bool(share < 0.02 or (share < 0.5 and bad.max() < 3))


def is_identifier(table: Table, name: str, kind: Kind) -> bool:
    """Whether a column names its rows: text or a counter, distinct in nearly every row."""
    if not is_distinct(table, name, kind):
        return False
    if kind == "text":
        count, span = int(np.count_nonzero(labels(table, name).codes >= 0)), 0.0
    else:
        values = numbers(table, name)
        whole = values[np.isfinite(values)]
        count, span = len(whole), float(np.ptp(whole)) if len(whole) else 0.0
    return names_rows(name, kind, count, count, span)


def identifiers(table: Table, kinds: Mapping[str, Kind]) -> list[str]:
    """The columns, of some with known kinds, that name their rows."""
    return [name for name, kind in kinds.items() if is_identifier(table, name, kind)]


def is_distinct(table: Table, name: str, kind: Kind) -> bool:
    """Whether a column is text or whole numbers, and differs in nearly every row."""
    if kind == "text":
        column = labels(table, name)
        least = _NEARLY_ALL * np.count_nonzero(column.codes >= 0)
        return bool(len(column.texts) >= least and np.count_nonzero(column.counts()) >= least)
    if kind == "date":
        return False
    values = numbers(table, name)
    # The first rows clear almost every column, which saves counting all of it.
    for part in (values[:_GLANCE_ROWS], values):
        whole = part[np.isfinite(part)]
        if (whole % 1).any() or pl.Series(whole).n_unique() < _NEARLY_ALL * len(whole):
            return False
    return True


def names_rows(name: str, kind: Kind, count: int, distinct: float, span: float) -> bool:
    """The verdict for `count` texts or whole numbers, which cover a range of `span`."""
    named_so = bool(_IDENTIFIER_NAME.search(name))
    least = 8 if named_so else 10 if kind == "text" else 20
    dense = named_so or kind == "text" or span < 1.25 * count
    return bool(count >= least and distinct >= _NEARLY_ALL * count and dense)
