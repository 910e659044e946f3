"""How much memory a table may take, and whether it needs more."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import inf
from numbers import Real
from pathlib import Path
from typing import Any

import polars as pl

from oddsmith import progress
from oddsmith.sources.stream import READERS
from oddsmith.tables.reading import ReadOptions, Table, matching_files, read_batches, read_table
from oddsmith.tables.reading.joining import alike
from oddsmith.tables.reading.opening import WORKBOOKS, signature
from oddsmith.tables.reading.parquet import SIGNATURE, ParquetFile
from oddsmith.tables.reading.table import MAX_UNPACKED_BYTES, Origin

Size = str | float | None

_PROCESS_BYTES = 200e6
"""The interpreter, the libraries and the pilot sample."""

_BATCH_BYTES = (1 << 14, 1 << 25)
_LEAST_ROOM = 1 << 20
_GZIP_RATIO = 10
_MOST_GROWTH = 1000
"""No text file takes more than this many times its size in a fit."""

_ASSUMED_BYTES = 4e9
_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@dataclass(frozen=True)
class Budget:
    """The bytes that the process may take, and whether the caller chose them."""

    limit: float
    chosen: bool

    @staticmethod
    def of(memory: Size) -> "Budget":
        """From a size such as "1GB", or else from what the machine has free."""
        return Budget(available_bytes() if memory is None else in_bytes(memory), memory is not None)

    @property
    def usable(self) -> float:
        return max(self.limit - _PROCESS_BYTES, self.limit / 3)

    @property
    def room(self) -> float:
        """The size up to which the encoded rows of a stream are kept, and not read again."""
        return max(self.usable / 4, _LEAST_ROOM)

    @property
    def batch_bytes(self) -> int:
        """The size of a batch's values. Each reader holds several copies of them."""
        least, most = _BATCH_BYTES
        return int(min(max(self.usable / (12 * READERS), least), most))

    def holds(self, data: Any, options: ReadOptions) -> bool:
        """Whether to read the data whole. A pipe is read whole unless the caller set a limit."""
        if not isinstance(data, str | os.PathLike):
            return True
        paths = matching_files(data)
        if not all(Path(path).is_file() for path in paths):
            return not self.chosen
        needed, share = 0.0, self.usable / len(paths)
        for path in paths:
            if (needed := needed + _needed_bytes(path, options, share)) > self.usable:
                return False
        return True

    def tables(self, data: Any, options: ReadOptions) -> Iterable[Table]:
        """The data as one table if there is room, and otherwise in batches."""
        if self.holds(data, options):
            return [read_table(data, options)]
        return _counted(alike(read_batches(data, options, self.batch_bytes // 2)))


def _counted(tables: Iterable[Table]) -> Iterator[Table]:
    count = 0
    for table in tables:
        yield table
        count += len(table)
        progress.note("pass", "{:,} rows", count)


def in_bytes(memory: Size) -> float:
    """A count of bytes, from that or from text such as "512MB", "1.5 GB" or "2GiB"."""
    size = float(memory) if isinstance(memory, Real) and not isinstance(memory, bool) else 0.0
    if isinstance(memory, str):
        found = re.fullmatch(r"(\d+\.?\d*|\.\d+) *(?:([kmgt])(i?))?b?", memory.strip().lower())
        if found:
            power = " kmgt".index(found[2] or " ")
            size = float(found[1]) * (1024 if found[3] else 1000) ** power
    if not 1000 <= size < inf:
        raise ValueError(f'memory is {memory!r}; give a size of 1KB or more, such as "2GB"')
    return size


def available_bytes() -> float:
    """The machine's free memory, within any limit on its container or on this process."""
    if sys.platform == "win32":
        return _ASSUMED_BYTES
    import resource

    if (report := Path("/proc/meminfo")).exists():
        sizes = [1024 * int(kb) for kb in re.findall(r"MemAvailable: *(\d+)", report.read_text())]
    else:
        sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2]
    texts = [Path(name).read_text().strip() for name in _LIMIT_FILES if Path(name).exists()]
    sizes += [int(text) for text in texts if text.isdigit()]
    sizes += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min((size for size in sizes if size > 0), default=_ASSUMED_BYTES)


def _needed_bytes(path: str, options: ReadOptions, enough: float) -> float:
    """About what a fit of a whole file takes. Below `enough`, a bound will do."""
    start = signature(path)
    if start in WORKBOOKS:
        return 0.0
    if start == SIGNATURE:
        file = ParquetFile(Path(path), Origin(options, path))
        return file.n_rows * _row_bytes(file.read(0, 1000).cells)
    size = Path(path).stat().st_size
    if start.startswith(b"\x1f\x8b") and (size := size * _GZIP_RATIO) > MAX_UNPACKED_BYTES:
        return inf
    if size * _MOST_GROWTH <= enough:
        return size * _MOST_GROWTH
    if size > enough:
        return size * 2.0
    cells = next(read_batches(path, options, 1 << 18)).cells
    written = cells.select(pl.all().str.len_bytes().fill_null(0) + 1).sum().sum_horizontal().item()
    return float(size * (2 + _row_bytes(cells) * len(cells) / max(written, 1)))


def _row_bytes(cells: pl.DataFrame) -> float:
    """A row's cells, their parsed values, its part of the design, and the solver's vectors."""
    texts = cells.select(pl.col(pl.String, pl.Categorical, pl.Enum))
    indicators = sum(count for text in texts if (count := text.n_unique()) <= 30)
    stored = cells.estimated_size() / max(len(cells), 1) + 16 * texts.width
    return 1.25 * (stored + 16 * cells.width + 8 * indicators) + 100
