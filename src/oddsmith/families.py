"""Scores to loss, residuals and curvature. A family never sees features.

Scores have rows on their last axis: shape (n,) for a binary outcome and (K, n) for K classes.
Every result is multiplied by the row weights, and none is divided by their sum.
"""

from typing import NamedTuple, Protocol

import numpy as np

from oddsmith.arrays import Array, Floats, spans

SATURATION = 300.0
"""Odds count as exp(300) at most, so curvature never underflows and never turns denormal."""

_STACKED_SCORES = 1 << 15
"""Threads that work on fewer scores at a time mostly wait for the interpreter lock."""


class Curvature(Protocol):
    """Each row's second derivatives of the loss with respect to its scores."""

    @property
    def diagonal(self) -> Floats:
        """Each score's own second derivative, in the shape of the scores."""

    def couplings(self) -> Floats:
        """Factors for the classes. Minus the product of two is their mixed second derivative."""

    def times(self, moves: Floats) -> Floats:
        """The change in the residuals when the scores change by `moves`."""

    def roots(self) -> Floats:
        """Factors of shape (m, K, n) whose m outer products add up to each row's curvature."""


class RowTerms(NamedTuple):
    """The summed loss, its derivative for each score, and its curvature if asked for."""

    loss: float
    residuals: Floats
    curvature: Curvature | None


class BinaryCurvature(NamedTuple):
    diagonal: Floats

    def couplings(self) -> Floats:
        couplings: Floats = self.roots()[0]
        return couplings

    def times(self, moves: Floats) -> Floats:
        return moves * self.diagonal

    def roots(self) -> Floats:
        roots: Floats = np.sqrt(self.diagonal)
        return roots[None, None]


class SoftmaxCurvature(NamedTuple):
    diagonal: Floats
    probabilities: Floats
    complements: Floats
    weighted: Floats

    def couplings(self) -> Floats:
        couplings: Floats = np.sqrt(self.weighted) * np.sqrt(self.probabilities)
        return couplings

    def times(self, moves: Floats) -> Floats:
        changes: Floats = moves - np.einsum("kn,kn->n", self.probabilities, moves)
        changes *= self.weighted
        return changes

    def roots(self) -> Floats:
        own = np.eye(len(self.weighted), dtype=bool)[:, :, None]
        roots: Floats = np.where(own, self.complements, -self.probabilities)
        roots *= np.sqrt(self.weighted)[:, None]
        return roots


class Family(Protocol):
    """How scores and labels give a loss."""

    @property
    def n_classes(self) -> int: ...

    @property
    def shape(self) -> tuple[int, ...]:
        """The leading axes of scores and coefficients: () or (K,)."""

    def evaluate(
        self, scores: Floats, labels: Array, weights: Floats | None, curvature: bool = False
    ) -> RowTerms: ...

    def losses(self, scores: Floats, labels: Array, weights: Floats | None) -> Floats:
        """The summed loss for each of a stack of scores, which are overwritten by residuals."""

    def class_totals(self, labels: Array, weights: Floats | None) -> Floats:
        """The weight of each class."""

    def null_scores(self, totals: Floats) -> Floats:
        """The scores that reproduce the classes' shares."""


