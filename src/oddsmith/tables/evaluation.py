"""How a model did on some labelled rows, with an account of which rows they were."""

from dataclasses import dataclass, field, replace
from functools import partial
from html import escape
from math import isclose, isfinite, isnan, nan
from typing import Any

import numpy as np

from oddsmith import metrics
from oddsmith.errors import listing
from oddsmith.inference import Columns, to_frame
from oddsmith.tables.design import Problem, Unseen
from oddsmith.tables.predicting import as_row, over_tables
from oddsmith.tables.predictions import Figures, Predictions, auc_interval, baselines, measure
from oddsmith.tables.recipe import Fitted
from oddsmith.tables.record import Facts, Record
from oddsmith.tables.scoring import Scorer, account
from oddsmith.tables.tallies import Tally
from oddsmith.text import number, paragraphs, printable

TITLES = {
    "auc": "AUC",
    "average_precision": "Average precision",
    "log_loss": "Log-loss",
    "brier_score": "Brier score",
    "calibration_intercept": "Calibration intercept",
    "calibration_slope": "Calibration slope",
    "calibration_error": "Calibration error",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "specificity": "Specificity",
    "f1": "F1",
    "mcc": "MCC",
}
TRAINING, NEW = "training rows", "evaluated rows"


@dataclass(frozen=True, repr=False, kw_only=True)
class Evaluation:
    """A model's figures on some rows. Printing it gives a table.

    Each of `metrics` is also an attribute and an item: `result.auc`, `result["log_loss"]`.

    Attributes
    ----------
    basis : str
        Where the figures come from, such as "training rows" or "cross-validation".
    metrics : dict
        NaN stands for a figure that is undefined on these rows.
    baseline : dict
        The figures of knowing only the classes' shares. Its accuracy is the majority class's.
    auc_interval : (float, float)
        DeLong's 95% interval; NaN for more than two classes and for the bootstrap.
    threshold : float or None
        For accuracy and the other figures of decisions.
    predictions : Predictions or None
        The labels, probabilities and weights behind the figures. The bootstrap has none.
    problems : tuple
        Why rows got no probability, or are to be doubted. `notes` says the same in sentences.
    """

    basis: str
    header: list[str]
    notes: list[str]
    rows_used: int
    rows_dropped: int
    metrics: Figures
    baseline: Figures
    threshold: float | None
    auc_interval: tuple[float, float] = (nan, nan)
    predictions: Predictions | None = field(default=None, compare=False)
    problems: tuple[Problem, ...] = ()

    def __getattr__(self, name: str) -> float:
        if name not in TITLES or name not in self.metrics:
            raise AttributeError(f"there is no figure {name!r}; `metrics` holds them all")
        return self.metrics[name]

    def __getitem__(self, name: str) -> float:
        return self.metrics[name]

    @property
    def baseline_accuracy(self) -> float:
        """The accuracy of always predicting the commonest class."""
        return self.baseline["accuracy"]

    @property
    def confusion(self) -> Any:
        """The weight of each actual class (rows) by predicted class, in the order of `classes`."""
        if self.predictions is None:
            raise ValueError("the bootstrap corrects figures, not rows; use cross-validation")
        y, p, weights = self.predictions.arguments
        chosen = p.argmax(axis=1) if self.threshold is None else p >= self.threshold
        classes = np.arange(len(self.predictions.totals))
        return metrics.confusion_matrix(y, chosen.astype(np.intp), weights, classes=classes)

    def columns(self) -> dict[str, Figures]:
        """Each set of figures, under its heading."""
        return {self.basis: self.metrics, "baseline": self.baseline}

    def table(self, pandas: bool = False) -> Any:
        """The printed table, as a Polars or pandas frame."""
        table: Columns = {"metric": list(self.metrics)}
        for heading, figures in self.columns().items():
            values = np.array([figures.get(name, nan) for name in self.metrics])
            table[heading.replace(" ", "_").replace("-", "_")] = values
        return to_frame(table, pandas)

    def to_dict(self) -> dict[str, Any]:
        """Plain data, fit for JSON: None stands for every figure that is not finite."""
        interval = dict(zip(("auc_low", "auc_high"), self.auc_interval, strict=True))
        return {
            "basis": self.basis,
            "rows_used": self.rows_used,
            "rows_dropped": self.rows_dropped,
            "threshold": self.threshold,
            **for_json(self.metrics | interval),
            "baseline_accuracy": self.baseline_accuracy,
            "baseline": self.baseline,
            "confusion": None if self.predictions is None else self.confusion.tolist(),
            "notes": [*self.header, *self.notes],
        }

    def cells(self) -> list[list[str]]:
        """The table as text, led by its headings."""
        columns = self.columns()
        return [["", *columns]] + [
            [TITLES[name], *(_cell(figures.get(name)) for figures in columns.values())]
            for name in self.metrics
        ]

    def __repr__(self) -> str:
        cells = self.cells()
        first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
        lines = ["  ".join([r[0].ljust(first), *map(str.rjust, r[1:], widths)]) for r in cells]
        lines.insert(1, "-" * len(lines[0]))
        parts = paragraphs(self.header), map(str.rstrip, lines), paragraphs(self.notes)
        return "\n\n".join(map("\n".join, parts))

    def _repr_html_(self) -> str:
        return f'<pre class="tex2jax_ignore mathjax_ignore">{escape(repr(self))}</pre>'


