"""Several files, batches or partitions as one table."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from oddsmith.errors import listing
from oddsmith.tables.reading.table import PART_BITS, Origin, Table


@dataclass
class _Origins(Origin):
    parts: dict[int, Origin] = field(default_factory=dict)

    def place(self, position: int) -> str:
        number, own = divmod(position, 1 << PART_BITS)
        return self.parts[number].place(own)


def joined(tables: Iterable[Table]) -> Table:
    """The rows of one or more tables with the same columns. Each row keeps its own place."""
    first, *others = given = list(alike(tables))
    if not others:
        return first
    try:
        cells = pl.concat([table.cells for table in given], how="vertical_relaxed")
    except pl.exceptions.PolarsError as error:
        raise ValueError(
            f"{first.origin.name} and the parts after it differ in a column's type "
            f"({str(error).splitlines()[0]}); write them all with one schema"
        ) from None
    origin = _Origins(**vars(first.origin), parts={t.origin.number: t.origin for t in given})
    return Table(cells, np.concatenate([table.ranks for table in given]), origin)


def alike(tables: Iterable[Table]) -> Iterator[Table]:
    """The tables with their columns in the order of the first."""
    first: tuple[list[str], Origin] | None = None
    for table in tables:
        first = first or (list(table.names), table.origin)
        if list(table.names) != first[0]:
            require_columns(table.names, table.origin, *first)
            table = Table(table.cells[:, first[0]], table.positions, table.origin)
        yield table


def require_columns(
    names: Collection[str], origin: Origin, wanted: Collection[str], first: Origin
) -> None:
    """Refuse a part whose columns are not those of the first part."""
    for have, lack, owner in ((wanted, names, first), (names, wanted, origin)):
        if extra := [name for name in have if name not in lack]:
            raise ValueError(
                f"{origin.name} does not have the same columns as {first.name}: only "
                f"{owner.name} has {listing(extra)} there; give every part the same header"
            )


def first_rows(tables: Iterable[Table], count: int) -> Table:
    """Up to `count` rows, from as few of the tables as hold them."""
    taken = []
    for table in tables:
        taken.append(Table(table.cells.head(count), table.positions[:count], table.origin))
        if (count := count - len(table)) <= 0:
            break
    return joined([table for table in taken if len(table)] or taken[:1])
