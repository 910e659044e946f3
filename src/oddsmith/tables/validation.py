"""How a model will do on new rows, from running its whole recipe again on resamples."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from math import inf, isfinite, nan
from numbers import Integral
from statistics import fmean
from typing import Any

import numpy as np

from oddsmith import progress
from oddsmith.checks import require_choice
from oddsmith.errors import ConvergenceWarning, DataWarning, SeparationError, warn
from oddsmith.tables.calibrating import calibrated, with_base_rate
from oddsmith.tables.evaluation import TRAINING, Evaluation, for_json, judged, reading_notes
from oddsmith.tables.folds import FOLDS
from oddsmith.tables.predictions import Figures, Predictions, measure
from oddsmith.tables.reading import Table
from oddsmith.tables.recipe import Fitted
from oddsmith.tables.resampling import cross_fitted, scorer_of
from oddsmith.tables.samples import Sample, Sampler, WholeCopies
from oddsmith.tables.scoring import Scorer

REDONE = "Encoding, scaling and the choice of penalty were done again in each resample."

_LARGE_ROWS = 100_000
_ENOUGH_OF_A_CLASS = 5_000
"""With this many rows of every class, a fifth of them gives an AUC to about 0.01."""
_MOST_RESAMPLES = 100_000
_TRUSTED_GAP = 0.05
_RANGES = {
    "log_loss": (0, inf),
    "brier_score": (0, 2),
    "calibration_intercept": (-inf, inf),
    "calibration_slope": (-inf, inf),
    "mcc": (-1, 1),
}


@dataclass(frozen=True, repr=False, kw_only=True)
class Validation(Evaluation):
    """An `Evaluation` whose figures are estimates for new rows.

    Attributes
    ----------
    training : dict
        The same figures on the training rows, which flatter the model.
    out_of_bag : dict
        Under the bootstrap, their means on the rows that each resample missed.
    resamples, separated, lacking_level, failed : int
        How many were tried; needed a penalty, or were separated; lacked a level; had no fit.
    """

    training: Figures
    out_of_bag: Figures
    resamples: int
    separated: int
    lacking_level: int
    failed: int

    @property
    def optimism(self) -> Figures:
        """Each figure on the training rows, less its validated value."""
        return {name: self.training[name] - value for name, value in self.metrics.items()}

    def columns(self) -> dict[str, Figures]:
        others = {"out of bag": self.out_of_bag} if self.out_of_bag else {}
        others |= {TRAINING: self.training, "baseline": self.baseline}
        return {self.basis: self.metrics} | others

    def to_dict(self) -> dict[str, Any]:
        counts = ("resamples", "separated", "lacking_level", "failed")
        figures = {"training": for_json(self.training), "out_of_bag": for_json(self.out_of_bag)}
        return super().to_dict() | figures | {name: getattr(self, name) for name in counts}


class _Refits:
    """Builds the model again on each sample, and counts what went wrong."""

    def __init__(self, fitted: Fitted, scorer: Scorer, seed: int) -> None:
        self._fitted, self._scorer, self._seed = fitted, scorer, seed
        self.counts: Counter[str] = Counter()
        self._first_failure = ""
        self._shares = scorer.deployed_shares

    def predictions(self, model: Scorer, table: Table) -> Predictions:
        return self.weighed(Predictions.of(model, model.score(table, "commonest", labelled=True)))

    def weighed(self, predictions: Predictions) -> Predictions:
        """The rows, weighted to the base rate if the model has been given one."""
        return predictions if self._shares is None else predictions.reweighted(self._shares)

    def over(self, samples: Iterable[Sample], count: int) -> Iterator[tuple[Scorer, Sample]]:
        for number, sample in enumerate(samples):
            progress.note("resample", "resample {} of {}", number + 1, count)
            self.counts["resamples"] += 1
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", DataWarning)
                    warnings.simplefilter("ignore", ConvergenceWarning)
                    model = self._model(sample)
            except ValueError as error:
                self.counts["failed"] += 1
                self._first_failure = self._first_failure or str(error)
            else:
                yield model, sample
        if self.counts["failed"] == self.counts["resamples"]:
            raise ValueError(f"no resample could be fitted; in the first, {self._first_failure}")

    def _model(self, sample: Sample) -> Scorer:
        fitted, correction = self._fitted, self._scorer.correction
        settings = fitted.recipe.settings
        folds: Any = settings.cv if isinstance(settings.cv, str) else FOLDS
        if sample.copies is not None and folds == FOLDS and not fitted.design.roles.cluster:
            count = settings.cv if isinstance(settings.cv, int) else FOLDS
            folds = WholeCopies(sample.copies, self._seed, count)
            settings = replace(settings, cv=folds)
        recipe = replace(fitted.recipe, settings=settings)
        try:
            again = replace(fitted, recipe=recipe).refit(sample.train)
        except SeparationError:
            again = replace(fitted, recipe=recipe.automatic()).refit(sample.train)
        model = scorer_of(again)
        if correction is not None:
            unseen = cross_fitted(replace(again, recipe=fitted.recipe), folds, self._seed)
            model = calibrated(model, correction.kind, unseen)
        self.counts["separated"] += again.reason is not None
        self.counts["lacking_level"] += again.n_levels < fitted.n_levels
        self.counts["unconverged"] += not again.fit.solution.convergence.converged
        return with_base_rate(model, self._shares)

    def notes(self) -> list[str]:
        """Sentences on what was done again, and on each kind of trouble."""
        counts, notes = self.counts, []
        if self._scorer.correction is not None:
            notes.append("The correction was learned again in each, from cross-fitted rows.")
        if self._shares is not None:
            notes.append("Rows are weighted to the base rate that the model was given.")
        troubles = {
            "separated": "had no maximum-likelihood estimate, and took Firth's fit or a ridge.",
            "lacking_level": "lacked a level, whose rows were then scored as the commonest level.",
            "unconverged": "did not converge.",
            "failed": f"had no fit and were left out; in the first, {self._first_failure}.",
        }
        return notes + [
            f"{counts[kind]:,} of {counts['resamples']:,} resamples {text}"
            for kind, text in troubles.items()
            if counts[kind]
        ]


def validate(
    fitted: Fitted,
    scorer: Scorer,
    method: str = "auto",
    cv: Any = None,
    resamples: int = 200,
    seed: int = 0,
    threshold: float | None = None,
) -> Validation:
    """See `TableModel.validate`."""
    require_choice("method", method, ("auto", "cv", "holdout", "bootstrap"))
    if not isinstance(resamples, Integral) or not 1 <= resamples <= _MOST_RESAMPLES:
        raise ValueError(f"resamples is {resamples!r}; give a whole number to {_MOST_RESAMPLES:,}")
    scorer, summary = (
        scorer if threshold is None else scorer.with_threshold(threshold),
        fitted.summary,
    )
    table, own_cv = fitted.rows.whole, fitted.recipe.settings.cv
    if table is None:
        from oddsmith.tables.stored_validation import validate_stored

        return validate_stored(fitted, scorer, method, cv, seed)
    with progress.watching("Validating"):
        scored, refits = scorer.score(table, labelled=True), _Refits(fitted, scorer, seed)
        own = Predictions.of(scorer, scored)
        if method == "auto":
            ample = np.bincount(own.labels).min() >= _ENOUGH_OF_A_CLASS
            method = "holdout" if cv is None and ample and len(table) > _LARGE_ROWS else "cv"
        if cv is None:
            cv = own_cv if isinstance(own_cv, str) else FOLDS
        group = cv if isinstance(cv, str) else fitted.design.roles.cluster
        rows = scored.encoded.rows
        sampler = Sampler(fitted, scored.encoded, scored.scores[rows], group, seed)
        apparent = judged(scorer, refits.weighed(own), TRAINING, (len(rows), summary.rows_dropped))
        out_of_bag: Figures = {}
        if method == "bootstrap":
            samples = refits.over(sampler.bootstrap(resamples), resamples)
            found, out_of_bag = _bootstrap(scorer, apparent, table, refits, samples)
        else:
            found = _cross_validation(scorer, apparent, refits, *sampler.folds(cv), method)
    notes = [*found.notes, REDONE, *filter(None, [sampler.note]), *refits.notes()]
    counts = {n: refits.counts[n] for n in ("resamples", "separated", "lacking_level", "failed")}
    if counts["failed"]:
        warn(notes[-1], DataWarning)
    figures: dict[str, Any] = {"training": apparent.metrics, "out_of_bag": out_of_bag}
    return Validation(**vars(found) | figures | counts | {"notes": notes})


def _cross_validation(
    scorer: Scorer,
    apparent: Evaluation,
    refits: _Refits,
    count: int,
    samples: Iterator[Sample],
    method: str,
) -> Evaluation:
    """The figures of every fold's predictions, pooled; or of the first fold's alone."""
    wanted, parts, held = 1 if method == "holdout" else count, [], 0
    for model, sample in islice(refits.over(samples, wanted), wanted):
        parts.append(refits.predictions(model, sample.test))
        held += len(sample.test)
    basis, how = "cross-validation", f"{count}-fold cross-validation of {apparent.rows_used:,} rows"
    if method == "holdout":
        basis = "held-out rows"
        how = f"one fold of {count}, held out of {apparent.rows_used:,} rows"
    used = min(held, apparent.rows_used)
    found = judged(scorer, Predictions.joined(parts), basis, (used, apparent.rows_dropped))
    return replace(found, header=[found.header[0], f"Validation: {how}"])


def _bootstrap(
    scorer: Scorer,
    apparent: Evaluation,
    table: Table,
    refits: _Refits,
    samples: Iterator[tuple[Scorer, Sample]],
) -> tuple[Evaluation, Figures]:
    """The training figures, less the mean by which a resample's own rows flatter its model."""
    gaps, missed, cut = [], [], scorer.cut(None)
    for model, sample in samples:
        own, whole, unseen = (
            refits.predictions(model, t) for t in (sample.train, table, sample.test)
        )
        flattered, honest = measure(own, cut), measure(whole, cut)
        gaps.append({name: flattered[name] - honest[name] for name in honest})
        missed += [measure(unseen, cut)] if len(unseen.labels) else []
    optimism, out_of_bag = _means(gaps, apparent.metrics), _means(missed, apparent.metrics)
    corrected = {
        name: float(np.clip(value - optimism[name], *_RANGES.get(name, (0, 1))))
        for name, value in apparent.metrics.items()
    }
    assert apparent.predictions is not None
    notes = reading_notes(scorer, apparent.predictions, cut, (nan, nan))
    if corrected["auc"] - out_of_bag["auc"] > _TRUSTED_GAP:
        notes.append(
            "The model overfits so much that the bootstrap corrects too little; trust the "
            "out-of-bag figures, or cross-validation."
        )
        warn(notes[-1], DataWarning)
    how = f"Validation: the optimism-corrected bootstrap, on {len(gaps):,} resamples of "
    header = [apparent.header[0], f"{how}{apparent.rows_used:,} rows"]
    changes: dict[str, Any] = {"auc_interval": (nan, nan), "predictions": None, "notes": notes}
    found = replace(apparent, basis="bootstrap", header=header, metrics=corrected, **changes)
    return found, out_of_bag


def _means(samples: list[Figures], names: Iterable[str]) -> Figures:
    """Each figure's mean over the samples in which it is finite."""
    found = {name: [sample[name] for sample in samples if isfinite(sample[name])] for name in names}
    return {name: fmean(values) if values else nan for name, values in found.items()}
