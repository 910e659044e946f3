"""A design as plain JSON data, and back through a check of every value."""

import math
from dataclasses import asdict
from typing import Any, TypeVar, get_args

from oddsmith.tables.design.expressions import (
    MAX_DEPTH,
    OPERATIONS,
    Expression,
    check_size,
    columns_of,
)
from oddsmith.tables.design.formula import MAX_ORDER
from oddsmith.tables.design.frozen import Design, Indicators, Strip, Term, Value
from oddsmith.tables.design.outcome import Outcome
from oddsmith.tables.design.plan import Roles
from oddsmith.tables.design.variables import Category, Quantity, level_key
from oddsmith.tables.reading import Kind

_T = TypeVar("_T")


def design_to_data(design: Design) -> dict[str, Any]:
    """Dicts, lists, strings and numbers that describe a design, and none of its training rows."""
    terms = [
        {"factors": term.factors, "strips": [[p._asdict() for p in s.parts] for s in term.strips]}
        for term in design.terms
    ]
    data = {
        "outcome": asdict(design.outcome),
        "intercept": design.intercept,
        "fills": design.fills,
        "roles": asdict(design.roles),
        "quantities": [asdict(quantity) for quantity in design.quantities.values()],
        "categories": [asdict(category) for category in design.categories.values()],
        "terms": terms,
        "notes": design.notes,
    }
    return {key: _with_lists(value) for key, value in data.items()}


def _with_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_lists(item) for key, item in value.items()}
    return [_with_lists(item) for item in value] if isinstance(value, list | tuple) else value


def design_from_data(data: object) -> Design:
    """The design that `design_to_data` described. Anything else raises ValueError."""
    roles = field(data, "roles", dict)
    offset = roles.get("offset")
    design_roles = Roles(
        _optional_text(roles, "weights"),
        _optional_text(roles, "trials"),
        _optional_text(roles, "cluster"),
        None if offset is None else _expression(offset),
    )
    quantities = {q.name: q for q in map(_quantity, field(data, "quantities", list))}
    categories = {c.name: c for c in map(_category, field(data, "categories", list))}
    require(all(category.levels for category in categories.values()), "a category has no levels")
    terms = tuple(map(_term, field(data, "terms", list)))
    require(len({term.name for term in terms}) == len(terms), "a term is listed twice")
    needed = list(design_roles.offset_columns)
    for part in (part for term in terms for strip in term.strips for part in strip.parts):
        if isinstance(part, Indicators):
            require(part.name in categories, f"it has no category {part.name!r}")
        elif part.expression[0] != "missing" or part.expression[1] not in categories:
            needed += columns_of(part.expression)
    for name in needed:
        require(name in quantities, f"it has no numeric column {name!r}")
    return Design(
        _outcome(field(data, "outcome", dict), counts=design_roles.trials is not None),
        terms,
        field(data, "intercept", bool),
        quantities,
        categories,
        design_roles,
        field(data, "fills", bool),
        texts(data, "notes"),
    )


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(f"the saved model is damaged ({fault}); save the model again")


def field(data: Any, key: str, kind: type[_T]) -> _T:
    value: Any = data.get(key) if isinstance(data, dict) else None
    require(type(value) is kind, f"{key!r} should be of type {kind.__name__}")
    found: _T = value
    return found


def _optional_text(data: dict[str, Any], key: str) -> str | None:
    return None if data.get(key) is None else field(data, key, str)


def texts(data: object, key: str) -> tuple[str, ...]:
    found = field(data, key, list)
    require(all(isinstance(text, str) for text in found), f"{key!r} should hold text")
    return tuple(found)


def finite(value: Any) -> float:
    require(type(value) in (int, float) and abs(value) < 1.79e308, "a number is not finite")
    return float(value)


def _kind(data: dict[str, Any]) -> Kind:
    require(field(data, "kind", str) in get_args(Kind), "a column is of an unknown kind")
    kind: Kind = data["kind"]
    return kind


def _quantity(data: Any) -> Quantity:
    name = field(data, "name", str)
    low, high, mean = (finite(data.get(key)) for key in ("low", "high", "mean"))
    require(low <= mean <= high, f"the mean of {name!r} is outside its range")
    return Quantity(name, _kind(data), low, high, mean)


def _category(data: Any) -> Category:
    name, levels = field(data, "name", str), texts(data, "levels")
    commonest = field(data, "commonest", int)
    require(0 <= commonest < max(len(levels), 1), f"{name!r} lacks its commonest level")
    require(len(set(map(level_key, levels))) == len(levels), f"levels of {name!r} repeat")
    if _kind(data) == "number":
        require(all(map(_is_number, levels)), f"levels of {name!r} should be numbers")
    return Category(name, _kind(data), levels, commonest)


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def _outcome(data: dict[str, Any], counts: bool) -> Outcome:
    category, event = _category(data.get("category")), _optional_text(data, "event")
    has_event = len(category.levels) > 1 and event in (None, *category.levels)
    require(event is not None if counts else has_event, "the event is not among the classes")
    expression = _expression(data.get("expression"))
    require(category.kind == "number" or expression[0] == "column", "the target is no column")
    return Outcome(expression, category, event)


def _term(data: object) -> Term:
    strips = []
    for parts in field(data, "strips", list):
        require(type(parts) is list and 0 < len(parts) <= MAX_ORDER, "a term has wrong parts")
        strips.append(Strip(tuple(map(_part, parts))))
    return Term(texts(data, "factors"), tuple(strips))


def _part(data: object) -> Value | Indicators:
    if isinstance(data, dict) and "expression" in data:
        return Value(field(data, "label", str), _expression(data["expression"], flags=True))
    first = field(data, "first", int)
    require(first in (0, 1), "'first' should be 0 or 1")
    return Indicators(field(data, "name", str), first)


def _expression(data: object, flags: bool = False) -> Expression:
    def read(part: object, depth: int) -> Expression:
        match part:
            case ["number", value]:
                return ("number", finite(value))
            case ["column", str() as name]:
                return ("column", name)
            case ["missing", str() as name] if flags and not depth:
                return ("missing", name)
            case [str() as name, *parts] if name in OPERATIONS and depth < MAX_DEPTH:
                require(len(parts) == OPERATIONS[name].arity, f"{name} has wrong arguments")
                return (name, *(read(inner, depth + 1) for inner in parts))
        raise ValueError("the saved model is damaged (an unknown calculation); save it again")

    expression = read(data, 0)
    check_size(expression, "a saved calculation")
    require(columns_of(expression), "a calculation uses no column")
    return expression
