"""One factor of a formula, such as `log(income)`. Python's syntax tree is read, and never run."""

import ast
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from oddsmith.tables.design.expressions import Expression, check_size, columns_of, number
from oddsmith.tables.reading import number_text, suggestion

MAX_DEGREE = 10
MAX_SPLINE_COLUMNS = 30

_ARITHMETIC = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"}
_COMPARISONS = {ast.Lt: "less", ast.LtE: "at_most", ast.Eq: "equal", ast.NotEq: "unequal"}
_REVERSED = {ast.Gt: "less", ast.GtE: "at_most"}
_FUNCTIONS: dict[str, Callable[[Expression], Expression]] = {
    "I": lambda x: x,
    "log": lambda x: ("log", x),
    "log2": lambda x: ("divide", ("log", x), number(math.log(2))),
    "log10": lambda x: ("divide", ("log", x), number(math.log(10))),
    "log1p": lambda x: ("log", ("add", x, number(1))),
    "exp": lambda x: ("exp", x),
    "sqrt": lambda x: ("root", x, number(0.5)),
    "abs": lambda x: ("abs", x),
}
_WHOLE_FACTORS = ("C", "factor", "relevel", "poly", "ns", "cr", "center", "scale", "offset")


@dataclass(frozen=True)
class Factor:
    """A column or a calculation, and what to make of it. Factors with one label are the same.

    `basis` is "column" (whatever the column holds), "levels", "value", "center", "scale",
    "poly", "powers", "ns" or "offset". `size` counts the columns of a polynomial or a spline.
    """

    label: str
    expression: Expression = field(compare=False)
    basis: str = field(default="column", compare=False)
    size: int = field(default=1, compare=False)
    knots: tuple[float, ...] = field(default=(), compare=False)
    reference: str | None = field(default=None, compare=False)

    @property
    def columns(self) -> list[str]:
        return columns_of(self.expression)

    @classmethod
    def of_column(cls, name: str) -> "Factor":
        return cls(name, ("column", name))


def read_factor(node: ast.expr, label: str, column: Callable[[str], str]) -> Factor:
    """The factor that a syntax tree describes. `column` gives the column of an identifier."""
    function = _function(node)
    if not isinstance(node, ast.Call) or function not in _WHOLE_FACTORS or not node.args:
        return Factor(label, _calculation(node, label, column), "value")
    inner = _calculation(node.args[0], label, column)
    if function in ("C", "factor", "relevel"):
        if inner[0] != "column":
            raise ValueError(f"{label}: {function}() takes a column's name, as in C(race)")
        return Factor(inner[1], inner, "levels", reference=_reference(node, label))
    if function == "poly":
        given = _settings(node, label, "degree", "raw")
        size = _count(given.get("degree", 1), MAX_DEGREE, label)
        return Factor(label, inner, "powers" if given.get("raw") else "poly", size)
    if function in ("ns", "cr"):
        return _spline(_settings(node, label, "df", "knots"), function == "cr", inner, label)
    _settings(node, label)
    return Factor(label, inner, function)


def _spline(given: dict[str, Any], counts_constant: bool, inner: Expression, label: str) -> Factor:
    knots = given.get("knots", ())
    knots = tuple(knots) if isinstance(knots, list | tuple) else (knots,)
    if len(given) != 1 or not all(type(k) in (int, float) and abs(k) < 1e300 for k in knots):
        raise ValueError(f"{label}: give df or knots, as in ns(age, 3) or ns(age, knots=[30, 50])")
    size = len(knots) + 1
    if "df" in given:
        size = _count(given["df"], MAX_SPLINE_COLUMNS, label) - counts_constant
    size = _count(size, MAX_SPLINE_COLUMNS, label)
    return Factor(label, inner, "ns", size, tuple(sorted(map(float, knots))))


def _function(node: ast.expr) -> str:
    return ast.unparse(node.func).removeprefix("np.") if isinstance(node, ast.Call) else ""


def _constant(node: ast.expr, label: str) -> Any:
    if isinstance(node, ast.Call) and _function(node) == "c":
        return [_constant(item, label) for item in node.args]
    if isinstance(node, ast.Name) and node.id in ("TRUE", "FALSE"):
        return node.id == "TRUE"
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        raise ValueError(f"{label}: a setting must be a number or a quoted text") from None


