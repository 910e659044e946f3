"""A Dask data frame as partitions of a table."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Array, Floats
from oddsmith.sources.cluster import Cluster
from oddsmith.sources.store import Store, Traffic
from oddsmith.tables.partitions import Parser, head_rows
from oddsmith.tables.reading import ReadOptions, Table
from oddsmith.tables.reading.frames import to_polars
from oddsmith.tables.reading.joining import first_rows
from oddsmith.tables.reading.table import Origin, column_names


class DaskFrame:
    """A Dask data frame, whose partitions become tables where they live."""

    def __init__(self, frame: Any, options: ReadOptions, client: Any) -> None:
        if not hasattr(frame, "columns"):
            raise TypeError(
                f"cannot read a Dask {type(frame).__name__} as a table; give a Dask data frame. "
                "Arrays go to LogisticRegressor."
            )
        self.traffic, self._frame, self._client = Traffic(), frame, client
        self.names = column_names(list(frame.columns), "the table")
        self._origin = Origin(options)

    def _origins(self) -> Iterator[Origin]:
        return (self._origin.part(number, f"partition {number}") for number in count())

    def head(self) -> Table:
        import dask

        n_rows = head_rows(len(self.names))

        def tables() -> Iterator[Table]:
            origins, wanted = self._origins(), n_rows
            for partition in self._frame.to_delayed():
                task = dask.delayed(_first_cells)(partition, wanted)
                cells = task.compute(scheduler=self._client)
                wanted -= len(cells)
                yield Table(cells, np.arange(len(cells)), next(origins))

        return first_rows(tables(), n_rows)

    def tables(self, columns: Collection[str], parser: Parser | None = None) -> Store[Table]:
        labels = dict(zip(self.names, self._frame.columns, strict=True))
        partitions = self._frame[[labels[name] for name in columns]].to_delayed()
        readers = (partial(_as_table, list(columns), origin) for origin in self._origins())
        pairs = zip(readers, partitions, strict=False)
        return Cluster.of(_filled, pairs, self._client, self.traffic, keep=parser is not None)

    def lazily(self, score: Callable[[Table], Floats], link: Callable[[Floats], Array]) -> Any:
        """A Dask array of `link` of each partition's scores, which computes nothing yet."""
        import dask
        import dask.array as da

        # No rows show a missing column at once, and the type that can also hold a missing value.
        none = score(_as_table(self.names, self._origin, self._frame._meta))
        meta = link(np.full((1, *none.shape[1:]), np.nan))[:0]
        task, shape = dask.delayed(_linked), (np.nan, *meta.shape[1:])
        pieces = [
            task(partial(_as_table, self.names, origin), score, link, meta, partition)
            for origin, partition in zip(self._origins(), self._frame.to_delayed(), strict=False)
        ]
        return da.concatenate([da.from_delayed(piece, shape, meta=meta) for piece in pieces])

    def close(self) -> None:
        """Nothing is on disk."""


def _first_cells(partition: Any, n_rows: int) -> pl.DataFrame:
    return to_polars(partition.head(n_rows))


def _as_table(names: list[str], origin: Origin, partition: Any) -> Table:
    cells = to_polars(partition.set_axis(names, axis=1))
    return Table(cells, np.arange(len(cells)), origin)


def _filled(read: Callable[[Any], Table], partition: Any) -> list[Table]:
    return [read(partition)] if len(partition) else []


def _linked(
    read: Callable[[Any], Table],
    score: Callable[[Table], Floats],
    link: Callable[[Floats], Array],
    meta: Array,
    partition: Any,
) -> Array:
    return link(score(read(partition))).astype(meta.dtype) if len(partition) else meta
