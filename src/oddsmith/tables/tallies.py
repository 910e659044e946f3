"""All that an evaluation needs of some labelled rows, in bounded space however many they are."""

from typing import NamedTuple

import numpy as np

from oddsmith import metrics
from oddsmith.arrays import Floats
from oddsmith.functions import logit
from oddsmith.inference.likelihood import negative_entropy
from oddsmith.tables.calibrating import observations
from oddsmith.tables.design import Unseen
from oddsmith.tables.design.summary import Extent
from oddsmith.tables.predicting import Account
from oddsmith.tables.predictions import Predictions
from oddsmith.tables.reading import Table
from oddsmith.tables.scoring import Scored, Scorer

MOST_VALUES = 1 << 20
"""The most probabilities that batches keep one by one."""

_BINS_PER_UNIT = 1 << 14
_BINNED = (
    "The rows were too many to keep, so those with the same outcome and decision, and log-odds "
    "that agree to about four digits, were taken together."
)
_SAMPLED = "The rows were too many to keep, so the figures come from a random sample of them."


class Tally(NamedTuple):
    """Some batches' predictions, their problems, and what shows if they are the training rows.

    Attributes
    ----------
    cut
        The threshold, which no bin straddles.
    halvings
        How often the rows of a multiclass model have been thinned.
    """

    predictions: Predictions
    account: Account
    cut: float
    deviance: float
    extents: dict[str, Extent]
    halvings: int = 0

    @staticmethod
    def of(scorer: Scorer, unseen: Unseen, cut: float, table: Table) -> "Tally":
        scored = scorer.score(table, unseen, labelled=True)
        predictions, account = Predictions.of(scorer, scored), Account.of(table, scored)
        if not len(predictions.labels):
            return Tally(predictions, account, cut, 0.0, {})
        return Tally(predictions, account, cut, _deviance(scorer, scored), _extents(scored))

    @property
    def entries(self) -> Predictions:
        """The predictions, with the last batches' rows in bins too if any are."""
        if self.predictions.stand_in != _BINNED:
            return self.predictions
        return _binned(self.predictions, self.cut)._replace(stand_in=_BINNED)

    def merge(self, later: "Tally") -> "Tally":
        halvings = max(self.halvings, later.halvings)
        joined = Predictions.joined(
            _thinned(part.predictions, halvings - part.halvings) for part in (self, later)
        )
        stand_in = self.predictions.stand_in or later.predictions.stand_in
        if joined.is_binary and len(joined.labels) > MOST_VALUES:
            joined, stand_in = _binned(joined, self.cut), _BINNED
        while not joined.is_binary and joined.probabilities.size > 4 * MOST_VALUES:
            joined, stand_in, halvings = _thinned(joined, 1), _SAMPLED, halvings + 1
        shared = self.extents.keys() & later.extents
        both = {name: self.extents[name].merge(later.extents[name]) for name in shared}
        return Tally(
            joined._replace(stand_in=stand_in),
            self.account.merge(later.account),
            self.cut,
            self.deviance + later.deviance,
            self.extents | later.extents | both,
            halvings,
        )


def _deviance(scorer: Scorer, scored: Scored) -> float:
    """Twice the loss beyond that of giving each row of counts its own share of successes."""
    scores, labels, weights = observations(scored)
    classes = None if scorer.is_binary else np.arange(len(scorer.classes))
    loss = metrics.log_loss_from_scores(labels, scores, weights, classes=classes) * weights.sum()
    encoded = scored.encoded
    if encoded.trials is not None and encoded.labels is not None:
        sizes = encoded.trials * (1 if encoded.weights is None else encoded.weights)
        loss += negative_entropy(encoded.labels / encoded.trials).dot(sizes)
    return 2 * float(loss)


def _extents(scored: Scored) -> dict[str, Extent]:
    encoded = scored.encoded
    weights = np.ones(len(encoded.rows)) if encoded.weights is None else encoded.weights
    weight = float(weights.sum())
    return {
        name: Extent(values.min(), values.max(), float(np.einsum("i,i", values, weights)), weight)
        for name, values in encoded.inputs.values.items()
    }


def _binned(rows: Predictions, cut: float) -> Predictions:
    """One entry for each outcome, decision and narrow range of log-odds, at its mean."""
    p, sizes = rows.probabilities, rows.sizes
    scores = logit(p.clip(1e-300, 1 - 1e-16)) if rows.scores is None else rows.scores
    distinct, bins = np.unique(scores.round(10), return_inverse=True)
    if len(distinct) > MOST_VALUES // 4:
        bins = np.floor(np.arcsinh(scores) * _BINS_PER_UNIT).astype(np.intp)
    keys, places = np.unique(2 * bins + (p >= cut), return_inverse=True)
    weights = np.bincount(2 * places + rows.labels, sizes, 2 * len(keys)).astype(np.float64)
    kept, totals = np.flatnonzero(weights), np.bincount(places, sizes)

    def means(values: Floats) -> Floats:
        # Both outcomes share one mean, so that ties stay ties.
        return np.asarray(np.bincount(places, sizes * values) / totals)[kept // 2]

    # Rounding in a mean must not carry it over the threshold.
    above, found = keys[kept // 2] % 2, means(p)
    found = np.where(above, found.clip(cut, 1), found.clip(0, np.nextafter(cut, 0)))
    return Predictions(
        kept % 2, found, weights[kept], None if rows.scores is None else means(scores)
    )


def _thinned(rows: Predictions, halvings: int) -> Predictions:
    """A random share of the entries, each standing for those that were left out."""
    if not halvings:
        return rows
    count, ratio = len(rows.labels), 2.0**halvings
    kept = np.random.default_rng(count).random(count) * ratio < 1
    scores = None if rows.scores is None else rows.scores[kept]
    weights = rows.sizes[kept] * ratio
    return Predictions(rows.labels[kept], rows.probabilities[kept], weights, scores)
