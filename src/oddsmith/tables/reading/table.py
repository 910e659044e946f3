"""The one table that every source becomes, and finding its columns by name."""

import gzip
import unicodedata
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property, wraps
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import polars as pl

from oddsmith.arrays import Integers
from oddsmith.errors import listing

MAX_COLUMNS = 100_000
PART_BITS = 40
"""A file or a partition has fewer than 2 to this power of rows."""

MAX_UNPACKED_BYTES = 1 << 31
"""The most that a gzipped file or a workbook may unpack to when it is read whole."""


@dataclass(frozen=True)
class ReadOptions:
    """Answers to what a file leaves open. Each is worked out from the data when None.

    Attributes
    ----------
    separator, encoding : str
    decimal : {".", ","}
    day_first : bool
        Whether 01/02/2024 is the first of February.
    sheet : str
        The sheet of a workbook.
    keep_blank_rows : bool
        Whether a file's row of empty cells is a row, as scoring needs. An empty line is one only
        between the rows of a file with one column.
    """

    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    sheet: str | None = None
    keep_blank_rows: bool = False

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f'encoding is {self.encoding!r}; give one such as "cp1252"') from None
        if self.decimal not in (None, ".", ","):
            raise ValueError(f'decimal is {self.decimal!r}; give "." or ","')
        if self.separator is not None and (
            len(self.separator.encode()) != 1 or self.separator in '"\r\n'
        ):
            raise ValueError(f'separator is {self.separator!r}; give one character, such as ";"')


@dataclass
class Origin:
    """What the batches and subsets of one source share."""

    options: ReadOptions
    name: str = ""
    unit: str = "row"
    separator: str | None = None
    notes: list[str] = field(default_factory=list)
    # By column, so that a batch of only doubtful values is read as the earlier ones were.
    decimals: dict[str, str] = field(default_factory=dict)
    day_first: dict[str, bool] = field(default_factory=dict)
    percents: dict[str, bool] = field(default_factory=dict)
    number: int = 0

    def part(self, number: int, name: str) -> "Origin":
        """The origin of one file or partition, which shares what reading has settled."""
        return replace(self, number=number, name="standard input" if name == "-" else name)

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def place(self, position: int) -> str:
        return f"{self.unit} {position}" + (f" of {self.name}" if self.name else "")


class Table:
    """Rows of cells as their source holds them: all text for a CSV file or a workbook.

    Attributes
    ----------
    cells : polars.DataFrame
    positions : array of int
        For each row, the line that an editor shows, or the zero-based row of a frame.
    """

    def __init__(self, cells: pl.DataFrame, positions: Integers, origin: Origin) -> None:
        self.cells = cells
        self.positions = positions
        self.origin = origin
        self.parsed: dict[tuple[str, str], Any] = {}
        self.parent: tuple[Table, Integers] | None = None

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def names(self) -> dict[str, None]:
        """The column names, as an ordered set."""
        return dict.fromkeys(self.cells.columns)

    @property
    def ranks(self) -> Integers:
        """Numbers that increase through all the files or partitions of a source."""
        return self.positions + (self.origin.number << PART_BITS)

    @property
    def nbytes(self) -> int:
        return int(self.cells.estimated_size()) + self.positions.nbytes

    @property
    def notes(self) -> list[str]:
        """Sentences on what was decided while reading, so far."""
        return self.origin.notes

    def take(self, rows: Integers) -> "Table":
        """Some rows, which may repeat. They keep their places, and nothing is parsed twice."""
        # A table from a spill has its parsed columns alone.
        cells = self.cells[rows] if len(self.cells) else self.cells
        subset = Table(cells, self.positions[rows], self.origin)
        subset.parent = (self, rows)
        return subset

    def place(self, row: int) -> str:
        """Where a row stands in the source, such as "line 7 of loans.csv"."""
        return self.origin.place(self.positions[row])

    def cell(self, row: int, name: str) -> str:
        """A cell's place and value, to open a message."""
        name = find_name(name, self.names)
        return f"{self.place(row)}, column {name!r} holds {self.shown(row, name)}"

    def shown(self, row: int, name: str) -> str:
        """A cell's value, short enough for a message."""
        value = self.cells[find_name(name, self.names)][int(row)]
        return repr(value[:60]) if isinstance(value, str) else str(value)


