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
    """Shuffle each class's rows, and deal them to the folds in turn.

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
    keys = np.random.default_rng(seed % (1 << 32)).integers(
        1 << 64, size=(n_classes, 4), dtype=np.uint64
    )

    def assign(batch: Batch) -> Integers:
        strata = _strata(batch)
        folds = np.empty(len(strata), dtype=np.intp)
        for stratum in np.flatnonzero(np.bincount(strata)):
            chosen = np.flatnonzero(strata == stratum)
            ranks = np.arange(len(chosen)) + before[starts.searchsorted(batch.start), stratum]
            places = _shuffled(ranks, int(seen[stratum]), keys[stratum])
            folds[chosen] = (places + first[stratum]) % count
        return folds

    whole = None if source.whole is None else assign(source.whole)

    def picker(number: int, tests: bool) -> Picker:
        return lambda batch: np.flatnonzero(
            ((assign(batch) if whole is None else whole) == number) == tests
        )

    return [Fold(picker(number, False), picker(number, True)) for number in range(count)]


def _shuffled(ranks: Integers, size: int, keys: Integers) -> Integers:
    """Where a random permutation of `range(size)` sends `ranks`, without forming all of it.

    Each round permutes the numbers below a power of two. One that lands past `size` goes again.
    """
    width = max((size - 1).bit_length(), 4)
    places, pending = ranks.astype(np.uint64), np.arange(len(ranks))
    while len(pending):
        bits = places[pending]
        for key in keys:
            bits = (bits * (key | 1) + (key >> 32)) & ((1 << width) - 1)
            bits ^= bits >> (width // 2)
        places[pending] = bits
        pending = pending[bits >= size]
    return places.astype(np.intp)
