"""A design's terms and variables, in the form in which inference tests and moves them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Integers
from oddsmith.inference import Contrast, EffectRows, Slope
from oddsmith.sources import Parts
from oddsmith.tables.design import Design, Inputs, Term, matrix, slopes
from oddsmith.tables.design.frozen import missing_label
from oddsmith.tables.recipe import Fitted
from oddsmith.tables.storage import to_batch


class _Variable(NamedTuple):
    """A column of the table, with the design of the terms that read it, and their columns."""

    name: str
    design: Design
    columns: Integers


def term_columns(design: Design, terms: Iterable[Term]) -> dict[str, list[int]]:
    """The positions of some terms' coefficients, counting the intercept."""
    lead, spans = design.intercept, {term.name: design.spans[term.name] for term in terms}
    return {name: list(range(span.start + lead, span.stop + lead)) for name, span in spans.items()}


def effect_rows(fitted: Fitted) -> tuple[list[str], Parts[EffectRows]]:
    """A slope for each number, and a contrast with the reference for each other level."""
    design, variables = fitted.design, _variables(fitted.design)
    names = []
    for name, _, _ in variables:
        category = design.categories.get(name)
        names += [f"{name}[T.{level}]" for level in category.levels[1:]] if category else [name]
    return names, fitted.prepared.encoded.map(
        lambda encoded: EffectRows(to_batch(encoded), _changes(variables, encoded.inputs))
    )


def _variables(design: Design) -> list[_Variable]:
    readers: dict[str, list[Term]] = defaultdict(list)
    for term in design.terms:
        for name in term.variables:
            if term.name != missing_label(name):
                readers[name].append(term)
    return [
        _Variable(
            name,
            replace(design, terms=tuple(terms)),
            np.array([at for span in term_columns(design, terms).values() for at in span], np.intp),
        )
        for name, terms in readers.items()
    ]


def _changes(variables: list[_Variable], inputs: Inputs) -> Iterator[Slope | Contrast]:
    for name, design, columns in variables:
        if name not in design.categories:
            yield Slope(columns, slopes(design, inputs, name))
            continue
        before = matrix(design, inputs.with_codes(name, 0))
        for level in range(1, len(design.categories[name].levels)):
            yield Contrast(columns, before, matrix(design, inputs.with_codes(name, level)))
