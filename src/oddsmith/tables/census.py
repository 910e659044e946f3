"""A plan for a table that is not in memory, from its first rows and a look at doubtful columns."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from oddsmith.arrays import Array
from oddsmith.errors import listing
from oddsmith.tables.design import Design, Plan, Request, make_plan
from oddsmith.tables.partitions import Partitioned, head_rows
from oddsmith.tables.reading import Kind, Table, column_kind, find_name, labels, numbers, quantities
from oddsmith.tables.reading.kinds import FEW_LEVELS, is_distinct, names_rows
from oddsmith.tables.reading.numbers import resembles_number

_HASHES = 1 << 14
"""Distinct values are counted exactly up to here, and beyond it to about 1%."""

_WITNESSES = 2000


def settle(rows: Partitioned, request: Request) -> tuple[Plan, list[str]]:
    """The plan that the whole table would give, and the columns that are text by their first rows.

    A pass over a few columns is made if the first rows leave them empty, or distinct in each row.
    """
    head = rows.head()
    if len(head) < head_rows(len(head.names)):
        plan, doubtful = make_plan([head], request), []
    else:
        plan = make_plan(_samples(rows, head), request, partial(_identifiers, rows))
        listed = [request.categorical] if isinstance(request.categorical, str) else None
        chosen = {find_name(name, head.names) for name in listed or request.categorical}
        doubtful = [
            name
            for name, kind in plan.categories.items()
            if kind == "text" and name not in chosen and f"C({name}" not in (request.formula or "")
            if not resembles_number(labels(head, name).texts).all()
        ]
    # Reading the first rows settles each column's decimal mark and order of dates for all.
    for name, kind in plan.quantities.items():
        quantities(head, name, kind)
    return plan, doubtful


def require_text(design: Design, names: list[str]) -> None:
    """Refuse a column that starts with words, if all its rows show it to be one of numbers."""
    for name in names:
        levels = pl.Series(design.categories[name].levels)
        words = levels.filter(~resembles_number(levels)).to_list()
        if len(words) <= FEW_LEVELS < len(levels) - len(words):
            raise ValueError(
                f"column {name!r} holds {len(levels) - len(words):,} different numbers, and also "
                f"{listing(words)}; correct or empty those cells, or list the column in "
                "categorical or exclude"
            )


def _samples(rows: Partitioned, head: Table) -> Iterator[Table]:
    """The head, and then the first filled cells of the columns that it leaves empty."""
    yield head
    # Only a column of a few marks can be empty, and the others need not be readable.
    plain = [
        cells for cells in head.cells if not (cells.dtype.is_nested() or cells.dtype == pl.Object)
    ]
    few = [cells.name for cells in plain if cells.n_unique() <= FEW_LEVELS]
    empty = [name for name in few if column_kind(head, name) is None]

    def filled(table: Table) -> dict[str, pl.Series]:
        found = [name for name in empty if column_kind(table, name)]
        return {
            n: table.cells[n].filter(labels(table, n).codes >= 0).head(_WITNESSES) for n in found
        }

    def first(left: dict[str, pl.Series], right: dict[str, pl.Series]) -> dict[str, pl.Series]:
        both = [n for n in left.keys() & right if left[n].dtype == right[n].dtype]
        return right | left | {n: pl.concat([left[n], right[n]]).head(_WITNESSES) for n in both}

    found = rows.tables(empty).map_reduce(filled, first)
    columns = [found.get(name, pl.Series(name, [], pl.String)) for name in empty]
    cells = pl.DataFrame([one.extend_constant(None, _WITNESSES - len(one)) for one in columns])
    yield Table(cells, head.positions[:1].repeat(_WITNESSES), head.origin)


class _Count(NamedTuple):
    """A column's filled cells, its range, and the smallest hashes of its distinct values."""

    filled: int
    low: float
    high: float
    whole: bool
    hashes: Array

    @staticmethod
    def of(table: Table, name: str, kind: Kind) -> "_Count":
        if kind == "text":
            column = labels(table, name)
            cells, values = column.texts.gather(column.codes[column.codes >= 0]), np.zeros(0)
        else:
            values = numbers(table, name)
            cells = pl.Series(values := values[np.isfinite(values)])
        low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
        hashes = cells.hash().unique().bottom_k(_HASHES).to_numpy()
        return _Count(len(cells), low, high, not (values % 1).any(), hashes)

    def merge(self, other: "_Count") -> "_Count":
        return _Count(
            self.filled + other.filled,
            min(self.low, other.low),
            max(self.high, other.high),
            self.whole and other.whole,
            np.union1d(self.hashes, other.hashes)[:_HASHES],
        )

    @property
    def distinct(self) -> float:
        count = len(self.hashes)
        return count if count < _HASHES else (count - 1) * 2.0**64 / float(self.hashes.max())


def _identifiers(rows: Partitioned, sample: Table, kinds: Mapping[str, Kind]) -> list[str]:
    """The columns that name the rows of the whole table."""
    doubtful = {name: kind for name, kind in kinds.items() if is_distinct(sample, name, kind)}
    if not doubtful:
        return []
    counts = rows.tables(doubtful).map_reduce(
        lambda table: [_Count.of(table, *column) for column in doubtful.items()],
        lambda left, right: list(map(_Count.merge, left, right)),
    )
    return [
        name
        for (name, kind), count in zip(doubtful.items(), counts, strict=True)
        if count.whole
        and names_rows(name, kind, count.filled, count.distinct, count.high - count.low)
    ]
