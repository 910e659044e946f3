"""What is known of a fit without its rows: the account, the figures and the coefficient table."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oddsmith.errors import listing
from oddsmith.inference import Clusters, Columns, Estimates, Statistics, Summary, penalty_line
from oddsmith.tables.recipe import Fitted
from oddsmith.tables.scoring import Scorer

_SHOWN_ROWS = 100


@dataclass(frozen=True)
class Record:
    """A fit's results under one choice of intervals and errors."""

    header: list[str]
    notes: list[str]
    table: Columns
    estimates: Estimates
    statistics: Statistics
    level: float = 0.95


@dataclass(frozen=True)
class Facts:
    """The plain facts of a fit, which cost nothing to find.

    Attributes
    ----------
    empty_cells
        By column, the empty cells that dropped a row.
    """

    rows_used: int
    rows_dropped: int
    penalty: float | str
    l1_ratio: float
    empty_cells: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, fitted: Fitted) -> "Facts":
        summary, l1_ratio = fitted.summary, float(fitted.settings.l1_ratio)
        cells = dict(summary.empty_cells.most_common())
        return cls(summary.rows_used, summary.rows_dropped, fitted.fit.penalty, l1_ratio, cells)


def clusters(fitted: Fitted, cluster: Any, cov: str | None) -> Any:
    """The clusters as inference takes them: a column's, the model's own, or one label a row."""
    if cluster is None and cov in (None, "HC0", "HC1") and fitted.inference.obstacle is None:
        cluster = fitted.design.roles.cluster
    if isinstance(cluster, str):
        return Clusters(fitted.rows.grouped(fitted.prepared, cluster))
    return cluster


def make_record(
    fitted: Fitted,
    interval: str | None = None,
    cov: str | None = None,
    cluster: Any = None,
    level: float = 0.95,
) -> Record:
    inference, groups = fitted.inference, clusters(fitted, cluster, cov)
    notes = inference.notes(interval, cov, groups)
    if isinstance(groups, Clusters):
        notes.append(f"The clusters are the values of {cluster or fitted.design.roles.cluster!r}.")
    estimates = inference.estimates(cov, groups)
    return Record(
        _header(fitted),
        notes + _design_notes(fitted),
        inference.coefficients(interval, cov, groups, level, estimates),
        estimates,
        inference.statistics,
        level,
    )


def _header(fitted: Fitted) -> list[str]:
    summary, settings, cv = fitted.summary, fitted.settings, fitted.fit.cv
    rows = f"Rows: {summary.rows_used:,} used, {summary.rows_dropped:,} dropped"
    causes = [f"empty cells in {summary.dropped_by_column}"] * bool(summary.empty_cells)
    if summary.weightless_rows:
        causes.append(f"a weight of 0 or no trials ({summary.weightless_rows:,})")
    lines = [
        _event_line(fitted),
        fitted.reason,
        f"{rows} for {', and '.join(causes)}" if causes else rows,
        penalty_line(fitted.fit.penalty, settings.l1_ratio),
    ]
    if cv is not None:
        rule = "least" if settings.rule == "best" else "within one standard error of the least"
        lines.append(
            f"It was chosen by {len(cv.scores)}-fold cross-validation: {cv.scoring} {rule}."
        )
    return [line for line in lines if line]


def _event_line(fitted: Fitted) -> str:
    outcome, roles = fitted.design.outcome, fitted.design.roles
    classes = outcome.classes
    if outcome.event is None:
        return f"Event: each of {listing(classes[1:])} in {outcome.name}, against {classes[0]!r}"
    totals = fitted.fit.problem.class_totals
    if fitted.settings.class_weight is not None:
        totals = fitted.training.class_totals()
    share = totals[1] / totals.sum()
    shown = f"{share:.1%}" if 0.001 <= share <= 0.999 else f"{100 * share:.6g}%"
    shown += " by weight" * bool(roles.weights)
    if roles.trials:
        return f"Event: a success, counted in {outcome.name} out of {roles.trials} ({shown})"
    return f"Event: {outcome.name} = {outcome.event} ({shown}), against {classes[0]}"


def _design_notes(fitted: Fitted) -> list[str]:
    design, notes = fitted.design, []
    if dates := [name for name, found in design.quantities.items() if found.kind == "date"]:
        notes.append(f"Dates enter as days since 1970-01-01: {listing(dates)}.")
    if filled := fitted.summary.filled_cells:
        counts = ", ".join(f"{name} ({count:,})" for name, count in filled.items())
        notes.append(f"Empty cells took the mean or the commonest level, and a flag: {counts}.")
    if design.roles.offset:
        notes.append(f"An offset from {listing(design.roles.offset_columns)} adds to every score.")
    if fitted.fit.is_shrunk and fitted.recipe.standardize:
        notes.append("The penalty is on standardised numbers; estimates are in original units.")
    references = {
        part.name: f"{part.name} = {design.categories[part.name].levels[0]}"
        for strip, _ in design.strips
        for part in strip.indicators
        if part.first
    }
    if references:
        more = f" and {len(references) - 20:,} more" * (len(references) > 20)
        notes.append(f"Reference levels: {', '.join([*references.values()][:20])}{more}.")
    if any(len(term.factors) > 1 for term in design.terms):
        notes.append("The odds ratio of a term inside an interaction is not to be read alone.")
    return [*notes, *design.notes]


def render(record: Record, scorer: Scorer) -> Summary:
    """The summary of a record, and of what has been done to the model since the fit."""
    table, notes = record.table, list(record.notes)
    if record.statistics.n_parameters is None and len(table["term"]) > _SHOWN_ROWS:
        nonzero = np.flatnonzero(table["estimate"])
        notes.insert(
            0,
            f"{len(nonzero):,} of {len(table['term']):,} estimates are not zero, and the first "
            f"{min(len(nonzero), _SHOWN_ROWS)} are shown; the coefficient table has them all.",
        )
        table = {name: [part[i] for i in nonzero[:_SHOWN_ROWS]] for name, part in table.items()}
    if scorer.corrections:
        kinds = ", then ".join(step.kind.replace("_", " ") for step in scorer.corrections)
        notes.append(
            f"Probabilities are corrected ({kinds}); the table is of the model before that."
        )
    if scorer.threshold is not None:
        notes.append(f"Decisions use a threshold of {scorer.threshold:.6g}.")
    return Summary(record.header, table, record.statistics, notes, record.level)
