"""A learned design: its terms, and the names and meanings of its columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate, product
from math import prod
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Booleans, Floats
from oddsmith.tables.design.expressions import Expression, columns_of
from oddsmith.tables.design.outcome import Outcome
from oddsmith.tables.design.plan import Roles
from oddsmith.tables.design.variables import Category, Quantity
from oddsmith.tables.reading import find_name

MAX_DESIGN_COLUMNS = 1_000_000


class Value(NamedTuple):
    """One numeric column."""

    label: str
    expression: Expression


class Indicators(NamedTuple):
    """A column for each level of a category from `first` on: 1 leaves out the reference."""

    name: str
    first: int


@dataclass(frozen=True)
class Strip:
    """Adjacent columns with at most one entry in a row: the product of some parts.

    The levels of the first category change fastest from column to column.
    """

    parts: tuple[Value | Indicators, ...]

    @cached_property
    def value(self) -> Expression | None:
        """The entry, or None for a plain 1."""
        values = [part.expression for part in self.parts if isinstance(part, Value)]
        return reduce(lambda a, b: ("multiply", a, b), values) if values else None

    @cached_property
    def indicators(self) -> list[Indicators]:
        return [part for part in self.parts if isinstance(part, Indicators)]

    def sizes(self, categories: Mapping[str, Category]) -> list[int]:
        """How many columns each category gives."""
        return [len(categories[name].levels) - first for name, first in self.indicators]

    def names(self, categories: Mapping[str, Category]) -> list[str]:
        choices = [
            [part.label]
            if isinstance(part, Value)
            else [
                f"{part.name}[{'T.' * part.first}{level}]"
                for level in categories[part.name].levels[part.first :]
            ]
            for part in self.parts
        ]
        return [":".join(reversed(names)) for names in product(*reversed(choices))]


@dataclass(frozen=True)
class Term:
    """A term of the model, such as `race:smoke`, and the labels of the factors in it."""

    factors: tuple[str, ...]
    strips: tuple[Strip, ...]

    @property
    def name(self) -> str:
        return ":".join(self.factors)

    @cached_property
    def variables(self) -> list[str]:
        """The table's columns that the term reads."""
        parts = [part for strip in self.strips for part in strip.parts]
        groups = [columns_of(p.expression) if isinstance(p, Value) else [p.name] for p in parts]
        return list(dict.fromkeys(name for group in groups for name in group))


@dataclass(frozen=True)
class Design:
    """How a table's rows become a matrix. It has no column for the intercept.

    Attributes
    ----------
    fills : bool
        Whether an empty predictor takes the training mean or the commonest level.
    notes : tuple of str
        Sentences on what was decided about the data, for a summary.
    """

    outcome: Outcome
    terms: tuple[Term, ...]
    intercept: bool
    quantities: dict[str, Quantity]
    categories: dict[str, Category]
    roles: Roles
    fills: bool
    notes: tuple[str, ...]

    def __post_init__(self) -> None:
        for term in self.terms:
            if self.spans[term.name].stop > MAX_DESIGN_COLUMNS:
                raise ValueError(
                    f"the term {term.name} takes the design over the limit of "
                    f"{MAX_DESIGN_COLUMNS:,} columns; merge rare levels, or drop the term"
                )

    @cached_property
    def strips(self) -> list[tuple[Strip, slice]]:
        """Every strip, with its columns."""
        strips = [strip for term in self.terms for strip in term.strips]
        edges = [0, *accumulate(prod(strip.sizes(self.categories)) for strip in strips)]
        return [(strip, slice(edges[i], edges[i + 1])) for i, strip in enumerate(strips)]

    @cached_property
    def spans(self) -> dict[str, slice]:
        """The columns of each term, by its name."""
        edges = [0, *(span.stop for _, span in self.strips)]
        ends = accumulate(len(term.strips) for term in self.terms)
        return {
            term.name: slice(edges[end - len(term.strips)], edges[end])
            for term, end in zip(self.terms, ends, strict=True)
        }

    @cached_property
    def columns(self) -> list[str]:
        """The names of the matrix's columns."""
        return [name for strip, _ in self.strips for name in strip.names(self.categories)]

    @cached_property
    def variables(self) -> list[str]:
        """The table's columns that the terms read, in order. The offset may read others."""
        return list(dict.fromkeys(name for term in self.terms for name in term.variables))

    @cached_property
    def flagged(self) -> list[str]:
        """The variables that have a missing-value flag."""
        values = [strip.value for strip, _ in self.strips]
        return [value[1] for value in values if value and value[0] == "missing"]

    @property
    def numeric(self) -> Booleans:
        """Which columns hold measurements, as against indicators and flags."""
        numeric = np.zeros(len(self.columns), bool)
        for strip, span in self.strips:
            numeric[span] = strip.value is not None and strip.value[0] != "missing"
        return numeric

    @property
    def droppable(self) -> list[Term]:
        """The terms with columns that lie inside no interaction, as in R's drop1."""
        wider = [set(term.factors) for term in self.terms if len(term.factors) > 1]
        return [
            term
            for term in self.terms
            if self.spans[term.name].stop > self.spans[term.name].start
            and not any(set(term.factors) < other for other in wider)
        ]

    def is_filled(self, name: str) -> bool:
        """Whether an empty cell in a column is usable."""
        return self.fills and name not in self.roles.offset_columns

    def by_column(self, settings: Mapping[str, float], default: float) -> Floats:
        """One value for each column, from values by the name of a column, a term or a variable.

        A variable stands for the terms that read it alone. The narrower name wins.
        """
        alone: dict[str, list[slice]] = {name: [] for name in self.variables}
        for term in self.terms:
            if len(term.variables) == 1 and term.name != missing_label(term.variables[0]):
                alone[term.variables[0]].append(self.spans[term.name])
        spans = {name: [slice(i, i + 1)] for i, name in enumerate(self.columns)}
        spans |= {name: [span] for name, span in self.spans.items()}
        spans |= {name: found for name, found in alone.items() if found}
        chosen = [(spans[find_name(name, spans)], value) for name, value in settings.items()]
        values = np.full(len(self.columns), float(default))
        for found, value in sorted(chosen, key=lambda c: -sum(s.stop - s.start for s in c[0])):
            for span in found:
                values[span] = value
        return values


def missing_label(name: str) -> str:
    """The name of the flag for a variable's empty cells."""
    return f"missing({name})"
