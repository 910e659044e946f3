"""The report's plain tables, each cut to a bounded number of rows."""

from typing import NamedTuple

import numpy as np

from oddsmith import metrics
from oddsmith.calibration import ReliabilityTable
from oddsmith.plots.style import shorten
from oddsmith.plots.thinning import largest
from oddsmith.report.subject import Subject
from oddsmith.report.words import amount, decimal, p_value, percent
from oddsmith.tables.evaluation import Evaluation
from oddsmith.tables.predictions import Predictions
from oddsmith.text import number

_MOST_COEFFICIENTS, _MOST_TERMS, _MOST_CLASSES = 300, 40, 10


class Grid(NamedTuple):
    """Text, with the rows' names in the first column."""

    titles: list[str]
    rows: list[list[str]]
    note: str = ""


def figures_table(found: Evaluation) -> Grid:
    titles, *rows = found.cells()
    return Grid([title.capitalize() for title in titles], rows)


def reliability_grid(table: ReliabilityTable) -> Grid:
    columns = table.predicted, table.observed, table.conf_low, table.conf_high, table.size
    rows = [
        [percent(predicted), percent(observed), f"{percent(low)} to {percent(high)}", amount(size)]
        for predicted, observed, low, high, size in zip(*columns, strict=True)
    ]
    return Grid(["Predicted", "Observed", "95% interval", "Rows"], rows)


def class_grids(subject: Subject, found: Evaluation, rows: Predictions) -> list[Grid]:
    """Each common class's figures, and what its rows were taken for."""
    totals, counts, names = rows.totals, found.confusion, subject.classes
    shown = [k for k in sorted(largest(totals, _MOST_CLASSES).tolist()) if totals[k]]
    areas = metrics.roc_auc(*rows.arguments, average=None, classes=rows.classes)
    with np.errstate(invalid="ignore"):
        recall, precision = (counts.diagonal() / counts.sum(axis=axis) for axis in (1, 0))
    figures = [
        [names[k], amount(totals[k]), decimal(areas[k]), percent(recall[k]), percent(precision[k])]
        for k in shown
    ]
    sides = tops = [names[k] for k in shown]
    if sum(map(len, tops)) > 80:
        tops = [str(rank + 1) for rank in range(len(shown))]
        sides = [f"{top}. {side}" for top, side in zip(tops, sides, strict=True)]
    taken = [[side, *map(amount, counts[k, shown])] for side, k in zip(sides, shown, strict=True)]
    note = f"The {len(shown)} commonest of {len(names):,} classes." * (len(shown) < len(names))
    return [
        Grid(["Class", "Rows", "AUC", "Recall", "Precision"], figures, note),
        Grid(["Actual ↓ / likeliest →", *tops], taken, note),
    ]


def terms_grid(subject: Subject) -> Grid | None:
    """Each term's test and variance inflation, where the model has them."""
    tests, inflation = subject.term_tests, subject.inflation
    columns, notes = {}, []
    if tests is not None:
        columns["df"] = dict(zip(tests["term"], map(str, tests["df"]), strict=True))
        columns["p-value"] = dict(zip(tests["term"], map(p_value, tests["p_value"]), strict=True))
        kind = "robust Wald" if "test" in tests else "likelihood-ratio"
        notes.append(f"The p-value is that of a {kind} test of the whole term.")
    if inflation is not None:
        factors = (decimal(factor, 2) for factor in inflation["adjusted"])
        columns["Inflation"] = dict(zip(inflation["term"], factors, strict=True))
        notes.append("Inflation is the factor by which the other terms widen its standard errors.")
    terms = [term.name for term in subject.scorer.design.terms]
    rows = [
        [shorten(term, 90), *(column.get(term, "") for column in columns.values())]
        for term in terms[:_MOST_TERMS]
    ]
    notes += [f"These are the first {len(rows)} of {len(terms):,} terms."] * (
        len(rows) < len(terms)
    )
    return Grid(["Term", *columns], rows, " ".join(notes)) if columns else None


def coefficients_grid(subject: Subject) -> Grid:
    table, level = subject.record.table, f"{100 * subject.record.level:g}%"
    titles = {"estimate": "Estimate", "odds_ratio": "Odds ratio"}
    if not np.isnan(np.asarray(table["std_error"], float)).all():
        titles = {"estimate": "Estimate", "std_error": "Std. error", "odds_ratio": "Odds ratio"}
        titles |= {"odds_ratio_low": f"{level} low", "odds_ratio_high": f"{level} high"}
    count, note = len(table["term"]), ""
    shown = np.arange(count)
    if count > _MOST_COEFFICIENTS:
        shown = np.flatnonzero(table["estimate"])[:_MOST_COEFFICIENTS]
        note = f"The first {len(shown):,} that are not zero, of {count:,}; the model has them all."
    rows = []
    for at in shown.tolist():
        group = f"{shorten(table['class'][at], 30)}: " if "class" in table else ""
        cells = [number(table[name][at]) for name in titles]
        rows.append(
            [group + shorten(table["term"][at], 120), cells[0] or "not estimable", *cells[1:]]
        )
    return Grid(["Term", *titles.values()], rows, note)
