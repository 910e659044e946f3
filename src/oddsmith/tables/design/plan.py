"""Which columns a fit uses and how each is read, settled before any row is counted."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain
from typing import Literal

from oddsmith.checks import require_choice
from oddsmith.errors import listing
from oddsmith.tables.design.expressions import Expression, columns_of
from oddsmith.tables.design.factors import Factor
from oddsmith.tables.design.formula import Factors, Formula, parse_formula
from oddsmith.tables.reading import (
    Kind,
    Table,
    column_kinds,
    find_name,
    number_text,
    numbers,
)
from oddsmith.tables.reading.kinds import identifiers


@dataclass(frozen=True)
class Request:
    """What the caller asks for: a `formula`, or a `target` with all other columns.

    `weights`, `offset`, `trials` and `cluster` name columns, which are then no predictors.
    The columns in `categorical` are read as levels whatever they hold, those in `numeric` as
    numbers, and those in `exclude` not at all.
    """

    formula: str | None = None
    target: str | int | None = None
    event: object = None
    weights: str | None = None
    offset: str | None = None
    trials: str | None = None
    cluster: str | None = None
    missing: Literal["drop", "indicator"] = "drop"
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    exclude: Sequence[str] = ()


@dataclass(frozen=True)
class Roles:
    """The columns that are not predictors, and the offset."""

    weights: str | None = None
    trials: str | None = None
    cluster: str | None = None
    offset: Expression | None = None

    @property
    def offset_columns(self) -> list[str]:
        return columns_of(self.offset) if self.offset else []


@dataclass(frozen=True)
class Plan:
    """A request settled against a table's columns.

    `quantities` and `categories` give how the columns that make a score are read. `notes`
    gives the reason for each column that was passed over.
    """

    target: Factor
    target_kind: Kind
    event: str | None
    terms: list[Factors]
    intercept: bool
    quantities: dict[str, Kind]
    categories: dict[str, Kind]
    references: dict[str, str]
    roles: Roles
    fills: bool
    notes: list[str]

    @property
    def factors(self) -> list[Factor]:
        return list(dict.fromkeys(chain.from_iterable(self.terms)))


Identifiers = Callable[[Table, Mapping[str, Kind]], list[str]]


def make_plan(tables: Iterable[Table], request: Request, finder: Identifiers = identifiers) -> Plan:
    """Settle a request on one table, or on the first batches of a stream.

    Batches are read only until every column has shown a value. `finder` says which of a batch's
    columns are identifiers.
    """
    batches = (table for table in tables if len(table))
    first = next(batches, None)
    if first is None:
        raise ValueError("the table has no rows of data; a fit needs rows under the header")
    require_choice("missing", request.missing, ("drop", "indicator"))
    formula, roles = _formula(request, first)
    levelled = _found(request.categorical, first) | {f.label for f in formula.categories}
    counted = _found(request.numeric, first)
    factors = [formula.target, *chain.from_iterable(formula.terms), *formula.offsets]
    names = list(dict.fromkeys(name for factor in factors for name in factor.columns))
    optional = set(names) - formula.named - levelled - counted
    kinds, left_out = _kinds(chain([first], batches), names, optional, levelled, counted, finder)
    if not formula.terms or len(left_out) < len(names) - len(formula.target.columns):
        terms = [t for t in formula.terms if not any(f.label in left_out for f in t)]
    elif all(kinds.get(name) == "number" for name in left_out) and len(left_out) == 1:
        # A lone run of whole numbers is what the caller came to fit, such as a dose.
        terms, left_out = formula.terms, {}
    else:
        raise ValueError(
            f"no predictor is left, as {listing(list(left_out))} can only be left out "
            f"({next(iter(left_out.values()))}); name the columns to use in a formula"
        )
    terms = [tuple(_settled(factor, kinds, levelled) for factor in term) for term in terms]
    used = list(chain(*terms, formula.offsets))
    target = _settled(formula.target, kinds, levelled)
    event = formula.event if request.event is None else request.event
    return Plan(
        target=replace(target, basis="levels") if target.label in levelled else formula.target,
        target_kind=kinds[target.label] if target.expression[0] == "column" else "number",
        event=None if event is None else level_text(event),
        terms=terms,
        intercept=formula.intercept,
        quantities={
            n: _as_quantity(n, kinds) for f in used if f.basis != "levels" for n in f.columns
        },
        categories={f.label: kinds[f.label] for f in used if f.basis == "levels"},
        references={f.label: f.reference for f in formula.categories if f.reference is not None},
        roles=roles,
        fills=request.missing == "indicator",
        notes=[f"Column {name!r} was left out: {reason}." for name, reason in left_out.items()],
    )


def level_text(level: object) -> str:
    """A level that the caller names, spelled as a table's would be."""
    return number_text(float(level)) if isinstance(level, float) else str(level).strip()


