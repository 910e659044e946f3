"""The closed set of calculations on columns, each written once for arrays, floats and SQL.

An expression is a nested tuple: ("number", 2.0), ("column", name), ("missing", name), or an
operation's name followed by expressions. An undefined result is NaN, or NULL in SQL.
"""

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from oddsmith.arrays import Booleans, Floats

Expression: TypeAlias = tuple[Any, ...]

MAX_DEPTH = 60
MAX_STEPS = 5_000


class Operation(NamedTuple):
    on_arrays: Callable[..., Floats]
    on_floats: Callable[..., float]
    sql: str
    partials: Callable[..., tuple[Floats | float, ...]]

    @property
    def arity(self) -> int:
        return 2 if "{1}" in self.sql else 1


def _comparison(compare: Callable[[Any, Any], Any], sign: str) -> Operation:
    return Operation(
        lambda a, b: np.where(np.isnan(a + b), np.nan, compare(a, b)),
        compare,
        f"CAST({{0}} {sign} {{1}} AS INTEGER)",
        lambda a, b: (0, 0),
    )


def _power(sql: str) -> Operation:
    return Operation(
        lambda a, b: np.where(np.isnan(a), np.nan, a**b),
        math.pow,
        sql,
        lambda a, b: (b * a ** (b - 1), 0),
    )


OPERATIONS = {
    "add": Operation(np.add, operator.add, "({0} + {1})", lambda a, b: (1, 1)),
    "subtract": Operation(np.subtract, operator.sub, "({0} - {1})", lambda a, b: (1, -1)),
    "multiply": Operation(np.multiply, operator.mul, "({0} * {1})", lambda a, b: (b, a)),
    "divide": Operation(
        np.divide, operator.truediv, "(1e0 * {0} / NULLIF({1}, 0))", lambda a, b: (1 / b, -a / b**2)
    ),
    # The exponents of these two are positive constants: whole, and not whole.
    "power": _power("POWER({0}, {1})"),
    "root": _power("POWER(CASE WHEN {0} >= 0 THEN {0} END, {1})"),
    "log": Operation(np.log, math.log, "LN(CASE WHEN {0} > 0 THEN {0} END)", lambda a: (1 / a,)),
    "exp": Operation(
        np.exp, math.exp, "EXP(CASE WHEN {0} < 709.78 THEN {0} END)", lambda a: (np.exp(a),)
    ),
    "abs": Operation(np.abs, abs, "ABS({0})", lambda a: (np.sign(a),)),
    "positive": Operation(
        lambda a: np.maximum(a, 0),
        lambda a: max(a, 0.0),
        "(CASE WHEN {0} < 0 THEN 0e0 ELSE {0} END)",
        lambda a: (a > 0,),
    ),
    "less": _comparison(operator.lt, "<"),
    "at_most": _comparison(operator.le, "<="),
    "equal": _comparison(operator.eq, "="),
    "unequal": _comparison(operator.ne, "<>"),
}
_CAN_BE_INFINITE = ("divide", "log", "exp")


def number(value: float) -> Expression:
    """A constant."""
    return ("number", float(value))


def columns_of(expression: Expression) -> list[str]:
    """The columns that an expression reads, in order."""
    if expression[0] not in OPERATIONS:
        return [] if expression[0] == "number" else [expression[1]]
    return list(dict.fromkeys(name for part in expression[1:] for name in columns_of(part)))


def check_size(expression: Expression, label: str) -> None:
    """Refuse an expression that is too deep, or whose SQL would be too long."""

    def steps(part: Expression, depth: int) -> int:
        if depth > MAX_DEPTH:
            return MAX_STEPS + 1
        if part[0] not in OPERATIONS:
            return 1
        sql = OPERATIONS[part[0]].sql
        return 1 + sum(sql.count(f"{{{i}}}") * steps(p, depth + 1) for i, p in enumerate(part[1:]))

    if steps(expression, 0) > MAX_STEPS:
        raise ValueError(
            f"{label[:60]} is over the limit of {MAX_DEPTH} nested operations or {MAX_STEPS:,} "
            "steps; compute it as a column of the table instead"
        )


def evaluate(
    expression: Expression, values: Mapping[str, Floats], missing: Mapping[str, Booleans]
) -> Floats:
    """An expression's value in every row."""
    name, *parts = expression
    if name == "number":
        return np.asarray(parts[0])
    if name == "column":
        return values[parts[0]]
    if name == "missing":
        return missing[parts[0]].astype(np.float64)
    with np.errstate(all="ignore"):
        result = OPERATIONS[name].on_arrays(*(evaluate(part, values, missing) for part in parts))
    # An infinity must not turn back into a number, as 1 / (1 / 0) would.
    return np.where(np.isinf(result), np.nan, result) if name in _CAN_BE_INFINITE else result


def differentiate(
    expression: Expression, by: str, values: Mapping[str, Floats], missing: Mapping[str, Booleans]
) -> Floats:
    """An expression's derivative with respect to the column `by`, by the chain rule."""
    name, *parts = expression
    total = np.asarray(float(expression == ("column", by)))
    if name not in OPERATIONS:
        return total
    with np.errstate(all="ignore"):
        partials = OPERATIONS[name].partials(*(evaluate(part, values, missing) for part in parts))
        for part, partial in zip(parts, partials, strict=True):
            if by in columns_of(part):
                total = total + partial * differentiate(part, by, values, missing)
    return total


def float_function(expression: Expression) -> Callable[[dict[Expression, float]], float]:
    """A function of one row's leaves, which raises where the result is undefined."""
    name, *parts = expression
    if name == "number":
        constant: float = parts[0]
        return lambda _: constant
    if name not in OPERATIONS:
        return operator.itemgetter(expression)
    apply, first = OPERATIONS[name].on_floats, float_function(parts[0])
    if len(parts) == 1:
        return lambda leaves: apply(first(leaves))
    second = float_function(parts[1])
    return lambda leaves: apply(first(leaves), second(leaves))


def sql_expression(expression: Expression, leaf: Callable[[Expression], str]) -> str:
    """An expression in SQL, given the SQL of its leaves."""
    if expression[0] not in OPERATIONS:
        return leaf(expression)
    return OPERATIONS[expression[0]].sql.format(*(sql_expression(p, leaf) for p in expression[1:]))