def for_json(figures: Figures) -> dict[str, float | None]:
    return {name: value if isfinite(value) else None for name, value in figures.items()}


def _cell(value: float | None) -> str:
    if value is None or isnan(value):
        return "" if value is None else "undefined"
    return (
        f"{round(value, 4) + 0:.4f}"
        if abs(value) < 1e-9 or 0.01 <= abs(value) < 1e3
        else number(value)
    )


def event_line(scorer: Scorer) -> str:
    outcome = scorer.design.outcome
    if outcome.event is None:
        return f"Outcome: {outcome.name}, with {len(outcome.classes):,} classes"
    if scorer.design.roles.trials:
        return f"Event: a success, counted in {outcome.name}"
    return f"Event: {outcome.name} = {outcome.event}, against {outcome.classes[0]}"


def judged(
    scorer: Scorer,
    predictions: Predictions,
    basis: str,
    rows: tuple[int, int],
    threshold: float | None = None,
    notes: tuple[str, ...] = (),
) -> Evaluation:
    """The evaluation of some predictions. `rows` counts those used and those dropped."""
    if not len(predictions.labels):
        raise ValueError(" ".join(["no row has both an outcome and a probability.", *notes]))
    cut, interval = scorer.cut(threshold), auc_interval(predictions)
    header = [event_line(scorer), f"Rows: {rows[0]:,} evaluated, {rows[1]:,} dropped"]
    if basis == TRAINING:
        header.append("These are the training rows, so the figures flatter the model.")
    return Evaluation(
        basis=basis,
        header=header,
        notes=[*reading_notes(scorer, predictions, cut, interval), *notes],
        rows_used=rows[0],
        rows_dropped=rows[1],
        metrics=measure(predictions, cut),
        baseline=baselines(predictions),
        threshold=cut if scorer.is_binary else None,
        auc_interval=interval,
        predictions=predictions,
    )


def reading_notes(
    scorer: Scorer, predictions: Predictions, cut: float, interval: tuple[float, float]
) -> list[str]:
    """Sentences that say how to read the figures."""
    notes = [predictions.stand_in] if predictions.stand_in else []
    if not isnan(interval[0]):
        caveat = ", taking rows as independent" * bool(scorer.design.roles.cluster)
        notes.append(
            f"The AUC's 95% interval is {interval[0]:.3f} to {interval[1]:.3f} (DeLong{caveat})."
        )
    notes.append(
        f"Accuracy and the figures below it use a threshold of {cut:.6g}."
        if scorer.is_binary
        else "AUC and average precision are means over the classes, each against the rest. "
        "Accuracy and calibration are those of each row's likeliest class."
    )
    totals = predictions.totals
    commonest = printable(scorer.classes[totals.argmax()])
    notes.append(f"The baseline knows only the classes' shares, and always predicts {commonest}.")
    if absent := [scorer.classes[at] for at in np.flatnonzero(totals == 0)]:
        notes.append(
            f"No row is of class {listing(absent)}, so figures that need one leave it out."
        )
    return notes


def evaluate(
    scorer: Scorer,
    facts: Facts,
    origin: Fitted | Record,
    new: Any,
    threshold: float | None,
    unseen: Unseen,
    reading: dict[str, Any],
) -> Evaluation:
    """The evaluation of a labelled table, which is labelled so if it is the training table."""
    count = partial(Tally.of, scorer, unseen, scorer.cut(threshold))
    tally = over_tables(as_row(new) or new, reading, True, count, Tally.merge)
    tally.account.warn()
    found, _, unscored, total = tally.account
    problems, used = [problem for problem in found if problem.cause != "filled"], total - unscored
    notes = tuple(account(problems, unscored, total))
    basis = TRAINING if used == facts.rows_used and _is_training(scorer, origin, tally) else NEW
    result = judged(scorer, tally.entries, basis, (used, unscored), threshold, notes)
    return replace(result, problems=tuple(problems))


def _is_training(scorer: Scorer, origin: Fitted | Record, tally: Tally) -> bool:
    """Whether the rows repeat the fit's deviance, which even a saved model keeps.

    Under sampling weights, they must repeat every number's range and mean.
    """
    figures = (origin.inference if isinstance(origin, Fitted) else origin).statistics
    if figures.weighting != "sampling":
        return isclose(tally.deviance, figures.deviance)
    quantities = scorer.design.quantities
    return bool(tally.extents) and all(
        (low, high) == (quantities[name].low, quantities[name].high)
        and abs(total / weight - quantities[name].mean) <= 1e-12 * max(abs(low), abs(high))
        for name, (low, high, total, weight) in tally.extents.items()
    )
