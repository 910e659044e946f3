"""The design's matrix for some rows, and its derivatives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from oddsmith.arrays import Booleans, Floats, Integers
from oddsmith.matrices import Block, Codes, Dense, SideBySide
from oddsmith.tables.design.expressions import Expression, differentiate, evaluate
from oddsmith.tables.design.frozen import Design, Strip

# Up to here, indicators that are written out are quicker than codes, as BLAS takes them.
_DENSE_LEVELS = 24
# Where a few categories give more columns than this, fits take products rather than Gram
# matrices, and codes are quicker at any size.
_WIDE_DESIGN = 500


@dataclass(frozen=True)
class Inputs:
    """The variables of `count` usable rows: numbers, positions of levels, and what was filled."""

    count: int
    values: dict[str, Floats]
    codes: dict[str, Integers]
    missing: dict[str, Booleans]

    @classmethod
    def typical(cls, design: Design, count: int) -> "Inputs":
        """Rows with every variable at its training mean or commonest level."""
        return cls(
            count,
            {name: np.full(count, quantity.mean) for name, quantity in design.quantities.items()},
            {name: np.full(count, found.commonest) for name, found in design.categories.items()},
            {name: np.zeros(count, bool) for name in design.flagged},
        )

    def with_values(self, name: str, values: Floats | float) -> "Inputs":
        """The same rows with a numeric variable set to other values."""
        return replace(self, values=self.values | {name: np.full(self.count, values, np.float64)})

    def with_codes(self, name: str, codes: Integers | int) -> "Inputs":
        """The same rows with a category set to the levels at other positions."""
        return replace(self, codes=self.codes | {name: np.full(self.count, codes, np.intp)})

    def take(self, rows: Integers | slice) -> "Inputs":
        """Some of the rows."""
        values, codes, missing = (
            {name: column[rows] for name, column in group.items()}
            for group in (self.values, self.codes, self.missing)
        )
        count = len(range(self.count)[rows] if isinstance(rows, slice) else rows)
        return Inputs(count, values, codes, missing)

    def evaluate(self, expression: Expression) -> Floats:
        """An expression in every row, such as the design's offset."""
        return evaluate(expression, self.values, self.missing)


def matrix(design: Design, inputs: Inputs) -> Block:
    """The design's columns. Their layout depends on the design alone, never on the rows."""
    return _block(design, inputs, lambda value: inputs.evaluate(value) if value else None)


def slopes(design: Design, inputs: Inputs, name: str) -> Block:
    """The derivative of `matrix` with respect to the numeric variable `name`."""

    def slope(value: Expression | None) -> Floats:
        found = differentiate(value, name, inputs.values, inputs.missing) if value else 0.0
        return np.broadcast_to(found, inputs.count)

    return _block(design, inputs, slope)


_Entries = Callable[[Expression | None], Floats | None]


def _block(design: Design, inputs: Inputs, entries: _Entries) -> Block:
    parts: list[Block] = []
    width = design.strips[-1][1].stop if design.strips else 0
    most = 2 if width > max(_WIDE_DESIGN, 50 * len(design.strips)) else _DENSE_LEVELS
    for wide, run in groupby(design.strips, lambda s: s[1].stop - s[1].start > most):
        if not wide:
            parts.append(_dense(design, inputs, list(run), entries))
            continue
        for strip, span in run:
            codes = _columns(design, inputs, strip)
            parts.append(Codes(codes, span.stop - span.start, entries(strip.value)))
    if len(parts) > 1:
        return SideBySide(parts)
    return parts[0] if parts else Dense(np.empty((inputs.count, 0)))


def _dense(
    design: Design, inputs: Inputs, run: Sequence[tuple[Strip, slice]], entries: _Entries
) -> Dense:
    start = run[0][1].start
    columns = np.empty((run[-1][1].stop - start, inputs.count))
    for strip, span in run:
        target, values = columns[span.start - start : span.stop - start], entries(strip.value)
        if not strip.indicators:
            target[:] = values
            continue
        codes = _columns(design, inputs, strip).astype(np.uint8)
        np.equal(codes, np.arange(len(target), dtype=np.uint8)[:, None], out=target)
        if values is not None:
            target *= values
    return Dense(columns.T)


def _columns(design: Design, inputs: Inputs, strip: Strip) -> Integers:
    """The column of a strip in which each row has its entry, or the strip's width for none."""
    if len(strip.indicators) == 1:
        name, first = strip.indicators[0]
        codes = inputs.codes[name]
        return np.roll(np.arange(len(design.categories[name].levels)), 1)[codes] if first else codes
    columns, width = np.zeros(inputs.count, np.intp), 1
    absent = np.zeros(inputs.count, bool)
    for (name, first), size in zip(strip.indicators, strip.sizes(design.categories), strict=True):
        codes = inputs.codes[name]
        columns += (codes - first) * width
        absent |= codes < first
        width *= size
    return np.where(absent, width, columns)
