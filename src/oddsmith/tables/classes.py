"""The classes of a target, as the values that a caller wrote."""

from collections.abc import Mapping
from typing import Any

from oddsmith.tables.design import Outcome
from oddsmith.tables.design.plan import level_text


def class_values(outcome: Outcome) -> list[Any]:
    """Numbers and booleans as such, other labels as text, and 0 and 1 for counts of successes."""
    classes, category = outcome.classes, outcome.category
    if not category.levels:
        return [0, 1]
    if set(classes) == {"false", "true"}:
        return [label == "true" for label in classes]
    if category.kind != "number" or len(classes) != len(category.levels):
        return list(classes)
    values = [float(label) for label in classes]
    return [int(value) for value in values] if all(map(float.is_integer, values)) else values


def class_position(outcome: Outcome, label: object) -> int:
    """The position among the classes of a label that the caller names."""
    values = class_values(outcome)
    if label in values:
        return values.index(label)
    text = level_text(label)
    if not outcome.category.levels:
        if text not in ("0", "1"):
            raise ValueError(f"with trials, the classes are 0 and 1, not {label!r}")
        return int(text)
    level = outcome.category.levels[outcome.category.position(text)]
    return outcome.classes.index(level) if level in outcome.classes else 0


def by_class(outcome: Outcome, given: Mapping[Any, float]) -> dict[Any, float]:
    """A mapping with its keys spelled as `class_values` spells them."""
    values = class_values(outcome)
    return {values[class_position(outcome, label)]: value for label, value in given.items()}