class Binary:
    """The logistic loss. A label is the row's share of successes, as a float from 0 to 1."""

    n_classes = 2
    shape: tuple[int, ...] = ()

    def evaluate(
        self, scores: Floats, labels: Array, weights: Floats | None, curvature: bool = False
    ) -> RowTerms:
        loss, residuals, second = self._terms(scores, labels, weights, curvature)
        return RowTerms(float(loss), residuals, second)

    def losses(self, scores: Floats, labels: Array, weights: Floats | None) -> Floats:
        losses = np.empty(len(scores))
        for span in spans(len(scores), _STACKED_SCORES // (len(labels) + 1) + 1):
            losses[span], scores[span], _ = self._terms(scores[span], labels, weights, False)
        return losses

    def _terms(
        self, scores: Floats, labels: Array, weights: Floats | None, curvature: bool
    ) -> tuple[Floats, Floats, Curvature | None]:
        # Everything comes from the smaller probability and from the exact difference between
        # the likelier label and the true one, so nothing cancels in the tails.
        decay = np.abs(scores)
        if np.maximum.reduce(decay, axis=None, initial=0.0) > SATURATION:
            np.minimum(decay, SATURATION, out=decay)
        np.exp(np.negative(decay, out=decay), out=decay)
        residuals = ~np.signbit(scores) - labels
        total = decay + 1.0
        if weights is None:
            loss = _summed_logs(total, decay) + np.vecdot(scores, residuals)
        else:
            loss = np.log1p(decay).dot(weights) + (scores * residuals).dot(weights)
        smaller = np.divide(decay, total, out=decay)
        second = None
        if curvature:
            np.divide(smaller, total, out=total)
            second = BinaryCurvature(total if weights is None else total * weights)
        residuals -= np.copysign(smaller, scores, out=smaller)
        if weights is not None:
            residuals *= weights
        return loss, residuals, second

    def class_totals(self, labels: Array, weights: Floats | None) -> Floats:
        if weights is None:
            events = labels.sum()
            return np.array([len(labels) - events, events])
        return np.array([weights.dot(1 - labels), weights.dot(labels)])

    def null_scores(self, totals: Floats) -> Floats:
        return np.asarray(np.log(totals[1]) - np.log(totals[0]))


def _summed_logs(totals: Floats, excesses: Floats) -> Floats:
    """The sum over rows of the logarithms of `totals`, which are 1 + `excesses` and at most 2.

    One logarithm serves the product of many rows, unless that would round their excesses away.
    """
    n_rows = totals.shape[-1]
    products = np.multiply.reduceat(totals, np.arange(0, n_rows, 512), -1, np.float64)
    logs: Floats = np.add.reduce(np.log(products), -1)
    return logs if logs.min() > 0.01 * n_rows else np.add.reduce(np.log1p(excesses), -1)


class Softmax:
    """The multinomial loss. A label is the position of the row's class."""

    def __init__(self, n_classes: int) -> None:
        self.n_classes = n_classes
        self.shape: tuple[int, ...] = (n_classes,)

    def evaluate(
        self, scores: Floats, labels: Array, weights: Floats | None, curvature: bool = False
    ) -> RowTerms:
        n_rows = len(labels)
        own = labels * n_rows + np.arange(n_rows)
        shares = np.subtract(scores, scores.max(axis=0), order="C")
        losses = -shares.take(own)
        top = shares == 0
        np.maximum(shares, -SATURATION, out=shares)
        np.exp(shares, out=shares)
        # The top class is kept out of the sum, so that 1 - p stays accurate as p nears 1.
        shares -= top
        rest = shares.sum(axis=0) + (top.sum(axis=0, dtype=np.int32) - 1)
        losses += np.log1p(rest)
        inverse = 1 / (1 + rest)
        complements = (rest - shares + ~top) * inverse
        shares += top
        shares *= inverse
        weighted = shares if weights is None else shares * weights
        second = None
        if curvature:
            second = SoftmaxCurvature(weighted * complements, shares, complements, weighted)
        residuals = weighted.copy() if curvature else weighted
        missed = complements.take(own)
        residuals.put(own, -missed if weights is None else -missed * weights)
        loss = losses.sum() if weights is None else weights.dot(losses)
        return RowTerms(float(loss), residuals, second)

    def losses(self, scores: Floats, labels: Array, weights: Floats | None) -> Floats:
        losses = np.empty(len(scores))
        for at, own in enumerate(scores):
            losses[at], own[...], _ = self.evaluate(own, labels, weights)
        return losses

    def class_totals(self, labels: Array, weights: Floats | None) -> Floats:
        return np.bincount(labels, weights, self.n_classes).astype(np.float64)

    def null_scores(self, totals: Floats) -> Floats:
        scores: Floats = np.log(totals)
        return scores - float(scores.mean())
