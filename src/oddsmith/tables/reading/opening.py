"""From whatever the caller gives to tables."""

import glob
import gzip
import io
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, cast

import numpy as np

from oddsmith.tables.reading.delimited import read_delimited
from oddsmith.tables.reading.frames import to_polars
from oddsmith.tables.reading.joining import joined
from oddsmith.tables.reading.parquet import SIGNATURE, ParquetFile
from oddsmith.tables.reading.table import (
    Origin,
    ReadOptions,
    Table,
    check_unpacked,
    reporting_damage,
    suggestion,
)

WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SPOOLED_BYTES = 1 << 26


def read_table(data: Any, options: ReadOptions | None = None) -> Table:
    """Read a whole table.

    Parameters
    ----------
    data : path, "-", frame, dict or Table
        A CSV or TSV file (gzipped or not), Parquet or Excel, told apart by content; a folder
        or a glob of them; standard input; a pandas, Polars or Arrow table; a dict of columns or
        of one row; a list of dicts.
    options : ReadOptions, optional

    Examples
    --------
    >>> read_table({"age": [31, 45]}).cell(1, "Age")
    "row 1, column 'age' holds 45"
    """
    if isinstance(data, Table):
        return data
    origin = Origin(options or ReadOptions())
    if not isinstance(data, str | os.PathLike):
        cells = to_polars(data)
        return Table(cells, np.arange(len(cells)), origin)
    return joined(_read_files(data, origin, None))


def read_batches(
    source: str | os.PathLike[str], options: ReadOptions | None = None, batch_bytes: int = 1 << 25
) -> Iterator[Table]:
    """Read a file, or the files of a folder or a glob, as tables of about `batch_bytes` of data.

    Each file gives at least one table, which may have no rows. A workbook gives just one.
    Reading a batch takes several times `batch_bytes` of memory.
    """
    return _read_files(source, Origin(options or ReadOptions()), max(batch_bytes, 1))


def _read_files(
    source: str | os.PathLike[str], shared: Origin, size: int | None
) -> Iterator[Table]:
    for number, path in enumerate(matching_files(source)):
        yield from read_file(path, shared.part(number, path), size)


def signature(path: str) -> bytes:
    """The first bytes of a regular file, which tell its format."""
    with Path(path).open("rb") as stream:
        return stream.read(4)


def matching_files(source: str | os.PathLike[str]) -> list[str]:
    """The file of that name, or else the files of a folder or a glob, in order."""
    name = os.path.expanduser(source)  # noqa: PTH111, as Path would rewrite a pattern
    path = Path(name)
    if name == "-" or (path.exists() and not path.is_dir()):
        return [name]
    pattern = f"{glob.escape(name)}/[!_]*" if path.is_dir() else name
    matches = sorted(m for m in glob.glob(pattern, recursive=True) if Path(m).is_file())  # noqa: PTH207
    if not matches:
        nearby = [other.name for other in path.parent.glob("*") if other.is_file()]
        raise FileNotFoundError(f"there is no file at {name}.{suggestion(path.name, nearby)}")
    return matches


@contextmanager
def _opened(path: str) -> Iterator[IO[bytes]]:
    """A stream that can be rewound, which a pipe cannot."""
    if path != "-" and Path(path).is_file():
        with Path(path).open("rb") as stream:
            yield stream
        return
    with SpooledTemporaryFile(_SPOOLED_BYTES) as copy:
        if path == "-" and sys.stdin is None:
            raise ValueError("standard input is closed; give a file's name")
        if path == "-":
            shutil.copyfileobj(sys.stdin.buffer, copy)
        else:
            with Path(path).open("rb") as pipe:
                shutil.copyfileobj(pipe, copy)
        copy.seek(0)
        yield copy


def read_file(path: str, origin: Origin, size: int | None) -> Iterator[Table]:
    """One file's batches, or its one table."""
    with _opened(path) as stream, reporting_damage(origin):
        start = stream.read(4)
        stream.seek(0)
        if start == SIGNATURE:
            source = Path(path) if path != "-" and Path(path).is_file() else stream.read()
            file = ParquetFile(source, origin)
            for span in [(0, file.n_rows)] if size is None else file.spans(size):
                yield file.read(*span)
        elif start in WORKBOOKS:
            from oddsmith.tables.reading.workbook import read_workbook

            yield read_workbook(stream.read(), origin)
        else:
            origin.unit = "line"
            zipped = start.startswith(b"\x1f\x8b")
            text = _unzipped(stream, origin, size) if zipped else stream
            yield from read_delimited(text, origin, size)


def _unzipped(stream: IO[bytes], origin: Origin, size: int | None) -> IO[bytes]:
    text = gzip.GzipFile(fileobj=stream, mode="rb")
    if size is not None:
        return cast("IO[bytes]", text)
    whole = io.BytesIO()
    while piece := text.read(1 << 22):
        check_unpacked(whole.tell() + len(piece), origin)
        whole.write(piece)
    whole.seek(0)
    return whole
