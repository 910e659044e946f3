"""The score as a SQL expression that DuckDB and SQLite both run."""

import string
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.tables.design.encoding import Unseen, check_unseen, stand_in
from oddsmith.tables.design.expressions import Expression, sql_expression
from oddsmith.tables.design.frozen import Design, Indicators
from oddsmith.tables.design.rows import by_level
from oddsmith.tables.design.variables import Category, level_key
from oddsmith.tables.reading.labels import MISSING_EXACTLY, MISSING_WORDS
from oddsmith.tables.reading.numbers import NO_NUMBER

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_FLAT_SUM = 100


def sql_name(name: str) -> str:
    """A quoted identifier."""
    return '"' + name.replace('"', '""') + '"'


def sql_text(text: str) -> str:
    """A quoted string."""
    return "'" + text.replace("'", "''") + "'"


def sql_number(value: float) -> str:
    """A float exactly. The exponent keeps a database from reading it as a decimal or an integer."""
    text = repr(float(value))
    text = text if "e" in text else f"{text}e0"
    return f"({text})" if text.startswith("-") else text


def sql_scores(
    design: Design,
    intercepts: Floats | float,
    coefficients: Floats,
    table: str | None = None,
    unseen: Unseen = "empty",
) -> list[str]:
    """The score of each class, offset included, which is NULL for an unusable row.

    Parameters
    ----------
    coefficients : array of shape (d,) or (K, d)
    table : str, optional
        The name or alias that qualifies each column. Without it, SQLite reads the name of a
        column that does not exist as a string.
    """
    check_unseen(unseen)
    writer = _Writer(design, f"{sql_name(table)}." if table else "", unseen)
    scores = []
    for intercept, row in zip(np.atleast_1d(intercepts), np.atleast_2d(coefficients), strict=True):
        addends = [sql_number(intercept)]
        for strip, span in design.strips:
            addend = writer.lookup(strip.indicators, by_level(design, strip, row[span]))
            value = f" * {sql_expression(strip.value, writer.leaf)}" if strip.value else ""
            addends.append(addend + value)
        if design.roles.offset:
            addends.append(sql_expression(design.roles.offset, writer.leaf))
        scores.append(_sum(addends))
    return scores


def _sum(addends: list[str]) -> str:
    # Databases limit the depth of an expression, which a flat sum of many terms would pass.
    if len(addends) > _FLAT_SUM:
        starts = range(0, len(addends), _FLAT_SUM)
        return _sum([_sum(addends[start : start + _FLAT_SUM]) for start in starts])
    return "(" + "\n  + ".join(addends) + ")"


def _listed(texts: Iterable[str]) -> str:
    return f"({', '.join(map(sql_text, texts))})"


def _case(subject: str, branches: Iterable[tuple[str, str]]) -> str:
    return f"CASE {subject} {' '.join(f'WHEN {key} THEN {value}' for key, value in branches)} END"


