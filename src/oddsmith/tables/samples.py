"""The resamples of a fit's table: which rows train, and which are left to test."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddsmith.arrays import Array, Floats, Integers
from oddsmith.metrics.inputs import are_counts
from oddsmith.tables.design import Encoded
from oddsmith.tables.folds import FOLDS, in_memory
from oddsmith.tables.reading import Table
from oddsmith.tables.recipe import Fitted
from oddsmith.tables.resampling import splits
from oddsmith.tables.storage import group_codes

_MOST_COUNT = 2.0**53


class Sample(NamedTuple):
    """Two tables. `copies` gives each training row's original, if rows may repeat."""

    train: Table
    test: Table
    copies: Integers | None = None


class WholeCopies(NamedTuple):
    """Stratified folds in which the copies of a row stay together, lest they test each other."""

    copies: Integers
    seed: int
    n_folds: int = FOLDS

    def split(self, _: Any, labels: Integers) -> list[tuple[Array, Array]]:
        _, first, originals = np.unique(self.copies, return_index=True, return_inverse=True)
        order = np.lexsort((np.random.default_rng(self.seed).random(len(first)), labels[first]))
        folds = (order.argsort() % self.n_folds)[originals]
        return [(folds != fold, folds == fold) for fold in np.unique(folds)]


class Sampler:
    """Draws whole groups if there are any; else the cases that counts stand for; else rows.

    Parameters
    ----------
    scores
        The scores of the usable rows, which show whether the table is one of counts.
    group
        The column whose values stay together.
    """

    def __init__(
        self, fitted: Fitted, encoded: Encoded, scores: Floats, group: str | None, seed: int
    ) -> None:
        self._fitted, self._encoded, self._group, self._seed = fitted, encoded, group, seed
        self._table = in_memory(fitted.rows, "resampling")
        self._random = np.random.default_rng(seed)
        self._counts = None if group else _counts(encoded, scores)

    @property
    def note(self) -> str | None:
        """What was kept together or taken apart."""
        roles = self._encoded.design.roles
        if self._group:
            return f"Rows with the same {self._group!r} stayed together."
        if self._counts is not None:
            return f"Each case counted in {roles.trials or roles.weights!r} was drawn on its own."
        return "Each row stayed whole, with its weight." if roles.weights or roles.trials else None

    def folds(self, cv: Any) -> tuple[int, Iterator[Sample]]:
        """The number of folds, and each of them."""
        counts, take = self._counts, self._table.take
        if counts is None or not isinstance(cv, int | np.integer):
            self._counts, (count, pairs) = None, splits(self._fitted, cv, self._seed)
            return count, (Sample(take(train), take(test)) for train, test in pairs)
        if not 2 <= cv <= counts.sum():
            raise ValueError(f"cv is {cv}; it must be from 2 to the {counts.sum():,} cases")
        dealt = np.moveaxis(self._random.multinomial(counts, np.full(cv, 1 / cv)), -1, 0)
        return int(cv), (Sample(self._with(counts - part), self._with(part)) for part in dealt)

    def bootstrap(self, count: int) -> Iterator[Sample]:
        """Samples drawn with replacement, each with the rows that it missed."""
        rows, table, counts = self._encoded.rows, self._table, self._counts
        groups = group_codes(table, rows, self._group) if self._group else np.arange(len(rows))
        size = int(groups.max()) + 1
        for _ in range(count):
            if counts is not None:
                # A case is missed with chance 1/e, and otherwise drawn a Poisson number of times.
                missed = self._random.binomial(counts, np.exp(-1))
                found = counts - missed
                drawn = found + self._random.poisson(found / (np.e - 1))
                yield Sample(self._with(drawn), self._with(missed))
                continue
            times = np.bincount(self._random.integers(size, size=size), minlength=size)[groups]
            train = rows.repeat(times)
            yield Sample(table.take(train), table.take(rows[times == 0]), train)

    def _with(self, counts: Integers) -> Table:
        """The usable rows, holding these counts."""
        encoded, design = self._encoded, self._encoded.design
        columns = {str(design.roles.trials or design.roles.weights): counts.sum(axis=1)}
        if design.roles.trials:
            columns[design.outcome.expression[1]] = counts[:, 0]
            if design.roles.weights and are_counts(encoded.weights):
                columns[design.roles.weights] = np.ones(len(counts))
        part = self._table.take(encoded.rows)
        cells = part.cells.with_columns(pl.Series(name, new) for name, new in columns.items())
        return Table(cells, part.positions, part.origin)


def _counts(encoded: Encoded, scores: Floats) -> Integers | None:
    """Each row's cases (successes, then failures, under trials), if the table is one of counts."""
    design, labels, weights = encoded.design, encoded.labels, encoded.weights
    roles, target = design.roles, design.outcome.expression
    assert labels is not None
    if {roles.weights, roles.trials} & {*design.variables, *roles.offset_columns}:
        return None
    if encoded.trials is not None and target[0] == "column":
        counts = np.column_stack([labels, encoded.trials - labels])
        counts = (
            counts * weights[:, None] if weights is not None and are_counts(weights) else counts
        )
    elif encoded.trials is None and weights is not None and are_counts(weights):
        # A table of counts gives a pattern of predictors one row for each of its classes. Other
        # whole weights may stand for copies of one case, which must not test each other.
        first = scores.reshape(len(labels), -1)[:, 0].round(10)
        cells = len(np.unique(first + 1j * labels))
        if len(np.unique(first)) > 0.75 * cells or len(labels) > 10 * cells or weights.max() == 1:
            return None
        counts = weights[:, None]
    else:
        return None
    return counts.astype(np.intp) if counts.sum() < _MOST_COUNT else None
