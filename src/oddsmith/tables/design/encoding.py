"""A table's rows through a design, with the cause for each row that cannot be used."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from oddsmith.arrays import Booleans, Floats, Integers
from oddsmith.checks import require_choice
from oddsmith.errors import listing
from oddsmith.matrices import Block
from oddsmith.tables.design.frozen import Design, Value
from oddsmith.tables.design.matrix import Inputs, matrix
from oddsmith.tables.design.response import Response, read_response
from oddsmith.tables.design.summary import any_of
from oddsmith.tables.design.variables import Category, Quantity, read_levels
from oddsmith.tables.reading import Labels, Table, labels, quantities

Unseen = Literal["empty", "reference", "commonest"]
Cause = Literal["empty", "unseen", "unreadable", "undefined", "weightless", "filled", "far"]


@dataclass(frozen=True)
class Problem:
    """Something to report about some rows.

    Attributes
    ----------
    column : str
        The table's column, or the term that is undefined.
    usable : bool
        Whether the rows are scored all the same.
    first : str
        The place of the first such row.
    levels : tuple of str
        The unseen levels.
    """

    cause: Cause
    column: str
    usable: bool
    count: int
    first: str
    detail: str = ""
    levels: tuple[str, ...] = ()

    def merge(self, later: "Problem") -> "Problem":
        """This problem and the same one in a later batch."""
        levels = tuple(dict.fromkeys(self.levels + later.levels))[:1000]
        return replace(self, count=self.count + later.count, levels=levels)

    def __str__(self) -> str:
        what = {
            "empty": "an empty cell in",
            "filled": "an empty cell, filled from the training rows, in",
            "unseen": f"an unseen level ({listing(self.levels)}) in",
            "unreadable": "an unreadable value in",
            "undefined": "no finite value for",
            "weightless": "a zero in",
            "far": "a value far outside the training range in",
        }[self.cause]
        rows = "1 row has" if self.count == 1 else f"{self.count:,} rows have"
        return f"{rows} {what} {self.column!r}{self.detail}, first at {self.first}."


@dataclass(frozen=True)
class Encoded:
    """The usable rows of a table.

    Attributes
    ----------
    rows : array of int
        Their positions in the table, in order. The other arrays have one entry for each.
    problems : dict
        Each `Problem`, with the positions in the table of the rows that have it.
    labels : array or None
        Positions in `design.outcome.classes`, or counts of successes with `trials`.
    """

    design: Design
    rows: Integers
    inputs: Inputs
    problems: dict[Problem, Integers]
    labels: Integers | Floats | None = None
    weights: Floats | None = None
    trials: Floats | None = None

    @cached_property
    def block(self) -> Block:
        """The matrix, without a column for the intercept."""
        return matrix(self.design, self.inputs)

    @cached_property
    def offset(self) -> Floats | None:
        expression = self.design.roles.offset
        return self.inputs.evaluate(expression) if expression else None


def encode(
    design: Design, table: Table, labelled: bool = False, unseen: Unseen = "empty"
) -> Encoded:
    """Encode the usable rows of a table, whose columns are matched by name.

    Parameters
    ----------
    labelled : bool
        Read the target, trials, weights and clusters too, as fitting and evaluation need.
    unseen : {"empty", "reference", "commonest"}
        Whether a row with a level that training did not see is unusable, or takes that level.
    """
    check_unseen(unseen)
    reader = _Reader(design, table)
    values = {name: reader.quantity(found) for name, found in design.quantities.items()}
    codes = {name: reader.category(found, unseen) for name, found in design.categories.items()}
    inputs = Inputs(len(table), values, codes, {n: reader.empty[n] for n in design.flagged})
    reader.check_calculations(inputs)
    response = reader.response() if labelled else None
    rows = np.flatnonzero(~reader.unusable)
    if len(rows) < len(table):
        inputs = inputs.take(rows)
    encoded = Encoded(design, rows, inputs, reader.problems)
    return encoded if response is None else _with_response(encoded, table, response)


def check_unseen(rule: str) -> None:
    """Refuse an unknown rule for unseen levels."""
    require_choice("unseen", rule, get_args(Unseen))


def stand_in(category: Category, rule: Unseen) -> int | None:
    """The position of the level that scores for an unseen one, if any does."""
    return {"empty": None, "reference": 0, "commonest": category.commonest}[rule]


def _with_response(encoded: Encoded, table: Table, response: Response) -> Encoded:
    rows, target = encoded.rows, response.target
    if isinstance(target, Labels):
        found = encoded.design.outcome.codes(table, rows, target)
    else:
        found = target[rows]
    return replace(
        encoded,
        labels=found,
        weights=None if response.weights is None else response.weights[rows],
        trials=None if response.trials is None else response.trials[rows],
    )


class _Reader:
    """Reads a design's variables from a table, and keeps account of the problems."""

    def __init__(self, design: Design, table: Table) -> None:
        self.design = design
        self.table = table
        self.unusable = np.zeros(len(table), bool)
        self.empty: dict[str, Booleans] = {}
        self.problems: dict[Problem, Integers] = {}

    def report(
        self,
        cause: Cause,
        name: str,
        marked: Booleans,
        usable: bool = False,
        detail: str = "",
        levels: tuple[str, ...] = (),
    ) -> None:
        rows = np.flatnonzero(marked)
        if len(rows):
            first = self.table.place(rows[0])
            if cause == "unreadable":
                first = f"{first}, which holds {self.table.shown(rows[0], name)}"
            self.problems[Problem(cause, name, usable, len(rows), first, detail, levels)] = rows
            self.unusable[rows] |= not usable

    def _fills(self, name: str, empty: Booleans) -> bool:
        self.empty[name] = empty
        fills = self.design.is_filled(name)
        self.report("filled" if fills else "empty", name, empty, fills)
        return fills

    def quantity(self, quantity: Quantity) -> Floats:
        name, (low, high) = quantity.name, quantity.plausible
        values = quantities(self.table, name, quantity.kind)
        if self._fills(name, np.isnan(values)):
            values = np.where(self.empty[name], quantity.mean, values)
        outside = (values < low) | (values > high)
        if outside.any():
            self.report("unreadable", name, np.isinf(values))
            ends = [quantity.low, quantity.high]
            shown = [f"{end:g}" for end in ends]
            if quantity.kind == "date":
                shown = [str(np.datetime64(int(end // 1), "D")) for end in ends]
            detail = f" ({' to '.join(shown)})"
            self.report("far", name, outside & np.isfinite(values), True, detail)
        return values

    def category(self, category: Category, rule: Unseen) -> Integers:
        name = category.name
        column = read_levels(self.table, name, category.kind)
        codes = category.codes(column)
        unseen = codes == -2
        if self._fills(name, codes == -1):
            codes[self.empty[name]] = category.commonest
        if unseen.any():
            written = labels(self.table, name)
            levels = written.texts.gather(written.codes[unseen]).unique(maintain_order=True)
            other = stand_in(category, rule)
            detail = "" if other is None else f", scored as {category.levels[other]!r}"
            self.report("unseen", name, unseen, other is not None, detail, tuple(levels.head(1000)))
            codes[unseen] = other or 0
        return codes

    def check_calculations(self, inputs: Inputs) -> None:
        # The columns of a spline or a polynomial fail together, so a term is reported once.
        groups = {
            term.name: {p.expression for s in term.strips for p in s.parts if isinstance(p, Value)}
            for term in self.design.terms
        }
        if self.design.roles.offset:
            groups["the offset"] = {self.design.roles.offset}
        for label, expressions in groups.items():
            failures = [
                ~np.isfinite(inputs.evaluate(expression))
                for expression in expressions
                if expression[0] not in ("column", "missing")
            ]
            if failures:
                self.report("undefined", label, any_of(failures, inputs.count) & ~self.unusable)

    def response(self) -> Response:
        outcome = self.design.outcome
        response = read_response(
            self.table, outcome.name, outcome.expression, outcome.category.kind, self.design.roles
        )
        for name, empty in response.empty.items():
            self.report("empty", name, empty)
        for name, weightless in response.weightless.items():
            self.report("weightless", name, weightless)
        return response
