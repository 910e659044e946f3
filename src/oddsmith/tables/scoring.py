"""From new rows to scores, probabilities and decisions. It needs no training rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import exp, isnan
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats, Integers
from oddsmith.checks import require_threshold
from oddsmith.functions import sigmoid, softmax
from oddsmith.models.fitting import split_intercept
from oddsmith.tables.classes import class_values
from oddsmith.tables.design import Design, Encoded, Problem, RowScorer, Unseen, encode
from oddsmith.tables.reading import ReadOptions, Table
from oddsmith.tables.reading.table import folded

if TYPE_CHECKING:
    from oddsmith.calibration import Correction


class Scored(NamedTuple):
    """A table's scores: one for each row, or a row for each row, with NaN where there is none."""

    scores: Floats
    problems: list[Problem]
    encoded: Encoded


@dataclass(frozen=True)
class Scorer:
    """A deployed model.

    Attributes
    ----------
    coefficients
        Led by the intercept if the design has one; a row for each class of a multiclass model.
    shares
        The mix of classes that the probabilities describe before `base_rate` applies.
    correction, base_rate
        Applied to the probabilities, in this order.
    """

    design: Design
    coefficients: Floats
    shares: Floats
    correction: "Correction | None" = None
    base_rate: "Correction | None" = None
    threshold: float | None = None
    _row_scorers: dict[Any, RowScorer] = field(default_factory=dict, init=False, repr=False)

    @property
    def is_binary(self) -> bool:
        return self.coefficients.ndim == 1

    @cached_property
    def classes(self) -> list[Any]:
        return class_values(self.design.outcome)

    @cached_property
    def corrections(self) -> list["Correction"]:
        return [step for step in (self.correction, self.base_rate) if step is not None]

    @cached_property
    def parts(self) -> tuple[Floats, Floats]:
        """The intercepts and the other coefficients."""
        return split_intercept(self.coefficients, self.design.intercept)

    @cached_property
    def deployed_shares(self) -> Floats | None:
        """The mix of classes that `base_rate` moves to, if there is one."""
        return None if self.base_rate is None else self.base_rate.transform(self.shares[None])[0]

    def score(self, table: Table, unseen: Unseen = "empty", labelled: bool = False) -> Scored:
        """Score every row. If `labelled`, a row needs its target too, and any weight."""
        design = _for_outcomes(self.design, table) if labelled else self.design
        encoded = encode(design, table, labelled, unseen)
        problems, (intercepts, slopes) = list(encoded.problems), self.parts
        with np.errstate(all="ignore"):
            found = encoded.block.matmul(slopes) + intercepts[..., None]
            found = (found if encoded.offset is None else found + encoded.offset).T
        if not np.isfinite(found).all():
            failed = ~np.isfinite(found.reshape(len(found), -1)).all(axis=1)
            found[failed] = np.nan
            first = table.place(encoded.rows[failed.argmax()])
            problems.append(Problem("undefined", "the score", False, int(failed.sum()), first))
        if len(found) == len(table):
            return Scored(found, problems, encoded)
        scores = np.full((len(table), *found.shape[1:]), np.nan)
        scores[encoded.rows] = found
        return Scored(scores, problems, encoded)

    def score_row(
        self, row: Mapping[str, Any], unseen: Unseen, options: ReadOptions | None
    ) -> tuple[Any, list[Problem]]:
        """The score of one dict: a float, or an array with one for each class."""
        scorer = self._row_scorers.get((unseen, options))
        if scorer is None:
            scorer = RowScorer(self.design, *self.parts, unseen, options)
            self._row_scorers[unseen, options] = scorer
        scores, problems = scorer(row)
        return scores[0] if len(scores) == 1 else np.array(scores), problems

    def probabilities(self, scores: Any) -> Any:
        """The corrected probabilities of one row's scores or of many, with NaN for NaN."""
        if type(scores) is float and not self.corrections:
            decay = exp(-abs(scores))
            return (1.0 if scores >= 0 else decay) / (1 + decay)
        rows = np.reshape(scores, (-1, *self.coefficients.shape[:-1]))
        known = ~np.isnan(rows if self.is_binary else rows[:, 0])
        found = (sigmoid if self.is_binary else softmax)(rows if known.all() else rows[known])
        for correction in self.corrections if len(found) else ():
            found = correction.transform(found)
        if len(found) < len(rows):
            found, part = np.full(rows.shape, np.nan), found
            found[known] = part
        return float(found[0]) if type(scores) is float else found.reshape(scores.shape)

    def cut(self, threshold: float | None) -> float:
        """The threshold given, else the model's own, else 0.5."""
        if threshold is None:
            return 0.5 if self.threshold is None else self.threshold
        if not self.is_binary:
            raise ValueError(
                f"a threshold serves a binary outcome, and this model has {len(self.classes)} "
                "classes; leave it out to get the likeliest class"
            )
        require_threshold(threshold)
        return float(threshold)

    def with_threshold(self, threshold: float | None) -> "Scorer":
        return replace(self, threshold=None if threshold is None else self.cut(threshold))

    def decisions(self, probabilities: Floats, threshold: float | None = None) -> Integers:
        """Each row's position among the classes, or -1 where it has no probability."""
        cut = self.cut(threshold)
        if self.is_binary:
            return np.where(np.isnan(probabilities), -1, probabilities >= cut)
        return np.where(np.isnan(probabilities[:, 0]), -1, probabilities.argmax(axis=1))

    def labels(self, decisions: Integers) -> Array:
        """The classes at those positions. A gap is NaN among numbers, and otherwise None."""
        kind = type(self.classes[0])
        if kind is not str and (decisions >= 0).all():
            return np.array(self.classes)[decisions]
        if kind in (int, float):
            return np.array([*self.classes, np.nan])[decisions]
        return np.array([*self.classes, None], dtype=object)[decisions]

    def label(self, probability: Any, threshold: float | None) -> Any:
        """The class of one row, or None if it has no probability."""
        cut = self.cut(threshold)
        if self.is_binary:
            return None if isnan(probability) else self.classes[probability >= cut]
        return None if isnan(probability[0]) else self.classes[probability.argmax()]


