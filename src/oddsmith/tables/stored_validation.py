"""Validation of a fit whose rows are streamed or on a cluster, on folds drawn by hashing."""

import warnings
from dataclasses import replace
from functools import partial, reduce
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from oddsmith import progress
from oddsmith.arrays import Integers
from oddsmith.checks import refuse_outside_memory
from oddsmith.errors import DataWarning, SeparationError
from oddsmith.tables.calibrating import with_base_rate
from oddsmith.tables.evaluation import TRAINING, Evaluation, judged
from oddsmith.tables.folds import FOLDS
from oddsmith.tables.reading import Table, labels
from oddsmith.tables.recipe import Fitted
from oddsmith.tables.resampling import scorer_of
from oddsmith.tables.scoring import Scorer
from oddsmith.tables.stored import StoredRows
from oddsmith.tables.tallies import Tally
from oddsmith.tables.validation import REDONE, Validation


def validate_stored(fitted: Fitted, scorer: Scorer, method: str, cv: Any, seed: int) -> Validation:
    """`validate`, where "auto" means "holdout", since each fold costs a whole fit."""
    count = _fold_count(scorer, method, cv)
    rows, group, summary = fitted.rows, fitted.design.roles.cluster, fitted.summary
    assert isinstance(rows, StoredRows)
    shares = scorer.deployed_shares

    def tally(model: Scorer, some: StoredRows) -> Tally:
        return some.tables.map_reduce(
            partial(Tally.of, model, "commonest", scorer.cut(None)), Tally.merge
        )

    def judge(found: Tally, basis: str) -> Evaluation:
        predictions = found.entries if shares is None else found.entries.reweighted(shares)
        used = found.account.total - found.account.unscored
        return judged(scorer, predictions, basis, (used, summary.rows_dropped))

    refits, tallies = [], []
    with progress.watching("Validating"), warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        for fold in range(count if method == "cv" else 1):
            progress.note("resample", "fold {} of {}", fold + 1, count)
            train, test = (
                rows.where(partial(_fold_rows, group, count, seed, fold, held))
                for held in (False, True)
            )
            try:
                again = fitted.recipe.run(train, fitted.plan, fitted.design.outcome)
            except SeparationError:
                again = fitted.recipe.automatic().run(train, fitted.plan, fitted.design.outcome)
            refits.append((again.reason is not None, again.n_levels < fitted.n_levels))
            tallies.append(tally(with_base_rate(scorer_of(again), shares), test))
        basis = "cross-validation" if method == "cv" else "held-out rows"
        found = judge(reduce(Tally.merge, tallies), basis)
        training = judge(tally(scorer, rows), TRAINING).metrics
    how = f"{count}-fold cross-validation" if method == "cv" else f"one fold of {count}, held out"
    notes = [REDONE]
    notes += [f"Rows with the same {group!r} stayed together."] * bool(group)
    header = [found.header[0], f"Validation: {how} of {summary.rows_used:,} rows"]
    separated, lacking_level = map(sum, zip(*refits, strict=True))
    return Validation(
        **vars(replace(found, header=header, notes=found.notes + notes)),
        training=training,
        out_of_bag={},
        resamples=len(refits),
        separated=separated,
        lacking_level=lacking_level,
        failed=0,
    )


def _fold_count(scorer: Scorer, method: str, cv: Any) -> int:
    refused = {
        "method='bootstrap'": method == "bootstrap",
        "cv with folds of your own": not isinstance(cv, Integral | None),
        "validating a calibrated model": scorer.correction is not None,
    }
    for subject in filter(refused.get, refused):
        refuse_outside_memory(subject, "evaluate held-out rows instead")
    if cv is not None and cv < 2:
        raise ValueError(f"cv is {cv}; it must be 2 or more")
    return FOLDS if cv is None else int(cv)


def _fold_rows(
    group: str | None, count: int, seed: int, fold: int, held: bool, table: Table
) -> Integers:
    if group is None:
        hashes = pl.Series(table.ranks).hash(seed).to_numpy()
    else:
        column = labels(table, group)
        hashes = np.append(column.texts.hash(seed).to_numpy(), np.uint64(0))[column.codes]
    # The high bits of a hash are the better mixed.
    return np.flatnonzero(((hashes >> 32) % count == fold) == held)
