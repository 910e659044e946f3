"""Text files of separated values, whole or in batches."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import IO

import numpy as np
import polars as pl
from charset_normalizer import from_bytes

from oddsmith.arrays import Integers
from oddsmith.tables.reading.layout import (
    HEAD_ROWS,
    blank_rows,
    body,
    filled,
    header_row,
    note_skipped,
    without_padding,
)
from oddsmith.tables.reading.table import Origin, Table, column_names

_SEPARATORS = ",;\t|"
# With more code pages to choose from, short Western words turn into another script's letters.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SAMPLE_BYTES = 1 << 24
_CELL_CHARACTERS = 1 << 17
_PARSED_ROWS = 50_000
_QUOTED_CELL = r'(?<![^,;\t|\r\n])("[^"]*")+'


@dataclass(frozen=True)
class _Dialect:
    separator: str
    padded: bool

    def records(
        self, text: str, line: int, origin: Origin, strict: bool
    ) -> Iterator[tuple[int, list[str]]]:
        """Each row of a text with the line that it starts on."""
        first = line
        source = io.StringIO(text, newline="")
        reader = csv.reader(
            source, delimiter=self.separator, skipinitialspace=self.padded, strict=strict
        )
        try:
            for row in reader:
                yield line, row
                line = first + reader.line_num
        except csv.Error as error:
            raise ValueError(
                f"{origin.place(line)} has a quote that does not close at the end of its cell "
                f'({error}); close it, and write a quote inside a cell as ""'
            ) from None


def read_delimited(stream: IO[bytes], origin: Origin, size: int | None) -> Iterator[Table]:
    """The tables in each `size` characters of a seekable stream, or the one table in all of it."""
    encoding = origin.options.encoding or _encoding(stream, origin, size)
    try:
        with io.TextIOWrapper(stream, encoding, newline="") as text:
            for table in _batches(text, origin, size):
                yield without_padding(table) if size is None else table
    except UnicodeError as error:
        raise ValueError(
            f"{origin.name} is not {encoding} text throughout ({error}); give its encoding, "
            'such as encoding="cp1252", or save it as UTF-8'
        ) from None


def _encoding(stream: IO[bytes], origin: Origin, size: int | None) -> str:
    sample = stream.read() if size is None else stream.read(_SAMPLE_BYTES)
    if size is not None and len(sample) == _SAMPLE_BYTES and b"\0" not in sample:
        sample += stream.readline(_CELL_CHARACTERS)
    stream.seek(0)
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False)
    best = matches.best()
    # Odd symbols lower a reading's rank, but bytes are not valid UTF-8 by chance.
    is_utf8 = any("utf_8" in match.could_be_from_charset for match in matches)
    encoding = "utf_8" if best is None or is_utf8 else best.encoding
    if not encoding.startswith("utf"):
        origin.note(
            f"{origin.name} was read as {encoding}; if letters look wrong, give its code page, "
            'such as encoding="cp1251".'
        )
    return encoding


def _batches(source: IO[str], origin: Origin, size: int | None) -> Iterator[Table]:
    head = _whole_rows(source, "".join(islice(source, HEAD_ROWS))).removeprefix("\ufeff")
    if "\0" in head[:4]:
        raise ValueError(f"{origin.name} is not a text table; save it as CSV, Parquet or Excel")
    head_lines = io.StringIO(head, newline="").readlines()
    declared = re.fullmatch(r'"?sep=([,;\t|: ])"?[,;\s]*', head_lines[0]) if head else None
    separator = origin.options.separator or (declared[1] if declared else _separator(head))
    origin.separator = separator
    padded = f'{separator} "'
    dialect = _Dialect(separator, padded in head and padded in re.sub(_QUOTED_CELL, "", head))
    skipped = int(bool(declared))
    records = list(
        dialect.records("".join(head_lines[skipped:]), 1 + skipped, origin, strict=False)
    )
    lines = [*(line for line, _ in records), len(head_lines) + 1]
    header = header_row([row for _, row in records], lines, origin)
    names = column_names(records[header][1], origin.place(lines[header]))
    line = lines[header + 1]
    text = "".join(head_lines[line - 1 :]) + _next_text(source, size)
    while True:
        # Looking ahead keeps the totals and notes at the end within one batch.
        ahead = _whole_rows(source, source.read(4096) + source.readline())
        beyond = source.readline()
        if not beyond:
            text += ahead
        table, line = _parse(text, line, names, dialect, origin, last=not beyond)
        yield table
        if not beyond:
            return
        text = ahead + _next_text(source, size, beyond)


def _next_text(source: IO[str], size: int | None, start: str = "") -> str:
    if size is None:
        return source.read()
    return _whole_rows(source, start + source.read(size) + source.readline())


def _whole_rows(source: IO[str], text: str) -> str:
    """Extend a text that ends inside a quoted cell to the end of that row."""
    quotes, more, added = text.count('"'), [], 0
    while quotes % 2 and added < _CELL_CHARACTERS and (line := source.readline()):
        more.append(line)
        quotes += line.count('"')
        added += len(line)
    return text + "".join(more)


def _separator(head: str) -> str:
    # The sniffer wants rows of one length, so it sees neither titles nor quoted text.
    lines = re.sub(r'"[^"]*"', "", head).splitlines()
    sizes = [max(map(line.count, _SEPARATORS)) for line in lines]
    usual = Counter(size for size in sizes if size).most_common(1)
    if not usual:
        return ","
    rows = [line for line, size in zip(lines, sizes, strict=True) if size == usual[0][0]]
    marks = re.sub(f"[^{_SEPARATORS}\n]+", "", "\n".join(rows[:20]))
    sniffer = csv.Sniffer()
    # Where commas are as regular as semicolons or tabs, they are decimal marks.
    sniffer.preferred = list("\t;,|")
    try:
        return sniffer.sniff(marks, _SEPARATORS).delimiter
    except csv.Error:
        raise ValueError('the rows share no separator; give one, such as separator=";"') from None


def _parse(
    text: str, line: int, names: list[str], dialect: _Dialect, origin: Origin, last: bool
) -> tuple[Table, int]:
    """The table in a text of whole rows that starts on `line`, and the line after it."""
    regular = None if dialect.padded else _regular_rows(text, names, dialect.separator)
    if regular is None:
        cells, lines = _checked_rows(text, line, names, dialect, origin, last)
        blank = blank_rows(cells)
        after = line + text.count("\n") + text.count("\r") - text.count("\r\n")
    else:
        cells, blank, spans = regular
        ends = line + np.cumsum(spans)
        lines, after = ends - spans, line + int(spans.sum())
    if origin.options.keep_blank_rows and len(blank):
        blank = _empty_lines(text, lines[blank] - line, blank, len(names), last)
    return body(cells, lines, blank, origin, last), after


def _empty_lines(text: str, lines: Integers, blank: Integers, width: int, last: bool) -> Integers:
    """Of the `blank` rows, on those `lines` of the text, the ones that are not rows at all."""
    if width == 1:
        # Here an empty line is how an empty cell is written, except after the last row.
        return blank[lines >= len(re.findall("\r\n?|\n", text.rstrip())) + 1] if last else blank[:0]
    written = io.StringIO(text, newline="").readlines()
    return blank[[not written[line].strip(" \r\n") for line in lines.tolist()]]


def _regular_rows(
    text: str, names: list[str], separator: str
) -> tuple[pl.DataFrame, Integers, Integers] | None:
    """The cells, the blank rows and each row's count of lines, if all rows have every cell."""
    data = text.encode()
    try:
        cells = pl.read_csv(
            data, has_header=False, separator=separator, schema=dict.fromkeys(names, pl.String)
        )
    except pl.exceptions.PolarsError:
        return None

    def quoted(mark: str) -> Integers:
        counts = pl.sum_horizontal(pl.all().str.count_matches(mark, literal=True))
        return cells.select(counts).to_series().to_numpy().astype(np.intp)

    blank, spans = blank_rows(cells), np.ones(len(cells), np.intp)
    has_quotes = b'"' in data
    # Polars pads a short row without a word, which leaves its last cell empty.
    if cells[names[-1]].null_count():
        marks = data.count(separator.encode()) - (quoted(separator).sum() if has_quotes else 0)
        if marks not in [(len(names) - 1) * (len(cells) - less) for less in (0, len(blank))]:
            return None
    if has_quotes and data.count(b"\n") + (not data.endswith(b"\n")) != len(cells):
        spans += quoted("\n")
    return cells, blank, spans


