"""The table of odds ratios, with a small forest plot in each row."""

from math import floor, isnan, log, log10
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.plots.style import shorten
from oddsmith.plots.thinning import largest
from oddsmith.report.subject import Subject
from oddsmith.report.words import p_value, ratio
from oddsmith.tables.design import Design, Quantity
from oddsmith.tables.design.frozen import Value

_MOST_EFFECTS, _MOST_CURVES = 40, 4
_REACHES = (1.1, 1.25, 1.5, 2, 4, 10, 20, 100)


class Effect(NamedTuple):
    """One row. `places` are those of the estimate and its interval, in percent of the axis."""

    group: str
    label: tuple[str, str]
    ratio: str
    interval: str
    p_value: str
    places: list[float]
    tone: str


class Effects(NamedTuple):
    """The rows shown out of `total`, the odds ratio at the axis's end, and the numbers to plot."""

    rows: list[Effect]
    total: int
    zeros: int
    reach: float
    has_intervals: bool
    curves: list[str]


def effects(subject: Subject) -> Effects:
    table, design = subject.record.table, subject.scorer.design
    width = len(design.columns) + design.intercept
    rows = np.flatnonzero(np.arange(len(table["term"])) % width >= design.intercept)
    columns = rows % width - design.intercept
    values = np.array([table[name] for name in ("estimate", "conf_low", "conf_high")], float).T
    values = values[rows] * _steps(design)[columns, None]
    strength = np.abs(values[:, 0])
    if has_intervals := not np.isnan(values[:, 1:]).all():
        strength = np.abs(np.asarray(table["statistic"], float)[rows])
    zeros = (values[:, 0] == 0) & subject.is_shrunk
    ranked = [at for at in largest(strength, _MOST_EFFECTS).tolist() if not zeros[at]]
    sizes = np.abs(values[ranked])
    furthest = sizes[np.isfinite(sizes)].max(initial=0)
    reach = next((reach for reach in _REACHES if log(reach) >= furthest), _REACHES[-1])
    shown = [
        Effect(
            shorten(table["class"][rows[at]], 40) if "class" in table else "",
            _label(design, int(columns[at])),
            *_figures(values[at].tolist(), float(table["p_value"][rows[at]]), reach),
        )
        for at in sorted(ranked)
    ]
    estimated = [int(columns[at]) for at in ranked if not isnan(values[at, 0])]
    curves = _numbers(design, estimated)[:_MOST_CURVES]
    return Effects(shown, len(rows), int(zeros.sum()), reach, has_intervals, curves)


def _step(quantity: Quantity) -> float:
    """A power of ten that is an ordinary difference between two rows; a year for long dates."""
    spread = min(quantity.mean - quantity.low, quantity.high - quantity.mean) / 2
    if quantity.kind == "date":
        return 365 if spread > 100 else 30 if spread > 10 else 1
    step = 10.0 ** floor(log10(spread) + 0.5) if spread > 0 else 1.0
    is_whole = quantity.low % 1 == 0 and quantity.high % 1 == 0
    return max(step, 1.0) if is_whole else step


def _plain_number(design: Design, parts: tuple[object, ...]) -> Quantity | None:
    if len(parts) == 1 and isinstance(parts[0], Value) and parts[0].expression[0] == "column":
        return design.quantities[parts[0].expression[1]]
    return None


def _steps(design: Design) -> Floats:
    steps = np.ones(len(design.columns))
    for strip, span in design.strips:
        if quantity := _plain_number(design, strip.parts):
            steps[span] = _step(quantity)
    return steps


def _label(design: Design, column: int) -> tuple[str, str]:
    """A coefficient's name, and what its odds ratio compares."""
    strip, span = next(pair for pair in design.strips if column < pair[1].stop)
    if quantity := _plain_number(design, strip.parts):
        step = _step(quantity)
        size = f"{step:,.0f}" if 1 <= step < 1e10 else f"{step:g}"
        unit = (" days" if step > 1 else " day") * (quantity.kind == "date")
        return shorten(quantity.name, 90), f"per {size}{unit}"
    if len(strip.parts) == 1 and strip.indicators:
        name, first = strip.indicators[0]
        levels = design.categories[name].levels
        level = shorten(levels[column - span.start + first], 60)
        return f"{shorten(name, 60)}: {level}", f"against {shorten(levels[0], 40)}" * first
    if len(strip.parts) == 1 and design.columns[column].endswith("]") and strip.value:
        return shorten(design.columns[column], 120), "part of a curve; not to be read alone"
    has_number = any(_plain_number(design, (part,)) for part in strip.parts)
    return shorten(design.columns[column], 120), "per 1" * has_number


def _figures(values: list[float], p: float, reach: float) -> tuple[str, str, str, list[float], str]:
    estimate, low, high = values
    if isnan(estimate):
        return "not estimable", "", "", [], ""
    known = [value for value in values if not isnan(value)]
    places = np.clip(50 + 50 * np.array(known) / log(reach), 0, 100).round(1).tolist()
    interval = f"{ratio(low)} to {ratio(high)}" if len(known) == 3 else ""
    tone = "unclear" if low <= 0 <= high else "raises" if estimate > 0 else "lowers"
    return ratio(estimate), interval, p_value(p), places, tone


def _numbers(design: Design, columns: list[int]) -> list[str]:
    """The numeric variables that these coefficients read, in their order."""
    terms = [
        next(term for term in design.terms if column < design.spans[term.name].stop)
        for column in columns
    ]
    names = dict.fromkeys(name for term in terms for name in term.variables)
    return [name for name in names if name in design.quantities]