class _Writer:
    def __init__(self, design: Design, prefix: str, unseen: Unseen) -> None:
        self.design = design
        self.prefix = prefix
        self.unseen = unseen

    def _text(self, name: str) -> str:
        return f"TRIM(CAST({self.prefix}{sql_name(name)} AS VARCHAR))"

    def _is_empty(self, name: str) -> str:
        text = f"COALESCE({self._text(name)}, '')"
        if name in self.design.quantities or self.design.categories[name].kind == "number":
            return f"LOWER({text}) IN {_listed(MISSING_WORDS + NO_NUMBER)}"
        return f"(LOWER({text}) IN {_listed(MISSING_WORDS)} OR {text} = '{MISSING_EXACTLY}')"

    def _number(self, name: str) -> str:
        # SQLite would cast a word to 0, and DuckDB would pass on NaN.
        text = self._text(name)
        numeric = f"LTRIM({text}, '0123456789+-.eE') = '' AND LTRIM({text}, '+-.eE') <> ''"
        return f"CAST(CASE WHEN {numeric} THEN {self.prefix}{sql_name(name)} END AS DOUBLE)"

    def _days(self, name: str) -> str:
        """Days since 1970 from the text of a date, as the two share no date function."""
        text = self._text(name)

        def digits(start: int, length: int) -> str:
            return f"CAST('0' || SUBSTR({text}, {start}, {length}) AS DOUBLE)"

        # Years are counted from March, which puts the leap day last.
        early = f"CAST({digits(6, 2)} < 3 AS INTEGER)"
        year, month = f"({digits(1, 4)} - {early})", f"({digits(6, 2)} - 3 + 12 * {early})"
        seconds = f"CAST('0' || RTRIM(REPLACE(SUBSTR({text}, 18), '+00', ''), 'Z') AS DOUBLE)"
        return (
            f"CASE WHEN {text} LIKE '____-__-__%' AND LTRIM(SUBSTR({text}, 12), '0123456789:.') "
            f"IN ('', 'Z', '+00') THEN 365 * {year} + FLOOR({year} / 4) - FLOOR({year} / 100) "
            f"+ FLOOR({year} / 400) + FLOOR((153 * {month} + 2) / 5) + {digits(9, 2)} - 719469 "
            f"+ ({digits(12, 2)} * 3600 + {digits(15, 2)} * 60 + {seconds}) / 86400 END"
        )

    def leaf(self, leaf: Expression) -> str:
        kind, name = leaf
        if kind == "number":
            return sql_number(name)
        if kind == "missing":
            return f"CAST({self._is_empty(name)} AS INTEGER)"
        quantity = self.design.quantities[name]
        value = self._days(name) if quantity.kind == "date" else self._number(name)
        if not self.design.is_filled(name):
            return value
        return f"CASE WHEN {self._is_empty(name)} THEN {sql_number(quantity.mean)} ELSE {value} END"

    def lookup(self, indicators: Sequence[Indicators], coefficients: Floats) -> str:
        """The coefficient for a row's levels."""
        if not indicators:
            return sql_number(float(coefficients))
        category = self.design.categories[indicators[0].name]
        results = [self.lookup(indicators[1:], part) for part in coefficients]
        if len(indicators) == 1:
            return self._by_level(category, results)
        # Going by position writes each nested look-up once, however many spellings a level has.
        positions = [str(position) for position in range(len(results))]
        return _case(self._by_level(category, positions), zip(positions, results, strict=True))

    def _by_level(self, category: Category, results: list[str]) -> str:
        name, other = category.name, stand_in(category, self.unseen)
        cases = [
            _case(subject, ((key, results[position]) for key, position in keys.items()))
            for subject, keys in self._subjects(category)
            if keys
        ]
        cases += [] if other is None else [results[other]]
        found = cases[0] if len(cases) == 1 else f"COALESCE({', '.join(cases)})"
        if other is None and not self.design.is_filled(name):
            return found
        empty = results[category.commonest] if self.design.is_filled(name) else "NULL"
        return f"CASE WHEN {self._is_empty(name)} THEN {empty} ELSE {found} END"

    def _subjects(self, category: Category) -> list[tuple[str, dict[str, int]]]:
        """What to compare, and the level that each literal stands for."""
        if category.kind == "number":
            keys = {sql_number(float(level)): i for i, level in enumerate(category.levels)}
            return [(self._number(category.name), keys)]
        exact: dict[str, int] = {}
        lowered: dict[str, int] = {}
        for key, position in category.keys.items():
            level = category.levels[position].rstrip(".") or key
            forms = [key, level] if level_key(level) == key else [key]
            if len(key) <= 2 and key != "no":
                exact |= {sql_text(form.rstrip(".")): position for form in forms}
                continue
            # SQLite lowers only ASCII letters, so the usual forms of the others are listed.
            for form in forms:
                decomposed = unicodedata.normalize("NFD", form)
                for cased in (form, form.upper(), form.title(), form.capitalize(), decomposed):
                    for spelling in (cased.lower(), cased.translate(_ASCII_LOWER)):
                        lowered[sql_text(spelling)] = position
        text = f"RTRIM({self._text(category.name)}, '.')"
        return [(text, exact), (f"LOWER({text})", lowered)]
