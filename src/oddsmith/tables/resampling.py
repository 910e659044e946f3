"""Scores for the training rows from fits that did not see them."""

from collections.abc import Iterator
from typing import Any

from oddsmith import progress
from oddsmith.arrays import Integers
from oddsmith.models.folds import make_folds
from oddsmith.tables.folds import in_memory, table_folds
from oddsmith.tables.recipe import Fitted
from oddsmith.tables.scoring import Scored, Scorer
from oddsmith.tables.storage import used_rows


def scorer_of(fitted: Fitted) -> Scorer:
    """The uncorrected model of a fit."""
    totals = fitted.fit.problem.class_totals
    return Scorer(fitted.design, fitted.fit.coefficients, totals / totals.sum())


def splits(fitted: Fitted, cv: Any, seed: int) -> tuple[int, Iterator[tuple[Integers, Integers]]]:
    """The number of folds, and the rows that train and test in each: stratified, or by clusters."""
    in_memory(fitted.rows, "resampling")
    batch, used = fitted.training.source.whole, used_rows(fitted.prepared)
    assert batch is not None
    cv = table_folds(fitted.rows, fitted.prepared, fitted.design, cv, seed)
    folds = make_folds(fitted.training, cv, seed)
    return len(folds), ((used[fold.train(batch)], used[fold.test(batch)]) for fold in folds)


def cross_fitted(fitted: Fitted, cv: Any, seed: int) -> Iterator[Scored]:
    """Each fold's labelled rows, scored by the whole recipe run on the other folds.

    A level that those folds lack scores as their commonest.
    """
    table, (count, folds) = in_memory(fitted.rows, "resampling"), splits(fitted, cv, seed)
    for number, (train, test) in enumerate(folds):
        progress.note("resample", "resample {} of {}", number + 1, count)
        try:
            scorer = scorer_of(fitted.refit(table.take(train)))
        except ValueError as error:
            raise ValueError(f"without the rows of fold {number}, {error}") from None
        yield scorer.score(table.take(test), "commonest", labelled=True)
