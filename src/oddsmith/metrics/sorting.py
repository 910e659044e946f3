"""Rows in order of falling score.

`argsort` is several times slower than `sort`, so large inputs are sorted as integer keys that
carry the label, or the row's position, in their low bits.
"""

import math

import numpy as np

from oddsmith.arrays import Floats, Integers, spans
from oddsmith.metrics.inputs import BLOCK_ROWS, Rows
from oddsmith.threads import thread_map

_FEW_ROWS = 2000


def _flip(bits: Integers) -> Integers:
    """Turn floats' bits into integers of the same order, or back again, in place."""
    bits ^= (bits >> 63) & np.iinfo(np.int64).max
    return bits


def _keys(scores: Floats, scale: float = 1.0) -> Integers:
    # Adding zero makes -0.0 and 0.0 one key.
    return _flip((scores * -scale + 0.0).view(np.int64))


def _sort(keys: Integers) -> None:
    """Sort in place, as two halves on two threads when that pays."""
    if len(keys) < 4 * BLOCK_ROWS:
        keys.sort()
        return
    middle = len(keys) // 2
    keys.partition(middle)
    thread_map(np.ndarray.sort, [keys[:middle], keys[middle:]])


def _sort_with_labels(rows: Rows) -> Rows:
    """Scores below 2 in size leave an exponent bit unused, which makes room for the label."""
    largest = max(rows.scores.max(), -rows.scores.min())
    scale = 1.0 if largest < 2 else math.ldexp(1, -math.frexp(largest)[1])
    keys, labels = np.empty(len(rows.labels), np.int64), np.empty_like(rows.labels)
    scores = keys.view(np.float64)

    def pack(span: slice) -> None:
        with np.errstate(under="raise"):
            np.add(_keys(rows.scores[span], scale) << 1, rows.labels[span], out=keys[span])

    def unpack(span: slice) -> None:
        labels[span] = keys[span] & 1
        np.subtract(0.0, _flip(keys[span] >> 1).view(np.float64) / scale, out=scores[span])

    thread_map(pack, spans(len(keys), BLOCK_ROWS))
    _sort(keys)
    thread_map(unpack, spans(len(keys), BLOCK_ROWS))
    return Rows(labels, scores, None)


def falling_order(scores: Floats) -> tuple[Integers, Floats]:
    """The positions of the scores from highest to lowest, and the scores in that order."""
    count = len(scores)
    if count < _FEW_ROWS:
        order = np.argsort(-scores)
        return order, scores[order]
    mask = (1 << count.bit_length()) - 1
    order, ordered = np.empty(count, np.int64), np.empty(count)

    def pack(span: slice) -> None:
        positions = np.arange(span.start, span.stop)
        np.bitwise_or(_keys(scores[span]) & ~mask, positions, out=order[span])

    def unpack(span: slice) -> None:
        order[span] &= mask
        ordered[span] = scores[order[span]]

    thread_map(pack, spans(count, BLOCK_ROWS))
    _sort(order)
    thread_map(unpack, spans(count, BLOCK_ROWS))
    _mend(order, ordered, mask)
    return order, ordered


def _mend(order: Integers, ordered: Floats, mask: int) -> None:
    """Sort again the runs of scores that differ only in the bits that positions displaced."""
    if not np.any(ordered[1:] > ordered[:-1]):
        return
    shared = np.zeros(len(order), bool)

    def mark(span: slice) -> Integers:
        keys = _keys(ordered[span.start : span.stop + 1]) & ~mask
        return np.flatnonzero(keys[1:] == keys[:-1]) + int(span.start)

    for pairs in thread_map(mark, spans(len(order), BLOCK_ROWS)):
        shared[pairs] = shared[pairs + 1] = True
    places = np.flatnonzero(shared)
    mended = places[np.argsort(-ordered[places], kind="stable")]
    order[places], ordered[places] = order[mended], ordered[mended]


def sort_with_order(rows: Rows) -> tuple[Rows, Integers]:
    """Binary rows from the highest score to the lowest, and where each came from."""
    order, scores = falling_order(rows.scores)
    labels = np.empty_like(rows.labels)
    weights = None if rows.weights is None else np.empty(len(order))

    def gather(span: slice) -> None:
        labels[span] = rows.labels[order[span]]
        if weights is not None and rows.weights is not None:
            weights[span] = rows.weights[order[span]]

    thread_map(gather, spans(len(order), BLOCK_ROWS))
    return Rows(labels, scores, weights), order


def sort_rows(rows: Rows) -> Rows:
    """Binary rows from the highest score to the lowest."""
    if rows.weights is not None or len(rows.labels) < _FEW_ROWS:
        return sort_with_order(rows)[0]
    try:
        return _sort_with_labels(rows)
    except FloatingPointError:
        # The scores span over 300 decades, so scaling them would merge the smallest.
        return sort_with_order(rows)[0]
