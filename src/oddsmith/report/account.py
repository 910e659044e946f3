"""The opening of the report: what was fitted, and how well it does, in plain words."""

from math import isnan
from typing import NamedTuple

from oddsmith.arrays import Floats
from oddsmith.report.subject import Subject
from oddsmith.report.words import counted, decimal, percent, some
from oddsmith.tables.evaluation import NEW, TRAINING, Evaluation


class Tile(NamedTuple):
    title: str
    value: str
    context: str


def opening(subject: Subject) -> list[str]:
    """A paragraph on the model and its rows, and one on its quality."""
    facts, scorer = subject.facts, subject.scorer
    aim = f"the probability of {subject.event}"
    if not scorer.is_binary:
        aim = f"the probability of each of the {len(subject.classes):,} classes of {subject.target}"
    variables = scorer.design.variables
    inputs = f"from {some(variables, 3)}" if variables else "without predictors"
    if len(variables) > 3:
        inputs = f"from {len(variables):,} predictors"
    rows = f"It was fitted {_method(subject)} to {counted(facts.rows_used, 'row')}"
    rows += f" of {subject.source}" if subject.source else ""
    if (totals := training_totals(subject)) is not None and scorer.is_binary:
        by = " by weight" * bool(scorer.design.roles.weights)
        rows += f", with an event rate of {percent(totals[1] / totals.sum())}{by}"
    dropped = f"; {facts.rows_dropped:,} more could not be used" * bool(facts.rows_dropped)
    return [f"This model gives {aim} {inputs}. {rows}{dropped}.", _quality(subject)]


def training_totals(subject: Subject) -> Floats | None:
    """The weight of each class in the training rows, without class weights."""
    return None if subject.fitted is None else subject.fitted.training.class_totals()


def _method(subject: Subject) -> str:
    facts = subject.facts
    if not subject.is_shrunk:
        return "by Firth's bias-reduced method" if facts.penalty else "by maximum likelihood"
    kind = {0.0: "a ridge", 1.0: "a lasso"}.get(facts.l1_ratio, "an elastic-net")
    return f"with {kind} penalty"


def _quality(subject: Subject) -> str:
    found = subject.evaluation
    if found is None:
        return "Its quality on new rows has not been measured."
    rows = counted(found.rows_used, "row")
    where = {
        TRAINING: "On its own training rows, which flatter it,",
        NEW: f"On the {rows} given for evaluation,",
        "bootstrap": "Once the bootstrap has taken off the optimism of its training rows,",
        "cross-validation": "On rows that it had not seen, in cross-validation,",
    }.get(found.basis, f"On {rows} that were held out of a second fit,")
    pair = "gives an event a higher probability than a non-event"
    if not subject.scorer.is_binary:
        pair = "ranks a class's own row above another row"
    ranks = f"{where} it {pair} {percent(found.auc)} of the time; chance would give 50%."
    if isnan(found.auc):
        ranks = f"{where} only one class occurs, so its ranking cannot be judged."
    rule = (
        "Its likeliest class"
        if found.threshold is None
        else f"A threshold of {found.threshold:.3g}"
    )
    return (
        f"{ranks} {rule} gets {percent(found.accuracy)} of outcomes right, against "
        f"{percent(found.baseline_accuracy)} for always predicting the commonest class."
    )


def tiles(found: Evaluation) -> list[Tile]:
    """The four figures to remember."""
    low, high = found.auc_interval
    spread = "Chance is 0.5" if isnan(low) else f"95% interval {low:.3f} to {high:.3f}"
    calibration = Tile("Calibration error", percent(found.calibration_error), "Ideal is 0%")
    if "calibration_slope" in found.metrics:
        calibration = Tile("Calibration slope", decimal(found.calibration_slope, 2), "Ideal is 1")
    brier = [f"{figures['brier_score']:#.3g}" for figures in (found.metrics, found.baseline)]
    baseline = f"Majority class {percent(found.baseline_accuracy)}"
    return [
        Tile("AUC", decimal(found.auc), spread),
        calibration,
        Tile("Brier score", brier[0], f"Base rate alone {brier[1]}"),
        Tile("Accuracy", percent(found.accuracy), baseline),
    ]
