"""Excel and OpenDocument workbooks."""

import re
from io import BytesIO
from zipfile import BadZipFile, ZipFile

import fastexcel
import numpy as np
import polars as pl

from oddsmith.errors import listing
from oddsmith.tables.reading.layout import HEAD_ROWS, blank_rows, body, header_row, without_padding
from oddsmith.tables.reading.table import Origin, Table, check_unpacked, column_names

MAX_SPANNED_CELLS = 100_000_000
_STATED_CORNER = re.compile(rb'dimension ref="[A-Z0-9]+:([A-Z]{1,3})([0-9]{1,9})"')
_FILLED_CELL = re.compile(rb'[<:]c r="([A-Z]{1,3})([0-9]{1,9})"[^<>]*(?<!/)>')


def read_workbook(data: bytes, origin: Origin) -> Table:
    """The table on the chosen sheet, or else on the first sheet of some size."""
    try:
        if data.startswith(b"PK"):
            archive = ZipFile(BytesIO(data))
            check_unpacked(sum(part.file_size for part in archive.infolist()), origin)
            for name in archive.namelist():
                if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                    _check_span(archive, name, origin)
        book = fastexcel.read_excel(data)
        cells = _texts(book, _sheet(book, origin))
    except (fastexcel.FastExcelError, BadZipFile, NotImplementedError) as error:
        raise ValueError(
            f"cannot read {origin.name} as a workbook ({str(error).splitlines()[0]}); "
            "save it again as .xlsx or CSV"
        ) from None
    header = header_row(cells.head(HEAD_ROWS).rows(), range(1, HEAD_ROWS + 1), origin)
    cells.columns = column_names(cells.row(header), origin.place(header + 1))
    cells = cells.slice(header + 1)
    rows = np.arange(len(cells)) + header + 2
    blank = np.arange(0) if origin.options.keep_blank_rows else blank_rows(cells)
    return without_padding(body(cells, rows, blank, origin, last=True))


def _check_span(archive: ZipFile, part: str, origin: Origin) -> None:
    """Refuse a sheet with a very distant cell, as the reader holds every cell up to that one."""

    def spanned(letters: bytes, row: bytes) -> int:
        return sum((letter - 64) * 26**i for i, letter in enumerate(letters[::-1])) * int(row)

    with archive.open(part) as stream:
        stated = _STATED_CORNER.search(stream.read(4096))
    if stated and spanned(*stated.groups()) <= MAX_SPANNED_CELLS:
        return
    # The stated corner also counts cells that hold only a format.
    column, row = b"A", b"0"
    for cell in _FILLED_CELL.finditer(archive.read(part)):
        row = cell[2]
        if (len(cell[1]), cell[1]) > (len(column), column):
            column = cell[1]
    if spanned(column, row) > MAX_SPANNED_CELLS:
        raise ValueError(
            f"a sheet of {origin.name} has values as far as column {column.decode()} and row "
            f"{row.decode()}, over the limit of {MAX_SPANNED_CELLS:,} cells; clear any stray "
            "cell there, or save the table as CSV"
        )


def _sheet(book: fastexcel.ExcelReader, origin: Origin) -> str:
    names, wanted = book.sheet_names, origin.options.sheet
    if wanted is not None:
        if wanted not in names:
            raise ValueError(f"{origin.name} has no sheet {wanted!r}; it has {listing(names)}")
        return wanted
    if len(names) == 1:
        return names[0]
    sheets = [book.load_sheet(name, header_row=None, dtypes="string") for name in names]
    shown = [sheet for sheet in sheets if sheet.visible == "visible"] or sheets
    # A cover or a sheet of notes is far smaller than the data.
    largest = max(sheet.height * sheet.width for sheet in shown)
    name = next(sheet.name for sheet in shown if 10 * sheet.height * sheet.width >= largest)
    origin.note(f"Read sheet {name!r} of {listing(names)}; set sheet to read another.")
    return name


def _texts(book: fastexcel.ExcelReader, sheet: str) -> pl.DataFrame:
    """Every cell as text. The reader rounds numbers on the way, so those are read again."""
    texts = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
    exact = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="float").to_polars()
    columns = []
    for text, number in zip(texts, exact, strict=True):
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        restored = number.cast(pl.String).zip_with(rounded, text)
        columns.append(restored.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1"))
    return pl.DataFrame(columns)
