"""Leverage and residuals of single rows, which robust errors share."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.families import Family, SoftmaxCurvature
from oddsmith.functions import sigmoid, softmax, softplus
from oddsmith.inference.estimates import whitened
from oddsmith.inference.frames import Columns
from oddsmith.inference.likelihood import Likelihood, negative_entropy, repeats
from oddsmith.sources import Batch
from oddsmith.sources.source import short_spans

_FULL_LEVERAGE = 1e-10


class Fitted(NamedTuple):
    """The part of a `Likelihood` that is sent to the rows."""

    family: Family
    coefficients: Floats
    factor: Floats
    scale: float
    repeated: bool

    @staticmethod
    def of(likelihood: Likelihood) -> "Fitted":
        family, repeated = likelihood.problem.family, likelihood.weighting == "frequency"
        return Fitted(
            family, likelihood.coefficients, likelihood.factor, likelihood.scale, repeated
        )

    def pieces(self, batch: Batch) -> Iterator["Rows"]:
        """The batch in pieces of bounded size; at least one."""
        width = self.factor.shape[1] * self.coefficients[..., 0].size
        for span in short_spans(len(batch.labels), width) or [slice(0, 0)]:
            yield Rows(self, batch.rows(span).loaded())


class Rows:
    """Some rows at the fit. Where a row stands for several `copies`, results are for one."""

    def __init__(self, fitted: Fitted, batch: Batch) -> None:
        self.fitted, self.batch = fitted, batch
        self.copies = np.ones(len(batch.labels))
        if fitted.repeated:
            self.copies = np.round(repeats(batch, fitted.scale))
        weights = 1.0 if batch.weights is None else batch.weights * fitted.scale
        self.weights = weights / self.copies
        self.scores = batch.scores(fitted.coefficients)
        _, self.residuals, curvature = fitted.family.evaluate(
            self.scores, batch.labels, self.weights, True
        )
        assert curvature is not None
        self.curvature = curvature

    @cached_property
    def moves(self) -> Floats:
        """How each score moves along each of the p whitened axes: (p, n) or (K, p, n)."""
        return whitened(self.batch.matrix, self.fitted.factor, self.fitted.coefficients.shape)

    @cached_property
    def hat(self) -> Floats:
        """Each row's leverage; with K classes, its K x K block of the hat matrix."""
        moves = self.moves
        if moves.ndim == 2:
            return np.asarray(np.einsum("pn,pn->n", moves, moves) * self.curvature.diagonal)
        roots = self.curvature.roots().transpose(2, 0, 1)
        weighted = roots @ moves.transpose(2, 0, 1)
        return np.asarray(weighted @ weighted.transpose(0, 2, 1))

    @property
    def pearson(self) -> Floats:
        curvature = self.curvature
        sizes = (
            curvature.weighted if isinstance(curvature, SoftmaxCurvature) else curvature.diagonal
        )
        return np.asarray(-self.residuals / np.sqrt(sizes))

    def inflated(self, power: float) -> Floats:
        """The residuals divided by a power of one less the leverage; NaN at a leverage of 1."""
        if not power:
            return self.residuals
        if self.scores.ndim == 1:
            return self.residuals / _remainder(self.hat) ** power
        values, vectors = np.linalg.eigh(self.hat)
        along = np.einsum("nmk,mn->nk", vectors, self.pearson) / _remainder(values) ** power
        pearson = np.einsum("nmk,nk->mn", vectors, along)
        return np.asarray(-np.einsum("mn,mkn->kn", pearson, self.curvature.roots()))

    def pulls(self, residuals: Floats) -> Floats:
        """Each row's gradient in whitened units, as (p, n)."""
        if residuals.ndim == 1:
            return self.moves * residuals
        return np.asarray(np.einsum("kpn,kn->pn", self.moves, residuals))


def _remainder(leverages: Floats) -> Floats:
    return np.where(leverages < 1 - _FULL_LEVERAGE, 1 - leverages, np.nan)


def influence(likelihood: Likelihood) -> Columns:
    """Leverage, Cook's distance and residuals of every row, in order."""
    fitted = Fitted.of(likelihood)
    pieces = likelihood.problem.source.map_reduce(
        lambda batch: [_diagnostics(rows) for rows in fitted.pieces(batch)]
    )
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def _diagnostics(rows: Rows) -> dict[str, Any]:
    """With more than two classes, residuals are sizes, and concern the row's own class."""
    scores, labels = rows.scores, rows.batch.labels
    if scores.ndim == 1:
        leverage, probability = rows.hat, sigmoid(scores)
        response, pearson = -rows.residuals / rows.weights, rows.pearson
        losses = labels * softplus(-scores) + (1 - labels) * softplus(scores)
        losses = np.maximum(losses + negative_entropy(labels), 0)
    else:
        own = labels, np.arange(len(labels))
        shares = softmax(scores, axis=0)
        leverage, probability = np.einsum("nkk->n", rows.hat), shares[own]
        response, pearson = -rows.residuals[own] / rows.weights, np.hypot.reduce(rows.pearson)
        losses = scores.max(axis=0) - scores[own] - np.log(shares.max(axis=0))
    return {
        "leverage": leverage,
        "cooks_distance": np.square(rows.pulls(rows.inflated(1.0))).mean(axis=0),
        "probability": probability,
        "response_residual": response,
        "pearson_residual": pearson,
        "deviance_residual": np.copysign(np.sqrt(2 * rows.weights * losses), response),
    }
