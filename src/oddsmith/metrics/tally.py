"""The weight of each class at each distinct score, which is all that ranking metrics need."""

import math
from bisect import bisect_right
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats, Integers
from oddsmith.metrics.inputs import BLOCK_ROWS, Rows
from oddsmith.metrics.sorting import sort_rows
from oddsmith.threads import thread_map


class Tally(NamedTuple):
    """Distinct scores from highest to lowest, with the weight of events and of others at each."""

    scores: Floats
    events: Floats
    others: Floats

    def pooled(self) -> tuple[Integers, Floats]:
        """The isotonic fit: the edges of the pools of adjacent scores, and their event rates."""
        from scipy.optimize import isotonic_regression

        sizes = self.events + self.others
        edges = isotonic_regression(self.events / sizes, weights=sizes, increasing=False).blocks
        rates = np.add.reduceat(self.events, edges[:-1]) / np.add.reduceat(sizes, edges[:-1])
        return edges, np.minimum.accumulate(rates)


def tie_starts(scores: Floats) -> Integers:
    """The first position of each run of equal scores."""
    first = np.ones(len(scores), bool)
    np.not_equal(scores[1:], scores[:-1], out=first[1:])
    return np.flatnonzero(first)


def tally_sorted(rows: Rows) -> Tally:
    events = rows.labels.astype(np.float64)
    if rows.weights is not None:
        events *= rows.weights
    others = (1 if rows.weights is None else rows.weights) - events
    if np.all(rows.scores[1:] != rows.scores[:-1]):
        return Tally(rows.scores, events, others)
    starts = tie_starts(rows.scores)
    return Tally(
        rows.scores[starts], np.add.reduceat(events, starts), np.add.reduceat(others, starts)
    )


def tally(rows: Rows) -> Tally:
    return tally_sorted(sort_rows(rows))


def _pieces(rows: Rows) -> list[Rows]:
    """Cut sorted rows into runs that fit the cache, never through a tie."""
    count = len(rows.scores)
    if count <= BLOCK_ROWS:
        return [rows]
    rising = rows.scores[::-1]
    cuts = {count - bisect_right(rising, score) for score in rows.scores[::BLOCK_ROWS]}
    return [rows.take(slice(start, stop)) for start, stop in pairwise([*sorted(cuts), count])]


def _class_totals(rows: Rows) -> tuple[float, float]:
    if rows.weights is None:
        events = int(np.count_nonzero(rows.labels))
        return events, len(rows.labels) - events
    return rows.total(rows.labels), rows.total(~rows.labels)


def sum_over_tally(
    rows: Rows, term: Callable[[Tally, Floats, Floats], float]
) -> tuple[float, Floats]:
    """Add up `term(piece, above, totals)` over pieces of the tally, on our threads.

    `above` is the weight of (events, others) that outscore the piece, and `totals`, which is
    also returned, is their weight in all rows.
    """
    pieces = _pieces(sort_rows(rows))
    above = np.cumsum([(0.0, 0.0), *thread_map(_class_totals, pieces)], axis=0)
    terms = thread_map(
        lambda i: term(tally_sorted(pieces[i]), above[i], above[-1]), range(len(pieces))
    )
    return math.fsum(terms), above[-1]
