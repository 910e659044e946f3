"""All the rows of a problem, as batches that are visited together."""

import os
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, TypeVar

from oddsmith.arrays import Integers, spans
from oddsmith.matrices import Block
from oddsmith.sources.batch import Batch
from oddsmith.sources.parts import MemoryParts, Parts, add

R = TypeVar("R")

BLOCK_ENTRIES = 1 << 18
"""Entries in a batch: few enough to stay in cache between its two products."""

_WIDE = 10_000


class Source(NamedTuple):
    """Batches, wherever they live. Every row has a positive weight; a batch may be empty.

    Attributes
    ----------
    entries
        How many values the design stores.
    whole
        All the rows as one batch, if they are in this process's memory.
    """

    parts: Parts[Batch]
    n_rows: int
    n_columns: int
    entries: int
    whole: Batch | None = None

    @staticmethod
    def of(batch: Batch, block_entries: int | None = None) -> "Source":
        """Rows in memory, split into views of about `block_entries` entries."""
        matrix = batch.matrix
        cuts = row_spans(matrix, block_entries)
        batches = [batch] if len(cuts) == 1 else [batch.rows(span) for span in cuts]
        return Source(MemoryParts(batches), *matrix.shape, matrix.entries, batch)

    def map_reduce(self, function: Callable[[Batch], R], combine: Callable[[R, R], R] = add) -> R:
        """One pass: `function` of each batch, combined in a fixed order. Keep results small."""
        return self.parts.map_reduce(function, combine)

    def map(self, function: Callable[[Batch], Batch], n_columns: int | None = None) -> "Source":
        """The same rows with other columns, weights or offsets."""
        if self.whole is not None:
            return Source.of(function(self.whole))
        width = self.n_columns if n_columns is None else n_columns
        entries = self.entries * width // self.n_columns
        return Source(self.parts.map(function), self.n_rows, width, entries)

    def columns(self, index: Integers) -> "Source":
        """The columns at the increasing positions `index`."""
        return self.map(lambda batch: batch.with_matrix(batch.matrix.columns(index)), len(index))

    def where(self, keep: Callable[[Batch], Integers]) -> "Source":
        """The rows at the positions that `keep` gives for each batch."""
        if self.whole is not None:
            return Source.of(self.whole.rows(keep(self.whole)))
        return self._replace(parts=self.parts.map(lambda rows: rows.rows(keep(rows)))).recounted()

    def recounted(self) -> "Source":
        """The source with its rows and entries as one pass finds them."""
        n_rows, entries = self.map_reduce(lambda batch: (len(batch.labels), batch.matrix.entries))
        return self._replace(n_rows=n_rows, entries=entries)

    def resplit(self, block_entries: int) -> "Source":
        """Rows in memory in batches of another size. Other sources keep their batches."""
        return self if self.whole is None else Source.of(self.whole, block_entries)


def row_spans(matrix: Block, block_entries: int | None = None) -> list[slice]:
    """Slices that cut the rows into blocks of about `block_entries` entries."""
    n_rows, n_columns = matrix.shape
    # Twice the usual size saves calls, once that is a small share of the memory.
    usual = min(max(matrix.entries // 16, BLOCK_ENTRIES), 2 * BLOCK_ENTRIES)
    # Each block returns a vector as long as a row, which must stay small beside the block.
    count = -(-matrix.entries // max(block_entries or usual, 24 * n_columns))
    if n_columns > _WIDE and not matrix.is_dense:
        count = min(count, os.cpu_count() or 1)
    elif not (matrix.is_dense or block_entries):
        # Sums over pairs of categories are as long as many rows.
        count = min(count, max(matrix.entries // (400 * n_columns), os.cpu_count() or 1))
    if count <= 1:
        return [slice(0, n_rows)]
    count = min(count + count % 2, n_rows)
    return [slice(*span) for span in pairwise(n_rows * i // count for i in range(count + 1))]


def short_spans(n_rows: int, width: int) -> list[slice]:
    """Slices of rows that stay small when each row gives `width` values."""
    return spans(n_rows, max(2 * BLOCK_ENTRIES // max(width, 1), 64))
