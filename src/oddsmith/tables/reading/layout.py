"""Finding the table within a sheet of text: under any title, and above totals and notes."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from oddsmith.arrays import Integers
from oddsmith.tables.reading.table import Origin, Table, unnamed

HEAD_ROWS = 100
_FOOT_ROWS = 30
_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "totaal"}
_AVERAGES = {"average", "mean"}

Row = Sequence[str | None]


def filled(row: Row) -> list[str]:
    """The cells of a row that are not blank."""
    return [cell.strip() for cell in row if cell and not cell.isspace()]


def header_row(rows: Sequence[Row], lines: Sequence[int], origin: Origin) -> int:
    """Which of a sheet's first rows holds the column names."""
    sizes = [len(filled(row)) for row in rows]
    if not any(sizes):
        raise ValueError(f"{origin.name} is empty; it needs a header and rows of data")
    usual = Counter(size for size in reversed(sizes) if size).most_common(1)[0][0]
    wide = [
        index
        for index, size in enumerate(sizes)
        if size > usual / 2 or (size and len(rows[index]) == 2 and not rows[index][0])
        if not (rows[index][0] or "").startswith("# ") or size == usual
    ]
    header = wide[0]
    for index in wide[1:20]:
        # Export details and group names stand above a fuller row of names, or above a gap.
        better = sizes[index] > sizes[header] + (not rows[header][0]) or not sizes[index - 1]
        comment = (rows[header][0] or "").startswith("# ")
        if (better or comment) and _are_names(index, rows):
            header = index
    if any(sizes[:header]):
        origin.note(f"The header is on {origin.place(lines[header])}; what is above was skipped.")
    return header


def _are_names(index: int, rows: Sequence[Row]) -> bool:
    """Whether a row is words that no other row repeats, above rows that hold numbers."""
    row, below = rows[index], rows[index + 1 :]
    return (
        all(any(map(str.isalpha, cell)) for cell in filled(row))
        and any(cell[0].isdigit() for other in below for cell in filled(other))
        and not any(
            cell and cell == other_cell
            for other in below
            for cell, other_cell in zip(row, other, strict=False)
        )
    )


def blank_rows(cells: pl.DataFrame) -> Integers:
    """The positions of the rows in which every cell is blank."""
    rows = np.arange(len(cells))
    for column in cells:
        part = column if len(rows) == len(cells) else column.gather(rows)
        rows = rows[(part.str.strip_chars() == "").fill_null(True).to_numpy()]
        if not len(rows):
            break
    return rows


def body(
    cells: pl.DataFrame, lines: Integers, blank: Integers, origin: Origin, last: bool
) -> Table:
    """The rows under a header, less the `blank` ones, and totals and notes if the sheet ends."""
    end = _end_of_data(cells, lines, origin) if last else len(cells)
    cells, lines, blank = cells.head(end), lines[:end], blank[blank < end]
    if len(blank):
        kept = np.ones(end, bool)
        kept[blank] = False
        cells, lines = cells.filter(kept), lines[kept]
    return Table(cells, lines, origin)


def without_padding(table: Table) -> Table:
    """The table less columns that have neither a name nor a value."""
    padding = [
        column.name
        for position, column in enumerate(table.cells, 1)
        if column.name == unnamed(position) and (column.str.strip_chars() == "").all()
    ]
    return Table(table.cells.drop(padding), table.positions, table.origin)


def _end_of_data(cells: pl.DataFrame, lines: Integers, origin: Origin) -> int:
    start = max(len(cells) - _FOOT_ROWS, 0)
    rows = cells.slice(start).rows()
    texts = [filled(row) for row in rows]
    end = len(rows)
    # A lone word could be a row's only value, so it is a note only under a gap or a sentence.
    for index in reversed(range(len(rows))):
        if not texts[index] or _is_total(rows[index], texts[index], cells):
            end = index
        elif len(texts[index]) > 1 or cells.width < 3 or not any(map(str.isalpha, texts[index][0])):
            break
        elif texts[index][0].count(" ") > 2 or ": " in texts[index][0]:
            end = index
    for index in range(end, len(rows)):
        if texts[index]:
            note_skipped(origin, lines[start + index], texts[index][0])
    return start + end if any(texts[end:]) else len(cells)


def _is_total(row: Row, texts: list[str], cells: pl.DataFrame) -> bool:
    """Whether a row is a word such as "Total", found nowhere else in its column, and figures."""
    words = [text for text in texts if any(map(str.isalpha, text))]
    # "Average" is also an ordinary level, so it needs a row with gaps.
    known = _TOTALS | _AVERAGES if len(texts) < len(row) else _TOTALS
    if words != texts[:1] or words[0].lower().rstrip(":") not in known or len(cells) < 3:
        return False
    position = next(i for i, cell in enumerate(row) if cell and cell.strip() == words[0])
    return (cells.to_series(position) == row[position]).sum() == 1


def note_skipped(origin: Origin, line: int, text: str) -> None:
    """Report a line under the data that is no row of it."""
    origin.note(f"Skipped {origin.place(line)} as a total or a note: {text[:60]!r}.")