def _checked_rows(
    text: str, first: int, names: list[str], dialect: _Dialect, origin: Origin, last: bool
) -> tuple[pl.DataFrame, Integers]:
    """Read row by row, to name the first that has too few or too many cells."""
    schema, width = dict.fromkeys(names, pl.String), len(names)
    frames: list[pl.DataFrame] = []
    rows: list[list[str]] = []
    lines: list[int] = []
    notes: list[tuple[int, list[str]]] = []
    for line, row in dialect.records(text, first, origin, strict=not dialect.padded):
        if len(row) == width or (len(row) > width and not filled(row[width:])):
            if notes and filled(row):
                raise _ragged(*notes[0], width, origin)
        elif len(row) == 1 and filled(row):
            notes.append((line, row))
            continue
        elif filled(row):
            raise _ragged(line, row, width, origin)
        rows.append((row + [""] * (width - len(row)))[:width])
        lines.append(line)
        if len(rows) == _PARSED_ROWS:
            frames.append(pl.DataFrame(rows, schema, orient="row"))
            rows = []
    for line, row in notes:
        if not last:
            raise _ragged(line, row, width, origin)
        note_skipped(origin, line, row[0])
    cells = pl.concat([*frames, pl.DataFrame(rows, schema, orient="row")])
    return cells.select(pl.all().replace("", None)), np.array(lines, np.intp)


def _ragged(line: int, row: list[str], width: int, origin: Origin) -> ValueError:
    remedy = "quote any cell that holds the separator" if len(row) > width else "fill the row out"
    return ValueError(
        f"{origin.place(line)} has {len(row)} cell{'s' * (len(row) > 1)}, but the header has "
        f"{width} (the row starts {row[0][:40]!r}); {remedy}, or delete it"
    )