class _ByRow(Protocol):
    def take(self, rows: Integers, /) -> Self: ...


Parsed = TypeVar("Parsed", bound=_ByRow | np.ndarray[Any, Any])


def parsed_once(parse: Callable[[Table, str], Parsed]) -> Callable[[Table, str], Parsed]:
    """Make a column's parser find the column by name, and keep its result on the table."""

    @wraps(parse)
    def remembered(table: Table, name: str) -> Parsed:
        name = find_name(name, table.names)
        key = (parse.__name__, name)
        if key not in table.parsed:
            if table.parent is None:
                table.parsed[key] = parse(table, name)
            else:
                table.parsed[key] = remembered(table.parent[0], name).take(table.parent[1])
        result: Parsed = table.parsed[key]
        return result

    return remembered


def folded(name: object) -> str:
    """A name without its case, stray spaces and Unicode spelling."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def find_name(wanted: object, names: Collection[str]) -> str:
    """The column called `wanted`: exactly, or else in another case."""
    if str(wanted) in names:
        return str(wanted)
    key = folded(wanted)
    matches = [name for name in names if folded(name) == key]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise ValueError(f"column {wanted!r} could be {listing(matches)}; give the exact name")
    raise ValueError(
        f"there is no column {wanted!r}.{suggestion(str(wanted), names)} "
        f"The columns are {listing(list(names), 20) or 'none'}."
    )


def suggestion(wanted: str, choices: Collection[str]) -> str:
    """A sentence that offers the nearest choice, led by a space, or nothing."""
    spellings = {folded(choice): choice for choice in choices}
    close = get_close_matches(folded(wanted), spellings, 1)
    return f" Did you mean {spellings[close[0]]!r}?" if close else ""


@contextmanager
def reporting_damage(origin: Origin) -> Iterator[None]:
    """A context that turns a decoder's failure into a message that names the file."""
    faults = (EOFError, zlib.error, gzip.BadGzipFile, pl.exceptions.PolarsError)
    try:
        yield
    except (*faults, pl.exceptions.PanicException) as error:
        raise ValueError(
            f"{origin.name} is damaged or cut short ({str(error).splitlines()[0]}); "
            "copy or export it again"
        ) from None


def check_unpacked(size: int, origin: Origin) -> None:
    """Refuse a compressed file that is too large to read whole."""
    if size > MAX_UNPACKED_BYTES:
        raise ValueError(
            f"{origin.name} unpacks to more than the limit of {MAX_UNPACKED_BYTES / 2**30:g} GB "
            "for a compressed file that is read whole; save it as plain CSV or Parquet"
        )


def column_names(header: Sequence[object], where: str) -> list[str]:
    """Names from a header's cells. A column without one is named by its position."""
    if len(header) > MAX_COLUMNS:
        raise ValueError(
            f"{where} has {len(header):,} columns, over the limit of {MAX_COLUMNS:,}; "
            "give wider data to the array models as a sparse matrix"
        )
    positions: dict[str, int] = {}
    for position, cell in enumerate(header, 1):
        name = ("" if cell is None else str(cell).strip()) or unnamed(position)
        if positions.setdefault(name, position) != position:
            raise ValueError(
                f"{where} has two columns named {name!r} (columns {positions[name]} and "
                f"{position}, counting from 1); give every column a name of its own in the header"
            )
    return list(positions)


def unnamed(position: int) -> str:
    """The name of a column that has none."""
    return f"unnamed_{position}"
