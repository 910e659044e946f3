"""The score of one dict, without arrays."""

import re
from collections.abc import Callable, Mapping
from datetime import date
from math import isfinite, isnan, nan
from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.tables.design.encoding import Problem, Unseen, check_unseen, encode
from oddsmith.tables.design.expressions import Expression, float_function
from oddsmith.tables.design.frozen import Design, Strip
from oddsmith.tables.design.variables import Category
from oddsmith.tables.reading import ReadOptions, read_table

_EPOCH = date(1970, 1, 1).toordinal()
# Three decimals could be thousands, which takes the other cells to decide.
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.([0-9]{1,2}|[0-9]{4,}))?")
_NUMBERS = frozenset([float, int, np.float64, np.int64])


def by_level(design: Design, strip: Strip, coefficients: Floats) -> Floats:
    """A strip's coefficients with one axis for each category, and zeros for reference levels."""
    table = coefficients.reshape(strip.sizes(design.categories), order="F")
    return np.pad(table, [(first, 0) for _, first in strip.indicators]) if table.ndim else table


class RowScorer:
    """Scores dicts in microseconds, and as `encode` would.

    A row that needs more than a look-up, such as one with an unseen level or a decimal
    comma, goes through `encode` itself.

    Parameters
    ----------
    intercepts : float, or one for each class
    coefficients : array of shape (d,) or (K, d)
    """

    def __init__(
        self,
        design: Design,
        intercepts: Floats | float,
        coefficients: Floats,
        unseen: Unseen = "empty",
        options: ReadOptions | None = None,
    ) -> None:
        check_unseen(unseen)
        self._design, self._unseen, self._options = design, unseen, options
        self._intercepts = np.atleast_1d(np.asarray(intercepts, np.float64))
        self._coefficients = np.atleast_2d(coefficients)
        self._quantities = [
            (name, ("column", name), quantity.kind == "date", *quantity.plausible)
            for name, quantity in design.quantities.items()
        ]
        self._categories = [(name, _spellings(found)) for name, found in design.categories.items()]
        self._flags: dict[Expression, float] = {("missing", name): 0.0 for name in design.flagged}
        self._offset = float_function(design.roles.offset or ("number", 0.0))
        self._classes = [
            (float(intercept), [self._strip(strip, row[span]) for strip, span in design.strips])
            for intercept, row in zip(self._intercepts, self._coefficients, strict=True)
        ]

    def __reduce__(self) -> tuple[Any, ...]:
        settings = (self._intercepts, self._coefficients, self._unseen, self._options)
        return RowScorer, (self._design, *settings)

    def _strip(
        self, strip: Strip, coefficients: Floats
    ) -> tuple[Any, list[str], Callable[[dict[Expression, float]], float] | None]:
        table = by_level(self._design, strip, coefficients).tolist()
        value = float_function(strip.value) if strip.value else None
        return table, [name for name, _ in strip.indicators], value

    def __call__(self, row: Mapping[str, Any]) -> tuple[list[float], list[Problem]]:
        """The score of each class, offset included, or NaN, and anything to report."""
        filled: list[Problem] = []
        try:
            scores = self._plain_scores(row, filled)
        except (KeyError, TypeError, ValueError, ArithmeticError):
            scores = None
        if scores is not None:
            return scores, filled
        encoded = encode(self._design, read_table([row], self._options), unseen=self._unseen)
        if not len(encoded.rows):
            return [nan] * len(self._classes), list(encoded.problems)
        found = encoded.block.matmul(self._coefficients)[:, 0] + self._intercepts
        offset = 0.0 if encoded.offset is None else encoded.offset
        return (found + offset).tolist(), list(encoded.problems)

    def _plain_scores(self, row: Mapping[str, Any], filled: list[Problem]) -> list[float] | None:
        leaves, codes = self._flags.copy(), {}
        for name, leaf, is_date, low, high in self._quantities:
            value = row[name]
            if is_date or type(value) not in _NUMBERS or not low <= value <= high:
                if self._fills(name, value, leaves, filled):
                    value = self._design.quantities[name].mean
                else:
                    value = _days(value) if is_date else self._number(value)
                if value is None or not low <= value <= high:
                    return None
            leaves[leaf] = float(value)
        for name, spellings in self._categories:
            code = spellings.get(row[name])
            if code is None and not self._fills(name, row[name], leaves, filled):
                return None
            codes[name] = self._design.categories[name].commonest if code is None else code
        offset, scores = self._offset(leaves), []
        for score, strips in self._classes:
            for coefficient, names, entry in strips:
                for name in names:
                    coefficient = coefficient[codes[name]]
                score += coefficient * entry(leaves) if entry else coefficient
            scores.append(score + offset)
        return scores if isfinite(sum(scores)) else None

    def _fills(
        self, name: str, value: object, leaves: dict[Expression, float], filled: list[Problem]
    ) -> bool:
        """Whether a cell is plainly empty and usable, which is then flagged and reported."""
        is_empty = value is None or (isinstance(value, float) and isnan(value))
        if not is_empty or not self._design.is_filled(name):
            return False
        leaves["missing", name] = 1.0
        filled.append(Problem("filled", name, usable=True, count=1, first="row 0"))
        return True

    def _number(self, value: object) -> float | None:
        has_points = self._options is None or self._options.decimal != ","
        if isinstance(value, str) and has_points and _PLAIN_NUMBER.fullmatch(value):
            return float(value)
        return None


def _days(value: object) -> int | None:
    if isinstance(value, str) and len(value) == 10 and value[4] == value[7] == "-":
        value = date.fromisoformat(value)
    return value.toordinal() - _EPOCH if type(value) is date else None


def _spellings(category: Category) -> dict[object, int]:
    """The cells that are plainly one level or another."""
    if category.kind == "number":
        return {float(level): position for position, level in enumerate(category.levels)}
    found: dict[object, int] = {level: i for i, level in enumerate(category.levels)}
    if "true" in category.keys and "1" in category.keys and len(category.levels) == 2:
        found |= {True: category.keys["true"], False: category.keys["false"]}
    return found
