"""Where the training rows live. A recipe reaches them only through `TrainingRows`."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from oddsmith.arrays import Booleans, Integers
from oddsmith.matrices import Block, with_intercept
from oddsmith.sources import Batch, Parts, Source
from oddsmith.sources.parts import MemoryParts
from oddsmith.sources.store import Traffic
from oddsmith.tables.design import Design, Encoded, Plan, Request, encode, make_plan
from oddsmith.tables.reading import Labels, Table, labels


class Prepared(NamedTuple):
    """The usable rows under one design.

    Attributes
    ----------
    encoded
        The same rows as `source`, with their variables and their places in each table.
    kept
        Which of the table's rows they are, if the table is in memory and some were dropped.
    """

    source: Source
    encoded: Parts[Encoded]
    kept: Booleans | None = None


class TrainingRows(Protocol):
    """A table's rows, in memory, in files or on a cluster."""

    @property
    def tables(self) -> Parts[Table]:
        """The rows, in batches."""

    @property
    def whole(self) -> Table | None:
        """All the rows as one table, if they are in this process's memory."""

    @property
    def files(self) -> Sequence[str]:
        """The files that the rows come from, which no output may replace."""

    @property
    def traffic(self) -> Traffic | None:
        """The passes so far, unless the rows are in memory."""

    def plan(self, request: Request) -> Plan:
        """Settle a request on the first rows."""

    def prepare(self, design: Design, n_rows: int) -> Prepared:
        """Encode the `n_rows` usable rows for the solvers."""

    def grouped(self, prepared: Prepared, column: str) -> Source:
        """The prepared source, with a number for each value of a column as its groups."""


class MemoryRows:
    """One table in memory."""

    traffic = None

    def __init__(self, table: Table, files: Sequence[str] = ()) -> None:
        self.whole = table
        self.files = files
        self.tables: Parts[Table] = MemoryParts([table])

    def plan(self, request: Request) -> Plan:
        return make_plan([self.whole], request)

    def prepare(self, design: Design, n_rows: int) -> Prepared:
        encoded, kept = encode(design, self.whole, labelled=True), None
        if n_rows < len(self.whole):
            kept = np.zeros(len(self.whole), bool)
            kept[encoded.rows] = True
        return Prepared(Source.of(to_batch(encoded)), MemoryParts([encoded]), kept)

    def grouped(self, prepared: Prepared, column: str) -> Source:
        groups = group_codes(self.whole, used_rows(prepared), column)
        return prepared.source.map(lambda batch: batch._replace(groups=groups))


def to_batch(encoded: Encoded, block: Block | None = None) -> Batch:
    """Labelled rows in the solvers' form. `block` is their design in a layout of the caller's."""
    design, targets, weights = encoded.design, encoded.labels, encoded.weights
    assert targets is not None
    if encoded.trials is not None:
        targets = targets / encoded.trials
        weights = encoded.trials if weights is None else weights * encoded.trials
    elif design.outcome.event is not None:
        targets = targets.astype(np.float64)
    if block is None:
        block = with_intercept(encoded.block) if design.intercept else encoded.block
    return Batch(block, targets, weights, encoded.offset, encoded.trials)


def used_rows(prepared: Prepared) -> Integers:
    """The positions of the usable rows of a table in memory."""
    kept = prepared.kept
    return np.arange(prepared.source.n_rows) if kept is None else np.flatnonzero(kept)


def group_labels(table: Table, rows: Integers, column: str) -> Labels:
    """Some rows' values in a column that no row may leave empty."""
    found = labels(table, column).take(rows)
    if (found.codes < 0).any():
        raise ValueError(
            f"{table.place(rows[found.codes.argmin()])} has an empty cell in {column!r}, and every "
            f"row needs a group; fill it, or fit with cluster={column!r} to drop such rows"
        )
    return found


def group_codes(table: Table, rows: Integers, column: str) -> Integers:
    """For some rows, the rank of their value in such a column."""
    found = group_labels(table, rows, column)
    # Texts can repeat, and their order is arbitrary.
    ranks = found.texts.rank("dense").to_numpy().astype(np.intp)
    return np.unique(ranks[found.codes], return_inverse=True)[1]
