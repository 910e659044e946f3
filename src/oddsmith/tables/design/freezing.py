"""From a plan and a summary of the training rows to a design."""

from collections import Counter
from dataclasses import replace
from itertools import combinations, product

from oddsmith.tables.design.bases import basis
from oddsmith.tables.design.expressions import Expression
from oddsmith.tables.design.factors import Factor
from oddsmith.tables.design.formula import Factors
from oddsmith.tables.design.frozen import (
    MAX_DESIGN_COLUMNS,
    Design,
    Indicators,
    Strip,
    Term,
    Value,
    missing_label,
)
from oddsmith.tables.design.outcome import Outcome, check_classes, learn_outcome
from oddsmith.tables.design.plan import Plan
from oddsmith.tables.design.summary import Summary
from oddsmith.tables.design.variables import Category, Quantity, learn_category, level_key

_Coding = dict[Factor, int]
"""The categories in some of a term's columns, each with the first level that gets a column."""


def freeze(
    plan: Plan, summary: Summary, full_levels: bool = False, outcome: Outcome | None = None
) -> Design:
    """Learn a design.

    Parameters
    ----------
    full_levels : bool
        Give every level a column, as a penalised fit wants, rather than leave out a reference.
    outcome : Outcome, optional
        For a resample, the outcome of the whole table. The resample may then lack a class or a
        reference level.
    """
    dropped = _empty_cells(summary)
    if not summary.rows_used:
        raise ValueError(
            f"no row can be used: all {summary.rows_dropped:,} have {dropped or 'no weight'}"
        )
    notes = [*summary.reading_notes, *plan.notes]
    categories = _categories(plan, summary, notes, is_resample=outcome is not None)
    if outcome is None:
        found = summary.levels.get(plan.target.label, {})
        check_classes(plan, list(found))
        order = summary.orders.get(plan.target.label, ())
        outcome, said = learn_outcome(plan, found, order, dropped)
        notes += said
    quantities = _quantities(plan, summary)
    bases = {
        factor: basis(factor, summary.histograms.get(factor.label))
        for factor in plan.factors
        if factor.basis != "levels"
    }
    terms = _terms(plan, bases, full_levels)
    for name in dict.fromkeys(name for factor in plan.factors for name in factor.columns):
        if summary.filled_cells[name]:
            flag = Value(missing_label(name), ("missing", name))
            terms.append(Term((flag.label,), (Strip((flag,)),)))
    design = Design(
        outcome,
        tuple(terms),
        plan.intercept,
        quantities,
        categories,
        plan.roles,
        plan.fills,
        tuple(notes),
    )
    names = Counter(["Intercept"] * plan.intercept + design.columns)
    for name, count in names.most_common(1):
        if count > 1:
            raise ValueError(f"two coefficients would be named {name!r}; rename that column")
    return design


def _empty_cells(summary: Summary) -> str:
    """The columns that cost rows, and the remedy; nothing if no cell is empty."""
    counts = summary.dropped_by_column
    return counts and f'empty cells in {counts}; leave such columns out, or use missing="indicator"'


def _unobserved(name: str) -> ValueError:
    return ValueError(f"column {name!r} is empty in every row used; leave it out")


def _quantities(plan: Plan, summary: Summary) -> dict[str, Quantity]:
    quantities = {}
    for name, kind in plan.quantities.items():
        if name not in summary.extents:
            raise _unobserved(name)
        low, high, total, weight = map(float, summary.extents[name])
        quantities[name] = Quantity(name, kind, low, high, min(max(total / weight, low), high))
    return quantities


def _categories(
    plan: Plan, summary: Summary, notes: list[str], is_resample: bool
) -> dict[str, Category]:
    categories = {}
    for name, kind in plan.categories.items():
        if not summary.levels[name]:
            raise _unobserved(name)
        order = summary.orders.get(name, ())
        category, said = learn_category(name, kind, summary.levels[name], order)
        notes += said
        reference = plan.references.get(name)
        if reference is not None and (level_key(reference) in category.keys or not is_resample):
            category = _with_reference(category, category.position(reference))
        if len(category.levels) == 1:
            notes.append(f"Column {name!r} is {category.levels[0]!r} in every row used.")
        categories[name] = category
    return categories


def _with_reference(category: Category, position: int) -> Category:
    old = category.levels
    levels = (old[position], *old[:position], *old[position + 1 :])
    return replace(category, levels=levels, commonest=levels.index(old[category.commonest]))


def _terms(plan: Plan, bases: dict[Factor, dict[str, Expression]], full: bool) -> list[Term]:
    spanned: set[frozenset[Factor]] = {frozenset()} if plan.intercept else set()
    terms: dict[Factors, Term] = {}
    count = 0
    for factors in sorted(plan.terms, key=len):
        levelled = [factor for factor in factors if factor not in bases]
        codings = [dict.fromkeys(levelled, 0)] if full else _codings(factors, levelled, spanned)
        strips = []
        for coding in codings:
            choices: list[list[Value | Indicators]] = [
                [Value(*column) for column in bases[factor].items()]
                if factor in bases
                else [Indicators(factor.label, coding[factor])]
                for factor in factors
                if factor in bases or factor in coding
            ]
            for parts in product(*reversed(choices)):
                strips.append(Strip(parts[::-1]))
                if (count := count + 1) > MAX_DESIGN_COLUMNS // 5:
                    raise ValueError(
                        f"the formula expands past the limit of {MAX_DESIGN_COLUMNS // 5:,} "
                        "numeric columns; cross fewer splines and polynomials"
                    )
        terms[factors] = Term(tuple(factor.label for factor in factors), tuple(strips))
    return [terms[factors] for factors in plan.terms]


def _codings(
    factors: Factors, levelled: list[Factor], spanned: set[frozenset[Factor]]
) -> list[_Coding]:
    """Columns for the part of a term that the simpler terms do not span already.

    All the levels of a category span a constant and the contrasts with its reference. So a term
    spans one product of contrasts for each subset of its categories. Those that are new are kept,
    and two that differ by one category's contrasts join again as all of its levels.
    """
    numeric = frozenset(factors) - set(levelled)
    codings: list[_Coding] = []
    for size in range(len(levelled) + 1):
        for subset in combinations(levelled, size):
            if numeric.union(subset) not in spanned:
                spanned.add(numeric.union(subset))
                codings.append(dict.fromkeys(subset, 1))
    for factor in levelled:
        for coding in [coding for coding in codings if coding.get(factor)]:
            without = {other: first for other, first in coding.items() if other != factor}
            if without in codings:
                codings.remove(without)
                coding[factor] = 0
    return codings
