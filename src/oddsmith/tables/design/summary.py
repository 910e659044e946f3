"""What a design must know of the training rows, in a form that adds up over batches."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np

from oddsmith.arrays import Booleans, Floats, Integers
from oddsmith.errors import listing
from oddsmith.tables.design.expressions import Expression, columns_of, evaluate
from oddsmith.tables.design.histogram import Histogram
from oddsmith.tables.design.outcome import check_classes
from oddsmith.tables.design.plan import Plan
from oddsmith.tables.design.response import read_response
from oddsmith.tables.design.variables import read_levels, readable
from oddsmith.tables.reading import Labels, Table

_T = TypeVar("_T")
_LEARNED_BASES = ("center", "scale", "poly", "ns")


class Extent(NamedTuple):
    """The range, weighted sum and total weight of some numbers."""

    low: float
    high: float
    total: float
    weight: float

    def merge(self, other: "Extent") -> "Extent":
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Extent(low, high, self.total + other.total, self.weight + other.weight)


@dataclass
class Summary:
    """Counts and distributions of the rows used.

    Attributes
    ----------
    rows_used, rows_dropped : int
    empty_cells : Counter
        By column, the empty cells that dropped a row. One row can count in several columns.
    filled_cells : Counter
        By column, the empty cells in the rows used.
    weightless_rows : int
        The dropped rows that had a weight of zero or no trials.
    """

    rows_used: int = 0
    rows_dropped: int = 0
    weightless_rows: int = 0
    empty_cells: Counter[str] = field(default_factory=Counter)
    filled_cells: Counter[str] = field(default_factory=Counter)
    extents: dict[str, Extent] = field(default_factory=dict)
    histograms: dict[str, Histogram] = field(default_factory=dict)
    levels: dict[str, dict[str, float]] = field(default_factory=dict)
    orders: dict[str, list[str]] = field(default_factory=dict)
    reading_notes: list[str] = field(default_factory=list)

    def merge(self, other: "Summary") -> "Summary":
        """The summary of the rows of both."""
        return Summary(
            self.rows_used + other.rows_used,
            self.rows_dropped + other.rows_dropped,
            self.weightless_rows + other.weightless_rows,
            self.empty_cells + other.empty_cells,
            self.filled_cells + other.filled_cells,
            _joined(self.extents, other.extents, Extent.merge),
            _joined(self.histograms, other.histograms, Histogram.merge),
            _joined(self.levels, other.levels, lambda a, b: _joined(a, b, float.__add__)),
            _joined(self.orders, other.orders, lambda a, b: list(dict.fromkeys(a + b))),
            list(dict.fromkeys(self.reading_notes + other.reading_notes)),
        )

    @property
    def dropped_by_column(self) -> str:
        """The empty cells that dropped rows, such as "income (381), debt (18)"."""
        counts = [f"{name} ({count:,})" for name, count in self.empty_cells.most_common()]
        return ", ".join(counts[:20]) + f" and {len(counts) - 20:,} more" * (len(counts) > 20)


def _joined(a: dict[str, _T], b: dict[str, _T], join: Callable[[_T, _T], _T]) -> dict[str, _T]:
    return a | {key: join(a[key], value) if key in a else value for key, value in b.items()}


def summarize(plan: Plan, table: Table) -> Summary:
    """Check one batch of training rows, and summarise those that a fit will use."""
    target = plan.target
    response = read_response(table, target.label, target.expression, plan.target_kind, plan.roles)
    values = {name: readable(table, name, kind) for name, kind in plan.quantities.items()}
    columns = {name: read_levels(table, name, kind) for name, kind in plan.categories.items()}
    for name, kind in plan.categories.items():
        if kind == "number":
            readable(table, name, kind)
    gaps = {name: np.isnan(column) for name, column in values.items()}
    gaps |= {name: column.codes < 0 for name, column in columns.items()}
    required = plan.roles.offset_columns if plan.fills else gaps
    empty = response.empty | {name: gaps[name] for name in required}
    weightless = any_of(list(response.weightless.values()), len(table))
    rows = np.flatnonzero(~any_of([weightless, *empty.values()], len(table)))
    weights = None if response.weights is None else response.weights[rows]
    # A slice spares a copy of every column where no row is dropped.
    used = slice(None) if len(rows) == len(table) else rows
    summary = Summary(
        rows_used=len(rows),
        rows_dropped=len(table) - len(rows),
        weightless_rows=int(weightless.sum()),
        empty_cells=+Counter({name: int(np.count_nonzero(gap)) for name, gap in empty.items()}),
        filled_cells=+Counter({n: int(g[used].sum()) for n, g in gaps.items() if n not in empty}),
        reading_notes=list(table.notes),
    )
    if isinstance(response.target, Labels):
        columns[target.label] = response.target
    for name, column in columns.items():
        counts = column.take(used).counts(weights)
        found = summary.levels[name] = {}
        for text, count in zip(column.texts.to_list(), counts.tolist(), strict=True):
            if count:
                found[text] = found.get(text, 0.0) + count
        if column.ordered:
            summary.orders[name] = column.texts.to_list()
    check_classes(plan, list(summary.levels.get(target.label, ())))
    values = {name: column[used] for name, column in values.items()}
    shares = np.ones(len(rows)) if weights is None else weights
    _add_quantities(summary, plan, table, rows, values, shares)
    return summary


def any_of(masks: list[Booleans], count: int) -> Booleans:
    """The rows that any of the masks marks."""
    marked = np.zeros(count, bool)
    for mask in masks:
        marked |= mask
    return marked


def _add_quantities(
    summary: Summary,
    plan: Plan,
    table: Table,
    rows: Integers,
    values: dict[str, Floats],
    weights: Floats,
) -> None:
    total_weight = float(weights.sum())
    for name, column in values.items():
        used, shares = column, weights
        if summary.filled_cells[name]:
            used, shares = used[~np.isnan(used)], weights[~np.isnan(used)]
        if len(used):
            total = float(np.einsum("i,i", used, shares))
            weight = total_weight if shares is weights else float(shares.sum())
            summary.extents[name] = Extent(used.min(), used.max(), total, weight)

    def observed(label: str, expression: Expression) -> tuple[Floats, Floats]:
        inputs = {name: values[name] for name in columns_of(expression)}
        result = evaluate(expression, inputs, {})
        present = ~any_of([np.isnan(column) for column in inputs.values()], len(rows))
        undefined = rows[present & ~np.isfinite(result)]
        if len(undefined):
            raise ValueError(
                f"{table.cell(undefined[0], next(iter(inputs)))}, where {label} has no finite "
                f"value ({len(undefined):,} such rows); correct {listing(list(inputs))} there, or "
                "change the term, such as log(x) to log(x + 1)"
            )
        return result[present], weights[present]

    for factor in plan.factors:
        if factor.basis in _LEARNED_BASES:
            summary.histograms[factor.label] = Histogram.of(
                *observed(factor.label, factor.expression)
            )
        elif factor.expression[0] != "column":
            observed(factor.label, factor.expression)
    if plan.roles.offset:
        observed("the offset", plan.roles.offset)
