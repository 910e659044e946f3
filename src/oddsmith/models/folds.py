"""Which rows train and which test, in each fold."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Integers
from oddsmith.models.training import Training
from oddsmith.sources import Batch

Picker = Callable[[Batch], Integers]


class Fold(NamedTuple):
    """Two functions that give positions within a batch."""

    train: Picker
    test: Picker


def make_folds(training: Training, cv: Any, seed: int) -> list[Fold]:
    """`cv` is a count, a fold's label for each row, (train, test) pairs, or a splitter."""
    if isinstance(cv, int | np.integer):
        return _stratified(training, int(cv), seed)
    rows = training.source.whole
    assert rows is not None
    kept = np.ones(len(rows.labels), dtype=bool) if training.kept is None else training.kept
    if hasattr(cv, "split") and not isinstance(cv, str):
        labels = np.zeros(len(kept), dtype=np.intp)
        labels[kept] = _strata(rows)
        cv = cv.split(np.empty((len(kept), 0)), labels)
    given = list(cv) if hasattr(cv, "__iter__") and not isinstance(cv, str) else []
    if len(given) == len(kept) and np.isscalar(given[0]):
        names, codes = np.unique(given, return_inverse=True)
        given = [(codes != code, codes == code) for code in range(len(names))]
    if not given or any(np.isscalar(pair) or len(pair) != 2 for pair in given):
        raise ValueError(
            f"cv must be a number of folds, a fold's label for each of the {len(kept)} rows, or "
            "a list of (train, test) pairs of row positions"
        )
    positions = np.where(kept, np.cumsum(kept) - 1, -1)

    def picker(index: Any) -> Picker:
        try:
            chosen = positions[np.asarray(index)]
        except IndexError as error:
            raise ValueError(f"cv names rows that do not exist: {error}") from None
        return lambda batch: chosen[chosen >= 0]

    return [Fold(picker(train), picker(test)) for train, test in given]


def _strata(batch: Batch) -> Integers:
    labels = batch.labels
    return labels if labels.dtype.kind == "i" else (labels > 0.5).astype(np.intp)


def _stratified(training: Training, count: int, seed: int) -> list[Fold]:
    """Deal each class's rows to the folds, a round at a time, from a random first fold.

    A row's fold depends only on its rank in its class, so any batching gives the same folds.
    """
    source, n_classes = training.source, training.family.n_classes
    if not 2 <= count <= source.n_rows:
        raise ValueError(f"cv is {count}; it must be from 2 to the number of rows, {source.n_rows}")
    tallies = source.map_reduce(
        lambda batch: [(batch.start, np.bincount(_strata(batch), minlength=n_classes))]
    )
    starts, counts = map(np.array, zip(*(one for one in tallies if one[1].any()), strict=True))
    before, seen = counts.cumsum(axis=0) - counts, counts.sum(axis=0)
    # One class carries on where the last stopped, so that no fold is left empty.
    first = np.cumsum(seen) - seen

    def assign(batch: Batch) -> Integers:
        strata = _strata(batch)
        ranks = np.empty(len(strata), dtype=np.intp)
        for stratum in np.flatnonzero(np.bincount(strata)):
            chosen = strata == stratum
            earlier = before[starts.searchsorted(batch.start), stratum]
            ranks[chosen] = np.arange(np.count_nonzero(chosen)) + earlier
        rounds = ranks // count
        turns = _scrambled((rounds * n_classes + strata) * 1_000_003 + seed % (1 << 32)) % count
        turns[rounds == seen[strata] // count] = 0
        folds: Integers = (ranks + first[strata] + turns) % count
        return folds

    def fold(number: int) -> Fold:
        return Fold(
            lambda batch: np.flatnonzero(assign(batch) != number),
            lambda batch: np.flatnonzero(assign(batch) == number),
        )

    return [fold(number) for number in range(count)]


def _scrambled(keys: Integers) -> Integers:
    """A pseudo-random number for each key, by multiplying and folding its bits."""
    bits = keys.astype(np.uint64) + np.uint64(1)
    for _ in range(3):
        bits *= np.uint64(0x9E3779B97F4A7C15)
        bits ^= bits >> np.uint64(29)
    return (bits >> np.uint64(8)).astype(np.intp)