def _found(names: Sequence[str], table: Table) -> set[str]:
    return {find_name(name, table.names) for name in ([names] if isinstance(names, str) else names)}


def _formula(request: Request, table: Table) -> tuple[Formula, Roles]:
    if (request.formula is None) == (request.target is None):
        raise ValueError('give either a formula, such as "y ~ a + b", or a target column')
    weights, trials, cluster, offset = (
        None if name is None else find_name(name, table.names)
        for name in (request.weights, request.trials, request.cluster, request.offset)
    )
    reserved = {n for n in (weights, trials, cluster, offset) if n} | _found(request.exclude, table)
    if request.formula is not None:
        formula = parse_formula(request.formula, table.names, reserved)
        if formula.offsets:
            reserved.update(name for factor in formula.offsets for name in factor.columns)
            formula = parse_formula(request.formula, table.names, reserved)
    else:
        target = find_name(request.target, table.names)
        others = [name for name in table.names if name != target and name not in reserved]
        terms: list[Factors] = [(Factor.of_column(name),) for name in others]
        formula = Formula(Factor.of_column(target), terms, named=frozenset([target]))
    for factor in chain.from_iterable(formula.terms):
        if set(factor.columns) >= set(formula.target.columns):
            raise ValueError(f"{factor.label} gives the outcome away; remove it from the terms")
    if not formula.terms and not formula.intercept:
        raise ValueError("the formula has neither terms nor an intercept; add one")
    if offset is not None:
        given = Factor(offset, ("column", offset), "offset")
        offsets = tuple(dict.fromkeys([*formula.offsets, given]))
        formula = replace(formula, offsets=offsets, named=formula.named | {offset})
    parts = [factor.expression for factor in formula.offsets]
    total = reduce(lambda a, b: ("add", a, b), parts) if parts else None
    return formula, Roles(weights, trials, cluster, total)


def _kinds(
    tables: Iterable[Table],
    names: list[str],
    optional: set[str],
    levelled: set[str],
    counted: set[str],
    finder: Identifiers,
) -> tuple[dict[str, Kind], dict[str, str]]:
    """Each column's kind, and why some of the optional ones are left out."""
    kinds: dict[str, Kind] = dict.fromkeys(counted, "number")
    left_out: dict[str, str] = {}
    for table in tables:
        pending = [name for name in names if name not in kinds]
        for name, kind in zip(pending, column_kinds(table, pending), strict=True):
            if kind is None:
                continue
            # Levels are compared as numbers only where a float holds every one of them exactly.
            if name in levelled and (kind != "number" or (abs(numbers(table, name)) > 2**53).any()):
                kind = "text"
            kinds[name] = kind
        for name in finder(table, {n: kinds[n] for n in pending if n in kinds and n in optional}):
            left_out[name] = "it differs in nearly every row, as an identifier does"
        if all(name in kinds for name in names):
            break
    for name in names:
        if name not in kinds and name not in optional:
            raise ValueError(f"column {name!r} is empty in every row; fill it, or use another")
        if name not in kinds:
            left_out[name] = "it is empty"
    return kinds, left_out


def _settled(factor: Factor, kinds: dict[str, Kind], levelled: set[str]) -> Factor:
    if factor.basis != "column":
        return factor
    is_category = kinds[factor.label] == "text" or factor.label in levelled
    return replace(factor, basis="levels" if is_category else "value")


def _as_quantity(name: str, kinds: dict[str, Kind]) -> Kind:
    return "date" if kinds[name] == "date" else "number"
