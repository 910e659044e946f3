"""From whatever the caller gives to tables."""

import glob
import gzip
import io
import os
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, cast

import numpy as np
import polars as pl

from oddsmith.tables.reading.delimited import read_delimited
from oddsmith.tables.reading.frames import to_polars
from oddsmith.tables.reading.table import Origin, ReadOptions, Table, check_unpacked, suggestion

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SPOOLED_BYTES = 1 << 26
_CELL_BYTES = 16


def read_table(data: Any, options: ReadOptions | None = None) -> Table:
    """Read a whole table.

    Parameters
    ----------
    data : path, "-", frame, dict or Table
        A CSV or TSV file (gzipped or not), Parquet or Excel, told apart by content; standard
        input; a pandas, Polars or Arrow table; a dict of columns or of one row; a list of dicts.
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
    paths = matching_files(data)
    if len(paths) > 1:
        raise ValueError(f"{data} matches {len(paths)} files, which can be read only in batches")
    (table,) = _read_file(paths[0], origin, None)
    return table


def read_batches(
    source: str | os.PathLike[str], options: ReadOptions | None = None, batch_bytes: int = 1 << 25
) -> Iterator[Table]:
    """Read a file, or the files of a folder or a glob, as tables of about `batch_bytes` of data.

    Each file gives at least one table, which may have no rows. A workbook gives just one.
    Reading a batch takes several times `batch_bytes` of memory.
    """
    shared = Origin(options or ReadOptions())
    for path in matching_files(source):
        origin = Origin(shared.options, notes=shared.notes)
        yield from _read_file(path, origin, max(batch_bytes, 1))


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


def _read_file(path: str, origin: Origin, size: int | None) -> Iterator[Table]:
    origin.name = "standard input" if path == "-" else path
    with _opened(path) as stream:
        signature = stream.read(4)
        stream.seek(0)
        try:
            if signature == b"PAR1":
                source = Path(path) if path != "-" and Path(path).is_file() else stream.read()
                yield from _read_parquet(source, origin, size)
            elif signature in _WORKBOOKS:
                from oddsmith.tables.reading.workbook import read_workbook

                yield read_workbook(stream.read(), origin)
            else:
                origin.unit = "line"
                zipped = signature.startswith(b"\x1f\x8b")
                text = _unzipped(stream, origin, size) if zipped else stream
                yield from read_delimited(text, origin, size)
        except (EOFError, zlib.error, gzip.BadGzipFile, pl.exceptions.PolarsError) as error:
            raise ValueError(
                f"{origin.name} is damaged or cut short ({str(error).splitlines()[0]}); "
                "copy or export it again"
            ) from None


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


def _read_parquet(source: Path | bytes, origin: Origin, size: int | None) -> Iterator[Table]:
    scan = pl.scan_parquet(source, glob=False)
    count = scan.select(pl.len()).collect().item()
    step = count if size is None else size // (_CELL_BYTES * max(len(scan.collect_schema()), 1))
    step = max(step, 1)
    # One slice at a time, since Polars's own batches read ahead without a bound.
    for start in range(0, max(count, 1), step):
        cells = to_polars(scan.slice(start, step))
        yield Table(cells, np.arange(start, start + len(cells)), origin)
