"""What a report is about, and the diagnostics that are cheap enough to give."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from oddsmith.inference import Columns
from oddsmith.plots.style import shorten
from oddsmith.tables.design import Unseen
from oddsmith.tables.effects import term_columns
from oddsmith.tables.evaluation import TRAINING, Evaluation, evaluate
from oddsmith.tables.predictions import Predictions
from oddsmith.tables.recipe import Fitted
from oddsmith.tables.record import Facts, Record, clusters
from oddsmith.tables.scoring import Scorer
from oddsmith.tables.validation import Validation, validate

# Work is rows x coefficients², about that of one exact Newton step.
_MOST_WORK = 5e9
_MOST_TEST_WORK = 3e9
_MOST_COEFFICIENTS = 1000


@dataclass(frozen=True)
class Subject:
    """A model, and how it did.

    Attributes
    ----------
    fitted
        None for a model that was loaded.
    evaluation
        None where there are no rows to judge it on; `obstacle` may then say why.
    cov, cluster
        As they were for `record`.
    """

    scorer: Scorer
    facts: Facts
    record: Record
    fitted: Fitted | None
    cov: str | None = None
    cluster: str | None = None
    evaluation: Evaluation | None = None
    obstacle: str | None = None

    def judged(self, new: Any, unseen: Unseen, reading: dict[str, Any]) -> "Subject":
        """The subject with an evaluation: the one given, that of new rows, or a validation."""
        if new is not None and not isinstance(new, Evaluation):
            origin = self.fitted or self.record
            new = evaluate(self.scorer, self.facts, origin, new, None, unseen, reading)
        if new is not None or self.fitted is None:
            return replace(self, evaluation=new)
        try:
            found = validate(self.fitted, self.scorer, seed=self.fitted.settings.seed)
        except ValueError as error:
            return replace(self, obstacle=f"Validation failed: {shorten(error, 400)}.")
        return replace(self, evaluation=found)

    @property
    def predictions(self) -> Predictions | None:
        return None if self.evaluation is None else self.evaluation.predictions

    @property
    def target(self) -> str:
        return shorten(self.scorer.design.outcome.name, 60)

    @cached_property
    def classes(self) -> list[str]:
        if self.scorer.design.roles.trials:
            return ["failure", "success"]
        return [shorten(label, 40) for label in self.scorer.design.outcome.classes]

    @property
    def event(self) -> str:
        """Such as "status = bad"."""
        if self.scorer.design.roles.trials:
            return f"a success in {self.target}"
        return f"{self.target} = {self.classes[1]}" if self.scorer.is_binary else self.target

    @property
    def source(self) -> str | None:
        """The training file's name, without its folder."""
        files = self.fitted.rows.files if self.fitted else ()
        if len(files) > 1:
            return f"{len(files):,} files"
        return shorten(Path(files[0]).name, 60) if files and Path(files[0]).name != "-" else None

    @property
    def basis(self) -> str:
        """Where the figures come from, as a label."""
        assert self.evaluation is not None
        if self.evaluation.basis == TRAINING:
            return "training rows, which flatter the model"
        return self.evaluation.basis

    @property
    def validation(self) -> Validation | None:
        return self.evaluation if isinstance(self.evaluation, Validation) else None

    @property
    def is_shrunk(self) -> bool:
        return self.facts.penalty not in (0, "firth")

    def _within(self, work: float) -> Fitted | None:
        """The fit, if it has standard errors and is in memory, and is this small."""
        fitted, count = self.fitted, self.scorer.coefficients.size
        if fitted is None or fitted.rows.whole is None or fitted.inference.obstacle:
            return None
        small = count <= _MOST_COEFFICIENTS and self.facts.rows_used * count**2 <= work
        return fitted if small else None

    @cached_property
    def influence(self) -> Columns | None:
        fitted = self._within(_MOST_WORK)
        return None if fitted is None else fitted.inference.influence()

    @cached_property
    def inflation(self) -> Columns | None:
        fitted, design = self._within(float("inf")), self.scorer.design
        if fitted is None or len(design.terms) < 2:
            return None
        return fitted.inference.vif(term_columns(design, design.terms))

    @cached_property
    def term_tests(self) -> Columns | None:
        """Each test is a fit of its own, so only small models get them."""
        design = self.scorer.design
        terms = design.droppable
        fitted = self._within(_MOST_TEST_WORK / max(len(terms), 1)) if terms else None
        if fitted is None:
            return None
        groups = clusters(fitted, self.cluster, self.cov)
        return fitted.inference.term_tests(term_columns(design, terms), self.cov, groups)