def _for_outcomes(design: Design, table: Table) -> Design:
    """The design without the clusters and the weights, if new rows come without those columns."""
    roles, present = design.roles, set(map(folded, table.names))
    if roles.cluster and folded(roles.cluster) not in present:
        roles = replace(roles, cluster=None)
    if roles.weights and folded(roles.weights) not in present:
        table.origin.note(f"There is no column {roles.weights!r}, so every row has weight 1.")
        roles = replace(roles, weights=None)
    return design if roles is design.roles else replace(design, roles=roles)


def merged(problems: Iterable[Problem]) -> list[Problem]:
    """The problems of several batches, with one for each cause and column."""
    found: dict[tuple[str, str], Problem] = {}
    for problem in problems:
        key = problem.cause, problem.column
        found[key] = found[key].merge(problem) if key in found else problem
    return list(found.values())


def account(problems: list[Problem], unscored: int, total: int) -> list[str]:
    """Sentences on the rows that got no probability, and on those to doubt."""
    failures = [str(problem) for problem in problems if not problem.usable]
    doubts = [f"Scored all the same: {problem}" for problem in problems if problem.usable]
    lines = [f"{unscored:,} of {total:,} rows got no probability."] * bool(failures)
    for sentences in (failures, doubts):
        lines += sentences[:20]
        lines += [f"And so in {len(sentences) - 20:,} more columns."] * (len(sentences) > 20)
        if sentences is failures and any(p.cause == "unseen" and not p.usable for p in problems):
            lines.append('To score unseen levels, use unseen="reference" or unseen="commonest".')
    return lines


def chosen_threshold(
    threshold: float | None, cost_fp: float | None, cost_fn: float | None
) -> float | None:
    """The threshold that the caller gave, directly or as the costs of the two errors."""
    if cost_fp is None and cost_fn is None:
        return threshold
    if threshold is not None or cost_fp is None or cost_fn is None:
        raise ValueError("give either a threshold, or both cost_fp and cost_fn")
    from oddsmith.decisions import cost_threshold

    return cost_threshold(cost_fp, cost_fn)
