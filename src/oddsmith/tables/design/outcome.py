"""The target: its classes, and which of them is the event."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from oddsmith.arrays import Floats, Integers
from oddsmith.errors import listing
from oddsmith.tables.design.expressions import Expression, columns_of, evaluate
from oddsmith.tables.design.plan import Plan
from oddsmith.tables.design.variables import (
    Category,
    learn_category,
    level_key,
    meaning,
    read_levels,
    readable,
)
from oddsmith.tables.reading import Kind, Labels, Table

MAX_CLASSES = 1_000
_NUMBERED_CLASSES = 20


@dataclass(frozen=True)
class Outcome:
    """The target of a model.

    Attributes
    ----------
    category : Category
        The labels found in training rows. It has none when the target counts successes.
    event : str or None
        The label that counts as 1, "success" for counts, and None for a multiclass target.
    """

    expression: Expression
    category: Category
    event: str | None

    @property
    def name(self) -> str:
        return self.category.name

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels by code: the other label and then the event, or every class."""
        if self.event is None:
            return self.category.levels
        others = [level for level in self.category.levels if level != self.event]
        return (others[0] if len(others) == 1 else f"not {self.event}", self.event)

    def codes(self, table: Table, rows: Integers, column: Labels) -> Integers:
        """The position in `classes` of the labels in some rows, none of them empty."""
        codes = self.category.codes(column)[rows]
        levels = self.category.levels
        if (codes < 0).any() and (self.event is None or len(levels) == 2):
            cell = table.cell(rows[codes.argmin()], columns_of(self.expression)[0])
            raise ValueError(f"{cell}, but the outcome's labels are {listing(levels)}; use those")
        return codes if self.event is None else (codes == levels.index(self.event)).astype(np.intp)


def target_numbers(table: Table, expression: Expression) -> Floats:
    """A numeric target in every row. NaN is empty."""
    values = {name: readable(table, name, "number") for name in columns_of(expression)}
    return evaluate(expression, values, {})


def target_labels(table: Table, expression: Expression, kind: Kind) -> Labels:
    """The target's label in every row."""
    if kind == "number":
        return Labels.of_numbers(target_numbers(table, expression))
    return read_levels(table, expression[1], kind)


def learn_outcome(
    plan: Plan, weights: Mapping[str, float], order: Sequence[str], dropped: str
) -> tuple[Outcome, list[str]]:
    """The outcome that some weighted labels show, and notes on it.

    `dropped` tells of rows lost to empty cells, which may have held the only other class.
    """
    name, expression = plan.target.label, plan.target.expression
    if plan.roles.trials is not None:
        if plan.event is not None:
            raise ValueError(f"with trials, column {name!r} counts successes; leave out event")
        return Outcome(expression, Category(name, "number", (), 0), "success"), []
    category, notes = learn_category(name, plan.target_kind, weights, order)
    levels = category.levels
    if len(levels) == 1:
        raise ValueError(
            f"the target {name!r} is {levels[0]!r} in every row used; a fit needs two classes"
            f"{dropped and f'. Rows were dropped for {dropped}'}"
        )
    if len(levels) > 2 and len(set(map(meaning, levels))) == 2:
        raise ValueError(
            f"the target {name!r} has the labels {listing(levels)}, some of which differ only by "
            "case or spelling; spell them alike if they are the same, or rename them if not"
        )
    if plan.event is not None:
        event: str | None = levels[category.position(plan.event)]
        if len(levels) > 2:
            others = [level for level in levels if level != event]
            notes.append(f"The labels {listing(others)} of {name!r} all count as non-events.")
    elif len(levels) == 2:
        event = _usual_event(category)
    else:
        event = None
    return Outcome(expression, category, event), notes


def _usual_event(category: Category) -> str:
    keys = {level_key(level): level for level in category.levels}
    for word in ("true", "yes"):
        if word in keys:
            return keys[word]
    if keys.keys() in ({"0", "1"}, {"-1", "1"}):
        return keys["1"]
    if all(key.lstrip("-").replace(".", "", 1).isdigit() for key in keys):
        raise ValueError(
            f"the target {category.name!r} is {' or '.join(category.levels)}, which does not say "
            f"which is the event; name it, as in event={category.levels[-1]}"
        )
    return max(category.levels)


def check_classes(plan: Plan, texts: Sequence[str]) -> None:
    """Refuse a target that is a measurement rather than a class."""
    name, count = plan.target.label, len(texts)
    if plan.target_kind != "text" and plan.target.basis != "levels" and count > 2:
        whole = all(text.lstrip("-").isdigit() for text in texts)
        if not whole or count > _NUMBERED_CLASSES:
            raise ValueError(
                f"the target {name!r} is continuous, with {count:,} distinct values such as "
                f"{', '.join(texts[:3])}, and logistic regression needs classes. Cut it at a "
                f"threshold, as in I({name} > {texts[count // 2]}); give trials if it counts "
                "successes; or list it in categorical if the numbers are class labels."
            )
    if count > MAX_CLASSES:
        raise ValueError(
            f"the target {name!r} has {count:,} distinct labels, over the limit of "
            f"{MAX_CLASSES:,} classes; check that it is the right column"
        )
