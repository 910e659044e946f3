"""Files as partitions, of which a pass reads only the columns that it needs."""

import io
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from oddsmith import progress
from oddsmith.sources.cluster import Cluster
from oddsmith.sources.spill import Spill
from oddsmith.sources.store import Store, Traffic
from oddsmith.sources.stream import Partition, Stream
from oddsmith.tables.reading import ReadOptions, Table
from oddsmith.tables.reading.joining import first_rows, require_columns
from oddsmith.tables.reading.opening import read_file, signature
from oddsmith.tables.reading.parquet import SIGNATURE, ParquetFile
from oddsmith.tables.reading.table import Origin

Parser = Callable[[Table], Table]
"""Gives a table that holds only what later passes read of it, already parsed."""

_HEAD_ROWS = 10_000
_HEAD_CELLS = 1 << 20
_TEXT_GROWTH = 4
"""Text takes about this many times its size once it is split into cells."""


class Partitioned(Protocol):
    """A table that is not in memory."""

    traffic: Traffic

    @property
    def names(self) -> Collection[str]:
        """The columns, once the head has been read."""

    def head(self) -> Table:
        """The first rows. What reading them settles, such as a decimal mark, holds for all."""

    def tables(self, columns: Collection[str], parser: Parser | None = None) -> Store[Table]:
        """Some columns of all the rows. With a `parser`, they are wanted for many passes."""

    def close(self) -> None:
        """Give up any room on disk."""


def head_rows(width: int) -> int:
    """How many rows a head has, unless the table has fewer."""
    return min(_HEAD_ROWS, max(_HEAD_CELLS // max(width, 1), 200))


class Files:
    """Files that this process streams, or that the workers of `client` read and keep."""

    def __init__(self, paths: list[str], options: ReadOptions, size: int, client: Any) -> None:
        self.traffic, self._client, self._size = Traffic(), client, size
        self._spill = Spill()
        shared = Origin(options)
        self._files = [self._opened(path, shared.part(n, path)) for n, path in enumerate(paths)]

    def _opened(self, path: str, origin: Origin) -> "_Parquet | _Text | _SpilledText":
        regular = Path(path).is_file()
        if not regular and self._client is not None:
            raise ValueError("a cluster cannot read a pipe; give a file that its workers can open")
        # A later pass may run in another folder, or on another machine.
        path = str(Path(path).absolute()) if regular else path
        if regular and signature(path) == SIGNATURE:
            return _Parquet(ParquetFile(Path(path), origin), self._size)
        text = _Text(path, origin, self._size // _TEXT_GROWTH)
        return text if self._client is not None else _SpilledText(text, self._spill)

    def head(self) -> Table:
        tables = chain.from_iterable(file.batches() for file in self._files)
        first = next(tables)
        self.names, self._first = list(first.names), first.origin
        return first_rows(chain([first], tables), head_rows(len(first.names)))

    def tables(self, columns: Collection[str], parser: Parser | None = None) -> Store[Table]:
        check = partial(require_columns, wanted=self.names, first=self._first)
        parts = [part for file in self._files for part in file.partitions(columns, parser, check)]
        if self._client is None:
            return Stream(parts, self.traffic)
        readers = ([part.read] for part in parts)
        return Cluster.of(_called, readers, self._client, self.traffic, keep=parser is not None)

    def close(self) -> None:
        self._spill.close()


_Check = Callable[[Collection[str], Origin], None]


def _called(read: Callable[[], Iterable[Table]]) -> Iterable[Table]:
    return read()


class _Parquet:
    """Parquet is quick enough to read again on every pass."""

    def __init__(self, file: ParquetFile, size: int) -> None:
        self._file, self._size = file, size

    def batches(self) -> Iterator[Table]:
        yield self._file.read(0, head_rows(len(self._file.names)))

    def partitions(
        self, columns: Collection[str], parser: Parser | None, check: _Check
    ) -> list[Partition]:
        check(self._file.names, self._file.origin)
        spans = self._file.spans(self._size, columns)
        return [
            Partition(partial(self._read, *span, columns), span[1]) for span in spans if span[1]
        ]

    def _read(self, start: int, n_rows: int, columns: Collection[str]) -> list[Table]:
        return [self._file.read(start, n_rows, columns)]


class _Text:
    """A file that can only be read from its start, which makes it one partition of a cluster."""

    def __init__(self, path: str, origin: Origin, size: int) -> None:
        self._path, self._origin, self._size = path, origin, size

    def batches(self) -> Iterator[Table]:
        return read_file(self._path, self._origin, self._size)

    def partitions(
        self, columns: Collection[str], parser: Parser | None, check: _Check
    ) -> list[Partition]:
        return [Partition(partial(self._read, columns, check), 0)]

    def _read(self, columns: Collection[str], check: _Check) -> Iterator[Table]:
        for table in filter(len, self.batches()):
            check(table.names, table.origin)
            yield Table(
                pl.DataFrame([table.cells[n] for n in columns]), table.positions, table.origin
            )


class _SpilledText:
    """A file that is split into cells once, as far as it has been asked for."""

    def __init__(self, text: _Text, spill: Spill) -> None:
        self._unread, self._spill = text.batches(), spill
        self._batches: list[_SpilledBatch] = []
        self._n_rows = 0

    def batches(self) -> Iterator[Table]:
        for table in self._unread:
            self._batches.append(_SpilledBatch(table, self._spill))
            self._n_rows += len(table)
            progress.note("pass", "reading {}, {:,} rows", table.origin.name, self._n_rows)
            yield table

    def partitions(
        self, columns: Collection[str], parser: Parser | None, check: _Check
    ) -> list[Partition]:
        for _ in self.batches():
            pass
        filled = [batch for batch in self._batches if batch.n_rows]
        for batch in filled:
            check(batch.names, batch.origin)
        return [Partition(batch.reader(columns, parser), batch.n_rows) for batch in filled]


class _SpilledBatch:
    def __init__(self, table: Table, spill: Spill) -> None:
        self.names, self.origin, self.n_rows = list(table.names), table.origin, len(table)
        self._spill = spill
        packed = table.cells.write_ipc(None, compression="lz4").getvalue()
        self._load = spill.keep((packed, table.positions))

    def reader(self, columns: Collection[str], parser: Parser | None) -> Callable[[], list[Table]]:
        """Reads the cells the first time, and from then on what `parser` has made of them."""
        kept: list[Callable[[], Any]] = []

        def read() -> list[Table]:
            if kept:
                cells, positions, parsed = kept[0]()
                table = Table(cells, positions, self.origin)
                table.parsed = parsed
                return [table]
            packed, positions = self._load()
            wanted = [i for i, name in enumerate(self.names) if name in columns]
            table = Table(pl.read_ipc(io.BytesIO(packed), columns=wanted), positions, self.origin)
            if parser is not None:
                lean = parser(table)
                kept.append(self._spill.keep((lean.cells, lean.positions, lean.parsed)))
            return [table]

        return read
