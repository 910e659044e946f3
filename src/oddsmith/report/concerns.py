"""Anything about a model that its reader should worry about. No cell's value is quoted."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oddsmith.calibration import Assessment
from oddsmith.metrics.inputs import are_counts
from oddsmith.plots.style import shorten
from oddsmith.report.account import training_totals
from oddsmith.report.subject import Subject
from oddsmith.report.words import amount, counted, percent, some
from oddsmith.tables.evaluation import TRAINING, Evaluation

_CAUSES = {
    "empty": "an empty cell",
    "unseen": "an unseen level",
    "unreadable": "an unreadable value",
    "undefined": "no finite value",
    "weightless": "no weight",
    "far": "a value far outside the training range",
}


class Concern(NamedTuple):
    title: str
    detail: str


def concerns(subject: Subject, calibration: Assessment | None) -> list[Concern]:
    """The gravest come first."""
    found = [*_of_fit(subject)]
    if subject.evaluation is None:
        remedy = "A saved model holds no rows; give the report a labelled table to judge it on."
        found.append(Concern("The model has not been validated.", subject.obstacle or remedy))
    else:
        found += _of_quality(subject, subject.evaluation)
    if calibration is not None:
        found += _of_calibration(calibration)
    return [*found, *_of_rows(subject), *_of_diagnostics(subject)]


def _of_fit(subject: Subject) -> Iterator[Concern]:
    record, fitted = subject.record, subject.fitted
    if any("did not converge" in note for note in record.notes):
        yield Concern("The fit did not converge.", "Every figure is approximate.")
    for line in record.header:
        if "was used instead" in line:
            yield Concern("Maximum likelihood has no answer here.", shorten(line, 700))
    if redundant := [record.estimates.terms[at] for at in record.estimates.redundant]:
        detail = f"Constant, or determined by earlier terms: {some(redundant)}."
        yield Concern("Some effects cannot be estimated.", detail)
    if fitted and fitted.settings.class_weight is not None and not subject.scorer.corrections:
        detail = "They are not the population's. Calibrate the model, or give it the base rate."
        yield Concern("Class weights shift the probabilities.", detail)
    totals, slopes = training_totals(subject), len(subject.scorer.design.columns)
    counts = not subject.is_shrunk and record.statistics.weighting != "sampling"
    if totals is not None and counts and totals.min() < 10 * slopes:
        yield Concern(
            "There are few rows for so many coefficients.",
            f"The rarest class has {amount(totals.min())} for {counted(slopes, 'coefficient')}."
            " With under ten for each, estimates are unstable and tend to be too extreme.",
        )


def _of_quality(subject: Subject, found: Evaluation) -> Iterator[Concern]:
    if found.basis == TRAINING:
        detail = "They flatter the model. Judge it on rows that it has not seen."
        yield Concern("These figures come from the training rows.", detail)
    if found.auc < 0.55 or found.auc_interval[0] <= 0.5:
        detail = f"Its AUC is {found.auc:.3f}, and guessing gives 0.5."
        yield Concern("The model is not clearly better than chance.", detail)
    elif found.auc > 0.99:
        detail = "Check that no predictor gives the outcome away, or is only known after it."
        yield Concern("The ranking is nearly perfect.", detail)
    elif found.accuracy <= found.baseline_accuracy and found.threshold == 0.5:
        detail = "That is usual for a rare event. Choose a threshold from the costs of errors."
        yield Concern("At 0.5, accuracy is no better than the majority class's.", detail)
    if found.log_loss == np.inf:
        detail = "An outcome that it gave probability 0 happened, so its log-loss is infinite."
        yield Concern("The model was certain, and wrong.", detail)
    if (rows := subject.predictions) is not None:
        cases = rows.weights if are_counts(rows.weights) else None
        rarest = np.bincount(rows.labels, cases, len(rows.totals)).min()
        if rarest < 30 and not rows.stand_in:
            detail = f"The rarest class has only {counted(int(rarest), 'judged row')}."
            yield Concern("The figures are imprecise.", detail)
    if (validation := subject.validation) is None:
        return
    if validation.optimism["auc"] > 0.05:
        yield Concern(
            "The model overfits.",
            f"Its AUC falls from {validation.training['auc']:.3f} on the training rows to "
            f"{found.auc:.3f}. Fewer terms, or a stronger penalty, may do better.",
        )
    troubles = {
        "had no maximum-likelihood estimate": 0 if subject.facts.penalty else validation.separated,
        "lacked a rare level": validation.lacking_level,
        "could not be fitted": validation.failed,
    }
    if parts := [f"{count:,} {trouble}" for trouble, count in troubles.items() if count]:
        detail = f"Of {counted(validation.resamples, 'resample')}, {some(parts)}."
        yield Concern("Validation met thin data.", detail)


def _of_calibration(found: Assessment) -> Iterator[Concern]:
    """Gaps that are both beyond chance and large enough to matter."""
    slope, table = found.slope, found.table
    if abs(slope - 1) > 2 * found.slope_std_error and not 0.8 <= slope <= 1.25:
        title = f"The probabilities are too {'extreme' if slope < 1 else 'cautious'}."
        yield Concern(title, f"The calibration slope is {slope:.2f}, where 1 is ideal.")
    if abs(found.in_the_large) > max(2 * found.in_the_large_std_error, 0.1):
        predicted, observed = np.average([table.predicted, table.observed], 1, table.size)
        yield Concern(
            f"The probabilities are too {'high' if predicted > observed else 'low'}.",
            f"They average {percent(predicted)}, and the event rate is {percent(observed)}.",
        )


def _of_rows(subject: Subject) -> Iterator[Concern]:
    facts = subject.facts
    share = facts.rows_dropped / (facts.rows_used + facts.rows_dropped)
    if share >= 0.01 and facts.empty_cells:
        cells = [f"{shorten(name, 40)} ({count:,})" for name, count in facts.empty_cells.items()]
        yield Concern(
            f"{percent(share)} of the training rows were dropped.",
            f"There were empty cells in {some(cells, 3)}. If those rows differ from the rest, "
            "the model does not describe them.",
        )
    if subject.evaluation is not None:
        for usable, title in (
            (False, "got no probability"),
            (True, "are unlike the training rows"),
        ):
            causes = [
                f"{problem.count:,} with {_CAUSES[problem.cause]} in {shorten(problem.column, 20)}"
                for problem in subject.evaluation.problems
                if problem.usable == usable and problem.cause in _CAUSES
            ]
            if causes:
                yield Concern(f"Some evaluated rows {title}.", f"Rows: {some(causes)}.")
    if left_out := [n for n in subject.scorer.design.notes if " was left out: " in n]:
        more = f" So were {len(left_out) - 2:,} more." * (len(left_out) > 2)
        yield Concern("Not every column was used.", shorten(" ".join(left_out[:2]), 400) + more)


def _of_diagnostics(subject: Subject) -> Iterator[Concern]:
    if (table := subject.inflation) is not None:
        # A term is bound to resemble its own interactions.
        wide = {f for term in subject.scorer.design.terms if term.factors[1:] for f in term.factors}
        inflated = [
            term.name
            for term, factor in zip(subject.scorer.design.terms, table["adjusted"], strict=True)
            if factor**2 > 10 and not wide.intersection(term.factors)
        ]
        if inflated:
            detail = f"The separate effects of {some(inflated)} are hard to tell apart."
            yield Concern("Some predictors overlap.", detail)
    table, is_counts = subject.influence, subject.scorer.design.roles.trials
    count = 0 if table is None or is_counts else int(np.sum(table["cooks_distance"] > 0.5))
    if count:
        detail = f"Cook's distance is over 0.5 for {counted(count, 'row')}; see Diagnostics."
        yield Concern("Single rows sway the estimates.", detail)
