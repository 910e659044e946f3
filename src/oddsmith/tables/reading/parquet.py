"""A Parquet file, of which any rows and columns can be read alone."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import polars as pl

from oddsmith.tables.reading.frames import to_polars
from oddsmith.tables.reading.table import Origin, Table, column_names, reporting_damage

SIGNATURE = b"PAR1"
_GLANCE_ROWS = 1000
_MOST_ROWS = 1 << 19
"""In a narrow table, labels and masks take more room than the cells."""


class ParquetFile:
    """A file, or its contents. A file that changes between two reads is refused."""

    def __init__(self, source: Path | bytes, origin: Origin) -> None:
        self._source, self.origin = source, origin
        self._stamp = self._current_stamp()
        with reporting_damage(origin):
            scan = pl.scan_parquet(source, glob=False)
            self.n_rows: int = scan.select(pl.len()).collect().item()
            self.names = column_names(scan.collect_schema().names(), origin.name)

    def _current_stamp(self) -> tuple[int, int] | None:
        if isinstance(self._source, bytes):
            return None
        status = self._source.stat()
        # Network file systems can show other machines a coarser time.
        return status.st_size, status.st_mtime_ns // 1_000_000

    def read(self, start: int, count: int, columns: Collection[str] | None = None) -> Table:
        """Up to `count` rows from `start` on."""
        if self._current_stamp() != self._stamp:
            raise ValueError(f"{self.origin.name} has changed since it was first read; fit again")
        scan = pl.scan_parquet(self._source, glob=False)
        if columns is not None:
            scan = scan.select(pl.nth([i for i, name in enumerate(self.names) if name in columns]))
        with reporting_damage(self.origin):
            # The streaming engine reads ahead without a bound.
            cells = scan.slice(start, count).collect(engine="in-memory")
        cells.columns = [name for name in self.names if columns is None or name in columns]
        return Table(to_polars(cells), np.arange(start, start + len(cells)), self.origin)

    def spans(self, size: int, columns: Collection[str] | None = None) -> list[tuple[int, int]]:
        """The start and the count of batches of about `size` bytes; at least one."""
        cells = self.read(0, _GLANCE_ROWS, columns).cells
        texts = cells.select(pl.col(pl.String, pl.Binary))
        row_bytes = 8 * (1 + cells.width + 3 * texts.width)
        step = max(size // int(row_bytes + texts.estimated_size() / max(len(cells), 1)), 1)
        step = min(step, _MOST_ROWS)
        starts = range(0, max(self.n_rows, 1), step)
        return [(start, min(step, self.n_rows - start)) for start in starts]
