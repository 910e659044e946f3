"""Training rows that are streamed from files or held by a cluster."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from oddsmith.arrays import Integers, spans
from oddsmith.matrices import WithIntercept
from oddsmith.sources import Batch, Source
from oddsmith.sources.store import Store, block_entries
from oddsmith.tables.census import require_text, settle
from oddsmith.tables.design import Design, Encoded, Inputs, Plan, Request, encode, matrix
from oddsmith.tables.design.response import read_response
from oddsmith.tables.design.variables import read_levels
from oddsmith.tables.partitions import Partitioned
from oddsmith.tables.reading import Table, find_name, labels, quantities
from oddsmith.tables.storage import Prepared, group_labels, to_batch


class StoredRows:
    """`TrainingRows` of which no process holds all. `tables` exists once there is a plan."""

    whole = None
    tables: Store[Table]

    def __init__(self, rows: Partitioned, files: Sequence[str], room: float) -> None:
        """The encoded rows are kept if they take no more than `room` bytes."""
        self._room = room
        self._rows, self.files, self.traffic = rows, files, rows.traffic

    def plan(self, request: Request) -> Plan:
        self._plan, self._doubtful = plan, _ = settle(self._rows, request)
        roles = plan.roles
        others = plan.target.columns, filter(None, (roles.weights, roles.trials, roles.cluster))
        self._columns = list(dict.fromkeys(chain(plan.quantities, plan.categories, *others)))
        self.tables = self._rows.tables(self._columns, partial(_parsed, plan))
        return plan

    def prepare(self, design: Design, n_rows: int) -> Prepared:
        require_text(design, self._doubtful)
        typical = matrix(design, Inputs.typical(design, 1))
        entries, width = typical.entries + design.intercept, typical.shape[1] + design.intercept
        self._design, self._step = design, max(block_entries(width) // entries, 1)
        keep = 8 * n_rows * (entries + 3) <= self._room
        batches = self.tables.expanded(partial(_batches, design, self._step, None), keep)
        encoded = self.tables.expanded(partial(_pieces, design, self._step), keep=False)
        return Prepared(Source(batches, n_rows, width, n_rows * entries), encoded)

    def where(self, keep: Callable[[Table], Integers]) -> "StoredRows":
        """The rows at the positions that `keep` gives for each table, under the same plan."""
        some = copy(self)
        some.tables = self.tables.expanded(partial(_taken, keep), keep=False)
        return some

    def grouped(self, prepared: Prepared, column: str) -> Source:
        column, tables = find_name(column, self._rows.names), self.tables
        if column != self._plan.roles.cluster:
            tables = self._rows.tables(list(dict.fromkeys([*self._columns, column])))
        batches = tables.expanded(partial(_batches, self._design, self._step, column), keep=False)
        return prepared.source._replace(parts=batches)


def _taken(keep: Callable[[Table], Integers], table: Table) -> list[Table]:
    return [table.take(rows)] if len(rows := keep(table)) else []


def _parsed(plan: Plan, table: Table) -> Table:
    """A table without cells, which holds every reading that encoding will ask of it."""
    target = plan.target
    read_response(table, target.label, target.expression, plan.target_kind, plan.roles)
    for name, kind in plan.quantities.items():
        quantities(table, name, kind)
    for name, kind in plan.categories.items():
        read_levels(table, name, kind)
        labels(table, name)
    lean, texts = Table(table.cells.clear(), table.positions, table.origin), set(plan.categories)
    texts.update(target.columns, filter(None, [plan.roles.cluster]))
    lean.parsed = {
        (reading, name): values
        for (reading, name), values in table.parsed.items()
        if reading != labels.__name__ or name in texts
    }
    return lean


def _pieces(design: Design, step: int, table: Table) -> Iterator[Encoded]:
    """The usable rows, `step` at a time, so that no more of the design is ever written out."""
    whole = encode(design, table, labelled=True)
    for span in spans(len(whole.rows), step):
        found = {name: getattr(whole, name) for name in ("labels", "weights", "trials")}
        vectors = {name: values[span] for name, values in found.items() if values is not None}
        yield replace(whole, rows=whole.rows[span], inputs=whole.inputs.take(span), **vectors)


def _batches(design: Design, step: int, group: str | None, table: Table) -> Iterator[Batch]:
    """Batches of one layout, whose groups are hashes, since no process sees all the values."""
    ranks = table.ranks
    hashes = labels(table, group).texts.hash().to_numpy().view(np.intp) if group else None
    for piece in _pieces(design, step, table):
        block = WithIntercept(piece.block) if design.intercept else piece.block
        batch = to_batch(piece, block)._replace(start=int(ranks[piece.rows[0]]))
        if group is not None and hashes is not None:
            batch = batch._replace(groups=hashes[group_labels(table, piece.rows, group).codes])
        yield batch