def _settings(call: ast.Call, label: str, *names: str) -> dict[str, Any]:
    """The constant arguments after the first, by name."""
    given = dict(zip(names, call.args[1:], strict=False))
    given |= {str(keyword.arg): keyword.value for keyword in call.keywords}
    if len(given) != len(call.args) - 1 + len(call.keywords) or not set(given) <= set(names):
        raise ValueError(f"{label}: its arguments are {', '.join(['a column', *names])}")
    return {name: _constant(node, label) for name, node in given.items()}


def _count(value: object, most: int, label: str) -> int:
    if type(value) is not int or not 1 <= value <= most:
        raise ValueError(f"{label}: {value!r} columns are asked for; the limit is 1 to {most}")
    return value


def _reference(call: ast.Call, label: str) -> str | None:
    """The level in C(x, "a"), C(x, ref="a"), C(x, Treatment("a")) or contr.treatment(base="a")."""
    settings = call.args[1:] + [keyword.value for keyword in call.keywords]
    named = {keyword.arg for keyword in call.keywords}
    if len(settings) == 1 and _function(settings[0]) in ("Treatment", "contr.treatment"):
        inner = settings[0]
        assert isinstance(inner, ast.Call)
        settings = inner.args + [keyword.value for keyword in inner.keywords]
    if not settings:
        return None
    if len(settings) > 1 or named - {"ref", "reference", "base", "contrasts"}:
        raise ValueError(f'{label}: give one reference level, as in C(race, ref="white")')
    level = _constant(settings[0], label)
    return number_text(level) if isinstance(level, float) else str(level)


def _calculation(node: ast.expr, label: str, column: Callable[[str], str]) -> Expression:
    def read(part: ast.expr) -> Expression:
        match part:
            case ast.Constant(int() | float() as value) if abs(value) < 1e300:
                return number(value)
            case ast.Name() | ast.Attribute():
                return ("column", column(ast.unparse(part)))
            case ast.Call(ast.Name("Q"), [ast.Constant(str() as name)], []):
                return ("column", column(name))
            case ast.UnaryOp(ast.USub(), operand):
                inner = read(operand)
                return number(-inner[1]) if inner[0] == "number" else ("subtract", number(0), inner)
            case ast.BinOp(left, ast.Pow(), right):
                return _raised(read(left), read(right))
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                return (_ARITHMETIC[type(sign)], read(left), read(right))
            case ast.Compare(left, [test], [right]) if type(test) in _COMPARISONS:
                return (_COMPARISONS[type(test)], read(left), read(right))
            case ast.Compare(left, [test], [right]) if type(test) in _REVERSED:
                return (_REVERSED[type(test)], read(right), read(left))
            case ast.Call(_, [argument], []) if _function(part) in _FUNCTIONS:
                return _FUNCTIONS[_function(part)](read(argument))
        raise _not_allowed(part, label)

    expression = read(node)
    check_size(expression, label)
    if not columns_of(expression):
        raise ValueError(f"{label} uses no column; quote a name with backticks, as in `my column`")
    return expression


def _raised(base: Expression, exponent: Expression) -> Expression:
    if exponent[0] != "number" or exponent[1] == 0:
        return ("exp", ("multiply", exponent, ("log", base)))
    raised = ("power" if exponent[1].is_integer() else "root", base, number(abs(exponent[1])))
    return raised if exponent[1] > 0 else ("divide", number(1), raised)


def _not_allowed(node: ast.expr, label: str) -> ValueError:
    function, known = _function(node), [*_FUNCTIONS, *_WHOLE_FACTORS]
    if function == "cbind":
        return ValueError(f"{label}: put the successes left of ~, and name the totals as trials")
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return ValueError(
            f"{label}: a term compares only numbers. Name a text column alone, or choose its "
            'reference level, as in C(race, ref="white")'
        )
    if function in known:
        return ValueError(f"{label}: {function}() cannot stand here, or has the wrong arguments")
    return ValueError(
        f"{label} is not allowed in a formula, which never runs code."
        f"{suggestion(function, known)} Use columns, numbers, + - * / **, comparisons of "
        f"numbers, and the functions {', '.join(known)}."
    )
